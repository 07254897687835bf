"""Tables of texts: with their labels, or as they are, to predict on."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from sknlp.io.description import Collector, Description, Examined, Options
from sknlp.io.exports import is_declined
from sknlp.io.headers import Row, cell_at, count_filled
from sknlp.io.labels import CellLabels, name_classes, parse_labels, refuse_joined_labels
from sknlp.io.records import RecordRow, as_text

# A row's number, its text and its labels.
_Entry = tuple[int, str, CellLabels]

# A spreadsheet would run such a text, so our CSV puts an apostrophe before it.
FORMULA = re.compile(r"'* *[-=+@\t\r\n＝＋－＠]")
_NO_TEXT, _NO_LABEL = "without a text", "without a label"
_FLAGS = {"0": False, "0.0": False, "false": False, "": False, "1": True, "1.0": True, "true": True}


class UserRow(NamedTuple):
    """One row, and its text or tokens: "" for an empty row or cell.

    `cells` is a record, untouched, or a list, which may be shorter than the table is wide. A workbook's have types.
    """

    cells: Sequence[Any] | dict[str, Any]
    text: Any


class UserTable(NamedTuple):
    """The user's file: the rows above the header, the columns' names if they have any, and the other rows."""

    titles: list[Sequence[Any]]
    names: list[str] | None
    width: int
    rows: Iterator[UserRow]

    def with_cells(self, column: str) -> Iterator[tuple[Any, Any]]:
        """Each row's text, and its cell in the column of that name."""
        if column not in (self.names or ()):
            raise ValueError(f"There is no column {column!r}. The input has {self.names or 'no named columns'}.")
        place = (self.names or []).index(column)
        for cells, text in self.rows:
            yield text, cells.get(column, "") if isinstance(cells, dict) else cells[place] if place < len(cells) else ""


def parse_texts(file: Examined, options: Options) -> UserTable:
    description, names = file.description, list(map(str, file.description.fields))
    if description.format in ("lines", "brat"):
        width = len(names)
        return UserTable([], names, width, (UserRow(row[:width], row[width - 1]) for _, row in file.content))
    titles = list(islice(file.content, description.n_header_rows))[:-1]
    if above := _data_in_titles(description, titles, options):
        warnings.warn(f"{description.name}: the {len(above)} row(s) above the header get no prediction.", stacklevel=3)
    rows = (
        UserRow(row.record if isinstance(row, RecordRow) else row, text_of(description, number, row))
        for number, row in file.content
    )
    return UserTable([row for _, row in titles], None if 0 in description.columns else names, len(names), rows)


def text_of(description: Description, number: int, row: Row) -> str:
    """Give a row's cells in the text columns, a line for each that is filled."""
    width, texts = len(description.columns), []
    if len(row) > width and description.delimiter and "".join(row[width:]).strip():
        raise ValueError(
            f"{description.place(number)}: {len(row)} cells where the table has {width} column(s). A text that holds "
            f"{description.delimiter!r} must be in quotes. Name another separator with delimiter=."
        )
    for column in description.text_columns:
        cell = cell_at(row, column)
        if isinstance(cell, list) and len(cell) < 2:
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            raise ValueError(
                f"{description.place(number)}: expected one text in {description.columns[column]!r}, got {cell!r:.60}. "
                "Choose another column with text_column=."
            )
        texts.append(as_written(description, cell if type(cell) is str else as_text(cell)))
    return texts[0] if len(texts) == 1 else "\n".join(filter(str.strip, texts))


def as_written(description: Description, cell: Any) -> Any:
    is_guarded = description.tool == "sknlp" and isinstance(cell, str) and cell[:1] == "'" and FORMULA.match(cell)
    return cell[1:] if is_guarded else cell


def _data_in_titles(description: Description, titles: list[tuple[int, Row]], options: Options) -> list[int]:
    """Give the rows above the header that fill the columns as data does. Unless it was stated, ask."""
    columns = [*description.text_columns[:1], *description.label_columns[:1]]
    rows = {number: row for number, cells in titles if count_filled(row := list(map(as_text, cells))) > 1}
    found = [number for number, row in rows.items() if all("".join(row[i : i + 1]).strip() for i in columns)]
    if found and not options.header:
        raise ValueError(
            f"{description.place(found[0])}: {len(found)} row(s) above the header look like data. Move the header to "
            "the top, or pass header=True to leave them out."
        )
    return found


def rows_below_header(file: Examined, options: Options, found: Collector) -> Iterator[tuple[int, Row]]:
    titles = list(islice(file.content, file.description.n_header_rows))[:-1]
    for number in _data_in_titles(file.description, titles, options):
        found.skip(number, "above the header")
    return file.content


