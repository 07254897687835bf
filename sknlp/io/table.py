"""Tables of texts: as they are, to predict on, or with the classes that their label cells name."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from sknlp.io.delimited import LABEL_PREFIX, split_labels
from sknlp.io.description import Collector, Description, NumberedRows, Options, Row
from sknlp.io.exports import fields_of, is_declined
from sknlp.io.headers import GAP, cell_at
from sknlp.io.records import RecordRow, as_text

# The labels of one cell. None means that it was left blank, and () that no label applies.
CellLabels = tuple[str, ...] | None
# A row's number, its text and its labels.
_Entry = tuple[int, str, CellLabels]

# A spreadsheet would run such a text, so our CSV puts an apostrophe before it.
FORMULA = re.compile(r"'* *[-=+@\t\r\n＝＋－＠]")
_NO_TEXT, _NO_LABEL = "without a text", "without a label"
_FLAGS = {"0": False, "0.0": False, "false": False, "": False, "1": True, "1.0": True, "true": True}
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][+-]0?[0-9])?")
# Among words these may be classes, such as North America.
_GAP_AMONG_NUMBERS = re.compile(r"na|none", re.IGNORECASE)
_WRITTEN_LIST = re.compile(r"\[.*\]|\{\s*[\"'].*\}", re.DOTALL)
_NUMPY_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?\d*+""")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_NUMPY_ITEM.pattern}))++\s*+\]")
_PADDING = re.compile(r"^[\s\u200b\ufeff]+|(?<![\s\u200b\ufeff])[\s\u200b\ufeff]+$")
_LIKELY_SEPARATORS = "#,;|、，；/+ "


class UserRow(NamedTuple):
    """One row, and its text or tokens: "" for an empty row or cell.

    `cells` is a record, untouched, or a list, which may be shorter than the table is wide. A workbook's have types.
    """

    cells: Sequence[Any] | dict[str, Any]
    text: Any


class UserTable(NamedTuple):
    """The user's file: the rows above the header, the columns' names or else positions, and the other rows."""

    titles: Sequence[Row]
    names: list[str]
    rows: Iterator[UserRow]

    def with_cells(self, column: str) -> Iterator[tuple[Any, Any]]:
        """Each row's text, and its cell in the column of that name."""
        if column not in self.names:
            raise ValueError(f"There is no column {column!r}. The input has {self.names}.")
        place = self.names.index(column)
        for cells, text in self.rows:
            if isinstance(cells, dict):
                yield text, fields_of(cells).get(column, "")
            else:
                yield text, cells[place] if place < len(cells) else ""


def parse_texts(file: Description, rows: NumberedRows) -> UserTable:
    names = list(map(str, file.fields))
    if file.format in ("lines", "brat"):
        width = len(names)
        return UserTable([], names, (UserRow(row[:width], row[width - 1]) for _, row in rows))
    if file.left_out:
        warnings.warn(f"{file.name}: the {len(file.left_out)} row(s) above the header get no prediction.", stacklevel=3)
    own = (UserRow(row.record if isinstance(row, RecordRow) else row, text_of(file, n, row)) for n, row in rows)
    return UserTable(file.titles, names, own)


def text_of(file: Description, number: int, row: Row) -> str:
    """Give a row's cells in the text columns, a line for each that is filled."""
    width, texts = len(file.columns), []
    if len(row) > width and file.delimiter and "".join(row[width:]).strip():
        raise ValueError(
            f"{file.place(number)}: {len(row)} cells where the table has {width} column(s). A text that holds "
            f"{file.delimiter!r} must be in quotes. Name another separator with delimiter=."
        )
    for column in file.text_columns:
        cell = cell_at(row, column)
        if isinstance(cell, list) and len(cell) < 2:
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            raise ValueError(
                f"{file.place(number)}: expected one text in {file.columns[column]!r}, got {cell!r:.60}. "
                "Choose another column with text_column=."
            )
        texts.append(as_written(file, cell if type(cell) is str else as_text(cell)))
    return texts[0] if len(texts) == 1 else "\n".join(filter(str.strip, texts))


def as_written(file: Description, cell: Any) -> Any:
    is_guarded = file.tool == "sknlp" and isinstance(cell, str) and cell[:1] == "'" and FORMULA.match(cell)
    return cell[1:] if is_guarded else cell


def parse_classes(file: Description, rows: NumberedRows, options: Options) -> Collector:
    found = Collector(file, "row", (_NO_TEXT, _NO_LABEL))
    entries = list(_iter_entries(file, rows, found))
    classes = _collect(entries, file, options, found)
    if found.y and isinstance(found.y[0], list) and file.tool != "Label Studio":
        found.settle_unannotated(options.unannotated, "labels")
    found.finish("no row has both a text and a label.")
    if all(label in (-1, [-1]) for label in found.y):
        raise ValueError(f"{found.name}: every label is -1, which is how a test set hides its labels.")
    if file.delimiter:
        _warn_of_swallowed_rows(file, entries, classes)
    return found


