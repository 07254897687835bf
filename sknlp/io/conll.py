"""Column files: one token a line, and a blank line after each sentence."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import BinaryIO, TextIO

from sknlp.base.files import StrPath, replacing
from sknlp.io.records import peek_json
from sknlp.io.sources import SAMPLE_ROWS, Source, iter_blocks, open_source

Sentences = list[list[str]]

_BOUNDARY = re.compile(r"[ \t]*$|-DOCSTART-(?![^ \t])")
_METADATA = re.compile(r"# (\w[\w. -]* =( |$)|new(doc|par)$)")
_HEADER = re.compile(r"(token|word)s?[ \t](.*[ \t])?(tag|label|ner|ner_tag)s?[ \t]*$", re.IGNORECASE)
_NUMBERED_HEADER = re.compile(r"\W*sent[\w #]*\W*[\t,;]\W*(token|word)s?\W*[\t,;]", re.IGNORECASE)
_TAG = re.compile(r"O$|[BIESLUM][-_].")
# A tab or line break would cut the row, and the reader strips the spaces that pad a cell.
_WRITABLE_CELL = re.compile(r"(?! )[^\t\n\r\0\ud800-\udfff]+(?<! )")


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    token_column: int
    tag_column: int
    tags_seen: set[str]


def read_conll(
    path: StrPath,
    *,
    token_column: int | None = None,
    tag_column: int | None = None,
    encoding: str | None = None,
) -> tuple[Sentences, Sentences]:
    """Read a CoNLL-style column file, separated by tabs or spaces.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped.
    token_column, tag_column : int, optional
        Positions from 0, or from the end if negative. By default they are inferred from the contents.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of list of str
        The tokens of each sentence.
    y : list of list of str
        Their tags, as written.
    """
    with open_source(path) as source:
        text, name = "".join(_blocks(source, encoding)), source.name
    layout = _infer_layout(text, name, token_column, tag_column)
    if layout.token_column == layout.tag_column:
        raise ValueError(
            f"{name}: expected a column of tokens and another of tags, separated by tabs or spaces; "
            f"found {layout.width} column(s). Check the file, or token_column= and tag_column=."
        )
    if '"O"' in layout.tags_seen:
        raise ValueError(f"{name}: the cells are in quotes. Save the file without quoting.")
    return _parse(text, name, layout)


def iter_tokens(
    path: StrPath | BinaryIO, *, token_column: int | None = None, encoding: str | None = None
) -> Iterator[list[str]]:
    """Yield the sentences of a column file, which need not have tags, as they arrive."""
    layout, unfinished, line_number = None, "", 1
    with open_source(path) as source:
        for block in chain(_blocks(source, encoding), ["\n\n"]):
            text, gap, unfinished = (unfinished + block).rpartition("\n\n")
            if not all(map(_BOUNDARY.match, text.split("\n"))):
                layout = layout or _infer_layout(text, source.name, token_column, None, tagged=False)
                yield from _parse(text, source.name, layout, line_number)[0]
            line_number += text.count("\n") + len(gap)


def is_column_file(path: StrPath, *, encoding: str | None = None) -> bool:
    """Tell a file of tokens and tags from one of running text, by how it starts."""
    with open_source(path) as source:
        if source.is_workbook:
            return False
        head = next(iter_blocks(source.chunks(encoding), source.name), "")
    rows = [line.split() for line in head.splitlines()[:SAMPLE_ROWS] if line.strip() and line[0] != "#"]
    return 2 * sum(len(row) < 12 and any(map(_TAG.match, row[1:])) for row in rows) > len(rows)


def _blocks(source: Source, encoding: str | None) -> Iterator[str]:
    """Blocks of whole lines that end in LF, without a header line."""
    is_json, chunks = peek_json(source.chunks(encoding))
    if is_json:
        raise ValueError(f"{source.name} is JSON, not a column file; read_spans reads annotation exports.")
    for number, text in enumerate(iter_blocks(chunks, source.name)):
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        first_line = "" if number else text.partition("\n")[0]
        if _NUMBERED_HEADER.match(first_line[:200]):
            raise ValueError(
                f"{source.name}, line 1: a column numbers the sentences. Delete it, put a blank line after each "
                "sentence, and separate tokens from tags by tabs."
            )
        header = _HEADER.match(first_line)
        # Files that were joined end to end keep their byte-order marks.
        yield re.sub("\n\ufeff(?![ \t])", "\n", "\n" + text[header.end() if header else 0 :])[1:]


def _split(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [cell.strip(" ") or cell for cell in line.rstrip(" \t").split("\t")]
    return [cell for cell in line.rstrip(" \t").split(" ") if cell]


def _infer_layout(
    text: str, name: str, token_column: int | None, tag_column: int | None, tagged: bool = True
) -> _Layout:
    head = text.lstrip("\n").split("\n", 10 * SAMPLE_ROWS)[: 10 * SAMPLE_ROWS]
    lines = [line for line in head if not _BOUNDARY.match(line) and not _METADATA.match(line)]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    if not lines:
        raise ValueError(f"{name} holds no sentences.")
    separator = "\t" if 2 * sum("\t" in line.rstrip(" \t") for line in lines) >= len(lines) else " "
    rows = [_split(line, separator) for line in lines]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    for option, column in (("token_column", token_column), ("tag_column", tag_column)):
        if column is not None and not (isinstance(column, int) and -width <= column < width):
            raise ValueError(f"{name}: {option}={column!r}, but the columns are numbered 0 to {width - 1}.")
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    if token_column is None:
        is_numbered = width > (2 if tagged else 1) and all(cell.isdigit() for cell in columns[0])
        tags_first = tag_column == 0 or (
            width == 2
            and _holds_tags(columns[0])
            and not _holds_tags(columns[1])
            and any(cell.startswith("B-") for cell in columns[0])
        )
        token_column = int(width > 1 and ((is_numbered and not _holds_tags(columns[1])) or tags_first))
    token_column %= width
    if tag_column is None:
        tag_column = _find_tag_column(columns, token_column, name) if tagged else token_column
    # In a file of bare tokens, a space is part of its token.
    separator = "\t" if width == 1 else separator
    return _Layout(separator, width, token_column, tag_column % width, set(columns[tag_column]))


def _holds_tags(column: Sequence[str]) -> bool:
    return 2 * sum(bool(_TAG.match(cell)) for cell in column) > len(column)


def _find_tag_column(columns: list[tuple[str, ...]], token_column: int, name: str) -> int:
    others = [index for index in range(len(columns)) if index != token_column]
    # CoNLL-2003 has a column of phrase chunks, which are spelled like entity tags.
    found = [
        index
        for index in others
        if _holds_tags(columns[index]) and not {"B-NP", "I-NP", "B-VP", "I-VP"}.intersection(columns[index])
    ]
    with_entities = [index for index in found if set(columns[index]) != {"O"}]
    if len(with_entities) > 1:
        raise ValueError(f"{name}: columns {with_entities} all hold tags. Choose one with tag_column=.")
    return (with_entities or found or others or [token_column])[-1]


def _parse(text: str, name: str, layout: _Layout, line_number: int = 1) -> tuple[Sentences, Sentences]:
    X, y = [], []
    for block in text.split("\n\n"):
        n_lines = block.count("\n") + 1
        for tokens, tags in _parse_regular(block, n_lines, layout) or _parse_lines(block, line_number, name, layout):
            X.append(tokens)
            y.append(tags)
        line_number += n_lines + 1
    return X, y


def _parse_regular(block: str, n_lines: int, layout: _Layout) -> list[tuple[list[str], list[str]]]:
    """Cut a sentence with one split; give nothing if any of its lines needs a closer look."""
    separator, step = layout.separator, layout.width + 1
    if any(mark in block for mark in ("#", "-DOCSTART-", " " if separator == "\t" else "\t")):
        return []
    cells = block.replace("\n", f"{separator}\n{separator}").split(separator)
    if len(cells) != n_lines * step - 1 or cells[step - 1 :: step].count("\n") != n_lines - 1 or not all(cells):
        return []
    return [(cells[layout.token_column :: step], cells[layout.tag_column :: step])]


def _parse_lines(block: str, first_line: int, name: str, layout: _Layout) -> list[tuple[list[str], list[str]]]:
    sentences = []
    tokens: list[str] = []
    tags: list[str] = []
    for line_number, line in enumerate([*block.split("\n"), ""], first_line):
        if _BOUNDARY.match(line):
            if tokens:
                sentences.append((tokens, tags))
                tokens, tags = [], []
            continue
        cells = _split(line, layout.separator)
        if line.startswith("# ") and (_METADATA.match(line) or (not tokens and _is_remark(cells, layout))):
            continue
        if layout.separator == " " and line.startswith("  ") and len(cells) == layout.width - 1:
            cells.insert(0, " ")  # Corpora tagged by character tag their spaces too.
        if len(cells) != layout.width or not cells[layout.token_column] or not cells[layout.tag_column].strip(" "):
            kind = "tabs" if layout.separator == "\t" else "spaces"
            raise ValueError(
                f"{name}, line {line_number}: expected {layout.width} filled column(s) separated by {kind}, "
                f"got {line[:80]!r}."
            )
        tokens.append(cells[layout.token_column])
        tags.append(cells[layout.tag_column])
    return sentences


def _is_remark(cells: list[str], layout: _Layout) -> bool:
    """Tell a free comment above a sentence from a row whose token is ``#``."""
    if len(cells) != layout.width or layout.width == 1:
        return True
    tag = cells[layout.tag_column]
    return layout.separator == " " and not (tag in layout.tags_seen or tag.isupper() or _TAG.match(tag))


