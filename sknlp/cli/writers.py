"""Predictions as JSON Lines, CSV or CoNLL, a batch at a time."""

import csv
import json
import sys
from collections.abc import Callable, Iterable
from functools import partial
from json.encoder import encode_basestring
from typing import Any

from sknlp.io import write_conll
from sknlp.ner.documents import spans_to_tags
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.numeric.ragged import split

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
# Readers that split on every Unicode line break would cut a record at these.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def choose(model: Any, output_format: str, tokens: bool) -> Callable[[list], None]:
    """The function that predicts a batch of rows and writes the answers. A CSV header is written now."""
    if output_format == "conll":
        return partial(_conll_of_tokens if tokens else _conll_of_texts, model)
    if not isinstance(model, EntityRecognizer):
        header, as_json, as_cells = ["text", "label", "probability"], _labels_as_json, _labels_as_cells
    elif tokens:
        header, as_json, as_cells = ["tokens", "tags"], _tags_as_json, _tags_as_cells
    else:
        header, as_json, as_cells = ["text", "entities"], _entities_as_json, _entities_as_cells
    if output_format == "jsonl":
        return lambda rows: _write_lines(as_json(model, rows))
    table = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    # Without the byte-order mark, Excel garbles Chinese.
    print("\ufeff" + ",".join(header))
    return lambda rows: table.writerows(as_cells(model, rows))


def _write_lines(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    for character, escaped in _LINE_BREAKS.items():
        text = text.replace(character, escaped)
    print(text)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def classify(model: Any, texts: list[str]) -> tuple[list[int], list]:
    """Each text's class number, and that class's probability if the model has any."""
    classes = model.classes_.tolist()
    if not hasattr(model, "predict_proba"):
        return list(map(classes.index, model.predict(texts).tolist())), [None] * len(texts)
    probabilities = model.predict_proba(texts)
    # A tuned threshold need not choose the likeliest class.
    if hasattr(model, "steps"):
        numbers = probabilities.argmax(axis=1).tolist()
    else:
        numbers = list(map(classes.index, model.predict(texts).tolist()))
    return numbers, probabilities[range(len(texts)), numbers].astype(float).round(4).tolist()


def _labels_as_json(model: Any, texts: list[str], /) -> Iterable[str]:
    # Several times faster than json.dumps on each row, which would cost as much as predicting.
    labels = [json.dumps(label, ensure_ascii=False) for label in model.classes_.tolist()]
    return [
        f'{{"text": {encode_basestring(text)}, "label": {labels[number]}, "probability": {chance or "null"}}}'
        for text, number, chance in zip(texts, *classify(model, texts), strict=True)
    ]


def _labels_as_cells(model: Any, texts: list[str], /) -> Iterable[Iterable]:
    labels = list(map(_cell, model.classes_.tolist()))
    numbers, probabilities = classify(model, texts)
    return zip(map(_cell, texts), map(labels.__getitem__, numbers), probabilities, strict=True)


def _entity_list(entities: list) -> str:
    items = [
        f'{{"start": {start}, "end": {end}, "label": {encode_basestring(label)}, '
        f'"text": {encode_basestring(text)}, "score": {score:.4f}}}'
        for start, end, label, text, score in entities
    ]
    return f"[{', '.join(items)}]"


def _entities_as_json(model: Any, texts: list[str], /) -> Iterable[str]:
    return [
        f'{{"text": {encode_basestring(row.text)}, "entities": {_entity_list(row)}}}' for row in model.predict(texts)
    ]


def _entities_as_cells(model: Any, texts: list[str], /) -> Iterable[Iterable]:
    return [(_cell(row.text), _entity_list(row)) for row in model.predict(texts)]


def _tags_as_json(model: Any, sentences: list, /) -> Iterable[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    pairs = zip(sentences, model.tagger_.predict(sentences), strict=True)
    return [encode({"tokens": tokens, "tags": tags}) for tokens, tags in pairs]


def _tags_as_cells(model: Any, sentences: list, /) -> Iterable[Iterable]:
    pairs = zip(sentences, model.tagger_.predict(sentences), strict=True)
    return [(_cell(" ".join(tokens)), _cell(" ".join(tags))) for tokens, tags in pairs]


def _conll_of_tokens(model: Any, sentences: list) -> None:
    write_conll(sys.stdout, sentences, model.tagger_.predict(sentences))


def _conll_of_texts(model: Any, texts: list[str]) -> None:
    """One sentence for each text that has tokens, in IOB2."""
    documents = model._documents(texts)
    tags, _ = spans_to_tags(documents, texts, [[entity[:3] for entity in row] for row in model.predict(texts)])
    sentences, tag_lists = documents.tokens.to_rows(documents.bounds), split(tags, documents.bounds)
    write_conll(sys.stdout, filter(None, sentences), filter(None, tag_lists))
