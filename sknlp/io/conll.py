"""Tokens and their tags: from column files, from lists in records, and from tables that number their sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

from sknlp.entities.spelling import UNKNOWN_TAG, is_outside, looks_like_tags
from sknlp.io.description import Collector, Description, Examined, Options
from sknlp.io.headers import usual_width
from sknlp.io.sources import SAMPLE_ROWS

# The line or record that a sentence starts at, and its columns: the words, any features, and the tags.
_Sentence = tuple[int, list[list]]

BOUNDARY = re.compile(r"[ \t]*$|-DOCSTART-(?![^ \t])")
METADATA = re.compile(r"# (\w[\w. -]* =( |$)|new(doc|par)$)")
HEADER = re.compile(r"(token|word)s?[ \t](.*[ \t])?(tag|label|ner|ner_tag)s?[ \t]*$", re.IGNORECASE)

# CoNLL-U also numbers a contraction, as "1-2" above its words, and an elided word, as "1.1".
_WORD_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
_CONLLU_WIDTH = 10
# CoNLL-2003 has a column of phrase chunks, which are spelled like entity tags.
_CHUNK_TAGS = {"B-NP", "I-NP", "B-VP", "I-VP"}
# Among several columns, one of bare names such as "PER" shows itself by this share of "O".
_LEAST_SHARE_OUTSIDE = 0.2
_FEWEST_WIDE_ROWS = 5
SAMPLE_LINES = 10 * SAMPLE_ROWS
# Label Studio puts this between each token and its tag, and either may hold spaces.
_LABEL_STUDIO_FILLER = " -X- _ "


class ColumnLayout(NamedTuple):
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


def _split(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t")]
    return [cell for cell in line.rstrip(" \t").split(" ") if cell]


def _sample_columns(lines: Sequence[str]) -> tuple[str, list[tuple[str, ...]], int]:
    """Give the separator, the columns of the rows that have the usual width, and the number of all rows."""
    lines = [line for line in lines if not BOUNDARY.match(line) and not METADATA.match(line)]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    separator = "\t" if 2 * sum("\t" in line.rstrip(" \t") for line in lines) >= len(lines) else " "
    rows = [_split(line, separator) for line in lines]
    width = usual_width(map(len, rows))
    if separator == " ":
        # A label with a space in it widens its row, which "O" never does.
        width = min(width, usual_width(len(row) for row in rows if len(row) > 1 and is_outside(row[-1])) or width)
    return separator, list(zip(*(row for row in rows if len(row) == width), strict=True)), len(rows)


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


def parse_tags(file: Examined, options: Options) -> Collector:
    names = None if options.tag_names is None else _number_tags(options.tag_names)
    found = Collector(file.description, "sentence")
    for number, tokens, tags in iter_sentences(file):
        if names or file.layout is None or UNKNOWN_TAG in tags:
            tags = _name_tags(tags, names, found.place(number))
        if tokens:
            found.add(number, tokens, tags)
        else:
            found.skip(number, "without tokens")
    return found.finish("found no sentences.")


def iter_sentences(file: Examined) -> Iterator[tuple[int, list, list]]:
    """Yield each sentence's place, tokens and tags as they arrive. Where no tags are wanted, words stand for them."""
    description, content, layout = file
    columns = [*description.text_columns, *description.feature_columns]
    columns += description.label_columns or description.text_columns
    if layout is None:
        sentences = (_from_numbered_rows if description.delimiter else _from_lists)(description, content, columns)
    else:
        sentences = _from_blocks(content, description.name, layout, columns)
    for number, cells in sentences:
        yield number, list(zip(*cells[:-1], strict=True)) if description.feature_columns else cells[0], cells[-1]


def _from_lists(description: Description, rows: Iterator, columns: list[int]) -> Iterator[_Sentence]:
    for number, row in rows:
        if not row.record:
            continue
        cells, keys = [row[column] for column in columns], [description.columns[column] for column in columns]
        if set(map(type, cells)) != {list} or not set(map(type, cells[0])) <= {str}:
            raise ValueError(f"{description.place(number)}: expected lists of strings under {keys}, got {row!r:.80}.")
        if sizes := set(map(len, cells)) - {len(cells[0])}:
            raise ValueError(f"{description.place(number)}: {len(cells[0])} tokens but {min(sizes)} tags or features.")
        yield number, cells


def _from_numbered_rows(description: Description, rows: Iterator, columns: list[int]) -> Iterator[_Sentence]:
    """A sentence's number may stand in each of its rows, or only in the first."""
    sentence: list[list[str]] = []
    start, name = 0, None
    for number, row in islice(rows, description.n_header_rows, None):
        if not any(row):
            continue
        if len(row) <= max(columns):
            raise ValueError(f"{description.place(number)}: too few cells in {row!r:.80}.")
        if not sentence or row[0] not in ("", name):
            yield from _in_columns(start, sentence, columns)
            sentence, start, name = [], number, row[0]
        for column in description.label_columns:
            row[column] = row[column] or UNKNOWN_TAG
        sentence.append(row)
    yield from _in_columns(start, sentence, columns)


def _in_columns(start: int, rows: list[list[str]], columns: list[int]) -> Iterator[_Sentence]:
    """Yield the sentence that the rows make, if there are any."""
    if rows:
        yield start, [[row[column] for row in rows] for column in columns]


