"""A classifier's answers in one form, whether a row has one label or several."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from sknlp.base.inputs import as_rows
from sknlp.base.state import best_of
from sknlp.classify.base import Classifier
from sknlp.classify.labels import read_labels
from sknlp.numeric.ragged import bounds_of, split
from sknlp.unwrapping import is_multilabel, last_step


class Answers(NamedTuple):
    """What `predict` chose, and `predict_proba` if the model has it. Columns follow `classes`."""

    classes: list
    chosen: np.ndarray  # (n_rows, n_classes) of bool
    probabilities: np.ndarray | None
    multilabel: bool

    def labels(self) -> list[list]:
        """The chosen labels of each row."""
        return _by_row(self.chosen, [self.classes[column] for column in np.nonzero(self.chosen)[1].tolist()])

    def label_probabilities(self) -> list[list]:
        """The probability of each of `labels`, or None."""
        if self.probabilities is None:
            return _by_row(self.chosen, [None] * int(self.chosen.sum()))
        return _by_row(self.chosen, self.probabilities[self.chosen].tolist())

    def support_for(self, marked: np.ndarray) -> np.ndarray:
        """For each row, the probability of its marked label; with several, of the least likely yes or no."""
        if self.probabilities is None:
            raise ValueError("This needs a model with predict_proba.")
        if not self.multilabel:
            return (self.probabilities * marked).sum(axis=1)
        return np.where(marked, self.probabilities, 1 - self.probabilities).min(axis=1)


def classify(model: Any, X: list) -> Answers:
    """Ask a fitted classifier, running a pipeline's transformers only once."""
    model, inputs = best_of(model), X
    while isinstance(model, Pipeline):
        inputs = model[:-1].transform(inputs) if len(model) > 1 else inputs
        model = model[-1]
    classes, multilabel = np.asarray(model.classes_).tolist(), is_multilabel(model)
    probabilities = np.asarray(model.predict_proba(inputs), float) if hasattr(model, "predict_proba") else None
    # Ours choose by their probabilities in a known way, which saves a second pass. Others may have a rule of their own.
    if probabilities is not None and isinstance(model, Classifier):
        likeliest = probabilities.argmax(axis=1)[:, None] == np.arange(len(classes))
        chosen = probabilities > model.threshold_ if multilabel else likeliest
    else:
        predicted = model.predict(inputs)
        is_matrix = np.ndim(predicted) == 2
        chosen = predicted != 0 if is_matrix else indicator([np.ravel(row).tolist() for row in predicted], classes)
    return Answers(classes, chosen, probabilities, multilabel)


def as_samples(X: Any, y: Any) -> tuple[list, list]:
    """Labelled data as two lists of one length. A matrix becomes a list of its rows."""
    X, y = as_rows(X), y.toarray() if sparse.issparse(y) else y
    y = y.to_numpy().tolist() if hasattr(y, "columns") and y.shape[1] > 1 else as_rows(y, "y")
    if len(X) != len(y) or not X:
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}; as many of each are needed, and some.")
    return X, y


def label_lists(y: Any, model: Any = None) -> list[list]:
    """Each row's labels, from any form of `y`. The columns of a matrix stand for the classes of `model`, if given."""
    wants_lists = getattr(last_step(model), "multilabel_", False) == "lists"
    form, classes, targets = read_labels(y, y.shape[0] if hasattr(y, "shape") else len(y), as_lists=wants_lists)
    if not form:
        return classes[targets, None].tolist()
    if form == "matrix" and is_multilabel(model) and set(classes.tolist()) != set(model.classes_.tolist()):
        if len(classes) != len(model.classes_):
            raise ValueError(f"y has {len(classes)} columns, but the model has {len(model.classes_)} labels.")
        classes = model.classes_
    return _by_row(targets, classes[targets.nonzero()[1]].tolist())


def _by_row(marks: np.ndarray, values: list) -> list[list]:
    """Values, one for each mark in a matrix, as a list for each of its rows."""
    return split(values, bounds_of(np.count_nonzero(marks, axis=1))).tolist()


def indicator(rows: list[list], classes: list) -> np.ndarray:
    """`(n_rows, n_classes)`, true where a row has the class. Other labels leave no mark."""
    column_of = {label: column for column, label in enumerate(classes)}
    marked = np.zeros((len(rows), len(classes)), bool)
    for number, labels in enumerate(rows):
        for label in labels:
            if label in column_of:
                marked[number, column_of[label]] = True
    return marked
