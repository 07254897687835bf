"""The lines of a column file, and which of its columns hold the tokens and the tags."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sknlp.entities.spelling import UNKNOWN_TAG, is_outside, looks_like_tags
from sknlp.io.sources import SAMPLE_ROWS

BOUNDARY = re.compile(r"[ \t]*$|-DOCSTART-(?![^ \t])")
METADATA = re.compile(r"# (\w[\w. -]* =( |$)|new(doc|par)$)")
HEADER = re.compile(r"(token|word)s?[ \t](.*[ \t])?(tag|label|ner|ner_tag)s?[ \t]*$", re.IGNORECASE)

# CoNLL-U also numbers a contraction, as "1-2" above its words, and an elided word, as "1.1".
_WORD_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
# CoNLL-2003 has a column of phrase chunks, which are spelled like entity tags.
_CHUNK_TAGS = {"B-NP", "I-NP", "B-VP", "I-VP"}
# Among several columns, one of bare names such as "PER" shows itself by this share of "O".
_LEAST_SHARE_OUTSIDE = 0.2
_FEWEST_WIDE_ROWS = 5
SAMPLE_LINES = 10 * SAMPLE_ROWS
# Label Studio puts this between each token and its tag, and either may hold spaces.
_LABEL_STUDIO_FILLER = " -X- _ "


@dataclass(frozen=True)
class ColumnLayout:
    separator: str
    width: int
    token_column: int
    tag_column: int
    tags_seen: set[str]
    is_numbered: bool


def tidy_blocks(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks of whole lines that end in LF, without a header line."""
    for number, text in enumerate(blocks):
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        # Files that were joined end to end keep their byte-order marks.
        text = re.sub("\n\ufeff(?![ \t])", "\n", "\n" + text)[1:]
        text = text if "\t" in text else text.replace(_LABEL_STUDIO_FILLER, _LABEL_STUDIO_FILLER.replace(" ", "\t"))
        header = None if number else HEADER.match(text.partition("\n")[0])
        yield text[header.end() :] if header else text


def split(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t")]
    return [cell for cell in line.rstrip(" \t").split(" ") if cell]


def _sample_columns(lines: Sequence[str]) -> tuple[str, list[tuple[str, ...]], int]:
    """Give the separator, the columns of the rows that have the usual width, and the number of all rows."""
    lines = [line for line in lines if not BOUNDARY.match(line) and not METADATA.match(line)]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    separator = "\t" if 2 * sum("\t" in line.rstrip(" \t") for line in lines) >= len(lines) else " "
    rows = [split(line, separator) for line in lines]
    width = _commonest_width(rows)
    if separator == " ":
        # A label with a space in it widens its row, which "O" never does.
        width = min(width, _commonest_width([row for row in rows if len(row) > 1 and is_outside(row[-1])]) or width)
    return separator, list(zip(*(row for row in rows if len(row) == width), strict=True)), len(rows)


def _commonest_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def has_tag_column(lines: Sequence[str]) -> bool:
    """Tell tokens and tags from lines of text, where a word such as "U-Haul" or "B" may look like a tag."""
    separator, columns, n_rows = _sample_columns("".join(tidy_blocks(["".join(lines)])).split("\n"))
    if len(columns) < 2 or 2 * len(columns[0]) <= n_rows:
        return False
    tags = next((column for column in reversed(columns) if _holds_tags(column)), None)
    if tags is None or (tags is columns[0] and (len(columns) > 2 or not _has_marked_tag(tags))):
        return False
    if separator == "\t":
        return all(2 * sum(" " in cell.strip() for cell in column) <= len(column) for column in columns[:2])
    has_outside = any(map(is_outside, tags))
    if len(columns) == 2:
        return len(tags) > 1 and (has_outside or len(set(tags)) > 1)
    return has_outside and (len(tags) >= _FEWEST_WIDE_ROWS or (len(tags) > 1 and _has_marked_tag(tags)))


def _holds_tags(column: Sequence[str]) -> bool:
    return looks_like_tags(column[:SAMPLE_ROWS])


def _has_marked_tag(column: Sequence[str]) -> bool:
    return any(len(cell) > 1 and looks_like_tags([cell]) for cell in set(column))


def infer_layout(
    text: str, name: str, token_column: int | str | None, tag_column: int | str | None, tagged: bool = True
) -> ColumnLayout:
    separator, columns, _ = _sample_columns(text.lstrip("\n").split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    width = len(columns)
    if not width:
        raise ValueError(f"{name} holds no sentences.")

    def position(option: str, column: int | str | None) -> int | None:
        if column is not None and not (isinstance(column, int) and -width <= column < width):
            raise ValueError(f"{name}: {option}={column!r}, but the columns are numbered 0 to {width - 1}.")
        return None if column is None else column % width

    tokens, tags = position("token_column", token_column), position("tag_column", tag_column)
    is_numbered = (
        width > (2 if tagged else 1)
        and tokens != 0
        and all(map(_WORD_NUMBER.fullmatch, columns[0]))
        and not _holds_tags(columns[1])
    )
    if tokens is None:
        tags_first = tags == 0 or (
            width == 2 and _holds_tags(columns[0]) and not _holds_tags(columns[1]) and _has_marked_tag(columns[0])
        )
        tokens = int(width > 1 and (is_numbered or tags_first))
    if tags is None:
        others = [index for index in range(is_numbered, width) if index != tokens]
        tags = _find_tag_column(columns, others, name) if tagged and others else tokens
    if tagged and tokens == tags:
        raise ValueError(
            f"{name}: expected a column of tokens and another of tags, separated by tabs or spaces; "
            f"found {width} column(s). Check the file, or token_column= and tag_column=."
        )
    if tagged and '"O"' in columns[tags]:
        raise ValueError(f"{name}: the cells are in quotes. Save the file without quoting.")
    # In a file of bare tokens, a space is part of its token.
    return ColumnLayout("\t" if width == 1 else separator, width, tokens, tags, set(columns[tags]), is_numbered)


def _find_tag_column(columns: list[tuple[str, ...]], candidates: list[int], name: str) -> int:
    if len(candidates) == 1:
        return candidates[0]

    def is_mostly_unmarked(column: Sequence[str]) -> bool:
        return sum(is_outside(cell) or cell == UNKNOWN_TAG for cell in column) >= _LEAST_SHARE_OUTSIDE * len(column)

    found = [
        index
        for index in candidates
        if (_holds_tags(columns[index]) or is_mostly_unmarked(columns[index]))
        and not _CHUNK_TAGS.intersection(columns[index])
    ]
    with_entities = [index for index in found if not all(map(is_outside, columns[index]))]
    if len(with_entities) > 1:
        raise ValueError(f"{name}: columns {with_entities} all hold tags. Choose one with tag_column=.")
    if not found:
        first_row = ", ".join(f"{index}: {columns[index][0]!r:.30}" for index in candidates[:20])
        raise ValueError(
            f"{name}: no column holds entity tags, such as B-PER and O. To learn another, choose it with tag_column=. "
            f"The first row has {first_row}."
        )
    return (with_entities or found)[-1]
