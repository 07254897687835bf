"""Any table, whether delimited text, a workbook or JSON, as a header and numbered rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import Any, Literal

from sknlp.io import fasttext
from sknlp.io.delimited import has_named_header, iter_delimited
from sknlp.io.exports import choices_of, fields_of, is_task
from sknlp.io.headers import ColumnChoice, Row, count_filled
from sknlp.io.records import NumberedRecords, Record, as_text, iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, OpenFile, iter_lines
from sknlp.io.workbook import iter_sheet

NumberedRow = tuple[int, Row]


class RecordRow(list):
    """The cells of a JSON record, and the record itself."""

    __slots__ = ("record",)
    record: Record


@dataclass(frozen=True)
class Table:
    name: str
    kind: Literal["delimited", "workbook", "json"]
    unit: str
    # Positions, where there is no header.
    column_names: Row
    # The first rows. Except in JSON, their cells are strings.
    sample: list[Row]
    rows: Iterator[NumberedRow]
    titles: list[NumberedRow] = field(default_factory=list)
    # "" unless a delimiter cuts the whole line.
    delimiter: str = ""
    # Columns of annotators' choices, which follow the named ones in each row.
    controls: Sequence[str] = ()

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def text(self, number: int, row: Row, columns: Sequence[int]) -> str:
        """Give a row's text: its cells in these columns, a line for each that is filled."""
        if len(row) > len(self.column_names) and self.delimiter and "".join(row[len(self.column_names) :]).strip():
            raise ValueError(
                f"{self.place(number)}: {len(row)} cells where the table has {len(self.column_names)} column(s). A "
                f"text that holds {self.delimiter!r} must be in quotes. Name another separator with delimiter=."
            )
        if len(columns) > 1:
            return "\n".join(filter(str.strip, (self.text(number, row, [column]) for column in columns)))
        cell = row[columns[0]] if columns[0] < len(row) else None
        if isinstance(cell, str):
            return cell
        if isinstance(cell, list) and len(cell) < 2:
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            raise ValueError(
                f"{self.place(number)}: expected one text in {self.column_names[columns[0]]!r}, got {cell!r:.60}. "
                "Choose another column with text_column=."
            )
        return as_text(cell)

    def find_data_in_titles(self, columns: Sequence[int], choice: ColumnChoice) -> list[int]:
        """Give the rows above the header that fill these columns as data does. Unless it was stated, ask."""
        found = []
        for number, row in self.titles:
            cells = list(map(as_text, row))
            if count_filled(cells) > 1 and all(column < len(cells) and cells[column].strip() for column in columns):
                found.append(number)
        if found and not choice.has_header:
            raise ValueError(
                f"{self.place(found[0])}: {len(found)} row(s) above the header look like data. Move the header to the "
                "top, or pass header=True to leave them out."
            )
        return found


def open_table(
    source: OpenFile, choice: ColumnChoice, delimiter: str | None, sheet: str | None, encoding: str | None
) -> Table:
    if source.is_workbook:
        return _under_header(source.name, "", iter_sheet(source, sheet, choice), choice)
    is_json, chunks = peek_json(source, encoding)
    if is_json and delimiter is None:
        return _open_json(source.name, *iter_records(chunks, source.name))
    lines = iter_lines(chunks, source.name)
    head = list(islice(lines, SAMPLE_ROWS))
    lines = chain(head, lines)
    if delimiter is None:
        if fasttext.is_fasttext(head) and not has_named_header(list(takewhile(fasttext.has_no_label, head)), choice):
            return _label_first(source.name, fasttext.iter_fasttext(lines, source.name))
        if fasttext.is_number_first(head):
            return _label_first(source.name, fasttext.iter_number_first(lines, source.name))
    delimiter, rows = iter_delimited(lines, head, source.name, delimiter, choice)
    return _under_header(source.name, delimiter, rows, choice)


def _label_first(name: str, rows: Iterator[NumberedRow]) -> Table:
    head = list(islice(rows, SAMPLE_ROWS))
    return Table(name, "delimited", "line", ["label", "text"], [row for _, row in head], chain(head, rows))


def _under_header(name: str, delimiter: str, rows: Iterator[NumberedRow], choice: ColumnChoice) -> Table:
    kind: Any
    kind, unit = ("delimited", "line") if delimiter else ("workbook", "row")
    head = list(islice(rows, SAMPLE_ROWS))
    sample: list[Row] = [row if delimiter else list(map(str, row)) for _, row in head]
    header = choice.find_header(sample, name)
    if header is None:
        widths = [len(row) for row in sample if any(row)]
        width = max(sorted(set(widths), reverse=True), key=widths.count, default=1)
        # A delimiter at the end of each line makes no column.
        while width > 1 and not any("".join(row[width - 1 :]).strip() for row in sample):
            width -= 1
        return Table(name, kind, unit, list(range(width)), sample, chain(head, rows), [], delimiter)
    body = chain(head[header + 1 :], rows)
    return Table(name, kind, unit, sample[header], sample[header + 1 :], body, head[:header], delimiter)


def _open_json(name: str, unit: str, records: NumberedRecords) -> Table:
    head: list[tuple[int, Record]] = []
    controls: dict[str, Any] = {}
    for number, record in records:
        head.append((number, record))
        controls |= choices_of(record) or {}
        # The first annotated task may come late.
        if len(head) >= SAMPLE_ROWS and (controls or not (is_task(record) and unit == "record")):
            break
    keys = list(dict.fromkeys(key for _, record in head for key in fields_of(record)))

    def as_row(record: Record) -> RecordRow:
        row = RecordRow(map(fields_of(record).get, keys))
        row.record = record
        if controls:
            choices = choices_of(record)
            row += [None if choices is None else choices.get(control, []) for control in controls]
        return row

    rows = ((number, as_row(record)) for number, record in chain(head, records))
    return Table(name, "json", unit, keys, [as_row(record) for _, record in head], rows, controls=list(controls))