def parse_classes(file: Examined, options: Options) -> Collector:
    description, found = file.description, Collector(file.description, "row", (_NO_TEXT, _NO_LABEL))
    entries = list(_iter_entries(description, rows_below_header(file, options, found), found))
    classes = _collect(entries, description, options, found)
    if found.y and isinstance(found.y[0], list) and description.tool != "Label Studio":
        found.settle_unannotated(options.unannotated, "labels")
    found.finish("no row has both a text and a label.")
    if all(label in (-1, [-1]) for label in found.y):
        raise ValueError(f"{found.name}: every label is -1, which is how a test set hides its labels.")
    if description.delimiter:
        _warn_of_swallowed_rows(description, entries, classes)
    return found


def _iter_entries(description: Description, rows: Iterator[tuple[int, Row]], found: Collector) -> Iterator[_Entry]:
    """Yield the rows that have a text, and count the others unless they are empty."""
    names, label_column, text_column = description.columns, description.label_columns[0], description.text_columns[0]
    has_flags, is_record = len(description.label_columns) > 1, description.format in ("json", "parquet")
    heeds_answers, parsed = is_record and names[label_column] != "answer", {}
    # Most rows are plain: as wide as the header, with a string in their one text column.
    plain_width = len(names) if len(description.text_columns) == 1 and description.tool != "sknlp" else -1
    for number, row in rows:
        if len(row) != plain_width or type(text := row[text_column]) is not str:
            text = text_of(description, number, row)
        cell = row[label_column] if label_column < len(row) else None
        if not text or text.isspace():
            if any(as_text(cell).strip() for cell in row):
                found.skip(number, _NO_TEXT)
        elif heeds_answers and isinstance(row, RecordRow) and is_declined(row.record):
            if description.is_yes_or_no and row.record["answer"] == "reject":
                yield number, text, (f"not {cell}",)
            else:
                found.skip(number, "that the annotator rejected or ignored")
        # Files that were joined end to end repeat their header.
        elif not is_record and row == names:
            continue
        elif has_flags:
            yield number, text, _flagged(description, number, row)
        elif description.tool and cell in (None, "") and _is_answered(description, row):
            yield number, text, ()
        else:
            key = cell if isinstance(cell, str) else f"\0{cell!r}"
            if key not in parsed:
                parsed[key] = parse_labels(as_written(description, cell), description, number)
            yield number, text, parsed[key]


def _is_answered(description: Description, row: Row) -> bool:
    """Tell whether a blank label cell says that no label applies."""
    record = dict(zip(description.columns, row, strict=False))
    return bool(record.get("annotation_id") or (description.tool == "sknlp" and description.multilabel))


def _flagged(description: Description, number: int, row: Row) -> CellLabels:
    """The names of the columns that hold 1; or None if all are blank."""
    cells = {str(description.columns[i]): as_text(cell_at(row, i)).strip() for i in description.label_columns}
    for name, cell in cells.items():
        if cell.lower() not in _FLAGS:
            raise ValueError(f"{description.place(number)}: expected 0 or 1 in {name!r}, got {cell!r:.60}.")
    return tuple(name for name, cell in cells.items() if _FLAGS[cell.lower()]) if any(cells.values()) else None


def _collect(entries: list[_Entry], description: Description, options: Options, found: Collector) -> Collection[str]:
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
    is_stated = bool(description.multilabel) or len(description.label_columns) > 1
    is_multilabel = is_stated or any(len(answer) > 1 for answer in answers.values())
    if not is_multilabel and description.multilabel is None:
        refuse_joined_labels(
            dict.fromkeys(label for label in counts if label in classes),
            lambda label: found.place(next(number for number, _, labels in entries if label in (labels or ()))),
        )
    usable = {labels for labels, answer in answers.items() if answer or (is_multilabel and labels == ())}
    if len(usable) < len(cells) or cells.total() < len(entries):
        for number, _, labels in entries:
            if labels not in usable:
                found.skip(number, _NO_LABEL)
        entries = [entry for entry in entries if entry[2] in usable]
    found.numbers, found.X = [entry[0] for entry in entries], [entry[1] for entry in entries]
    found.y = [answers[entry[2]].copy() if is_multilabel else answers[entry[2]][0] for entry in entries]
    return classes.keys()


def _warn_of_swallowed_rows(description: Description, entries: list[_Entry], labels: Collection[str]) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one text."""
    label_first = description.label_columns[0] < description.text_columns[0]
    for number, text, _ in entries:
        if "\n" not in text:
            continue
        lines = text.split("\n")
        cells = [line.split(description.delimiter) for line in (lines[1:] if label_first else lines[:-1])]
        if all(len(row) >= len(description.columns) and any(cell.strip() in labels for cell in row) for row in cells):
            warnings.warn(
                f"{description.place(number)}: a quoted text runs over {len(lines)} lines that look like rows. "
                "Check for a stray quote.",
                stacklevel=5,
            )
            return
