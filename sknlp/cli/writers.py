"""Predictions as a stream of JSON Lines, CSV, CoNLL or pre-annotations, a batch at a time."""

import csv
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain, pairwise, repeat
from typing import Any, TextIO

from sknlp.cli.predictors import Classified, Entities, Labels, Predictor, Tags, as_tags
from sknlp.io import write_conll
from sknlp.io.records import to_json
from sknlp.io.span_writer import SpanWriter
from sknlp.report.comparison import as_sentences

# Takes a batch of rows and their answers.
Write = Callable[[list, list], None]

# Without it, Excel garbles Chinese.
BYTE_ORDER_MARK = "\ufeff"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
# Readers that split on every Unicode line break would cut a record at these.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def open_writer(stream: TextIO, output_format: str, predictor: Predictor) -> AbstractContextManager[Write]:
    if output_format == "jsonl":
        return nullcontext(lambda rows, answers: write_json_lines(stream, predictor.json_lines(rows, answers)))
    if output_format == "csv":
        return _csv(stream, predictor)
    if output_format == "conll":
        assert not isinstance(predictor, Labels)
        return nullcontext(partial(_write_conll, stream, predictor))
    if isinstance(predictor, Labels):
        return _classes_for_tool(stream, output_format, predictor)
    return _entities_for_tool(stream, output_format, predictor)


def write_json_lines(stream: TextIO, lines: list[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    for character, escaped in _LINE_BREAKS.items():
        text = text.replace(character, escaped)
    stream.write(text)


def kept_as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def csv_writer(stream: TextIO, delimiter: str = ",") -> Any:
    # All text is quoted, so that a spreadsheet which expects another delimiter finds no formula inside it.
    return csv.writer(stream, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


@contextmanager
def _csv(stream: TextIO, predictor: Predictor) -> Iterator[Write]:
    table = csv_writer(stream)
    stream.write(f"{BYTE_ORDER_MARK}{','.join(predictor.columns)}\n")

    def write(rows: list, answers: list) -> None:
        texts = map(" ".join, rows) if isinstance(predictor, Tags) else rows
        pairs = zip(texts, answers, strict=True)
        table.writerows(map(kept_as_text, (text, *predictor.cells(answer))) for text, answer in pairs)

    yield write


def _write_conll(stream: TextIO, predictor: Entities | Tags, rows: list, answers: list) -> None:
    if isinstance(predictor, Tags):
        write_conll(stream, rows, map(predictor.tags, answers))
        return
    sentences, tag_lists = [], []
    for tokens, entities in zip(predictor.model.tokenize(rows), answers, strict=True):
        if tokens:
            words, spans = _in_tokens(entities.text, tokens, entities)
            sentences.append(words)
            tag_lists.append(as_tags(spans, len(words)))
    write_conll(stream, sentences, tag_lists)


def _in_tokens(text: str, tokens: list[tuple[str, int, int]], entities: list) -> tuple[list[str], list]:
    """A text's tokens, and its entities as ranges of them. A token is cut where a pattern's match ends inside it."""
    edges = sorted({edge for entity in entities for edge in entity[:2]})
    ranges = [
        piece
        for _, start, end in tokens
        for piece in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]
    starts = [start for start, _ in ranges]
    placed = [
        entity._replace(start=bisect_left(starts, entity.start), end=bisect_left(starts, entity.end))
        for entity in entities
    ]
    return [text[start:end] for start, end in ranges], [entity for entity in placed if entity.start < entity.end]


@contextmanager
def _entities_for_tool(stream: TextIO, tool: Any, predictor: Entities | Tags) -> Iterator[Write]:
    def write_tokens(rows: list, answers: list) -> None:
        sentences = as_sentences(rows)
        entities = [
            list(map(sentence.entity, answer.entities)) for sentence, answer in zip(sentences, answers, strict=True)
        ]
        writer.write([sentence.text for sentence in sentences], entities)

    with SpanWriter(stream, tool) as writer:
        yield write_tokens if isinstance(predictor, Tags) else writer.write


@contextmanager
def _classes_for_tool(stream: TextIO, tool: str, predictor: Labels) -> Iterator[Write]:
    def names(text: str, answer: Classified) -> list[str]:
        labels = answer.label if predictor.multilabel else [answer.label]
        return list(map(str, labels)) if text.strip() else []

    def write_doccano(texts: list[str], answers: list[Classified]) -> None:
        pairs = zip(texts, answers, strict=True)
        write_json_lines(stream, [to_json({"text": text, "label": names(text, answer)}) for text, answer in pairs])

    def write_tasks(texts: list[str], answers: list[Classified]) -> None:
        for text, answer in zip(texts, answers, strict=True):
            # These are the names in Label Studio's own template for text classification.
            result = {
                "from_name": "sentiment",
                "to_name": "text",
                "type": "choices",
                "value": {"choices": names(text, answer)},
            }
            prediction = {"model_version": "sknlp", "score": answer.confidence, "result": [result]}
            stream.write(next(separators) + to_json({"data": {"text": text}, "predictions": [prediction]}))

    if tool == "doccano":
        yield write_doccano
        return
    separators = chain(["\n"], repeat(",\n"))
    stream.write("[")
    yield write_tasks
    stream.write("\n]\n")
