"""Tables of texts and labels, in any of the supported forms."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Any, BinaryIO

from sknlp.base.files import StrPath
from sknlp.io.delimited import iter_delimited
from sknlp.io.headers import Column, ColumnChoice, Row, is_header_line
from sknlp.io.records import flatten_task, iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, Source, iter_lines, open_source
from sknlp.io.workbook import iter_sheet

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".json", ".jsonl", ".ndjson")
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][+-]0[0-9])?")
_GAP_MARKER = re.compile(r"n/?a|nan|null|none|#(n/a|[\w/]+[!?])", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?total:?|[合总總][计計]", re.IGNORECASE)


@dataclass(frozen=True)
class _Table:
    name: str
    unit: str
    column_names: Row
    sample: list[Row]
    rows: Iterator[tuple[int, Row]]
    delimiter: str = ""

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def cell(self, number: int, row: Row, index: int) -> str:
        """Give a cell as text, and "" if it is missing."""
        if self.delimiter and len(row) > len(self.column_names) and "".join(row[len(self.column_names) :]).strip():
            raise ValueError(
                f"{self.place(number)}: {len(row)} cells where the table has {len(self.column_names)} "
                f"column(s). A text that holds {self.delimiter!r} must be in quotes."
            )
        value = row[index] if index < len(row) else None
        if isinstance(value, str):
            return value
        values = value.get("choices", value) if isinstance(value, dict) else value
        values = values if isinstance(values, list) else [values]
        if len(values) > 1 or any(isinstance(item, list | dict) for item in values):
            raise ValueError(
                f"{self.place(number)}: expected one text or label in {self.column_names[index]!r}, got "
                f"{value!r:.60}. Choose other columns, or use read_spans for entities."
            )
        return "".join(str(item) for item in values if item is not None)


def read_table(
    path: StrPath,
    *,
    text_column: Column = None,
    label_column: Column = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], list[int] | list[str]]:
    """Read texts and their labels from CSV, TSV, xlsx, JSON Lines, JSON or label-first lines.

    Classification exports of doccano and Label Studio are read too. Rows without a text or a label are
    skipped, with one warning that counts them.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped. Its form is told from its contents.
    text_column, label_column : str or int, optional
        A name, or a position from 0. By default usual names such as "review" and "标签" are looked for.
    header : bool, optional
        Whether a row names the columns. By default it is inferred.
    sheet : str, optional
        The sheet of a workbook, needed when several hold a table.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of str
        The texts, as typed.
    y : list of int or list of str
        The labels, stripped: integers if all are whole numbers, else strings.
    """
    choice = ColumnChoice(text_column, label_column, header)
    with open_source(path) as source:
        table = _open_table(source, choice, sheet, encoding)
        if not table.sample:
            raise ValueError(f"{table.name} holds no rows of data.")
        text_index = choice.locate_text(table.column_names, table.sample, table.name)
        label_index = choice.locate_label(table.column_names, table.sample, text_index, table.name)
        entries = [
            (number, table.cell(number, row, text_index), table.cell(number, row, label_index).strip())
            for number, row in table.rows
            # Files that were joined end to end repeat their header.
            if row != table.column_names and any(cell is not None and str(cell).strip() for cell in row)
        ]
    if entries and _TOTAL.fullmatch(entries[-1][1]) and all(entry[2] != entries[-1][2] for entry in entries[:-1]):
        entries[-1] = (*entries[-1][:2], "")  # A sum under the label column is no label.
    classes = _name_classes({label for _, text, label in entries if text.strip()})
    X, y, without_text, without_label = [], [], [], []
    for number, text, label in entries:
        if not text.strip():
            without_text.append(number)
        elif label not in classes:
            without_label.append(number)
        else:
            X.append(text)
            y.append(classes[label])
    if not X:
        raise ValueError(f"{table.name}: no row has both a text and a label.")
    if without_text or without_label:
        warnings.warn(
            f"{table.name}: skipped {len(without_text)} row(s) without a text and {len(without_label)} "
            f"without a label, the first at {table.unit} {min(without_text + without_label)}.",
            stacklevel=2,
        )
    if table.delimiter:
        _warn_of_swallowed_rows(table, entries, set(classes), label_first=label_index < text_index)
    return X, y


def iter_texts(
    source: StrPath | BinaryIO,
    *,
    text_column: Column = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[str]:
    """Yield one text for each row of a file or binary stream, and "" for an empty row.

    The input is a table, as for `read_table`, if its suffix or a file's header says so, or `text_column` is
    given. Otherwise each line is a text, yielded as it arrives. Only workbooks and JSON arrays are loaded whole.
    """
    with open_source(source) as opened:
        if text_column is None and not _is_table(opened, encoding):
            for line in iter_lines(opened.chunks(encoding), opened.name):
                yield line.rstrip("\r\n")
            return
        choice = ColumnChoice(text_column, has_header=header)
        table = _open_table(opened, choice, sheet, encoding)
        if table.sample:
            text_index = choice.locate_text(table.column_names, table.sample, table.name)
            for number, row in table.rows:
                yield table.cell(number, row, text_index)


def _is_table(source: Source, encoding: str | None) -> bool:
    if source.suffix in _TABLE_SUFFIXES or not source.stream.seekable():
        return source.suffix in _TABLE_SUFFIXES
    position = source.stream.tell()
    first_line = next(iter_lines(source.chunks(encoding), source.name), "")
    source.stream.seek(position)
    return is_header_line(first_line)


def _open_table(source: Source, choice: ColumnChoice, sheet: str | None, encoding: str | None) -> _Table:
    if source.is_workbook:
        unit, delimiter, rows = "row", "", iter_sheet(source, sheet, choice)
    else:
        is_json, chunks = peek_json(source.chunks(encoding))
        if is_json or source.suffix in (".json", ".jsonl", ".ndjson"):
            return _open_json(chunks, source.name)
        unit, (delimiter, rows) = "line", iter_delimited(iter_lines(chunks, source.name), source.name, choice)
    head = list(islice(rows, SAMPLE_ROWS))
    sample: list[Row] = [row for _, row in head]
    header = None if delimiter == " " else choice.find_header(sample)
    if header is None:
        widths = [len(row) for row in sample if any(row)]
        width = 2 if delimiter == " " else max(sorted(set(widths)), key=widths.count, default=1)
        return _Table(source.name, unit, list(range(width)), sample, chain(head, rows), delimiter)
    return _Table(source.name, unit, sample[header], sample[header + 1 :], chain(head[header + 1 :], rows), delimiter)


def _open_json(chunks: Iterator[str], name: str) -> _Table:
    unit, records = iter_records(chunks, name)
    flat = ((number, flatten_task(record)) for number, record in records)
    head = list(islice(flat, SAMPLE_ROWS))
    names = list(dict.fromkeys(key for _, record in head for key in record))
    sample: list[Row] = [list(map(record.get, names)) for _, record in head]
    rows = ((number, list(map(record.get, names))) for number, record in chain(head, flat))
    return _Table(name, unit, names, sample, rows)


def _name_classes(labels: set[str]) -> dict[str, Any]:
    """Map each spelling of a label to its class, leaving out those that mean "no label"."""
    labels = labels - {""}
    numbers = {label: number for label in labels if (number := _as_whole_number(label)) is not None}
    if numbers and all(map(_GAP_MARKER.fullmatch, labels - numbers.keys())):
        return numbers
    if all(label.lower() in ("true", "false") for label in labels):
        return {label: label.capitalize() for label in labels}
    return {label: str(numbers.get(label, label)) for label in labels}


def _as_whole_number(label: str) -> int | None:
    digits = unicodedata.normalize("NFKC", label) if label.isdecimal() else label
    number = Decimal(digits) if _NUMBER.fullmatch(digits) else None
    return int(number) if number is not None and number == int(number) else None


def _warn_of_swallowed_rows(
    table: _Table, entries: list[tuple[int, str, str]], labels: set[str], label_first: bool
) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one text."""
    for number, text, _ in entries:
        if "\n" not in text:
            continue
        lines = text.split("\n")
        cells = [line.split(table.delimiter) for line in (lines[1:] if label_first else lines[:-1])]
        if all(len(row) >= len(table.column_names) and labels.intersection(map(str.strip, row)) for row in cells):
            warnings.warn(
                f"{table.place(number)}: a quoted text runs over {len(lines)} lines that look like rows. "
                "Check for a stray quote.",
                stacklevel=3,
            )
            return
