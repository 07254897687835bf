"""Input to predict on: one text for each row of the user's file, with the rest of the row kept."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal, NamedTuple

from sknlp.base.files import StrPath
from sknlp.io.headers import ColumnChoice
from sknlp.io.sources import iter_lines, open_source
from sknlp.io.table import _is_table, _open_table


class UserRow(NamedTuple):
    """One row, and its text: "" for an empty row or cell.

    In JSON, `cells` is the record, untouched, and ``{}`` for a blank line. Records may differ in their keys. Fractions
    are `Decimal`, which `sknlp.io.records.to_json` writes back. Elsewhere `cells` is a list, which may be shorter
    than the table is wide: strings in a text file; in a workbook also int, float, bool, date, datetime, time and
    timedelta, with "" for an empty cell.
    """

    cells: Sequence[Any] | dict[str, Any]
    text: str


class UserTable(NamedTuple):
    """The user's file as a table. `titles`, `names` and `rows`, in that order, are all of its rows."""

    kind: Literal["lines", "delimited", "workbook", "json"]
    # Only a delimited table has one. It may be longer than one character.
    delimiter: str | None
    # The rows above the header.
    titles: list[Sequence[Any]]
    # None if there is no header. In JSON, the keys of the first thousand records.
    names: list[str] | None
    # The number of columns.
    width: int
    rows: Iterator[UserRow]


@contextmanager
def open_input(source: StrPath | BinaryIO, **options: Any) -> Iterator[UserTable]:
    """Open a table or, failing a sign of one, lines of text."""
    with open_source(source) as opened:
        encoding = options["encoding"]
        if options["text_column"] is None and not _is_table(opened, encoding):
            texts = (line.rstrip("\r\n") for line in iter_lines(opened.chunks(encoding), opened.name))
            yield UserTable("lines", None, [], None, 1, (UserRow([text], text) for text in texts))
            return
        choice = ColumnChoice(options["text_column"], has_header=options["header"])
        table = _open_table(opened, choice, options["sheet"], encoding)
        kind: Any = "workbook" if opened.is_workbook else "delimited" if table.delimiter else "json"
        names = list(table.column_names)
        index = choice.locate_text(names, table.sample, table.name) if table.sample else 0
        rows = (
            UserRow(dict(zip(names, row, strict=True)) if kind == "json" else row, table.cell(number, row, index))
            for number, row in table.rows
        )
        yield UserTable(kind, table.delimiter or None, [], None if 0 in names else names, len(names), rows)
