"""Writing any model's answers a batch at a time, in flat memory: as a stream, or into the user's own table."""

import csv
import datetime
import math
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import count, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from sknlp.base.inputs import take
from sknlp.io.conll import write_conll
from sknlp.io.description import Description
from sknlp.io.exports import ToolWriter, fields_of
from sknlp.io.records import import_arrow, to_json
from sknlp.io.table import FORMULA, UserRow, UserTable
from sknlp.models.base import Answers, Model

# Takes a batch of the user's rows, and their answers.
Write = Callable[[list[UserRow], Answers], None]
_AddRow = Callable[[Sequence[Any]], object]

# Without it, Excel garbles Chinese.
_BYTE_ORDER_MARK = "\ufeff"
# Readers that split on every Unicode line break would cut a record at these.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}
_SIZE_OF_BATCH = 200_000
# A row's other cells wait in memory with it.
_LEAST_SIZE_OF_ROW = 10
# A spreadsheet reads these as the numbers they are, and an apostrophe would change them.
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*([eE][-+]?[0-9]+)?")
_DIGITS_IN_A_WORKBOOK = 15
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
# What XlsxWriter's return codes mean.
_WORKBOOK_LIMITS = {-1: "1,048,576 rows of 16,384 columns", -2: "32,767 characters in a cell"}
_SIGNS_OF_LOSS = {
    "errors such as #N/A": rb' t="e"',
    "number formats such as 00000": rb'formatCode="[^"]*00[^"]*"(?<!\.00")',
    "formulas": rb"<f[ >]",
    "links": rb"<hyperlink ",
}


class Answering:
    """Gathers rows, and writes their answers a batch at a time: all, or those with a confidence `below` some level."""

    def __init__(self, below: float | None = None) -> None:
        self._below = below
        self._rows: list[UserRow] = []
        self._size = self.n_read = self.n_written = 0

    def answer(self, model: Model, rows: Iterable[UserRow], write: Write) -> None:
        self._model, self._write = model, write
        try:
            for row in rows:
                self._rows.append(row)
                self._size += len(row.text) + _LEAST_SIZE_OF_ROW
                if self._size > _SIZE_OF_BATCH:
                    self.flush()
        finally:
            # The rows before a bad line still get their answers.
            self.flush()

    def flush(self) -> None:
        rows, self._rows, self._size = self._rows, [], 0
        if not rows:
            return
        answers = self._model.answer([row.text for row in rows])
        self.n_read += len(rows)
        if self._below is not None:
            if answers.chances is None and not self._model.has_spans:
                raise ValueError("--below needs probabilities, and this model gives none.")
            unsure = np.flatnonzero(self._model.confidences(answers) < self._below).tolist()
            kept = [number for number in unsure if "".join(rows[number].text).strip()]
            rows, answers = take(rows, kept), answers.take(kept)
        self._write(rows, answers)
        self.n_written += len(rows)


@contextmanager
def open_writer(stream: TextIO, output_format: str, model: Model, description: Description) -> Iterator[Write]:
    if output_format == "jsonl":
        yield lambda _, answers: write_json_lines(stream, model.json_lines(answers))
    elif output_format == "conll":
        yield lambda _, answers: write_conll(stream, *model.as_tagged(answers))
    elif output_format == "csv":
        stream.write(_BYTE_ORDER_MARK)
        csv.writer(stream, lineterminator="\n").writerow(map(_kept_as_text, model.columns))
        yield lambda _, answers: _write_csv(stream, model, answers)
    else:
        with ToolWriter(stream, output_format) as writer:
            yield partial(_write_for_tool, writer, model, description)


