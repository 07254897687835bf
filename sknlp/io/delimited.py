"""Rows of CSV and its relatives."""

import csv
import re
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from sknlp.io.headers import ColumnChoice
from sknlp.io.sources import MAX_LINE_CHARACTERS

NumberedRows = Iterator[tuple[int, list[str]]]

_USUAL_DELIMITERS = ",;\t|"
# Delimiters of one corpus or another, such as "_!_", "|||" and the "@" before a last word. They are never assumed.
_UNUSUAL_DELIMITER = re.compile(r"(?!!!)[_|:#$+!^~=*&%@]{2,}|@(?=[^\W_]+\s*$)")
_FIELD_LIMIT_LOCK = threading.Lock()


class _Fit(NamedTuple):
    """What a delimiter makes of the first lines."""

    delimiter: str
    rows: list[list[str]]
    header: int | None
    width: int
    n_rows_of_width: int

    def merit(self) -> tuple[int, int]:
        if self.header is None:
            return 0, self.n_rows_of_width * (self.width > 1)
        return 1 + (self.width > 1), self.n_rows_of_width


def iter_delimited(
    lines: Iterator[str], head: list[str], name: str, delimiter: str | None, choice: ColumnChoice
) -> tuple[str, NumberedRows]:
    """Give the delimiter, and the rows with the line that each starts on. `head` repeats the first lines."""
    if delimiter is not None and (not isinstance(delimiter, str) or not delimiter or set(delimiter) & set('"\r\n')):
        raise ValueError(f"delimiter={delimiter!r} must be a string of some length, without quotes or line breaks.")
    if delimiter and (len(delimiter) > 1 or delimiter == " "):
        n_cuts = 1 if delimiter == " " else -1
        return delimiter, enumerate((line.rstrip("\r\n").split(delimiter, n_cuts) for line in lines), 1)
    fit = _try_delimiter(head, delimiter, choice) if delimiter else _detect_delimiter(head, name, choice)
    has_quoted_header = bool(fit.rows) and all(map(_is_quoted, fit.rows[fit.header or 0]))
    if fit.delimiter in ",;|" or has_quoted_header:
        is_spaced = fit.width > 1 and fit.header is not None
        is_spaced = is_spaced and all(row[1].startswith(" ") for row in fit.rows[fit.header :] if len(row) > 1)
        return fit.delimiter, _iter_strict(lines, name, fit.delimiter, is_spaced)
    return fit.delimiter, _iter_lenient(lines, head, fit)


def has_named_header(head: list[str], choice: ColumnChoice) -> bool:
    """Tell whether some usual delimiter gives the first lines a header of several columns."""
    return any(_try_delimiter(head, delimiter, choice).merit()[0] == 2 for delimiter in _USUAL_DELIMITERS)


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _try_delimiter(head: list[str], delimiter: str, choice: ColumnChoice) -> _Fit:
    # The pattern starts with the quote, and looks back from there, which is much faster to search for.
    edge = f"[^{re.escape(delimiter)}\\r\\n]"
    quoted_cell = re.compile(f'"(?<!{edge}")[^"]*+(?:""[^"]*+)*+"(?!{edge})')
    # Only the shape matters here, so quoted cells lose the characters that would cut them.
    text = "".join(head).replace("\r", "\n")
    text = quoted_cell.sub(lambda cell: cell[0].replace(delimiter, "").replace("\n", ""), text)
    rows = [line.split(delimiter) for line in text.split("\n") if line.strip()]
    widths = Counter(map(len, rows))
    header = choice.find_named_header(rows)
    width = max(widths, key=lambda n: (n > 1, widths[n]), default=1) if header is None else len(rows[header])
    return _Fit(delimiter, rows, header, width, widths[width])


