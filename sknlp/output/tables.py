"""The user's own table with predictions added, as CSV, a workbook, JSON Lines or Parquet."""

import datetime
import math
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import count, zip_longest
from pathlib import Path
from typing import Any, TextIO

from sknlp.io.records import import_arrow
from sknlp.io.table import UserRow, UserTable
from sknlp.models.base import Answers, Model
from sknlp.output.annotations import to_json
from sknlp.output.streams import BYTE_ORDER_MARK, Write, csv_writer, kept_as_text, write_json_lines

AddRow = Callable[[Sequence[Any]], object]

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


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def open_table_writer(path: Path, output_format: str, table: UserTable, model: Model) -> Iterator[Write]:
    """Yield a function that takes `UserRow`s and their answers."""
    names = list(map(str, range(table.width)) if table.names is None else table.names)
    names += [""] * (table.width - len(names))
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
            add_row(
                [*(map(" ".join, row.cells) if isinstance(row.text, list) else _cells(row, names)), *added(row, cells)]
            )

    if output_format in ("jsonl", "parquet"):
        keys = _as_keys(names, table)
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


def _as_keys(names: list[str], table: UserTable) -> list[str]:
    keys = [name or str(position) for position, name in enumerate(names)]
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
    for key in row.cells.keys() - names:
        raise ValueError(f"The key {key!r} first appears too late in the input to get a column. Write .jsonl.")
    return [row.cells.get(name) for name in names]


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
def _delimited(path: Path, output_format: str) -> Iterator[AddRow]:
    def cell(value: Any) -> Any:
        return value if isinstance(value, str) and _NEGATIVE_NUMBER.fullmatch(value) else kept_as_text(_flat(value))

    with open_text(path) as stream:
        stream.write(BYTE_ORDER_MARK)
        writer = csv_writer(stream, "\t" if output_format == "tsv" else ",")
        yield lambda values: writer.writerow(map(cell, values))


@contextmanager
def _workbook(path: Path) -> Iterator[AddRow]:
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
