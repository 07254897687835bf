"""Tokens and their tags: from column files, from lists in records, and from tables that number their sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, TextIO

from sknlp.base.files import StrPath
from sknlp.entities.spelling import UNKNOWN_TAG, is_outside, looks_like_tags
from sknlp.io.description import Collector, Description, Options
from sknlp.io.headers import usual_width
from sknlp.io.records import JSON_START
from sknlp.io.sources import SAMPLE_ROWS, open_destination

# The line or record that a sentence starts at, and its columns: the words, any features, and the tags.
_Sentence = tuple[int, list[list]]

_BOUNDARY = re.compile(r"[ \t]*$|-DOCSTART-(?![^ \t])")
_METADATA = re.compile(r"# (\w[\w. -]* =( |$)|new(doc|par)$)")
_HEADER = re.compile(r"(token|word)s?[ \t](.*[ \t])?(tag|label|ner|ner_tag)s?[ \t]*$", re.IGNORECASE)

# CoNLL-U also numbers a contraction, as "1-2" above its words, and an elided word, as "1.1".
_WORD_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
_CONLLU_WIDTH = 10
# CoNLL-2003 has a column of phrase chunks, which are spelled like entity tags.
_CHUNK_TAGS = {"B-NP", "I-NP", "B-VP", "I-VP"}
# Among several columns, one of bare names such as "PER" shows itself by this share of "O".
_LEAST_SHARE_OUTSIDE = 0.2
_FEWEST_WIDE_ROWS = 5
_SAMPLE_LINES = 10 * SAMPLE_ROWS
# Label Studio puts this between each token and its tag, and either may hold spaces.
_LABEL_STUDIO_FILLER = " -X- _ "
# A tab or line break would cut the row, and the reader strips the spaces that pad a cell.
_WRITABLE_CELL = re.compile(r"(?! )[^\t\n\r\0\ud800-\udfff]+(?<! )")


def _tidy_blocks(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks of whole lines that end in LF, without a header line."""
    for number, text in enumerate(blocks):
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        # Files that were joined end to end keep their byte-order marks.
        text = re.sub("\n\ufeff(?![ \t])", "\n", "\n" + text)[1:]
        text = text if "\t" in text else text.replace(_LABEL_STUDIO_FILLER, _LABEL_STUDIO_FILLER.replace(" ", "\t"))
        header = None if number else _HEADER.match(text.partition("\n")[0])
        yield text[header.end() :] if header else text


def _split(line: str, separator: str | None) -> list[str]:
    if separator == "\t":
        return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t")]
    return [cell for cell in line.rstrip(" \t").split(" ") if cell]


def _sample_columns(lines: Sequence[str]) -> tuple[str, list[tuple[str, ...]], int]:
    """Give the separator, the columns of the rows that have the usual width, and the number of all rows."""
    lines = [line for line in lines if not _BOUNDARY.match(line) and not _METADATA.match(line)]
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
    separator, columns, n_rows = _sample_columns("".join(_tidy_blocks(["".join(lines)])).split("\n"))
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


def describe_columns(file: Description, blocks: Iterator[str], options: Options) -> tuple[Description, Iterator[str]]:
    """Work out a column file's layout from its first lines, and give all of its blocks."""
    tidy, head, is_tagged = _tidy_blocks(blocks), "", file.holds == "tags"
    for block in tidy:
        head += block
        # A pipe may have no more to give until a sentence is answered.
        if head.count("\n") > _SAMPLE_LINES or (not is_tagged and "\n\n" in head.lstrip("\n")):
            break
    if not is_tagged and all(map(_BOUNDARY.match, head.split("\n"))):
        return file, iter(())
    return _with_layout(file, head, options), chain([head], tidy)


def _with_layout(file: Description, text: str, options: Options) -> Description:
    separator, columns, _ = _sample_columns(text.lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])
    name, width, tagged = file.name, len(columns), file.holds == "tags"
    if not width:
        raise ValueError(f"{name} holds no sentences.")

    def position(option: str, column: int | str | None) -> int | None:
        if column is not None and not (isinstance(column, int) and -width <= column < width):
            raise ValueError(f"{name}: {option}={column!r}, but the columns are numbered 0 to {width - 1}.")
        return None if column is None else column % width

    tokens, tags = position("token_column", options.token_column), position("tag_column", options.tag_column)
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
    file = replace(file, format="columns", delimiter="\t" if width == 1 else separator, columns=range(width))
    file = replace(file, text_columns=[tokens], label_columns=[tags] if tagged else [])
    return replace(file, is_numbered=is_numbered, tags_seen=set(columns[tags]))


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