def write_conll(destination: StrPath | TextIO, X: Iterable[Sequence[str]], y: Iterable[Sequence[str]]) -> None:
    """Write tokens and tags as two tab-separated columns that `read_conll` reads back unchanged.

    Parameters
    ----------
    destination : str, path-like or text stream
        A path is written as UTF-8 and replaced atomically.
    X, y : iterable of sequences of str
        The tokens and the tags of each sentence.

    Raises
    ------
    ValueError
        Before anything is written, for what the format cannot hold: an empty sentence, or a token or tag that
        is empty, padded with spaces, holds a tab or line break, or would be read as a comment or a boundary.
    """
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sentences but y has {len(y)}.")
    text = "".join(_format_sentence(index, *sentence) for index, sentence in enumerate(zip(X, y, strict=True)))
    if text and _infer_layout(text, "X", None, None).token_column != 0:
        raise ValueError("X holds tags and y does not; pass the tokens first.")
    if isinstance(destination, str | os.PathLike):
        with replacing(destination) as temporary:
            temporary.write_text(text, encoding="utf-8", newline="")
    else:
        destination.write(text)


def _format_sentence(index: int, tokens: Sequence[str], tags: Sequence[str]) -> str:
    if isinstance(tokens, str) or isinstance(tags, str):
        raise ValueError(f"Sentence {index} is a string; expected a list of tokens and a list of tags.")
    if len(tokens) != len(tags) or len(tokens) == 0:
        raise ValueError(f"Sentence {index} has {len(tokens)} tokens and {len(tags)} tags; expected equal, above 0.")
    try:
        rows = list(map(_format_row, tokens, tags))
    except TypeError:  # the cache cannot hash some cell
        rows = list(map(_format_row.__wrapped__, tokens, tags))
    if index == 0 and (rows[0].startswith("\ufeff") or _HEADER.match(rows[0]) or peek_json(rows[:1])[0]):
        rows[0] = ""
    if not all(rows):
        token, tag = list(zip(tokens, tags, strict=True))[rows.index("")]
        raise ValueError(f"Sentence {index}: token {token!r} with tag {tag!r} cannot be kept in a column file.")
    return "\n".join(rows) + "\n\n"


@lru_cache(maxsize=1 << 14)
def _format_row(token: str, tag: str) -> str:
    """The line for a token, or "" if it would not be read back as it is."""
    row = f"{token}\t{tag}"
    is_writable = (
        isinstance(token, str)
        and isinstance(tag, str)
        and (token == " " or _WRITABLE_CELL.fullmatch(token))
        and _WRITABLE_CELL.fullmatch(tag)
        and not (_BOUNDARY.match(row) or _METADATA.match(row) or (token.startswith("\ufeff") and len(token) > 1))
    )
    return row if is_writable else ""
