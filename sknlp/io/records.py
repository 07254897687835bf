"""JSON and JSON Lines records, and the tasks that Label Studio exports as such."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from sknlp.io.sources import iter_lines

Record = dict[str, Any]

MAX_JSON_CHARACTERS = 200_000_000

_JSON_START = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\{\s*\}|\[\s*\{\s*["}]|\[\s*\]\s*$)')
# Fractions stay as typed, or the labels 1.1 and 1.10 would merge. NaN is how pandas writes a gap.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda name: None, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def peek_json(chunks: Iterable[str]) -> tuple[bool, Iterator[str]]:
    """Tell whether text starts as JSON records do, and give its chunks back."""
    chunks, start = iter(chunks), ""
    for chunk in chunks:
        start += chunk
        if len(start) > 200:
            break
    return bool(_JSON_START.match(start)), chain([start], chunks)


def iter_records(chunks: Iterator[str], name: str) -> tuple[str, Iterator[tuple[int, Record]]]:
    """Give the unit ("line" or "record") and the numbered records. A blank line gives ``{}``."""
    start = next(chunks)
    chunks = chain([start], chunks)
    if not re.match(r"\s*(\[|\{\s*\n)", start):
        lines = enumerate(iter_lines(chunks, name), 1)
        return "line", (
            (number, {} if line.isspace() else _as_record(_decode(line, name, number), name, "line", number))
            for number, line in lines
        )
    parts, length = [], 0
    for chunk in chunks:
        parts.append(chunk)
        length += len(chunk)
        if length > MAX_JSON_CHARACTERS:
            raise ValueError(f"{name}: over the limit of {MAX_JSON_CHARACTERS:,} characters. Use JSON Lines.")
    document = _decode("".join(parts), name)
    values = enumerate(document if isinstance(document, list) else [document], 1)
    return "record", ((number, _as_record(value, name, "record", number)) for number, value in values)


def _decode(text: str, name: str, line_number: int | None = None) -> Any:
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise ValueError(f"{name}, line {line_number or error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise ValueError(f"{name}, line {line_number or 1}: JSON nested too deeply, or a huge number.") from None


def _as_record(value: Any, name: str, unit: str, number: int) -> Record:
    if not isinstance(value, dict):
        raise ValueError(f"{name}, {unit} {number}: expected a JSON object, got {value!r:.60}.")
    return value


def to_json(value: Any) -> str:
    """Write a value as one line of JSON that UTF-8 can hold, with each `Decimal` as it was read."""
    try:
        return _ENCODER.encode(value).encode("utf-8", "backslashreplace").decode()
    except TypeError:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{to_json(str(key))}: {to_json(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(map(to_json, value)) + "]"
        # A workbook's dates become strings.
        return str(value) if isinstance(value, Decimal) else to_json(str(value))


def is_task(record: Record) -> bool:
    """Tell whether a record is a task in Label Studio's full JSON format."""
    return isinstance(record.get("data"), dict)


def task_results(task: Record) -> list[Record] | None:
    """Give the results of the ground-truth annotation, else of the last one; None if all are cancelled."""
    annotations = [
        annotation
        for annotation in _objects(task.get("annotations") or task.get("completions"))
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    if not annotations:
        return None
    chosen = ([annotation for annotation in annotations if annotation.get("ground_truth")] or annotations)[-1]
    return [result for result in _objects(chosen.get("result")) if isinstance(result.get("value"), dict)]


def _objects(values: Any) -> list[Record]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


def flatten_task(record: Record) -> Record:
    """Put a task's data beside its choices: each under its control's name, and all of them under "label"."""
    if not is_task(record):
        return record
    if "annotations" not in record and "completions" not in record:
        return {**record, **record["data"], "data": None}
    choices = {}
    for result in task_results(record) or []:
        value = result["value"]
        choice = value.get("choices", value.get("rating"))
        if choice is not None and "start" not in value:
            choices[str(result.get("from_name"))] = choice if isinstance(choice, list) else [choice]
    return {**record["data"], "label": list(chain.from_iterable(choices.values())), **choices}