def parse_tags(file: Description, content: Iterator, options: Options) -> Collector:
    names = None if options.tag_names is None else _number_tags(options.tag_names)
    found = Collector(file, "sentence")
    for number, tokens, tags in iter_sentences(file, content):
        if names or file.format != "columns" or UNKNOWN_TAG in tags:
            tags = _name_tags(tags, names, found.place(number))
        if tokens:
            found.add(number, tokens, tags)
        else:
            found.skip(number, "without tokens")
    return found.finish("found no sentences.")


def iter_sentences(file: Description, content: Iterator) -> Iterator[tuple[int, list, list]]:
    """Yield each sentence's place, tokens and tags as they arrive. Where no tags are wanted, words stand for them."""
    columns = [*file.text_columns, *file.feature_columns, *(file.label_columns or file.text_columns)]
    parse = _from_blocks if file.format == "columns" else _from_numbered_rows if file.delimiter else _from_lists
    for number, cells in parse(file, content, columns):
        yield number, list(zip(*cells[:-1], strict=True)) if file.feature_columns else cells[0], cells[-1]


def _from_lists(file: Description, rows: Iterator, columns: list[int]) -> Iterator[_Sentence]:
    for number, row in rows:
        if not row.record:
            continue
        cells, keys = [row[column] for column in columns], [file.columns[column] for column in columns]
        if set(map(type, cells)) != {list} or not set(map(type, cells[0])) <= {str}:
            raise ValueError(f"{file.place(number)}: expected lists of strings under {keys}, got {row!r:.80}.")
        if sizes := set(map(len, cells)) - {len(cells[0])}:
            raise ValueError(f"{file.place(number)}: {len(cells[0])} tokens but {min(sizes)} tags or features.")
        yield number, cells


def _from_numbered_rows(file: Description, rows: Iterator, columns: list[int]) -> Iterator[_Sentence]:
    """A sentence's number may stand in each of its rows, or only in the first."""
    sentence: list[list[str]] = []
    start, name = 0, None
    for number, row in rows:
        if not any(row):
            continue
        if len(row) <= max(columns):
            raise ValueError(f"{file.place(number)}: too few cells in {row!r:.80}.")
        if not sentence or row[0] not in ("", name):
            yield from _in_columns(start, sentence, columns)
            sentence, start, name = [], number, row[0]
        for column in file.label_columns:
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


def _from_blocks(file: Description, blocks: Iterator[str], columns: list[int]) -> Iterator[_Sentence]:
    unfinished, line_number = "", 1
    # There are always two columns or more, so this gives a tuple.
    in_columns = itemgetter(*(slice(column, None, len(file.columns) + 1) for column in columns))
    for block in chain(blocks, ["\n\n"]):
        text, gap, unfinished = (unfinished + block).rpartition("\n\n")
        for lines in text.split("\n\n") if gap else ():
            while lines.startswith("# ") and _METADATA.match((parts := lines.partition("\n"))[0]) and parts[1]:
                lines, line_number = parts[2], line_number + 1
            n_lines = lines.count("\n") + 1
            if cells := _split_regular(lines, n_lines, file):
                yield line_number, in_columns(cells)
            else:
                yield from _parse_lines(lines, line_number, file, columns)
            line_number += n_lines + 1


def _split_regular(block: str, n_lines: int, file: Description) -> list[str]:
    """Cut a sentence into its cells and line breaks at once; give nothing if any line needs a closer look."""
    separator, step = file.delimiter, len(file.columns) + 1
    if "#" in block or "-DOCSTART-" in block or (" " if separator == "\t" else "\t") in block:
        return []
    cells = block.replace("\n", f"{separator}\n{separator}").split(separator)
    if len(cells) != n_lines * step - 1 or cells[step - 1 :: step].count("\n") != n_lines - 1 or not all(cells):
        return []
    return [] if file.is_numbered and not "".join(cells[::step]).isdigit() else cells


def _parse_lines(block: str, first_line: int, file: Description, columns: list[int]) -> Iterator[_Sentence]:
    rows: list[list[str]] = []
    start, width = first_line, len(file.columns)
    for line_number, line in enumerate([*block.split("\n"), ""], first_line):
        if _BOUNDARY.match(line):
            yield from _in_columns(start, rows, columns)
            rows = []
            continue
        cells = _split(line, file.delimiter)
        if line.startswith("# ") and (_METADATA.match(line) or (not rows and _is_remark(cells, file))):
            continue
        if len(cells) != width:
            cells = _repair(line, cells, file)
        if len(cells) != width or (file.label_columns and not cells[columns[-1]].strip(" ")):
            kind = "tabs" if file.delimiter == "\t" else "spaces"
            raise ValueError(
                f"{file.place(line_number)}: expected {width} filled column(s) separated by {kind}, got {line[:80]!r}."
            )
        # CoNLL-U's rows for contractions and elided words stand beside the sentence's words.
        if not (file.is_numbered and width >= _CONLLU_WIDTH) or cells[0].isdigit():
            start = start if rows else line_number
            rows.append(cells)


