"""Write entities as pre-annotations for doccano and Label Studio."""

from collections.abc import Iterable, Sequence, Sized
from numbers import Integral
from typing import Any, Literal, Self, TextIO

from sknlp.base.files import StrPath
from sknlp.io.offsets import boundaries, is_plain
from sknlp.io.records import Record, to_json
from sknlp.io.sources import open_destination

SpanFormat = Literal["doccano", "label-studio"]
# `(start, end, label)`, or an `Entity`, which starts with those three.
SpanLike = Sequence[Any]


def write_spans(
    path: StrPath | TextIO, X: Iterable[str], y: Iterable[Iterable[SpanLike]], format: SpanFormat = "doccano"
) -> None:
    """Write texts and their entities in the form that an annotation tool imports, and `read_spans` reads.

    Parameters
    ----------
    path : str, path-like or text stream
        A path is written as UTF-8 and replaced atomically.
    X : iterable of str
        The texts.
    y : iterable of lists of Entity or of (start, end, label)
        The entities of each text, such that ``text[start:end]`` is the entity.
    format : {"doccano", "label-studio"}, default="doccano"
        JSON Lines with offsets in UTF-16 units, or a JSON array of tasks with offsets in code points.

    Examples
    --------
    >>> write_spans("tasks.jsonl", ["Ana left"], [[(0, 3, "PER")]])
    """
    with open_destination(path) as stream, ToolWriter(stream, format) as writer:
        writer.write(X, y)


class ToolWriter:
    """`write_spans`, batch by batch: call `write` inside a ``with`` block, whose end completes the file."""

    def __init__(self, stream: TextIO, format: str) -> None:
        if format not in ("doccano", "label-studio"):
            raise ValueError(f"format must be 'doccano' or 'label-studio', got {format!r}.")
        self._stream, self._is_array, self._n_written = stream, format == "label-studio", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._is_array and (self._n_written or error_type is None):
            self._stream.write("\n]\n" if self._n_written else "[]\n")

    def write(self, X: Iterable[str], y: Iterable[Iterable[SpanLike]]) -> None:
        """Write one batch, or nothing of it if a text or a span is faulty."""
        if isinstance(X, str):
            raise ValueError("X is one string; expected a list of texts.")
        X, y = list(X), list(y)
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} texts but y has {len(y)} lists of entities.")
        rows, as_record = (
            enumerate(zip(X, y, strict=True), self._n_written),
            _as_task if self._is_array else _as_doccano,
        )
        self._put([as_record(text, _checked(index, text, entities)) for index, (text, entities) in rows])

    def write_classes(self, texts: list[str], labels: list[list[str]], scores: list[float | None]) -> None:
        def as_task(text: str, choices: list[str], score: float | None) -> Record:
            # These are the names in Label Studio's own template for text classification.
            result = {"from_name": "sentiment", "to_name": "text", "type": "choices", "value": {"choices": choices}}
            return {
                "data": {"text": text},
                "predictions": [{"model_version": "sknlp", "score": score, "result": [result]}],
            }

        rows = zip(texts, labels, scores, strict=True)
        self._put([as_task(*row) if self._is_array else {"text": row[0], "label": row[1]} for row in rows])

    def _put(self, records: list[Record]) -> None:
        for record in records:
            before = "" if not self._is_array else ",\n" if self._n_written else "[\n"
            self._stream.write(before + to_json(record) + "\n" * (not self._is_array))
            self._n_written += 1


def _checked(index: int, text: str, entities: Iterable[SpanLike]) -> list[SpanLike]:
    if not isinstance(text, str):
        raise ValueError(f"Text {index} is {text!r:.60}; expected a string. write_conll writes token lists.")
    entities = list(entities) if isinstance(entities, Iterable) else [entities]
    for entity in entities:
        is_span = (
            isinstance(entity, Sized)
            and not isinstance(entity, dict)
            and len(entity) >= 3
            and all(isinstance(n, Integral) for n in entity[:2])
        )
        if not (is_span and 0 <= entity[0] < entity[1] <= len(text) and str(entity[2]).strip()):
            raise ValueError(
                f"Text {index}: expected (start, end, label) within its {len(text)} characters, got {entity!r:.80}."
            )
    return entities


def _as_doccano(text: str, entities: list[SpanLike]) -> Record:
    offsets = boundaries(text, "utf16")
    offset_of = {index: offset for offset, index in offsets.items()} if isinstance(offsets, dict) else offsets
    spans = [[offset_of[entity[0]], offset_of[entity[1]], str(entity[2])] for entity in entities]
    # doccano keeps a key that it does not know, so its export tells `read_spans` the unit too.
    return {"text": text, "label": spans} | ({} if is_plain(text) else {"offset_unit": "utf16"})


def _as_task(text: str, entities: list[SpanLike]) -> Record:
    results = []
    for number, entity in enumerate(entities):
        start, end, label = int(entity[0]), int(entity[1]), str(entity[2])
        value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        # These are the names in Label Studio's own template for named entities.
        result = {"id": f"e{number}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
        score = getattr(entity, "score", None)
        results.append(result if score is None else {**result, "score": float(score)})
    return {"data": {"text": text}, "predictions": [{"model_version": "sknlp", "result": results}]}
