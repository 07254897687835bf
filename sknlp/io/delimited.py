"""Rows of CSV and its relatives, and of lines that start with their labels: ``__label__a a text``, ``1 a text``."""

import csv
import re
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from sknlp.io.description import NumberedRows, Options
from sknlp.io.headers import find_named_header
from sknlp.io.sources import MAX_LINE_CHARACTERS

_USUAL_DELIMITERS = ",;\t|"
# Delimiters of one corpus or another, such as "_!_", "|||" and the "@" before a last word. They are never assumed.
_UNUSUAL_DELIMITER = re.compile(r"(?!!!)[_|:#$+!^~=*&%@]{2,}|@(?=[^\W_]+\s*$)")
_FIELD_LIMIT_LOCK = threading.Lock()

LABEL_PREFIX = "__label__"

# fastText cuts a line at these characters. Each word with the prefix is a label, wherever it stands.
_SPACES = " \t\v\f\r\n\0"
_LABEL = re.compile(rf"(?<![^{_SPACES}]){LABEL_PREFIX}([^{_SPACES}]*)[{_SPACES}]*")
# A comma with no space after it makes the line a row of CSV.
_SIGN = re.compile(rf'(^"|^|\s){LABEL_PREFIX}[^\s,;|"]+,?(\s|$)')
_NUMBER_FIRST = re.compile(r"([+-]?\d{1,3}(?:\.0)?)(?: ([^\r\n]*))?[\r\n]*")
_LAST_CELL = re.compile(r"[,;|][^\s,;|]{1,30}\s*$")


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


def read_delimited(head: list[str], lines: Iterator[str], name: str, options: Options) -> tuple[str, NumberedRows]:
    """Give the delimiter that fits the first lines, and the rows of all lines, with the line that each starts on."""
    delimiter = options.delimiter
    if delimiter and (len(delimiter) > 1 or delimiter == " "):
        n_cuts = 1 if delimiter == " " else -1
        return delimiter, enumerate((line.rstrip("\r\n").split(delimiter, n_cuts) for line in lines), 1)
    fit = _try_delimiter(head, delimiter, options) if delimiter else _detect_delimiter(head, name, options)
    if fit.delimiter in ",;|" or (fit.rows and all(map(_is_quoted, fit.rows[fit.header or 0]))):
        wide_rows = [row for row in fit.rows[fit.header :] if len(row) > 1] if fit.header is not None else []
        is_spaced = fit.width > 1 and bool(wide_rows) and all(row[1].startswith(" ") for row in wide_rows)
        return fit.delimiter, _iter_strict(lines, name, fit.delimiter, is_spaced)
    # Quotes go if a cell needed them, or if some column has them on every cell. Excel also quotes for a comma.
    body = [row for row in fit.rows[0 if fit.header is None else fit.header + 1 :] if len(row) == fit.width]
    always = any(any(column) and all(map(_is_quoted, filter(None, column))) for column in zip(*body, strict=True))
    comma = "" if any("," in line and '"' not in line for line in head) else ","
    needs_quotes = re.compile("" if always else f'["\r\n{re.escape(fit.delimiter)}{comma}]|^$')
    return fit.delimiter, _iter_lenient(lines, fit.delimiter, fit.width, needs_quotes)


def has_named_header(head: list[str], options: Options) -> bool:
    """Tell whether some usual delimiter gives the first lines a header of several columns."""
    return any(_try_delimiter(head, delimiter, options).merit()[0] == 2 for delimiter in _USUAL_DELIMITERS)


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _try_delimiter(head: list[str], delimiter: str, options: Options) -> _Fit:
    # The pattern starts with the quote, and looks back from there, which is much faster to search for.
    edge = f"[^{re.escape(delimiter)}\\r\\n]"
    quoted_cell = re.compile(f'"(?<!{edge}")[^"]*+(?:""[^"]*+)*+"(?!{edge})')
    # Only the shape matters here, so quoted cells lose the characters that would cut them.
    text = "".join(head).replace("\r", "\n")
    text = quoted_cell.sub(lambda cell: cell[0].replace(delimiter, "").replace("\n", ""), text)
    rows = [line.split(delimiter) for line in text.split("\n") if line.strip()]
    widths = Counter(map(len, rows))
    header = find_named_header(rows, options)
    width = max(widths, key=lambda n: (n > 1, widths[n]), default=1) if header is None else len(rows[header])
    return _Fit(delimiter, rows, header, width, widths[width])


