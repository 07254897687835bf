"""Lines that carry their labels with them: fastText's ``__label__a a text``, and ``1 a text``."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from sknlp.io.delimited import NumberedRows, read_quoted

LABEL_PREFIX = "__label__"

# fastText cuts a line at these characters. Each word with the prefix is a label, wherever it stands.
_SPACES = " \t\v\f\r\n\0"
_LABEL = re.compile(rf"(?<![^{_SPACES}]){LABEL_PREFIX}([^{_SPACES}]*)[{_SPACES}]*")
# A comma with no space after it makes the line a row of CSV.
_SIGN = re.compile(rf'(^"|^|\s){LABEL_PREFIX}[^\s,;|"]+,?(\s|$)')
_NUMBER_FIRST = re.compile(r"([+-]?\d{1,3}(?:\.0)?)(?: ([^\r\n]*))?[\r\n]*")


def is_fasttext(head: Sequence[str]) -> bool:
    """Tell whether the first line has a label, or a quarter of the lines do."""
    signs = [LABEL_PREFIX in line and bool(_SIGN.search(line)) for line in head if not line.isspace()]
    return any(signs) and (signs[0] or 4 * sum(signs) >= len(signs))


def has_no_label(line: str) -> bool:
    return LABEL_PREFIX not in line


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
                (line,), n_lines = read_quoted(chain([line], lines), ",")
            except (csv.Error, ValueError):
                raise ValueError(f"{name}, line {number}: a quote opens the line but does not close it.") from None
        first, _, rest = line.partition(" ")
        if first.startswith(LABEL_PREFIX) and first.isprintable() and "__" not in rest:
            yield number, [first, rest.strip(_SPACES)]
        else:
            labels, text = split_labels(line.partition(" __comment__")[0])
            yield number, [" ".join([LABEL_PREFIX + label for label in labels]), text]
        number += n_lines


def is_number_first(head: Sequence[str]) -> bool:
    matches = ["\t" not in line and bool(_NUMBER_FIRST.fullmatch(line)) for line in head if not line.isspace()]
    return bool(matches) and matches[0] and sum(matches) > 0.9 * len(matches)


def iter_number_first(lines: Iterable[str], name: str) -> NumberedRows:
    for number, line in enumerate(lines, 1):
        if match := _NUMBER_FIRST.fullmatch(line):
            yield number, [match[1], match[2] or ""]
        elif line.isspace():
            yield number, []
        else:
            raise ValueError(f"{name}, line {number}: expected one label, a space and a text, got {line!r:.60}.")