def _number_tags(tag_names: Sequence[str] | Mapping[Any, Any]) -> dict[str, str]:
    """Map each number, as text, to its tag."""
    pairs: list[tuple[Any, Any]] = list(tag_names.items() if isinstance(tag_names, Mapping) else enumerate(tag_names))
    names = dict((str(value), key) if isinstance(value, int) else (str(key), value) for key, value in pairs)
    if isinstance(tag_names, str) or not names or not all(isinstance(tag, str) and tag for tag in names.values()):
        raise ValueError(f"tag_names= takes the tags in the order of their numbers, got {tag_names!r:.60}.")
    return names


def _name_tags(tags: list[Any], names: dict[str, str] | None, place: str) -> list[str | None]:
    named: list[str | None] = []
    for tag in tags:
        if tag is None or tag == UNKNOWN_TAG:
            named.append(None)
        elif isinstance(tag, str) and not (names and tag.isdecimal()):
            named.append(tag)
        elif names and str(tag) in names:
            named.append(names[str(tag)])
        else:
            raise ValueError(
                f"{place}: the tag {tag} is a number without a name. Give all the tags in the order of their numbers "
                "with tag_names=. A Hugging Face dataset has them in features['ner_tags'].feature.names."
            )
    return named


def _from_blocks(blocks: Iterator[str], name: str, layout: ColumnLayout, columns: list[int]) -> Iterator[_Sentence]:
    unfinished, line_number = "", 1
    # There are always two columns or more, so this gives a tuple.
    in_columns = itemgetter(*(slice(column, None, layout.width + 1) for column in columns))
    for block in chain(blocks, ["\n\n"]):
        text, gap, unfinished = (unfinished + block).rpartition("\n\n")
        for lines in text.split("\n\n") if gap else ():
            while lines.startswith("# ") and METADATA.match((parts := lines.partition("\n"))[0]) and parts[1]:
                lines, line_number = parts[2], line_number + 1
            n_lines = lines.count("\n") + 1
            if cells := _split_regular(lines, n_lines, layout):
                yield line_number, in_columns(cells)
            else:
                yield from _parse_lines(lines, line_number, name, layout, columns)
            line_number += n_lines + 1


def _split_regular(block: str, n_lines: int, layout: ColumnLayout) -> list[str]:
    """Cut a sentence into its cells and line breaks at once; give nothing if any line needs a closer look."""
    separator, step = layout.separator, layout.width + 1
    if "#" in block or "-DOCSTART-" in block or (" " if separator == "\t" else "\t") in block:
        return []
    cells = block.replace("\n", f"{separator}\n{separator}").split(separator)
    if len(cells) != n_lines * step - 1 or cells[step - 1 :: step].count("\n") != n_lines - 1 or not all(cells):
        return []
    return [] if layout.is_numbered and not "".join(cells[::step]).isdigit() else cells


def _parse_lines(
    block: str, first_line: int, name: str, layout: ColumnLayout, columns: list[int]
) -> Iterator[_Sentence]:
    rows: list[list[str]] = []
    start, is_tagged = first_line, layout.tag_column != layout.token_column
    for line_number, line in enumerate([*block.split("\n"), ""], first_line):
        if BOUNDARY.match(line):
            yield from _in_columns(start, rows, columns)
            rows = []
            continue
        cells = _split(line, layout.separator)
        if line.startswith("# ") and (METADATA.match(line) or (not rows and _is_remark(cells, layout))):
            continue
        if len(cells) != layout.width:
            cells = _repair(line, cells, layout)
        if len(cells) != layout.width or (is_tagged and not cells[layout.tag_column].strip(" ")):
            kind = "tabs" if layout.separator == "\t" else "spaces"
            raise ValueError(
                f"{name}, line {line_number}: expected {layout.width} filled column(s) separated by {kind}, "
                f"got {line[:80]!r}."
            )
        # CoNLL-U's rows for contractions and elided words stand beside the sentence's words.
        if not (layout.is_numbered and layout.width >= _CONLLU_WIDTH) or cells[0].isdigit():
            start = start if rows else line_number
            rows.append(cells)


def _repair(line: str, cells: list[str], layout: ColumnLayout) -> list[str]:
    """Read a row whose separators do not all separate: a blank token, or a label with a space."""
    if layout.separator == "\t":
        return ["\t", *cells[2:]] if line.startswith("\t\t") and len(cells) == layout.width + 1 else cells
    if line.startswith(" ") and len(cells) == layout.width - 1:
        return [" " if line.startswith("  ") else "", *cells]
    last = layout.width - 1
    if len(cells) > layout.width and _is_cut_label(cells[last], cells[-1], layout):
        return [*cells[:last], " ".join(cells[last:])]
    return cells


def _is_cut_label(first_word: str, last_word: str, layout: ColumnLayout) -> bool:
    starts_a_tag = len(first_word) > 2 and looks_like_tags([first_word]) and first_word not in layout.tags_seen
    return starts_a_tag and not (looks_like_tags([last_word]) and (len(last_word) > 1 or is_outside(last_word)))


def _is_remark(cells: list[str], layout: ColumnLayout) -> bool:
    """Tell a free comment above a sentence from a row whose token is ``#``."""
    if len(cells) != layout.width or layout.width == 1:
        return True
    tag = cells[layout.tag_column]
    is_tag = tag in layout.tags_seen or tag.isupper() or tag == UNKNOWN_TAG or looks_like_tags([tag])
    return layout.separator == " " and not is_tag
