"""Tokens and their tags: column files, with a blank line after each sentence, and JSON lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from sknlp.base.files import StrPath
from sknlp.entities.spelling import UNKNOWN_TAG, is_outside, looks_like_tags
from sknlp.io.labelled import Collector
from sknlp.io.layout import BOUNDARY, HEADER, METADATA, ColumnLayout, has_tag_column, infer_layout, split
from sknlp.io.records import iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, iter_blocks, open_source
from sknlp.io.token_records import find_tokens, holds_tags, iter_token_records

Sentences = list[list[str]]
TagNames = Sequence[str] | Mapping[Any, Any] | None
# The line or record that a sentence starts at, its tokens and its tags.
_Sentence = tuple[int, list[str], list[Any]]

_NUMBERED_HEADER = re.compile(r"\W*sent[\w #]*\W*[\t,;]\W*(token|word)s?\W*[\t,;]", re.IGNORECASE)
# Label Studio puts this between each token and its tag, and either may hold spaces.
_LABEL_STUDIO_FILLER = " -X- _ "
_CONLLU_WIDTH = 10


def read_conll(
    path: StrPath,
    *,
    token_column: int | str | None = None,
    tag_column: int | str | None = None,
    tag_names: TagNames = None,
    encoding: str | None = None,
) -> tuple[Sentences, list[list[Any]]]:
    """Read a CoNLL-style column file, separated by tabs or spaces, or JSON records of "tokens" and "ner_tags".

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped.
    token_column, tag_column : int or str, optional
        Positions from 0, or from the end if negative; in JSON, keys. By default they are inferred from the contents.
    tag_names : list of str or dict, optional
        The tags that numbers stand for: a list in their order, or a dict such as ``id2label`` or ``label2id``.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of list of str
        The tokens of each sentence.
    y : list of list of str
        Their tags, as written. An unknown tag, ``?`` or null, is None.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("news.conll").write_text("Ana B-PER\\nleft O\\n")
    >>> read_conll("news.conll")
    ([['Ana', 'left']], [['B-PER', 'O']])
    """
    found = load_conll(path, token_column, tag_column, tag_names, encoding)
    return found.X, found.y


def load_conll(
    path: StrPath,
    token_column: int | str | None,
    tag_column: int | str | None,
    tag_names: TagNames,
    encoding: str | None,
) -> Collector:
    """`read_conll`, with each sentence's place."""
    names = None if tag_names is None else _number_tags(tag_names)
    with open_source(path) as source:
        is_json, chunks = peek_json(source, encoding)
        if is_json:
            unit, records = iter_records(chunks, source.name)
            sentences = iter_token_records(records, f"{source.name}, {unit}", token_column, tag_column, tagged=True)
            are_all_named = False
        else:
            unit, text = "line", "".join(_blocks(chunks, source.name))
            layout = _tagged_layout(text, source.name, token_column, tag_column)
            sentences = _parse(text, source.name, layout)
            may_be_unknown = layout.tag_column == 0 or f" {UNKNOWN_TAG}" in text or f"\t{UNKNOWN_TAG}" in text
            are_all_named = names is None and not may_be_unknown
        found = Collector(source.name, unit, "sentence")
        for number, tokens, tags in sentences:
            if not are_all_named and (is_json or names or UNKNOWN_TAG in tags):
                tags = _name_tags(tags, names, found.place(number))
            if tokens:
                found.add(number, tokens, tags)
            else:
                found.skip(number, "without tokens")
    return found.finish("found no sentences.")


def _tagged_layout(text: str, name: str, token_column: int | str | None, tag_column: int | str | None) -> ColumnLayout:
    layout = infer_layout(text, name, token_column, tag_column)
    if layout.token_column == layout.tag_column:
        raise ValueError(
            f"{name}: expected a column of tokens and another of tags, separated by tabs or spaces; "
            f"found {layout.width} column(s). Check the file, or token_column= and tag_column=."
        )
    if '"O"' in layout.tags_seen:
        raise ValueError(f"{name}: the cells are in quotes. Save the file without quoting.")
    return layout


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


