"""Tables of texts and labels."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from sknlp.base.files import StrPath
from sknlp.io.exports import is_declined
from sknlp.io.headers import Column, ColumnChoice, Columns
from sknlp.io.labelled import Collector, Unannotated, check_choice
from sknlp.io.labels import LabelCase, Labels, name_classes, parse_labels, refuse_joined_labels
from sknlp.io.records import as_text
from sknlp.io.rows import RecordRow, Table, open_table
from sknlp.io.sources import open_source

# A row's number, its text and its labels.
_Entry = tuple[int, str, Labels]

_NO_TEXT, _NO_LABEL = "without a text", "without a label"
_TOTAL = re.compile(r"(grand )?total:?|[合总總][计計]", re.IGNORECASE)


def read_table(
    path: StrPath,
    *,
    text_column: Columns = None,
    label_column: Column = None,
    multilabel: str | None = None,
    label_case: LabelCase = None,
    unannotated: Unannotated = None,
    delimiter: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], list]:
    """Read texts and their labels from CSV, TSV, xlsx, JSON Lines, JSON, fastText's format or label-first lines.

    Classification exports of doccano, Label Studio and Prodigy are read too. Rows without a text or a label are
    skipped, with one warning that counts them. Where a file can be read in two ways, an error names the option
    that decides.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped. Its form is told from its contents.
    text_column : str, int or list of these, optional
        A name, or a position from 0. Several columns are joined by line breaks. By default usual names such as
        "review" and "评论" are looked for.
    label_column : str or int, optional
        Likewise, with usual names such as "label" and "标签".
    multilabel : str, optional
        The string between several labels in one cell, or "" if each cell is one class whatever it holds. Formats
        that hold lists need none.
    label_case : {"keep", "merge"}, optional
        Whether labels that differ only by case are one class.
    unannotated : {"keep", "skip"}, optional
        What to do with a long run of empty label lists at the start or the end of a multi-label file.
    delimiter : str, optional
        The string between cells, of any length. By default a comma, semicolon, tab or bar is detected.
    header : bool, optional
        Whether a row names the columns. By default it is inferred.
    sheet : str, optional
        The sheet of a workbook, needed when several hold a table.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of str
        The texts, as typed.
    y : list
        The labels, stripped: integers if all are whole numbers, else strings. With `multilabel`, or if some row
        has several labels, a list of them for each text.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("reviews.csv").write_text("text,label\\ngreat,1\\nawful,0\\n")
    >>> read_table("reviews.csv")
    (['great', 'awful'], [1, 0])
    """
    choice = ColumnChoice.of(text_column, label_column, header)
    found = load_table(path, choice, multilabel, label_case, unannotated, delimiter, sheet, encoding)
    return found.X, found.y


def load_table(
    path: StrPath,
    choice: ColumnChoice,
    multilabel: str | None,
    label_case: LabelCase,
    unannotated: Unannotated,
    delimiter: str | None,
    sheet: str | None,
    encoding: str | None,
) -> Collector:
    """`read_table`, with each row's place."""
    check_choice("label_case", label_case, ("keep", "merge"))
    check_choice("unannotated", unannotated, ("keep", "skip"))
    if multilabel and not isinstance(multilabel, str):
        raise ValueError(f"multilabel must be the string between labels, such as ',', got {multilabel!r}.")
    with open_source(path) as source:
        table = open_table(source, choice, delimiter, sheet, encoding)
        if not table.sample:
            raise ValueError(f"{table.name} holds no rows of data.")
        found = Collector(table.name, table.unit, "row", (_NO_TEXT, _NO_LABEL))
        text_columns = choice.locate_texts(table.column_names, table.sample, table.name)
        label_column = _locate_label(table, choice, text_columns)
        for number in table.find_data_in_titles([text_columns[0], label_column], choice):
            found.skip(number, "above the header")
        entries = list(_iter_entries(table, text_columns, label_column, multilabel, found))
    if entries and _TOTAL.fullmatch(entries[-1][1]) and all(entry[2] != entries[-1][2] for entry in entries[:-1]):
        found.skip(entries.pop()[0], _NO_LABEL)  # A sum under the label column is no label.
    classes = _collect(entries, multilabel, label_case, found)
    if found.y and isinstance(found.y[0], list):
        found.settle_unannotated(unannotated, "labels")
    found.finish("no row has both a text and a label.")
    if table.delimiter:
        _warn_of_swallowed_rows(table, entries, classes, label_first=label_column < text_columns[0])
    return found


