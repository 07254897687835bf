"""A classifier's answers in one form, whether a row has one label or several."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from sknlp.base.inputs import as_rows
from sknlp.base.state import best_of
from sknlp.classify.base import Classifier
from sknlp.report.unwrapping import is_multilabel

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


class Answers(NamedTuple):
    """What `predict` chose, and `predict_proba` if the model has it. Columns follow `classes`."""

    classes: list
    chosen: np.ndarray  # (n_rows, n_classes) of bool
    probabilities: np.ndarray | None
    multilabel: bool

    def labels(self) -> list[list]:
        """The chosen labels of each row."""
        return self._by_row([self.classes[column] for column in np.nonzero(self.chosen)[1].tolist()])

    def label_probabilities(self) -> list[list]:
        """The probability of each of `labels`, or None."""
        if self.probabilities is None:
            return self._by_row([None] * int(self.chosen.sum()))
        return self._by_row(self.probabilities[self.chosen].tolist())

    def support_for(self, marked: np.ndarray) -> np.ndarray:
        """For each row, the probability of its marked label; with several, of the least likely yes or no."""
        if self.probabilities is None:
            raise ValueError("This needs a model with predict_proba.")
        if not self.multilabel:
            return (self.probabilities * marked).sum(axis=1)
        return np.where(marked, self.probabilities, 1 - self.probabilities).min(axis=1)

    def _by_row(self, values: list) -> list[list]:
        ends = self.chosen.sum(axis=1).cumsum().tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def classify(model: Any, X: list) -> Answers:
    """Ask a fitted classifier, running a pipeline's transformers only once."""
    model, inputs = best_of(model), X
    while isinstance(model, Pipeline):
        inputs = model[:-1].transform(inputs) if len(model) > 1 else inputs
        model = model[-1]
    classes, multilabel = np.asarray(model.classes_).tolist(), is_multilabel(model)
    probabilities = np.asarray(model.predict_proba(inputs), float) if hasattr(model, "predict_proba") else None
    if probabilities is not None and isinstance(model, Classifier) and not multilabel:
        # Only ours are known to choose the likeliest class: others may have a threshold.
        chosen = probabilities.argmax(axis=1)[:, None] == np.arange(len(classes))
    else:
        chosen = indicator(label_lists(model.predict(inputs), classes), classes)
    return Answers(classes, chosen, probabilities, multilabel)


def label_lists(y: Any, classes: list | None = None) -> list[list]:
    """Each row's labels, from labels, lists of labels, or a matrix whose columns stand for `classes`."""
    rows = [row.tolist() if isinstance(row, np.ndarray | np.generic) else row for row in _as_label_rows(y)]
    if rows and is_matrix(rows, None if classes is None else len(classes)):
        return [[label for label, mark in zip(classes or range(len(row)), row, strict=True) if mark] for row in rows]
    return [list(dict.fromkeys(row)) if isinstance(row, _SEVERAL) else [row] for row in rows]


def is_matrix(rows: list, width: int | None = None) -> bool:
    """Whether the rows are equally long, and hold only 0 and 1."""
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    width = width or len(rows[0])
    return width > 1 and all(len(row) == width and set(row) <= {0, 1} for row in rows)


def as_samples(X: Any, y: Any) -> tuple[list, list]:
    """Labelled data as two lists of one length."""
    X, y = as_rows(X), _as_label_rows(y)
    if len(X) != len(y) or not X:
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}; as many of each are needed, and some.")
    return X, y


def _as_label_rows(y: Any) -> list:
    """`y` as a list with a label, a list of labels or a matrix's row for each sample."""
    if hasattr(y, "toarray"):
        return y.toarray().tolist()
    return y.to_numpy().tolist() if hasattr(y, "columns") and y.shape[1] > 1 else as_rows(y, "y")


def has_several_labels(y: list) -> bool:
    """Whether `y` holds lists of labels or is an indicator matrix."""
    return any(isinstance(row, _SEVERAL) for row in y)


def indicator(rows: list[list], classes: list) -> np.ndarray:
    """`(n_rows, n_classes)`, true where a row has the class. Other labels leave no mark."""
    column_of = {label: column for column, label in enumerate(classes)}
    marked = np.zeros((len(rows), len(classes)), bool)
    for number, labels in enumerate(rows):
        for label in labels:
            if label in column_of:
                marked[number, column_of[label]] = True
    return marked