def iter_tokens(
    path: StrPath | BinaryIO, *, token_column: int | str | None = None, encoding: str | None = None
) -> Iterator[list[str]]:
    """Yield the sentences of a column file or of JSON records, which need not have tags, as they arrive."""
    layout, unfinished, line_number = None, "", 1
    with open_source(path) as source:
        is_json, chunks = peek_json(source, encoding)
        if is_json:
            unit, records = iter_records(chunks, source.name)
            for _, tokens, _ in iter_token_records(records, f"{source.name}, {unit}", token_column, None, tagged=False):
                yield tokens
            return
        for block in chain(_blocks(chunks, source.name), ["\n\n"]):
            text, gap, unfinished = (unfinished + block).rpartition("\n\n")
            if not all(map(BOUNDARY.match, text.split("\n"))):
                layout = layout or infer_layout(text, source.name, token_column, None, tagged=False)
                yield from (tokens for _, tokens, _ in _parse(text, source.name, layout, line_number))
            line_number += text.count("\n") + len(gap)


def find_form(path: StrPath, *, encoding: str | None = None) -> str | None:
    """Tell by how a file starts whether it holds "tagged" tokens, bare "tokens" in JSON, or other "records"."""
    if Path(path).is_dir():
        return None
    with open_source(path) as source:
        if source.is_workbook:
            return None
        is_json, chunks = peek_json(source, encoding)
        if not is_json:
            block = next(iter_blocks(chunks, source.name), "")
            lines = _tidy(block).split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
            return "tagged" if has_tag_column(lines[bool(HEADER.match(lines[0])) :]) else None
        first = next((record for _, record in iter_records(chunks, source.name)[1] if record), {})
    return "tagged" if holds_tags(first) else "tokens" if find_tokens(first) and "text" not in first else "records"


def _tidy(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined end to end keep their byte-order marks.
    text = re.sub("\n\ufeff(?![ \t])", "\n", "\n" + text)[1:]
    return text if "\t" in text else text.replace(_LABEL_STUDIO_FILLER, _LABEL_STUDIO_FILLER.replace(" ", "\t"))


def _blocks(chunks: Iterator[str], name: str) -> Iterator[str]:
    """Blocks of whole lines that end in LF, without a header line."""
    for number, text in enumerate(map(_tidy, iter_blocks(chunks, name))):
        first_line = "" if number else text.partition("\n")[0]
        if _NUMBERED_HEADER.match(first_line[:200]):
            raise ValueError(
                f"{name}, line 1: a column numbers the sentences. Delete it, put a blank line after each "
                "sentence, and separate tokens from tags by tabs."
            )
        header = HEADER.match(first_line)
        yield text[header.end() :] if header else text


def _parse(text: str, name: str, layout: ColumnLayout, line_number: int = 1) -> Iterator[_Sentence]:
    for block in text.split("\n\n"):
        while block.startswith("# ") and METADATA.match((parts := block.partition("\n"))[0]) and parts[1]:
            block, line_number = parts[2], line_number + 1
        n_lines = block.count("\n") + 1
        if cells := _split_regular(block, n_lines, layout):
            yield (
                line_number,
                cells[layout.token_column :: layout.width + 1],
                cells[layout.tag_column :: layout.width + 1],
            )
        else:
            yield from _parse_lines(block, line_number, name, layout)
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


def _is_no_word(number: str, layout: ColumnLayout) -> bool:
    """Tell CoNLL-U's rows for contractions and elided words, which stand beside the sentence's words."""
    return layout.is_numbered and layout.width >= _CONLLU_WIDTH and not number.isdigit()


def _parse_lines(block: str, first_line: int, name: str, layout: ColumnLayout) -> Iterator[_Sentence]:
    tokens: list[str] = []
    tags: list[str] = []
    start = first_line
    for line_number, line in enumerate([*block.split("\n"), ""], first_line):
        if BOUNDARY.match(line):
            if tokens:
                yield start, tokens, tags
                tokens, tags = [], []
            continue
        cells = split(line, layout.separator)
        if line.startswith("# ") and (METADATA.match(line) or (not tokens and _is_remark(cells, layout))):
            continue
        if len(cells) != layout.width and layout.separator == " ":
            cells = _repair(line, cells, layout)
        if len(cells) != layout.width or not (
            cells[layout.tag_column].strip(" ") or layout.tag_column == layout.token_column
        ):
            kind = "tabs" if layout.separator == "\t" else "spaces"
            raise ValueError(
                f"{name}, line {line_number}: expected {layout.width} filled column(s) separated by {kind}, "
                f"got {line[:80]!r}."
            )
        if not _is_no_word(cells[0], layout):
            start = start if tokens else line_number
            tokens.append(cells[layout.token_column])
            tags.append(cells[layout.tag_column])


def _repair(line: str, cells: list[str], layout: ColumnLayout) -> list[str]:
    """Read a row whose spaces do not all separate cells: an empty token, the token " ", or a label with a space."""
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
