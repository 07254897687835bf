"""What holds for any estimator: its steps, the columns that it reads of a data frame, and how to fit a copy of it."""

from typing import Any

import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sknlp.base.inputs import column_of
from sknlp.base.labelled import Labelled
from sknlp.base.state import unwrapped
from sknlp.features.base import TextTransformer


def steps_of(estimator: Any) -> list:
    """The estimators in a search, a recognizer or a pipeline, in order; any other alone."""
    estimator = unwrapped(estimator)
    if (tagger := getattr(estimator, "tagger_", getattr(estimator, "tagger", None))) is not None:
        estimator = tagger
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps if hasattr(step, "fit") for inner in steps_of(step)]
    return [estimator]


def last_step(estimator: Any) -> Any:
    return steps_of(estimator)[-1]


def fit_copy(estimator: Any, X: list, y: Any, weights: Any = None, dev: Labelled | None = None) -> Any:
    """A fitted copy of `estimator`. One that takes no weights, or no dev set, gets none."""
    estimator = last = clone(estimator)
    X, prefix, options = as_input(X, estimator), "", {}
    if dev and has_fit_parameter(last_step(estimator), "X_val"):
        options = {"X_val": dev.X, "y_val": dev.y}
    if isinstance(estimator, Pipeline):
        prefix, last = f"{estimator.steps[-1][0]}__", estimator[-1]
        if options:
            usual = estimator.transform_input
            with sklearn.config_context(enable_metadata_routing=True):
                estimator.set_params(transform_input=["X_val"]).fit(X, y, **options)
            # Left set, it would break a plain `fit` of the saved pipeline.
            return estimator.set_params(transform_input=usual)
    if weights is not None and has_fit_parameter(last, "sample_weight"):
        options[f"{prefix}sample_weight"] = weights
    with sklearn.config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **options)


class FrameRow(str):
    """A row's text, which remembers the row of the data frame that it came from."""

    frame: Any
    number: int


def rows_for(X: Any, model: Any, other: Any = None) -> Any:
    """A data frame as a list of rows for `model`, since all else deals in lists. Any other `X` stays as it is.

    The texts are those of the model's `column=` or, if it has none, of the `other` model's.
    """
    if not hasattr(X, "columns"):
        return X
    column = text_column(other) if text_column(model) is None else text_column(model)
    if not needs_frame(model):
        return column_of(X, column)
    texts = (" | ".join(map(str, cells)) for cells in X.to_numpy()) if column is None else column_of(X, column)
    rows = list(map(FrameRow, texts))
    for number, row in enumerate(rows):
        row.frame, row.number = X, number
    return rows


def as_input(rows: Any, estimator: Any) -> Any:
    """Rows of a data frame as a data frame again, if the estimator needs that. Any others stay as they are."""
    if not (isinstance(rows, list) and rows and isinstance(rows[0], FrameRow) and needs_frame(estimator)):
        return rows
    frame, numbers = rows[0].frame, [row.number for row in rows]
    return frame.iloc[numbers] if hasattr(frame, "iloc") else frame[numbers]


def text_column(model: Any) -> Any:
    """The first `column=` in a model, or None."""
    columns = (part.column for part in _parts_of(model) if isinstance(part, TextTransformer))
    return next((column for column in columns if column is not None), None)


def needs_frame(model: Any) -> bool:
    """Whether a model may read more of a row than one text. A first step that picks a column hands on nothing else."""
    if isinstance(steps_of(model)[0], TextTransformer):
        return False
    return text_column(model) is not None or any(isinstance(part, ColumnTransformer) for part in _parts_of(model))


def _parts_of(model: Any) -> list:
    """The steps, and all that they hold at any depth."""
    steps = [step for step in steps_of(model) if hasattr(step, "get_params")]
    return [part for step in steps for part in (step, *step.get_params().values())]