def _repair(line: str, cells: list[str], file: Description) -> list[str]:
    """Read a row whose separators do not all separate: a blank token, or a label with a space."""
    width = len(file.columns)
    if file.delimiter == "\t":
        return ["\t", *cells[2:]] if line.startswith("\t\t") and len(cells) == width + 1 else cells
    if line.startswith(" ") and len(cells) == width - 1:
        return [" " if line.startswith("  ") else "", *cells]
    if len(cells) > width and _is_cut_label(cells[width - 1], cells[-1], file):
        return [*cells[: width - 1], " ".join(cells[width - 1 :])]
    return cells


def _is_cut_label(first_word: str, last_word: str, file: Description) -> bool:
    starts_a_tag = len(first_word) > 2 and looks_like_tags([first_word]) and first_word not in file.tags_seen
    return starts_a_tag and not (looks_like_tags([last_word]) and (len(last_word) > 1 or is_outside(last_word)))


def _is_remark(cells: list[str], file: Description) -> bool:
    """Tell a free comment above a sentence from a row whose token is ``#``."""
    if len(cells) != len(file.columns) or len(cells) == 1:
        return True
    tag = cells[(file.label_columns or file.text_columns)[0]]
    is_tag = tag in file.tags_seen or tag.isupper() or tag == UNKNOWN_TAG or looks_like_tags([tag])
    return file.delimiter == " " and not is_tag


def write_conll(destination: StrPath | TextIO, X: Iterable[Sequence[str]], y: Iterable[Sequence[str | None]]) -> None:
    """Write tokens and tags as two tab-separated columns that `read_conll` reads back unchanged.

    Parameters
    ----------
    destination : str, path-like or text stream
        A path is written as UTF-8 and replaced atomically.
    X, y : iterable of sequences of str
        The tokens and the tags of each sentence. An unknown tag, None, is written as ``?``.

    Raises
    ------
    ValueError
        Before anything is written, for what the format cannot hold: an empty sentence or tag, the tag "?", or a
        token or tag that is padded with spaces, holds a tab or line break, or would be read as a comment or boundary.

    Examples
    --------
    >>> write_conll("news.conll", [["Ana", "left"]], [["B-PER", "O"]])
    """
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sentences but y has {len(y)}.")
    text = "".join(_format_sentence(index, *sentence) for index, sentence in enumerate(zip(X, y, strict=True)))
    if text and _with_layout(Description("X", "columns", "tags"), text, Options()).text_columns != [0]:
        raise ValueError("X holds tags and y does not; pass the tokens first.")
    with open_destination(destination) as stream:
        stream.write(text)


def _format_sentence(index: int, tokens: Sequence[str], tags: Sequence[str | None]) -> str:
    if isinstance(tokens, str) or isinstance(tags, str):
        raise ValueError(f"Sentence {index} is a string; expected a list of tokens and a list of tags.")
    if len(tokens) != len(tags) or len(tokens) == 0:
        raise ValueError(f"Sentence {index} has {len(tokens)} tokens and {len(tags)} tags; expected equal, above 0.")
    try:
        rows = list(map(_format_row, tokens, tags))
    except TypeError:  # the cache cannot hash some cell
        rows = list(map(_format_row.__wrapped__, tokens, tags))
    if index == 0 and (rows[0].startswith("\ufeff") or _HEADER.match(rows[0]) or JSON_START.match(rows[0])):
        rows[0] = ""
    if not all(rows):
        token, tag = list(zip(tokens, tags, strict=True))[rows.index("")]
        raise ValueError(f"Sentence {index}: token {token!r} with tag {tag!r} cannot be kept in a column file.")
    return "\n".join(rows) + "\n\n"


@lru_cache(maxsize=1 << 14)
def _format_row(token: str, tag: str | None) -> str:
    """The line for a token, or "" if it would not be read back as it is."""
    row = f"{token}\t{UNKNOWN_TAG if tag is None else tag}"
    is_writable = (
        isinstance(token, str)
        and (token in ("", " ") or _WRITABLE_CELL.fullmatch(token))
        and (tag is None or (isinstance(tag, str) and tag != UNKNOWN_TAG and _WRITABLE_CELL.fullmatch(tag)))
        and not (_BOUNDARY.match(row) or _METADATA.match(row) or (token.startswith("\ufeff") and len(token) > 1))
    )
    return row if is_writable else ""
