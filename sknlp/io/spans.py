"""Entity exports of doccano and Label Studio."""

import re
import warnings
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

from sknlp.base.files import StrPath
from sknlp.io.headers import ColumnChoice
from sknlp.io.records import Record, flatten_task, is_task, iter_records, peek_json, task_results
from sknlp.io.sources import SAMPLE_ROWS, open_source

Span = tuple[int, int, str]

_UNITS = ("codepoint", "utf16")
_OFFSET = re.compile(r"\s*([0-9]{1,18})(\.0+)?\s*")
_TWO_UNITS_WIDE = re.compile("[\U00010000-\U0010ffff]")
_SPAN_KEYS = ("label", "labels", "entities", "spans", "annotations")


@dataclass(frozen=True)
class _Example:
    place: str
    text: str
    # The spans in code points, for each unit under which they all fit the text.
    readings: dict[str, list[Span]]
    quotes_spans: bool


def read_spans(
    path: StrPath,
    *,
    offset_unit: Literal["codepoint", "utf16"] | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], list[list[Span]]]:
    """Read texts and their entities from an export of doccano or Label Studio (JSON or JSON-MIN).

    Records without a text, and Label Studio tasks without a finished annotation, are skipped with one warning
    that counts them.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped.
    offset_unit : {"codepoint", "utf16"}, optional
        What the file's offsets count. The two differ after an emoji or a rare Chinese character. By default
        the file must settle it, or an error asks for the unit.
    text_column : str, optional
        The key that holds the text. By default usual names are looked for.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of str
        The texts.
    y : list of list of tuple
        For each text, sorted ``(start, end, label)`` tuples such that ``text[start:end]`` is the entity.
    """
    if offset_unit not in (None, *_UNITS):
        raise ValueError(f"offset_unit must be 'codepoint', 'utf16' or None, got {offset_unit!r}.")
    with open_source(path) as source:
        is_json, chunks = peek_json(source.chunks(encoding))
        if not is_json:
            raise ValueError(f"{source.name} does not hold JSON records; read_conll reads column files.")
        unit, numbered = iter_records(chunks, source.name)
        records = {number: record for number, record in numbered if record}
    if not records:
        raise ValueError(f"{source.name} holds no records.")
    text_key = _find_text_key(list(records.values())[:SAMPLE_ROWS], text_column, source.name)
    is_json_min = any("annotation_id" in record for record in records.values())
    examples, skipped = [], []
    for number, record in records.items():
        place = f"{source.name}, {unit} {number}"
        text, marks = flatten_task(record).get(text_key), _find_marks(record, is_json_min)
        if marks is None or text is None or text == "":
            skipped.append(number)
        elif isinstance(text, list | dict):
            raise ValueError(f"{place}: expected a text in {text_key!r}, got {text!r:.60}.")
        else:
            examples.append(_read_example(str(text), marks, place, (offset_unit,) if offset_unit else _UNITS))
    if not examples:
        raise ValueError(f"{source.name}: found no annotated text; entities belong under one of {_SPAN_KEYS}.")
    spans = _settle_unit(examples)
    if skipped:
        warnings.warn(
            f"{source.name}: skipped {len(skipped)} record(s) without a text or an annotation, "
            f"the first at {unit} {skipped[0]}.",
            stacklevel=2,
        )
    return [example.text for example in examples], spans


def is_span_export(path: StrPath, *, encoding: str | None = None) -> bool:
    """Tell whether a file of entities is for `read_spans` (True) or for `read_conll` (False)."""
    with open_source(path) as source:
        return peek_json(source.chunks(encoding))[0]


