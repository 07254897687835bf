"""Records of JSON, JSON Lines and Parquet files."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from sknlp.io.description import NumberedRows
from sknlp.io.sources import OpenFile, iter_lines

Record = dict[str, Any]

MAX_JSON_CHARACTERS = 200_000_000

# spaCy's examples are pairs of a text and an object.
_PAIR = r'\[\s*"(?:[^"\\\n]|\\.)*+"\s*,\s*\{'
JSON_START = re.compile(rf'\s*(\{{\s*"[^"\n]*"\s*:|\{{\s*\}}\s*(\n|$)|\[\s*\{{\s*["}}]|\[\s*\]\s*$|(\[\s*)?{_PAIR})')
_ONE_RECORD_A_LINE = re.compile(r'\s*(\{(?![ \t\r]*\n)|\[ *")')
_FIRST_ITEM, _NEXT_ITEM, _ARRAY_END = map(re.compile, (r"\s*\[\s*+(?!\])", r"\s*,\s*+(?!\])", r"\s*+,?\s*\]\s*"))
# As floats, the labels 1.1 and 1.10 would merge, and long fractions would be rounded.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_DECODING_ERRORS = (ValueError, RecursionError, ArithmeticError)


def peek_json(chunks: Iterator[str]) -> tuple[bool, Iterator[str]]:
    """Tell whether a text starts as JSON records do, and give all of its chunks."""
    start = ""
    for chunk in chunks:
        start += chunk
        # A pipe may have no more to give until this much is answered.
        if len(start) > 200 or start.lstrip()[:1] not in "{[" or JSON_START.match(start):
            break
    return bool(JSON_START.match(start)), chain([start], chunks)


def iter_records(chunks: Iterator[str], name: str) -> tuple[str, NumberedRows]:
    """Give the unit ("line" or "record") and the numbered records. A blank line gives ``{}``."""
    start = next(chunks)
    chunks = chain([start], chunks)
    if _ONE_RECORD_A_LINE.match(start):
        unit, values = "line", _iter_line_values(iter_lines(chunks, name), name)
    else:
        unit, values = "record", _iter_document_values(chunks, name)
    return unit, (
        (number, value if type(value) is dict else _pair_as_record(value, f"{name}, {unit} {number}"))
        for number, value in enumerate(values, 1)
    )


def iter_parquet(source: OpenFile) -> NumberedRows:
    arrow = import_arrow()
    try:
        batches = arrow.parquet.ParquetFile(source.stream).iter_batches()
        yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)
    except arrow.ArrowException as error:
        raise ValueError(f"{source.name} is a damaged Parquet file: {error}") from None


def import_arrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError("Parquet files need the pyarrow package. Run: pip install pyarrow") from error
    return pyarrow


def _iter_line_values(lines: Iterable[str], name: str) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        try:
            # `decode` looks for spaces around the value, which takes as long as reading a short one.
            value, end = _DECODER.raw_decode(line) if line[:1] == "{" else (None, 0)
            if not end or line[end:].strip("\r\n"):
                value = {} if line.isspace() else _DECODER.decode(line.removeprefix("\ufeff"))
        except _DECODING_ERRORS as error:
            raise _explain(error, name, number) from None
        yield value


def _iter_document_values(chunks: Iterable[str], name: str) -> Iterator[Any]:
    """Decode the items of an array one by one. Held all at once, they would keep the garbage collector busy."""
    parts, length = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (length := length + len(chunk)) > MAX_JSON_CHARACTERS:
            raise ValueError(f"{name}: over the limit of {MAX_JSON_CHARACTERS:,} characters. Use JSON Lines.")
    text, position = "".join(parts), 0
    del parts
    try:
        while gap := (_NEXT_ITEM if position else _FIRST_ITEM).match(text, position):
            position = gap.end()
            value, position = _DECODER.raw_decode(text, position)
            yield value
        # What is left is one record, an empty array, or a fault that the decoder will place.
        is_done = _ARRAY_END.fullmatch(text, position) if position else not text.strip()
        if not is_done and (whole := _DECODER.decode(text)) != []:
            yield whole
    except _DECODING_ERRORS as error:
        raise _explain(error, name, getattr(error, "lineno", None) or text.count("\n", 0, position) + 1) from None


def _explain(error: Exception, name: str, line_number: int) -> ValueError:
    if isinstance(error, json.JSONDecodeError):
        return ValueError(f"{name}, line {line_number}: not valid JSON ({error.msg}).")
    return ValueError(f"{name}, line {line_number}: JSON nested too deeply, or a huge number.")


class RecordRow(list):
    """The cells of a record, and the record itself."""

    __slots__ = ("record",)
    record: Record


class SpacyPair(Record):
    """spaCy's ``[text, {"entities": ...}]``, as one record."""


def _pair_as_record(value: Any, place: str) -> Record:
    match value:
        case [str(text), dict(annotations)]:
            return SpacyPair({**annotations, "text": text})
    raise ValueError(f'{place}: expected a JSON object such as {{"text": ...}}, got {value!r:.60}.')


def as_text(value: object) -> str:
    """Give a single value of JSON or of a workbook as a person would type it, and "" for a missing one."""
    # NaN is how pandas writes a gap.
    return "" if value is None or (isinstance(value, Decimal | float) and math.isnan(value)) else str(value)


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
