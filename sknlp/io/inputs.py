"""Input to predict on: one text for each row of the user's file, with the rest of the row kept."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from sknlp.base.files import StrPath
from sknlp.io import brat
from sknlp.io.fasttext import is_fasttext
from sknlp.io.headers import ColumnChoice, Columns, is_header_line
from sknlp.io.records import JSON_SUFFIXES, starts_as_json
from sknlp.io.rows import RecordRow, open_table
from sknlp.io.sources import OpenFile, iter_lines, open_source

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", *JSON_SUFFIXES)


class UserRow(NamedTuple):
    """One row, and its text: "" for an empty row or cell.

    In JSON, `cells` is the record, untouched, and ``{}`` for a blank line. Records may differ in their keys. Fractions
    are `Decimal`, which `sknlp.io.records.to_json` writes back. Elsewhere `cells` is a list, which may be shorter
    than the table is wide: strings in a text file; in a workbook also int, float, bool, date, datetime, time and
    timedelta, with "" for an empty cell.
    """

    cells: Sequence[Any] | dict[str, Any]
    text: Any  # or a list of tokens


class UserTable(NamedTuple):
    """The user's file as a table. `titles`, `names` and `rows`, in that order, are all of its rows."""

    kind: Literal["lines", "delimited", "workbook", "json"]
    # None unless the table is text cut into several columns. It may be longer than one character.
    delimiter: str | None
    # The rows above the header.
    titles: list[Sequence[Any]]
    # None if there is no header. In JSON, the keys of the first thousand records.
    names: list[str] | None
    # The number of columns.
    width: int
    rows: Iterator[UserRow]


@contextmanager
def open_input(
    source: StrPath | BinaryIO,
    *,
    text_column: Columns = None,
    delimiter: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[UserTable]:
    """Open a file or binary stream as rows that each have a text.

    It is a table, as for `read_table`, if its suffix or its first lines say so, or if `text_column` or `delimiter` is
    given. brat's documents are a table of names and texts. Otherwise each line is a text, yielded as it arrives. Only
    workbooks and JSON arrays are loaded whole.
    """
    if isinstance(source, str | os.PathLike) and Path(source).suffix != ".txt" and brat.is_brat(source):
        documents = (UserRow([name, text], text) for name, text, *_ in brat.iter_documents(source, encoding))
        yield UserTable("delimited", None, [], ["file", "text"], 2, documents)
        return
    with open_source(source) as opened:
        if text_column is None and delimiter is None and not _is_table(opened, encoding):
            texts = (line.rstrip("\r\n") for line in iter_lines(opened.chunks(encoding), opened.name))
            yield UserTable("lines", None, [], None, 1, (UserRow([text], text) for text in texts))
            return
        choice = ColumnChoice.of(text_column, header=header)
        table = open_table(opened, choice, delimiter, sheet, encoding)
        names = list(table.column_names)
        columns = choice.locate_texts(names, table.sample, table.name) if any(map(any, table.sample)) else [0]
        if above := table.find_data_in_titles(columns[:1], choice):
            warnings.warn(f"{table.name}: the {len(above)} row(s) above the header get no prediction.", stacklevel=3)
        yield UserTable(
            table.kind,
            (len(names) > 1 and table.delimiter) or None,
            [row for _, row in table.titles],
            None if 0 in names else names,
            len(names),
            (
                UserRow(row.record if isinstance(row, RecordRow) else row, table.text(number, row, columns))
                for number, row in table.rows
            ),
        )


def iter_texts(source: StrPath | BinaryIO, **options: Any) -> Iterator[str]:
    """Yield the text of each row that `open_input` gives, and "" for an empty row."""
    with open_input(source, **options) as table:
        for row in table.rows:
            yield row.text


def _is_table(source: OpenFile, encoding: str | None) -> bool:
    if source.suffix in _TABLE_SUFFIXES or not source.stream.seekable():
        return source.suffix in _TABLE_SUFFIXES
    head = source.peek_lines(encoding)
    return bool(head) and (is_header_line(head[0]) or starts_as_json("".join(head)) or is_fasttext(head))
