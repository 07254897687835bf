"""Tokens and their tags: from column files, from lists in records, and from tables that number their sentences."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from sknlp.entities.spelling import UNKNOWN_TAG, is_outside, looks_like_tags
from sknlp.io.description import Description, Examined, Options
from sknlp.io.labelled import Collector
from sknlp.io.layout import BOUNDARY, METADATA, ColumnLayout, split

# The line or record that a sentence starts at, and its columns: the words, any features, and the tags.
_Sentence = tuple[int, list[list]]

_CONLLU_WIDTH = 10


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
        for key, values in zip(keys, cells, strict=True):
            if len(values) != len(cells[0]):
                raise ValueError(
                    f"{description.place(number)}: {len(cells[0])} tokens but {len(values)} tags in {key!r}."
                )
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
    for block in chain(blocks, ["\n\n"]):
        text, gap, unfinished = (unfinished + block).rpartition("\n\n")
        for lines in text.split("\n\n") if gap else ():
            while lines.startswith("# ") and METADATA.match((parts := lines.partition("\n"))[0]) and parts[1]:
                lines, line_number = parts[2], line_number + 1
            n_lines = lines.count("\n") + 1
            if cells := _split_regular(lines, n_lines, layout):
                yield line_number, [cells[column :: layout.width + 1] for column in columns]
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


def _is_no_word(number: str, layout: ColumnLayout) -> bool:
    """Tell CoNLL-U's rows for contractions and elided words, which stand beside the sentence's words."""
    return layout.is_numbered and layout.width >= _CONLLU_WIDTH and not number.isdigit()


def _parse_lines(
    block: str, first_line: int, name: str, layout: ColumnLayout, columns: list[int]
) -> Iterator[_Sentence]:
    rows: list[list[str]] = []
    start = first_line
    for line_number, line in enumerate([*block.split("\n"), ""], first_line):
        if BOUNDARY.match(line):
            yield from _in_columns(start, rows, columns)
            rows = []
            continue
        cells = split(line, layout.separator)
        if line.startswith("# ") and (METADATA.match(line) or (not rows and _is_remark(cells, layout))):
            continue
        if len(cells) != layout.width:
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