def write_json_lines(stream: TextIO, lines: list[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    for character, escaped in _LINE_BREAKS.items():
        text = text.replace(character, escaped)
    stream.write(text)


def _kept_as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _csv_writer(stream: TextIO, delimiter: str = ",") -> Any:
    # All text is quoted, so that a spreadsheet which expects another delimiter finds no formula inside it.
    return csv.writer(stream, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def _write_csv(stream: TextIO, model: Model, answers: Answers) -> None:
    texts = (row if isinstance(row, str) else " ".join(row) for row in answers.rows)
    pairs = zip(texts, model.cells(answers), strict=True)
    _csv_writer(stream).writerows(map(_kept_as_text, (text, *cells)) for text, cells in pairs)


def _write_for_tool(writer: ToolWriter, model: Model, file: Description, rows: list[UserRow], answers: Answers) -> None:
    fields = [_other_fields(file, row) for row in rows]
    texts, marks = model.texts(answers.rows), model.marks_of(answers)
    if model.has_spans:
        writer.write(texts, marks, fields)
    else:
        scores = [None if np.isnan(score) else score for score in model.confidences(answers).tolist()]
        writer.write_classes(texts, marks, scores, fields)


def _other_fields(description: Description, row: UserRow) -> dict[str, Any]:
    """A row's cells beside its text. Each row gets every column, as doccano needs."""
    if description.holds != "texts" or not description.text_columns:
        return {}
    names = list(map(str, description.fields))
    record = fields_of(row.cells) if isinstance(row.cells, dict) else dict(zip(names, row.cells, strict=False))
    return {name: record.get(name, "") for i, name in enumerate(names) if name and i not in description.text_columns}


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def open_table_writer(path: Path, output_format: str, table: UserTable, model: Model) -> Iterator[Write]:
    """Yield a function that takes `UserRow`s and their answers."""
    names = table.names
    _refuse_existing(names, model)

    def added(row: UserRow, values: tuple) -> tuple:
        """An empty text has no class."""
        return values if model.has_spans or row.text.strip() else (None,) * len(values)

    def write_records(rows: list[UserRow], answers: Answers) -> None:
        records = []
        for row, values in zip(rows, model.values(answers), strict=True):
            record = row.cells if isinstance(row.cells, dict) else dict(zip(keys, _cells(row, names), strict=True))
            _refuse_existing(record, model)
            records.append(record | dict(zip(model.added_columns, added(row, values), strict=True)))
        add_records(records)

    def write_rows(rows: list[UserRow], answers: Answers) -> None:
        for row, cells in zip(rows, model.cells(answers), strict=True):
            own = [" ".join(row.text)] if isinstance(row.text, list) else _cells(row, names)
            add_row([*own, *added(row, cells)])

    if output_format in ("jsonl", "parquet"):
        keys = _as_keys(table)
        with (_json_lines if output_format == "jsonl" else _parquet)(path) as add_records:
            yield write_records
        return
    with _workbook(path) if output_format == "xlsx" else _delimited(path, output_format) as add_row:
        for title in table.titles:
            add_row(title)
        add_row([*names, *model.added_columns])
        yield write_rows


def _refuse_existing(names: Sequence[str] | dict[str, Any], model: Model) -> None:
    for name in model.added_columns:
        if name in names:
            raise ValueError(f"The input already has a column {name!r}, which would be overwritten. Rename it there.")


def _as_keys(table: UserTable) -> list[str]:
    keys = [name or str(position) for position, name in enumerate(table.names)]
    for key, times in Counter(keys).most_common(1):
        if times > 1:
            raise ValueError(f"The input has {times} columns named {key!r}, and JSON holds one. Write .csv or .xlsx.")
    if n_titles := sum(map(any, table.titles)):
        warnings.warn(f"JSON Lines has no place for the {n_titles} rows above the header.", stacklevel=1)
    return keys


def _cells(row: UserRow, names: list[str]) -> list:
    """One value for each name."""
    if not isinstance(row.cells, dict):
        if any(cell != "" for cell in row.cells[len(names) :]):
            raise ValueError(f"The row with {row.text!r:.60} has more cells than the table's {len(names)} columns.")
        return [cell for cell, _ in zip_longest(row.cells[: len(names)], names, fillvalue="")]
    record = fields_of(row.cells)
    for key in record.keys() - names:
        raise ValueError(f"The key {key!r} first appears too late in the input to get a column. Write .jsonl.")
    return [record.get(name) for name in names]


@contextmanager
def _json_lines(path: Path) -> Iterator[Callable[[list[dict]], None]]:
    with open_text(path) as stream:
        yield lambda records: write_json_lines(stream, list(map(to_json, records)))


@contextmanager
def _parquet(path: Path) -> Iterator[Callable[[list[dict]], None]]:
    """A column's type may show only in a late row, so the batches wait in Arrow's compact form."""
    arrow, parts = import_arrow(), []
    try:
        yield lambda records: parts.append(arrow.Table.from_struct_array(arrow.array(records))) if records else None
        arrow.parquet.write_table(arrow.concat_tables(parts or [arrow.table({})], promote_options="permissive"), path)
    except (arrow.ArrowException, OverflowError) as error:
        raise ValueError(f"A column does not fit one of Parquet's types: {error}. Write .jsonl or .csv.") from None


def _flat(value: Any) -> Any:
    return to_json(value) if isinstance(value, dict | list) else value


@contextmanager
def _delimited(path: Path, output_format: str) -> Iterator[_AddRow]:
    def cell(value: Any) -> Any:
        return value if isinstance(value, str) and _NEGATIVE_NUMBER.fullmatch(value) else _kept_as_text(_flat(value))

    with open_text(path) as stream:
        stream.write(_BYTE_ORDER_MARK)
        writer = _csv_writer(stream, "\t" if output_format == "tsv" else ",")
        yield lambda values: writer.writerow(map(cell, values))


@contextmanager
def _workbook(path: Path) -> Iterator[_AddRow]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    def write_cell(row: int, column: int, value: Any) -> int:
        if isinstance(value, bool):
            return sheet.write_boolean(row, column, value)
        if type(value) in formats:
            return sheet.write_datetime(row, column, value, formats[type(value)])
        if isinstance(value, int | float | Decimal) and _fits_a_workbook(value):
            return sheet.write_number(row, column, float(value))
        # Never `write`, which takes some strings for formulas or links.
        return sheet.write_string(row, column, str(_flat(value)).encode(errors="backslashreplace").decode())

    def add_row(values: Sequence[Any]) -> None:
        row = next(row_numbers)
        for column, value in enumerate(values):
            if value is not None and value != "" and (fault := write_cell(row, column, value)):
                limit = _WORKBOOK_LIMITS[fault]
                raise ValueError(f"Row {row + 1} does not fit a workbook, which holds {limit}. Write .csv or .jsonl.")

    try:
        with Workbook(path, {"constant_memory": True}) as workbook:
            sheet, row_numbers = workbook.add_worksheet(), count()
            formats = {kind: workbook.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
            yield add_row
    except FileCreateError as error:
        raise error.args[0] from None


def _fits_a_workbook(number: int | float | Decimal) -> bool:
    """A spreadsheet would round a longer number, such as an id."""
    if isinstance(number, float):
        return math.isfinite(number)
    return len(Decimal(number).as_tuple().digits) <= _DIGITS_IN_A_WORKBOOK and Decimal(str(float(number))) == number


def losses(path: Path) -> list[str]:
    """What a workbook holds beside one sheet's plain values."""
    with zipfile.ZipFile(path) as archive:
        parts = [archive.read(name) for name in archive.namelist() if re.match(r"xl/(worksheets/sheet|styles)", name)]
    found = [loss for loss, sign in _SIGNS_OF_LOSS.items() if any(re.search(sign, part) for part in parts)]
    return found + ["other sheets"] * (sum(b"</row>" in part for part in parts) > 1)