def _detect_delimiter(head: list[str], name: str, choice: ColumnChoice) -> _Fit:
    """Take the delimiter that gives a header with usual names, or else the only one that gives most rows one width."""
    fits = []
    for delimiter in _USUAL_DELIMITERS:
        fits.append(_try_delimiter(head, delimiter, choice))
        if fits[-1].merit() == (2, len(fits[-1].rows)):
            return fits[-1]
    fits.sort(key=_Fit.merit, reverse=True)
    if fits[0].header is not None:
        return fits[0]
    tied = [fit for fit in fits if fit.merit() == fits[0].merit()]
    # Texts often hold commas and seldom tabs.
    best = next((fit for fit in tied if fit.delimiter == "\t" and fit.width > 1), tied[0])
    unusual = _find_unusual_delimiter(head) if best.delimiter != "\t" else None
    is_doubtful = (len(tied) > 1 and best.delimiter != "\t") or 2 * best.n_rows_of_width < len(best.rows)
    if unusual or (best.width > 1 and is_doubtful):
        raise ValueError(
            f"{name}: cannot tell what separates the cells of {head[0].rstrip()!r:.80}. "
            f"Name it, as in delimiter={unusual or best.delimiter!r}; delimiter='\\t' keeps a line without tabs whole."
        )
    return best


def _find_unusual_delimiter(head: list[str]) -> str | None:
    """Give a run of symbols that every line holds equally often."""
    lines = [line.replace("__label__", "") for line in head if not line.isspace()]
    for candidate in dict.fromkeys(_UNUSUAL_DELIMITER.findall("".join(lines[:1])[:1000])):
        if (
            len(candidate) < 10
            and len(lines) > 1
            and len({_UNUSUAL_DELIMITER.findall(line).count(candidate) for line in lines}) == 1
        ):
            return candidate
    return None


def read_quoted(lines: Iterable[str], delimiter: str, is_spaced: bool = False) -> tuple[list[str], int]:
    """Read one row; give its cells and the number of lines that it took."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    # The csv module has one field limit for the whole process, so it is raised for one row at a time.
    with _FIELD_LIMIT_LOCK:
        previous = csv.field_size_limit(MAX_LINE_CHARACTERS)
        try:
            return next(reader), reader.line_num
        finally:
            csv.field_size_limit(previous)


def _iter_strict(lines: Iterator[str], name: str, delimiter: str, is_spaced: bool) -> NumberedRows:
    """Read CSV. With `is_spaced`, a space follows the delimiters, even in the header."""
    number = 1
    for line in lines:
        if '"' not in line and not is_spaced:
            cells, n_lines = line.rstrip("\r\n").split(delimiter), 1
        else:
            try:
                cells, n_lines = read_quoted(chain([line], lines), delimiter, is_spaced)
            except csv.Error as error:
                raise ValueError(
                    f"{name}, line {number}: a quote opens a cell but does not close it ({error}). "
                    "Put the whole cell in quotes, and double the quotes inside it."
                ) from None
        yield number, cells
        number += n_lines


def _iter_lenient(lines: Iterator[str], head: list[str], fit: _Fit) -> NumberedRows:
    """Read TSV, where spreadsheets quote cells and scripts do not.

    Quotes go if a cell needed them, or if some column has them on every cell.
    """
    delimiter, width = fit.delimiter, fit.width
    body = [row for row in fit.rows[0 if fit.header is None else fit.header + 1 :] if len(row) == width]
    quotes_always = any(
        any(column) and all(map(_is_quoted, filter(None, column))) for column in zip(*body, strict=True)
    )
    # Excel also quotes every cell that holds a comma.
    quotes_commas = not any("," in line and '"' not in line for line in head)
    needs_quotes = re.compile(f'["\r\n{re.escape(delimiter)}{"," * quotes_commas}]')
    ahead: deque[str] = deque()

    def look_ahead() -> Iterator[str]:
        yield from ahead
        for line in lines:
            ahead.append(line)
            yield line

    number = 1
    while line := (ahead.popleft() if ahead else next(lines, "")):
        cells, n_lines = line.rstrip("\r\n").split(delimiter), 1
        if '"' in line and any(cell.startswith('"') for cell in cells):
            try:
                unquoted, n_read = read_quoted(chain([line], look_ahead()), delimiter)
            except csv.Error:
                unquoted, n_read = [], 1
            taken = [line, *islice(ahead, n_read - 1)]
            swallows_rows = n_read > 1 and all(part.count(delimiter) == width - 1 for part in taken if part.strip())
            was_needed = quotes_always or any(map(needs_quotes.search, unquoted)) or "" in unquoted
            if len(unquoted) == width and was_needed and not (swallows_rows and width > 1):
                cells, n_lines = unquoted, n_read
                for _ in range(n_read - 1):
                    ahead.popleft()
        yield number, cells
        number += n_lines
