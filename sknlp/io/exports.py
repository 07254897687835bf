"""The records of annotation tools: reading their fields, classes and entities, and writing pre-annotations."""

import json
import re
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self, TextIO

from sknlp.base.files import StrPath
from sknlp.io.offsets import UNITS, InvalidSpan, Mark, boundaries
from sknlp.io.records import Record, SpacyPair, to_json
from sknlp.io.sources import open_destination

# `(start, end, label)`, or an `Entity`, which starts with those three.
SpanLike = Sequence[Any]

SPAN_KEYS = ("label", "labels", "entities", "spans", "ents", "annotations")
EXPECTED_SPANS = 'Expected records such as {"text": "Ana sleeps", "label": [[0, 3, "PER"]]}, or for read_conll, tags.'

_OFFSET = re.compile(r"\s*([0-9]{1,18})(\.0+)?\s*")
CODE_POINTS = ("codepoint",)
# The tools would overwrite the user's own fields of these names, or take them for something else.
_TAKEN = re.compile(
    "text|data|labels?|sentiment|entities|comments|offset_unit|id|annotator|annotation_id|(cre|upd)ated_at|lead_time",
    re.IGNORECASE,
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class Annotation(NamedTuple):
    """A record's entities, as its tool counted them."""

    marks: list[Mark]
    # The units that the offsets may be in.
    units: tuple[str, ...]
    # Whether the tool records that someone has looked at the text.
    is_confirmed: bool


def is_task(record: Record) -> bool:
    """Tell whether a record is a task in Label Studio's full JSON format."""
    return isinstance(record.get("data"), dict)


def is_declined(record: Record) -> bool:
    """Tell whether Prodigy's annotator rejected or ignored a record, or Label Studio's cancelled it."""
    return record.get("answer") in ("reject", "ignore") or record.get("was_cancelled") is True


def tool_of(records: Sequence[Record]) -> str | None:
    first = records[0] if records else {}
    if is_task(first) or "annotation_id" in first:
        return "Label Studio"
    return "Prodigy" if first.get("answer") in ("accept", "reject", "ignore") else None


def is_one_suggestion(record: Record) -> bool:
    """Tell whether Prodigy asked only about the entity that a model suggested, as `ner.teach` does."""
    return record.get("_view_id") == "ner" or any(
        "score" in span and "source" in span and "_view_id" not in record for span in _objects(record.get("spans"))
    )


def fields_of(record: Record) -> Record:
    """Give the part of a record that holds the text."""
    if not is_task(record):
        return record
    if record.keys() & {"annotations", "completions", "predictions"}:
        return record["data"]
    return {**record, "data": None, **record["data"]}


def choices_of(record: Record) -> dict[str, list] | None:
    """Give the classes chosen under each of a tool's controls, or None if the record has no such annotation."""
    if "answer" in record and isinstance(record.get("accept"), list):
        return {"accept": record["accept"]}
    results = _task_results(record) if is_task(record) else None
    if results is None:
        return None
    choices: dict[str, list] = {}
    for result in results:
        # With a start, the choice is about one region of the text.
        if result["value"].keys() & {"choices", "rating", "taxonomy"} and "start" not in result["value"]:
            choices.setdefault(str(result.get("from_name")), []).append(result["value"])
    return choices


def _task_results(task: Record) -> list[Record] | None:
    """Give the results of the ground-truth annotation, else of the last one; None if all are cancelled."""
    # An export always has one of the first two keys, so a model's predictions are read only from a file to import.
    key = next((key for key in ("annotations", "completions") if task.get(key)), None)
    key = key or (None if task.keys() & {"annotations", "completions"} else "predictions")
    annotations = [
        annotation
        for annotation in _objects(key and task.get(key))
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    if not annotations:
        return None
    chosen = ([annotation for annotation in annotations if annotation.get("ground_truth")] or annotations)[-1]
    return [result for result in _objects(chosen.get("result")) if isinstance(result.get("value"), dict)]


def _objects(values: Any) -> list[Record]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


def records_under_a_key(record: Record) -> list[Record]:
    """Give the records of a document such as ``{"name": ..., "sentences": [...]}``, if it is one."""
    lists = [value for key, value in record.items() if key not in SPAN_KEYS and _objects(value) == value != []]
    is_sample = is_task(record) or record.keys() & {"text", "annotation_id"}
    return lists[0] if len(lists) == 1 and not is_sample else []


def as_record(names: Sequence[Any], row: Sequence[Any]) -> Record:
    """Give a table's row as a record. Its cells may hold lists as JSON."""
    record = dict(zip(map(str, names), row, strict=False))
    for key, cell in record.items():
        if isinstance(cell, str) and cell.startswith(("[{", "[[", "[]", '{"', "{}")):
            with suppress(ValueError, RecursionError):
                record[key] = json.loads(cell)
    return record


def holds_spans(record: Record) -> bool:
    with suppress(InvalidSpan):
        return bool((annotation := annotation_of(record, "text")) and annotation.marks)
    return False


def annotation_of(record: Record, text_key: str) -> Annotation | None:
    """Give a record's entities, or None if nobody annotated it."""
    if is_task(record):
        results = _task_results(record)
        if results is None:
            return None
        other_texts = record["data"].keys() - {text_key}
        values = [result["value"] for result in results if str(result.get("to_name")) not in other_texts]
        return Annotation(_regions(values), UNITS, True)
    if "annotation_id" in record:  # Label Studio's JSON-MIN has a key for each control.
        if record["annotation_id"] in (None, ""):
            return None
        return Annotation(_regions([value for values in record.values() for value in _objects(values)]), UNITS, True)
    if record.get("answer") == "accept":  # Prodigy leaves out an empty list.
        spans = record.get("spans") or []
        if not isinstance(spans, list):
            raise _malformed(spans)
        spans = [span for span in spans if not (isinstance(span, dict) and is_declined(span))]
        return Annotation(list(map(mark_of, spans)), CODE_POINTS, True)
    if isinstance(record.get("label"), dict):
        return Annotation(_cluener_marks(record["label"]), CODE_POINTS, True)
    return _listed_annotation(record)


def _listed_annotation(record: Record) -> Annotation | None:
    """Read the lists of doccano, of spaCy, and of the scripts that copy either."""
    marks, is_annotated = [], False
    for key, values in record.items():
        # Strings are the classes of the whole text.
        if type(values) is not list or (values and isinstance(values[0], str)):
            continue
        if values and isinstance(values[0], dict) and values[0].keys() >= {"start", "labels"}:
            marks += _regions(_objects(values))
        elif key.lower() in SPAN_KEYS:
            marks += map(mark_of, values)
        else:
            continue
        is_annotated = True
    if not is_annotated:
        return None
    if isinstance(record, SpacyPair) or "ents" in record:
        return Annotation(marks, CODE_POINTS, False)
    # `write_spans` states the unit, and doccano hands back the keys that it does not know.
    stated = record.get("offset_unit")
    return Annotation(marks, (stated,) if stated in UNITS else UNITS, False)


def _regions(values: list[Record]) -> list[Mark]:
    """Read Label Studio's regions. One may have several labels, or none: a remark, or a stray selection."""
    marks = []
    for value in values:
        labels = value.get("labels", value.get("label")) if "start" in value else None
        for label in labels if isinstance(labels, list) else [] if labels is None else [labels]:
            marks.append(_mark(value["start"], value.get("end"), label, value.get("text"), value))
    return marks


def mark_of(span: Any) -> Mark:
    if isinstance(span, list) and len(span) == 3:
        return _mark(span[0], span[1], span[2], None, span)
    if not isinstance(span, dict):
        raise _malformed(span)
    start, end = span.get("start", span.get("start_offset")), span.get("end", span.get("end_offset"))
    return _mark(start, end, span.get("label"), span.get("text"), span)


def _cluener_marks(labels: Record) -> list[Mark]:
    """Read ``{label: {name: [[first, last], ...]}}``, where the last character is part of the name."""
    try:
        return [
            _mark(first, last + 1, label, name, labels)
            for label, names in labels.items()
            for name, positions in names.items()
            for first, last in positions
        ]
    except (AttributeError, TypeError, ValueError):
        raise _malformed(labels) from None


def _mark(start: Any, end: Any, label: Any, quoted: Any, written: Any) -> Mark:
    if type(start) is not int or type(end) is not int:
        offsets = _OFFSET.fullmatch(str(start)), _OFFSET.fullmatch(str(end))
        if not (offsets[0] and offsets[1]):
            raise _malformed(written)
        start, end = int(offsets[0][1]), int(offsets[1][1])
    name = str(label).strip() if isinstance(label, str | int) else ""
    if not name:
        raise _malformed(written)
    return start, end, name, quoted if isinstance(quoted, str) else None


def _malformed(written: Any) -> InvalidSpan:
    return InvalidSpan(
        f'expected an entity such as [0, 3, "PER"] or {{"start": 0, "end": 3, "label": "PER"}}, got {written!r:.80}'
    )


def write_spans(
    path: StrPath | TextIO,
    X: Iterable[str],
    y: Iterable[Iterable[SpanLike]],
    format: Literal["doccano", "label-studio"] = "doccano",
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

    def write(self, X: Iterable[str], y: Iterable[Iterable[SpanLike]], fields: Iterable[Record] = ()) -> None:
        """Write one batch, each text with its other `fields`; or nothing of it, if a text or a span is faulty."""
        if isinstance(X, str):
            raise ValueError("X is one string; expected a list of texts.")
        X, y = list(X), list(y)
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} texts but y has {len(y)} lists of entities.")
        rows = enumerate(zip(X, y, strict=True), self._n_written)
        as_record = _as_task if self._is_array else _as_doccano
        self._put([as_record(text, _checked(index, text, entities)) for index, (text, entities) in rows], fields)

    def write_classes(
        self, texts: list[str], labels: list[list[str]], scores: list[float | None], fields: Iterable[Record]
    ) -> None:
        if self._is_array:
            self._put(list(map(_choices_as_task, texts, labels, scores)), fields)
        else:
            self._put([{"text": text, "label": own} for text, own in zip(texts, labels, strict=True)], fields)

    def _put(self, records: list[Record], fields: Iterable[Record]) -> None:
        for record, own in zip(records, fields, strict=False):
            renamed = {f"source_{key}" if _TAKEN.fullmatch(key) else key: value for key, value in own.items()}
            record.get("data", record).update(renamed)
        for record in records:
            if self._is_array:
                self._stream.write((",\n" if self._n_written else "[\n") + to_json(record))
            else:
                # doccano guesses a file's encoding, and takes a few emoji for cp1252.
                self._stream.write(_NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], to_json(record)) + "\n")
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
    # doccano refuses a span that is given twice.
    return list({tuple(entity[:3]): entity for entity in entities}.values())


def _as_doccano(text: str, entities: list[SpanLike]) -> Record:
    offsets = boundaries(text, "utf16")
    offset_of = {index: offset for offset, index in offsets.items()} if isinstance(offsets, dict) else offsets
    spans = [[offset_of[entity[0]], offset_of[entity[1]], str(entity[2])] for entity in entities]
    # doccano keeps a key that it does not know, so its export tells `read_spans` the unit too.
    # It also needs the same keys in every record.
    return {"text": text, "label": spans, "offset_unit": "utf16"}


def _choices_as_task(text: str, choices: list[str], score: float | None) -> Record:
    # These are the names in Label Studio's own template for text classification.
    result = {"from_name": "sentiment", "to_name": "text", "type": "choices", "value": {"choices": choices}}
    return {"data": {"text": text}, "predictions": [{"model_version": "sknlp", "score": score, "result": [result]}]}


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