def _iter_entries(file: Description, rows: NumberedRows, found: Collector) -> Iterator[_Entry]:
    """Yield the rows that have a text, and count the others unless they are empty."""
    names, label_column, text_column = file.columns, file.label_columns[0], file.text_columns[0]
    has_flags, is_record = len(file.label_columns) > 1, file.format in ("json", "parquet")
    heeds_answers, parsed = is_record and names[label_column] != "answer", {}
    # Most rows are plain: as wide as the header, with a string in their one text column.
    plain_width = len(names) if len(file.text_columns) == 1 and file.tool != "sknlp" else -1
    for number, row in rows:
        if len(row) != plain_width or type(text := row[text_column]) is not str:
            text = text_of(file, number, row)
        cell = row[label_column] if label_column < len(row) else None
        if not text or text.isspace():
            if any(as_text(cell).strip() for cell in row):
                found.skip(number, _NO_TEXT)
        elif heeds_answers and isinstance(row, RecordRow) and is_declined(row.record):
            if file.is_yes_or_no and row.record["answer"] == "reject":
                yield number, text, (f"not {cell}",)
            else:
                found.skip(number, "that the annotator rejected or ignored")
        # Files that were joined end to end repeat their header.
        elif not is_record and row == names:
            continue
        elif has_flags:
            yield number, text, _flagged(file, number, row)
        elif file.tool and cell in (None, "") and _is_answered(file, row):
            yield number, text, ()
        else:
            key = cell if isinstance(cell, str) else f"\0{cell!r}"
            if key not in parsed:
                parsed[key] = parse_labels(as_written(file, cell), file, number)
            yield number, text, parsed[key]


def _is_answered(file: Description, row: Row) -> bool:
    """Tell whether a blank label cell says that no label applies."""
    record = dict(zip(file.columns, row, strict=False))
    return bool(record.get("annotation_id") or (file.tool == "sknlp" and file.multilabel))


def _flagged(file: Description, number: int, row: Row) -> CellLabels:
    """The names of the columns that hold 1; or None if all are blank."""
    cells = {str(file.columns[i]): as_text(cell_at(row, i)).strip() for i in file.label_columns}
    for name, cell in cells.items():
        if cell.lower() not in _FLAGS:
            raise ValueError(f"{file.place(number)}: expected 0 or 1 in {name!r}, got {cell!r:.60}.")
    return tuple(name for name, cell in cells.items() if _FLAGS[cell.lower()]) if any(cells.values()) else None


def _collect(entries: list[_Entry], file: Description, options: Options, found: Collector) -> Collection[str]:
    """Add each entry with its class or classes. Give the labels as they are spelled."""
    cells = Counter([labels for _, _, labels in entries if labels is not None])
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        counts.update(dict.fromkeys(cell, count))
    classes = name_classes(counts, options, found.name)
    answers: dict[CellLabels, Any] = {
        labels: list(dict.fromkeys(classes[label] for label in labels if label in classes)) for labels in cells
    }
    # Equally long lists of 0 and 1 are the rows of an indicator matrix.
    if set(classes.values()) <= {0, 1} and len(widths := set(map(len, cells))) == 1 and widths != {1}:
        answers = {labels: [classes[label] for label in labels if label in classes] for labels in cells}
    is_stated = bool(file.multilabel) or len(file.label_columns) > 1
    is_multilabel = is_stated or any(len(answer) > 1 for answer in answers.values())
    if not is_multilabel and file.multilabel is None:
        _refuse_joined_labels(dict.fromkeys(label for label in counts if label in classes), entries, found)
    usable = {labels for labels, answer in answers.items() if answer or (is_multilabel and labels == ())}
    if len(usable) < len(cells) or cells.total() < len(entries):
        for number, _, labels in entries:
            if labels not in usable:
                found.skip(number, _NO_LABEL)
        entries = [entry for entry in entries if entry[2] in usable]
    found.numbers, found.X = [entry[0] for entry in entries], [entry[1] for entry in entries]
    found.y = [answers[entry[2]].copy() if is_multilabel else answers[entry[2]][0] for entry in entries]
    return classes.keys()


