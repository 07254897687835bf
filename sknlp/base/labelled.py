"""The one type for labelled data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows, is_table, refuse_columns, take


class Labelled(NamedTuple):
    """Rows with their labels in any task's form, and where each stands, such as "reviews.csv, line 12"."""

    X: list
    y: list
    places: list[str]
    # The names of the labels, if the rows of `y` came from a data frame.
    columns: list | None = None

    @classmethod
    def of(cls, X: Any, y: Any, places: Sequence[str] | None = None) -> "Labelled":
        """From whatever an estimator takes. A matrix becomes a list of its rows."""
        rows, y = as_rows(X), y.toarray() if hasattr(y, "toarray") else y
        columns = list(y.columns) if hasattr(y, "columns") and y.shape[1] > 1 else None
        labels = y.to_numpy().tolist() if columns else as_rows(y, "y")
        if len(rows) != len(labels) or not rows:
            raise ValueError(f"X has {len(rows)} rows and y has {len(labels)}; as many of each are needed, and some.")
        if is_table(X) and np.isscalar(labels[0]):
            refuse_columns(list(range(X.shape[1])))
        places = [f"row {row}" for row in range(len(rows))] if places is None else list(places)
        if len(places) != len(rows):
            raise ValueError(f"X has {len(rows)} rows but there are {len(places)} places.")
        return cls(rows, labels, places, columns)

    @classmethod
    def join(cls, parts: Sequence["Labelled"]) -> "Labelled":
        X, y, places = ([item for part in parts for item in getattr(part, name)] for name in ("X", "y", "places"))
        return cls(X, y, places)

    def take(self, rows: Sequence[int]) -> "Labelled":
        return Labelled(take(self.X, rows), take(self.y, rows), take(self.places, rows), self.columns)
