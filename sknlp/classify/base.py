"""What the two classifiers share: labels, weights and the way from logits to answers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from sknlp.heads.base import Head, check_sample_weight
from sknlp.heads.examples import Examples

MAX_CLASSES = 2000


class Classifier(ClassifierMixin, Head):
    def _logits(self, X: Any) -> np.ndarray:
        """`(n_samples, n_classes)`, or for two classes one column that stands for the second."""
        raise NotImplementedError

    def _examples(self, inputs: Any, y: Any, sample_weight: Any) -> Examples:
        """The training data. Sets `classes_`."""
        labels = _as_labels(y, len(inputs), "y")
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_)} classes, and the limit is {MAX_CLASSES}. Are these the labels?"
            )
        check_classification_targets(numbers if labels.dtype == object else labels)
        weights = check_sample_weight(sample_weight, len(labels))
        weights *= self._class_weights(np.bincount(numbers, weights))[numbers]
        rows = np.flatnonzero(weights)
        if len(np.unique(numbers[rows])) < 2:
            raise ValueError(
                f"Training needs at least two classes with weight, but y has 1 class: {labels[rows][:1].tolist()}."
            )
        self.architecture_["n_outputs"] = 1 if len(self.classes_) == 2 else len(self.classes_)
        return Examples(inputs, rows, numbers, weights / weights[rows].mean())

    def _held_out(self, inputs: Any, y_val: Any) -> Examples:
        """The validation data, without rows of classes that training lacks."""
        if not len(inputs):
            raise ValueError("X_val is empty.")
        number_of = {label: number for number, label in enumerate(self.classes_.tolist())}
        numbers = np.array([number_of.get(label, -1) for label in _as_labels(y_val, len(inputs), "y_val").tolist()])
        if not (numbers >= 0).any():
            raise ValueError(f"y_val has none of the classes in y, which are {self.classes_.tolist()}.")
        weights = self._class_weights(np.bincount(numbers[numbers >= 0], minlength=len(number_of)))
        return Examples(inputs, np.flatnonzero(numbers >= 0), numbers, weights[numbers])

    def _class_weights(self, totals: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(totals))
        if not isinstance(self.class_weight, Mapping):
            return totals.sum() / len(totals) / np.where(totals > 0, totals, 1)
        classes = self.classes_.tolist()
        # A fold may lack a class, so a stray key is surely a mistake only if some class has none.
        if self.class_weight.keys() - classes and classes - self.class_weight.keys():
            raise ValueError(f"class_weight names {list(self.class_weight)}, but the classes are {classes}.")
        return np.array([self.class_weight.get(label, 1.0) for label in classes], float)

    def decision_function(self, X: Any) -> np.ndarray:
        """Logits: one for each class, or for two classes the log-odds of the second."""
        self._check_fitted()
        logits = self._logits(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """`(n_samples, n_classes)` probabilities, in the order of `classes_`."""
        self._check_fitted()
        return softmax(per_class(self._logits(X)).astype(np.float64), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]


def per_class(logits: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits


def _as_labels(y: Any, n_samples: int, name: str) -> np.ndarray:
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    y = list(y) if isinstance(y, Iterator) else y
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"There are {n_samples} samples but {len(labels)} labels in {name}.")
    # numpy would turn NaN, or a number, among strings into one more string.
    values = list(y) if isinstance(y, list | tuple) and y and np.ndim(y[0]) == 0 else labels.tolist()
    if not set(map(type, values)) <= {str} and not set(map(type, values)) <= {int}:
        for row, label in enumerate(values):
            if label is None or (str(label) in ("nan", "<NA>", "inf", "-inf") and not isinstance(label, str)):
                raise ValueError(f"Row {row} of {name} has no label: it is NaN, None or infinity ({label!r}).")
            if isinstance(label, str) != isinstance(values[0], str):
                raise ValueError(f"{name} mixes strings and numbers: {values[0]!r} in row 0, {label!r} in row {row}.")
    is_numeric = labels.dtype == object and isinstance(values[0], bool | int | float | np.number)
    return np.array(values) if is_numeric else labels