def _warn_of_swallowed_rows(file: Description, entries: list[_Entry], labels: Collection[str]) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one text."""
    label_first = file.label_columns[0] < file.text_columns[0]
    for number, text, _ in entries:
        if "\n" not in text:
            continue
        lines = text.split("\n")
        cells = [line.split(file.delimiter) for line in (lines[1:] if label_first else lines[:-1])]
        if all(len(row) >= len(file.columns) and any(cell.strip() in labels for cell in row) for row in cells):
            warnings.warn(
                f"{file.place(number)}: a quoted text runs over {len(lines)} lines that look like rows. "
                "Check for a stray quote.",
                stacklevel=5,
            )
            return


def parse_labels(cell: Any, file: Description, number: int) -> CellLabels:
    if isinstance(cell, str):
        cell = _PADDING.sub("", cell)
        if cell.startswith(LABEL_PREFIX):
            cell = split_labels(cell)[0]
        elif _WRITTEN_LIST.fullmatch(cell):
            cell = _parse_written_list(cell)
    if isinstance(cell, list | dict):
        try:
            return _tidy(_flatten(cell))
        except TypeError:
            raise ValueError(
                f"{file.place(number)}: expected a label or a list of labels, got {cell!r:.60}. Choose another "
                "column with label_column=, or use read_spans for entities."
            ) from None
    text, separator = as_text(cell), file.multilabel
    return _tidy(text.split(separator) if separator and not GAP.fullmatch(text) else [text]) if text else None


def _tidy(labels: list[Any]) -> tuple[str, ...]:
    return tuple(filter(None, (_PADDING.sub("", as_text(label)) for label in labels)))


def _parse_written_list(cell: str) -> Any:
    """In CSV, Label Studio writes lists as JSON, and pandas as Python or numpy. Anything else is one label."""
    if _NUMPY_LIST.fullmatch(cell):
        cell = f"[{', '.join(_NUMPY_ITEM.findall(cell))}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, Warning):
            return parse(cell)
    return cell


def _flatten(value: Any, depth: int = 0) -> list[Any]:
    match value:
        case list() if depth == 0:
            return [label for item in value for label in _flatten(item, 1)]
        case {"choices": list(choices)} if "start" not in value and depth < 2:
            return [label for choice in choices for label in _flatten(choice, 2)]
        case {"taxonomy": list(paths)} if "start" not in value and depth < 2:
            return [" > ".join(map(str, path)) for path in paths]
        case {"rating": rating} if "start" not in value and depth < 2:
            return _flatten(rating, 2)
        case dict() if depth == 0 and all(is_chosen in (0, 1) for is_chosen in value.values()):  # spaCy's "cats"
            return [label for label, is_chosen in value.items() if is_chosen]
        case list() | tuple() | dict():
            raise TypeError
    return [value]


def _refuse_joined_labels(labels: Collection[str], entries: list[_Entry], found: Collector) -> None:
    """Ask for `multilabel=` if a label is made of others, or has the same parts as another in a new order."""
    for separator in _LIKELY_SEPARATORS:
        seen: dict[frozenset[str], tuple[str, ...]] = {}
        for label in labels:
            parts = tuple(part.strip() for part in label.split(separator))
            if len(parts) < 2 or not all(parts):
                continue
            if all(part in labels for part in parts) or seen.setdefault(frozenset(parts), parts) != parts:
                place = found.place(next(number for number, _, own in entries if label in (own or ())))
                raise ValueError(
                    f"{place}: {label!r:.60} looks like several labels. Pass multilabel={separator!r} if it is, or "
                    "multilabel='' if it is one class."
                )


def name_classes(counts: Counter[str], options: Options, name: str) -> dict[str, Any]:
    """Map each spelling of a label to its class, leaving out those that mean "no label"."""
    keeps_all = options.missing_labels == "keep"
    labels = {label for label in counts if keeps_all or not GAP.fullmatch(label)}
    numbers = {label: number for label in labels if (number := _as_whole_number(label)) is not None}
    if numbers and all(not keeps_all and _GAP_AMONG_NUMBERS.fullmatch(label) for label in labels - numbers.keys()):
        return numbers
    if all(label.lower() in ("true", "false") for label in labels):
        return {label: label.capitalize() for label in labels}
    words = Counter({label: counts[label] for label in labels - numbers.keys()})
    spelled = {label: "+" * label.startswith("+") + str(number) for label, number in numbers.items()}
    return merge_spellings(words, options.label_case, name) | spelled


def _as_whole_number(label: str) -> int | None:
    digits = unicodedata.normalize("NFKC", label) if label.isdecimal() else label
    number = Decimal(digits) if _NUMBER.fullmatch(digits) else None
    return int(number) if number is not None and number == int(number) else None


def merge_spellings(counts: Counter[str], label_case: str | None, name: str) -> dict[str, str]:
    """Map labels that differ only in width or Unicode form, and on request in case, to one of their spellings."""
    plain = {label: unicodedata.normalize("NFKC", label) for label in counts}
    chosen: dict[str, str] = {}
    names = {}
    # The first spelling of each group names it: a plain one if there is any, and then the commonest.
    for label in sorted(counts, key=lambda label: (label != plain[label], -counts[label], label)):
        names[label] = chosen.setdefault(plain[label] if label_case == "keep" else plain[label].casefold(), label)
        if label_case is None and plain[names[label]] != plain[label]:
            raise ValueError(
                f"{name}: the labels {names[label]!r:.40} ({counts[names[label]]}) and {label!r:.40} "
                f"({counts[label]}) differ only by case. Pass label_case='merge' if they are one, or "
                "label_case='keep' if they are not."
            )
    return names
