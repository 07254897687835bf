"""Predictions as a stream of JSON Lines, CSV, CoNLL or pre-annotations, a batch at a time."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np

from sknlp.io.description import Description
from sknlp.io.exports import fields_of
from sknlp.io.table import FORMULA, UserRow
from sknlp.models.base import Answers, Model
from sknlp.output.annotations import ToolWriter, write_conll

# Takes a batch of the user's rows, and their answers.
Write = Callable[[list[UserRow], Answers], None]

# Without it, Excel garbles Chinese.
BYTE_ORDER_MARK = "\ufeff"
# Readers that split on every Unicode line break would cut a record at these.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


@contextmanager
def open_writer(stream: TextIO, output_format: str, model: Model, description: Description) -> Iterator[Write]:
    if output_format == "jsonl":
        yield lambda _, answers: write_json_lines(stream, model.json_lines(answers))
    elif output_format == "conll":
        yield lambda _, answers: write_conll(stream, *model.as_tagged(answers))
    elif output_format == "csv":
        stream.write(BYTE_ORDER_MARK)
        csv.writer(stream, lineterminator="\n").writerow(map(kept_as_text, model.columns))
        yield lambda _, answers: _write_csv(stream, model, answers)
    else:
        with ToolWriter(stream, output_format) as writer:
            yield lambda rows, answers: _write_for_tool(
                writer, model, answers, [_other_fields(description, row) for row in rows]
            )


def write_json_lines(stream: TextIO, lines: list[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    for character, escaped in _LINE_BREAKS.items():
        text = text.replace(character, escaped)
    stream.write(text)


def kept_as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def csv_writer(stream: TextIO, delimiter: str = ",") -> Any:
    # All text is quoted, so that a spreadsheet which expects another delimiter finds no formula inside it.
    return csv.writer(stream, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def _write_csv(stream: TextIO, model: Model, answers: Answers) -> None:
    texts = (row if isinstance(row, str) else " ".join(row) for row in answers.rows)
    pairs = zip(texts, model.cells(answers), strict=True)
    csv_writer(stream).writerows(map(kept_as_text, (text, *cells)) for text, cells in pairs)


def _write_for_tool(writer: ToolWriter, model: Model, answers: Answers, fields: list[dict]) -> None:
    texts, marks = model.texts(answers.rows), model.marks_of(answers)
    if model.has_spans:
        writer.write(texts, marks, fields)
    else:
        scores = [None if np.isnan(score) else score for score in model.confidences(answers).tolist()]
        writer.write_classes(texts, marks, scores, fields)


def _other_fields(description: Description, row: UserRow) -> dict[str, Any]:
    """A row's cells beside its text. Each row gets every column, as doccano needs."""
    if description.holds != "texts" or not description.text_columns:
        return {}
    names = list(map(str, description.fields))
    record = fields_of(row.cells) if isinstance(row.cells, dict) else dict(zip(names, row.cells, strict=False))
    return {name: record.get(name, "") for i, name in enumerate(names) if name and i not in description.text_columns}
