"""Data frames for models that read their columns by name, where all else deals in lists of rows."""

from typing import Any

from sklearn.compose import ColumnTransformer

from sknlp.base.inputs import column_of
from sknlp.base.state import unwrapped
from sknlp.features.base import TextTransformer


class FrameRow(str):
    """A row's text, which remembers the row that it came from."""

    frame: Any
    number: int


def rows_for(model: Any, X: Any) -> Any:
    """A data frame as a list of rows that `model` can be given through `as_input`. Any other `X` stays as it is."""
    model = unwrapped(model)
    if not (hasattr(X, "columns") and hasattr(model, "get_params")):
        return X
    # A first step that picks a column hands on nothing else.
    first = model.steps[0][1] if hasattr(model, "steps") else None
    if isinstance(first, TextTransformer):
        return column_of(X, first.column)
    parts = list(model.get_params().values())
    columns = [part.column for part in parts if isinstance(part, TextTransformer) and part.column is not None]
    if not columns and not any(isinstance(part, ColumnTransformer) for part in parts):
        return X
    texts = column_of(X, columns[0]) if columns else (" | ".join(map(str, cells)) for cells in X.to_numpy())
    rows = list(map(FrameRow, texts))
    for number, row in enumerate(rows):
        row.frame, row.number = X, number
    return rows


def as_input(rows: Any) -> Any:
    """Rows of a data frame as a data frame again. Any others stay as they are."""
    if not (isinstance(rows, list) and rows and isinstance(rows[0], FrameRow)):
        return rows
    frame, numbers = rows[0].frame, [row.number for row in rows]
    return frame.iloc[numbers] if hasattr(frame, "iloc") else frame[numbers]