def _find_text_key(records: list[Record], text_column: str | None, name: str) -> str:
    flat = [flatten_task(record) for record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    rows = [list(map(record.get, keys)) for record in flat]
    return keys[ColumnChoice(text_column).locate_text(keys, rows, name)]


def _find_marks(record: Record, is_json_min: bool) -> list[Any] | None:
    """Give a record's entities in the form that its tool wrote them, or None if nobody annotated it."""
    if is_task(record):
        results = task_results(record)
        return None if results is None else [result["value"] for result in results if "start" in result["value"]]
    lists = {key.lower(): value for key, value in record.items() if isinstance(value, list)}
    if is_json_min:
        if record.get("annotation_id") in (None, "") or record.get("was_cancelled"):
            return None
        return [mark for value in lists.values() for mark in value if isinstance(mark, dict) and "start" in mark]
    found = [
        value
        for key, value in lists.items()
        # Strings are the classes of the whole text.
        if (key in _SPAN_KEYS and not any(isinstance(mark, str) for mark in value))
        or any(isinstance(mark, dict) and "start" in mark and "labels" in mark for mark in value)
    ]
    return [mark for value in found for mark in value] if found else None


def _parse_mark(mark: Any, place: str) -> list[tuple[int, int, str, Any]]:
    """Give start, end, label and the quoted text, if any, for each label of one marked stretch."""
    start = end = labels = quoted = None
    if isinstance(mark, list) and len(mark) == 3:
        start, end, labels = mark
    elif isinstance(mark, dict):
        start, end = mark.get("start", mark.get("start_offset")), mark.get("end", mark.get("end_offset"))
        labels, quoted = mark.get("labels", mark.get("label")), mark.get("text")
        if (labels is None and mark.keys() & {"choices", "rating"}) or isinstance(quoted, list):
            return []  # A remark on a region that another result labels.
    labels = labels if isinstance(labels, list) else [labels]
    offsets = _OFFSET.fullmatch(str(start)), _OFFSET.fullmatch(str(end))
    if not (offsets[0] and offsets[1] and labels) or not all(
        isinstance(label, str | int) and str(label).strip() for label in labels
    ):
        raise ValueError(f"{place}: expected an entity with a start, an end and a label, got {mark!r:.80}.")
    return [(int(offsets[0][1]), int(offsets[1][1]), str(label).strip(), quoted) for label in labels]


def _read_example(text: str, marks: list[Any], place: str, units: tuple[str, ...]) -> _Example:
    parsed = [entity for mark in marks for entity in _parse_mark(mark, place)]
    readings, problems = {}, []
    for unit in units:
        positions = _positions(text, unit)
        spans = set()
        for start, end, label, quoted in parsed:
            if not (start < end and start in positions and end in positions):
                problems.append(f"the span ({start}, {end}) does not fit a text of {len(text)} characters")
                break
            found = text[positions[start] : positions[end]]
            # Label Studio escapes the line breaks in what it quotes.
            if quoted not in (None, found, found.replace("\n", "\\n")):
                problems.append(f"the span ({start}, {end}) covers {found!r:.40}, not {quoted!r:.40}")
                break
            spans.add((positions[start], positions[end], label))
        else:
            readings[unit] = sorted(spans)
    if not readings:
        raise ValueError(f"{place}: {problems[0]}, counting in {' or '.join(units)} units.")
    return _Example(place, text, readings, quotes_spans=any(quoted for *_, quoted in parsed))


def _positions(text: str, unit: str) -> range | dict[int, int]:
    """Map each offset that falls between two characters to its index in the text."""
    if unit == "codepoint" or not _TWO_UNITS_WIDE.search(text):
        return range(len(text) + 1)
    offsets = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    return {offset: index for index, offset in enumerate(offsets)}


def _settle_unit(examples: list[_Example]) -> list[list[Span]]:
    """Read each example in the unit that the whole file allows."""
    possible = set(_UNITS).intersection(*(example.readings for example in examples))
    settled = []
    for example in examples:
        # A long-lived Label Studio project mixes both units, but its quotes settle each task.
        units = possible or (example.readings.keys() if example.quotes_spans else set())
        candidates = [example.readings[unit] for unit in sorted(units or example.readings)]
        if candidates[0] != candidates[-1] or (not units and len(candidates) == 1):
            raise ValueError(
                f"{example.place}: the file does not settle what its offsets count. Pass offset_unit='utf16' "
                "if doccano exported it, or offset_unit='codepoint' if a Python script wrote it."
            )
        settled.append(candidates[0])
    return settled