def _locate_label(table: Table, choice: ColumnChoice, text_columns: list[int]) -> int:
    """An annotator's choices come before the fields that were imported with the text, whatever their names."""
    if choice.label in table.controls or (choice.label is None and len(table.controls) == 1):
        return len(table.column_names) + table.controls.index(choice.label or table.controls[0])
    if choice.label is None and table.controls:
        raise ValueError(f"{table.name}: the annotations answer {table.controls}. Choose one with label_column=.")
    return choice.locate_label(table.column_names, table.sample, text_columns, table.name)


def _iter_entries(
    table: Table, text_columns: list[int], label_column: int, separator: str | None, found: Collector
) -> Iterator[_Entry]:
    """Yield the rows that have a text, and count the others unless they are empty."""
    label_name = [*table.column_names, *table.controls][label_column]
    heeds_answers = table.kind == "json" and label_name != "answer"
    parsed: dict[str, Labels] = {}
    # Most rows are plain: as wide as the header, with a string in their one text column.
    text_column, plain_width = text_columns[0], len(table.column_names) if len(text_columns) == 1 else -1
    for number, row in table.rows:
        if len(row) != plain_width or type(text := row[text_column]) is not str:
            text = table.text(number, row, text_columns)
        if not text or text.isspace():
            if any(as_text(cell).strip() for cell in row):
                found.skip(number, _NO_TEXT)
        elif heeds_answers and isinstance(row, RecordRow) and is_declined(row.record):
            found.skip(number, "that the annotator rejected or ignored")
        # Files that were joined end to end repeat their header.
        elif row != table.column_names or table.kind == "json":
            cell = row[label_column] if label_column < len(row) else None
            key = cell if isinstance(cell, str) else f"\0{cell!r}"
            if key not in parsed:
                try:
                    parsed[key] = parse_labels(cell, separator)
                except TypeError:
                    raise ValueError(
                        f"{table.place(number)}: expected a label or a list of labels in {label_name!r}, got "
                        f"{cell!r:.60}. Choose another with label_column=, or use read_spans for entities."
                    ) from None
            yield number, text, parsed[key]


def _collect(entries: list[_Entry], multilabel: str | None, label_case: LabelCase, found: Collector) -> Collection[str]:
    """Add each entry with its class or classes. Give the labels as they are spelled."""
    cells = Counter([labels for _, _, labels in entries if labels is not None])
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        counts.update(dict.fromkeys(cell, count))
    classes = name_classes(counts, label_case, found.name)
    answers: dict[Labels, Any] = {
        labels: list(dict.fromkeys(classes[label] for label in labels if label in classes)) for labels in cells
    }
    is_multilabel = bool(multilabel) or any(len(answer) > 1 for answer in answers.values())
    if not is_multilabel and multilabel is None:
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


def _warn_of_swallowed_rows(table: Table, entries: list[_Entry], labels: Collection[str], label_first: bool) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one text."""
    for number, text, _ in entries:
        if "\n" not in text:
            continue
        lines = text.split("\n")
        cells = [line.split(table.delimiter) for line in (lines[1:] if label_first else lines[:-1])]
        if all(len(row) >= len(table.column_names) and any(cell.strip() in labels for cell in row) for row in cells):
            warnings.warn(
                f"{table.place(number)}: a quoted text runs over {len(lines)} lines that look like rows. "
                "Check for a stray quote.",
                stacklevel=4,
            )
            return
