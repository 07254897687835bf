"""Rows of CSV, TSV and label-first text files."""

import csv
import re
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from sknlp.io.headers import ColumnChoice
from sknlp.io.sources import MAX_LINE_CHARACTERS, SAMPLE_ROWS

NumberedRows = Iterator[tuple[int, list[str]]]

_LABEL_FIRST = re.compile(r"([+-]?\d{1,3}(?:\.0)?|__label__\S+)(?: (?!__label__)([^\r\n]*))?[\r\n]*")
_FIELD_LIMIT_LOCK = threading.Lock()


def iter_delimited(lines: Iterator[str], name: str, choice: ColumnChoice) -> tuple[str, NumberedRows]:
    """Give the delimiter, and the rows with the number of the line that each starts on."""
    head = list(islice(lines, SAMPLE_ROWS))
    lines = chain(head, lines)
    matches = ["\t" not in line and bool(_LABEL_FIRST.fullmatch(line)) for line in head if not line.isspace()]
    if matches and matches[0] and sum(matches) > 0.9 * len(matches):
        return " ", _iter_label_first(lines, name)
    fits = {delimiter: _rate_delimiter(head, delimiter, choice) for delimiter in ",;\t|"}
    delimiter = max(fits, key=lambda delimiter: fits[delimiter][0])
    _, width, header = fits[delimiter]
    quotes_everything = bool(re.fullmatch(r'"[^"]*"(\t"[^"]*")*\s*', header))
    if delimiter == "\t" and not quotes_everything:
        return delimiter, _iter_tabbed(lines, head, width)
    return delimiter, _iter_strict(lines, name, delimiter)


def _rate_delimiter(head: list[str], delimiter: str, choice: ColumnChoice) -> tuple[tuple, int, str]:
    """Give a sort key for the delimiter, and the width and the first line of the table that it makes."""
    if delimiter == "\t":
        rows = [line.split("\t") for line in head]
    else:
        rows = [re.sub(r'"[^"]*"', lambda cell: cell[0].replace(delimiter, ""), line).split(delimiter) for line in head]
    widths = Counter(len(row) for row, line in zip(rows, head, strict=True) if not line.isspace())
    header = choice.find_named_header(rows)
    if header is None:
        width = max(widths, key=lambda width: (width > 1, widths[width]), default=1)
        # Texts often hold commas and seldom tabs.
        return (0, widths[width] * (width > 1), delimiter == "\t"), width, "".join(head[:1])
    width = len(rows[header])
    return (1 + (width > 1), widths[width], False), width, head[header]


def _iter_label_first(lines: Iterable[str], name: str) -> NumberedRows:
    for number, line in enumerate(lines, 1):
        if match := _LABEL_FIRST.fullmatch(line):
            yield number, [match[1].removeprefix("__label__"), match[2] or ""]
        elif line.isspace():
            yield number, []
        else:
            raise ValueError(f"{name}, line {number}: expected one label, a space and a text, got {line!r:.60}.")


def _read_quoted(lines: Iterable[str], delimiter: str) -> tuple[list[str], int]:
    """Read one row; give its cells and the number of lines that it took."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    # The csv module has one field limit for the whole process, so it is raised for one row at a time.
    with _FIELD_LIMIT_LOCK:
        previous = csv.field_size_limit(MAX_LINE_CHARACTERS)
        try:
            return next(reader), reader.line_num
        finally:
            csv.field_size_limit(previous)


def _iter_strict(lines: Iterator[str], name: str, delimiter: str) -> NumberedRows:
    number = 1
    for line in lines:
        if '"' not in line:
            cells, n_lines = line.rstrip("\r\n").split(delimiter), 1
        else:
            try:
                cells, n_lines = _read_quoted(chain([line], lines), delimiter)
            except csv.Error as error:
                raise ValueError(
                    f"{name}, line {number}: a quote opens a cell but does not close it ({error}). "
                    "Put the whole cell in quotes, and double the quotes inside it."
                ) from None
        yield number, cells
        number += n_lines


def _iter_tabbed(lines: Iterator[str], head: list[str], width: int) -> NumberedRows:
    """Read TSV, where spreadsheets quote cells and scripts do not: quotes go only if the cell needed them."""
    # Excel also quotes every cell that holds a comma.
    quotes_commas = not any("," in line and '"' not in line for line in head)
    needs_quotes = re.compile(r'["\t\r\n,]' if quotes_commas else r'["\t\r\n]')
    ahead: deque[str] = deque()

    def look_ahead() -> Iterator[str]:
        yield from ahead
        for line in lines:
            ahead.append(line)
            yield line

    number = 1
    while line := (ahead.popleft() if ahead else next(lines, "")):
        cells, n_lines = line.rstrip("\r\n").split("\t"), 1
        if line.startswith('"') or '\t"' in line:
            try:
                unquoted, n_read = _read_quoted(chain([line], look_ahead()), "\t")
            except csv.Error:
                unquoted, n_read = [], 1
            taken = [line, *islice(ahead, n_read - 1)]
            swallows_rows = n_read > 1 and all(part.count("\t") == width - 1 for part in taken if part.strip())
            was_needed = any(map(needs_quotes.search, unquoted)) or "" in unquoted
            if len(unquoted) == width and was_needed and not (swallows_rows and width > 1):
                cells, n_lines = unquoted, n_read
                for _ in range(n_read - 1):
                    ahead.popleft()
        yield number, cells
        number += n_lines