def _detect_delimiter(head: list[str], name: str, options: Options) -> _Fit:
    """Take the delimiter that gives a header with usual names, or else the only one that gives most rows one width."""
    fits = []
    for delimiter in _USUAL_DELIMITERS:
        fits.append(_try_delimiter(head, delimiter, options))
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
        counts = {_UNUSUAL_DELIMITER.findall(line).count(candidate) for line in lines}
        if len(candidate) < 10 and len(lines) > 1 and len(counts) == 1:
            return candidate
    return None


def _read_quoted(lines: Iterable[str], delimiter: str, is_spaced: bool = False) -> tuple[list[str], int]:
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
    number, waiting = 1, list[str]()
    # Most rows take one short line, and can share a reader. For any other it runs out of lines, or refuses the field.
    of_one_line = csv.reader(iter(waiting.pop, None), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    for line in lines:
        try:
            if '"' not in line and not is_spaced:
                cells, n_lines = line.rstrip("\r\n").split(delimiter), 1
            else:
                waiting.append(line)
                cells, n_lines = next(of_one_line), 1
        except (IndexError, csv.Error):
            try:
                cells, n_lines = _read_quoted(chain([line], lines), delimiter, is_spaced)
            except csv.Error as error:
                raise ValueError(
                    f"{name}, line {number}: a quote opens a cell but does not close it ({error}). "
                    "Put the whole cell in quotes, and double the quotes inside it."
                ) from None
        yield number, cells
        number += n_lines


def _iter_lenient(lines: Iterator[str], delimiter: str, width: int, needs_quotes: re.Pattern[str]) -> NumberedRows:
    """Read TSV, in which spreadsheets quote cells and scripts do not."""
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
                unquoted, n_read = _read_quoted(chain([line], look_ahead()), delimiter)
            except csv.Error:
                unquoted, n_read = [], 1
            taken = [line, *islice(ahead, n_read - 1)]
            swallows_rows = n_read > 1 and all(part.count(delimiter) == width - 1 for part in taken if part.strip())
            was_needed = any(map(needs_quotes.search, unquoted))
            if len(unquoted) == width and was_needed and not (swallows_rows and width > 1):
                cells, n_lines = unquoted, n_read
                for _ in range(n_read - 1):
                    ahead.popleft()
        yield number, cells
        number += n_lines


def is_fasttext(head: Sequence[str]) -> bool:
    """Tell whether the first line has a label, or a quarter of the lines do."""
    signs = [LABEL_PREFIX in line and bool(_SIGN.search(line)) for line in head if not line.isspace()]
    return any(signs) and (signs[0] or 4 * sum(signs) >= len(signs))


def split_labels(line: str) -> tuple[list[str], str]:
    """Give a line's labels and the rest of it."""
    parts = _LABEL.split(line)
    return [label.rstrip(",") for label in parts[1::2]], "".join(parts[::2]).strip(_SPACES)


def iter_fasttext(lines: Iterator[str], name: str) -> NumberedRows:
    """Yield rows of two cells: the labels, with their prefixes, and the text."""
    number = 1
    for line in lines:
        n_lines = 1
        # doccano writes its lines as one column of CSV, with a space after the labels even if there are none.
        if line.startswith(f'"{LABEL_PREFIX}') or (line.startswith('" ') and LABEL_PREFIX not in line):
            try:
                (line,), n_lines = _read_quoted(chain([line], lines), ",")
            except (csv.Error, ValueError):
                raise ValueError(f"{name}, line {number}: a quote opens the line but does not close it.") from None
        first, _, rest = line.partition(" ")
        if first.startswith(LABEL_PREFIX) and first.isprintable() and "__" not in rest:
            yield number, [first, rest.strip(_SPACES)]
        else:
            labels, text = split_labels(line.partition(" __comment__")[0])
            yield number, [" ".join([LABEL_PREFIX + label for label in labels]), text]
        number += n_lines


def is_number_first(head: Sequence[str], name: str, must_be_sure: bool) -> bool:
    lines = [line for line in head if not line.isspace()]
    matches = ["\t" not in line and bool(_NUMBER_FIRST.fullmatch(line)) for line in lines]
    if not (matches and matches[0] and sum(matches) > 0.9 * len(matches)):
        return False
    if must_be_sure and all(map(_LAST_CELL.search, lines)):
        raise ValueError(
            f"{name}: {lines[0].rstrip()!r:.60} may be a label and a text, or cells. Pass delimiter=' ' for the first, "
            "or what separates the cells."
        )
    return True


def iter_number_first(lines: Iterable[str], name: str) -> NumberedRows:
    for number, line in enumerate(lines, 1):
        if match := _NUMBER_FIRST.fullmatch(line):
            yield number, [match[1], match[2] or ""]
        elif line.isspace():
            yield number, []
        else:
            raise ValueError(f"{name}, line {number}: expected one label, a space and a text, got {line!r:.60}.")
