"""The forms of y: one label a row, a list of labels a row, or an indicator matrix."""

from collections.abc import Iterator, Set
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from sknlp.numeric.ragged import bounds_of, lengths, split

MAX_CLASSES = 2000

Form = Literal[False, "lists", "matrix"]


class Labels(NamedTuple):
    """`targets` holds each row's place in `classes` or, with several labels a row, a 0 or 1 for each class."""

    form: Form
    classes: np.ndarray
    targets: np.ndarray

    def among(self, classes: np.ndarray) -> np.ndarray:
        """`targets` in terms of other classes. A label that they lack becomes -1, or loses its column."""
        number_of = {label: number for number, label in enumerate(classes.tolist())}
        numbers = np.array([number_of.get(label, -1) for label in self.classes.tolist()], np.int64)
        if not self.form:
            return numbers[self.targets]
        targets = np.zeros((len(self.targets), len(classes)), np.uint8)
        targets[:, numbers[numbers >= 0]] = self.targets[:, numbers >= 0]
        return targets


def read_labels(y: Any, n_samples: int, name: str = "y", as_lists: bool = False) -> Labels:
    """`y` in any form. With `as_lists`, equally long lists of 0 and 1 name labels and are no matrix."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, Labels):
        return y
    y = list(y) if isinstance(y, Iterator) else y
    rows = None if sparse.issparse(y) else _rows_of_several(y, name)
    if rows is not None and (as_lists or not _is_indicator(rows)):
        _refuse_ratings(rows, name)
        labels = _from_lists(rows, name)
    else:
        y = y if rows is None else np.array(rows)
        y = y if hasattr(y, "shape") or isinstance(y, list | tuple) else np.asarray(y)
        is_matrix = len(getattr(y, "shape", ())) == 2 and (y.shape[1] > 1 or sparse.issparse(y))
        labels = _from_matrix(y, name) if is_matrix else _from_column(y, name)
    if len(labels.targets) != n_samples:
        raise ValueError(f"There are {n_samples} samples but {len(labels.targets)} labels in {name}.")
    return labels


def label_lists(chosen: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The classes that each row of a boolean matrix marks, as a 1-D object array of lists."""
    return split(classes[chosen.nonzero()[1]].tolist(), bounds_of(chosen.sum(axis=1)))


def one_hot(targets: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Whether each row has each of the classes numbered `outputs`."""
    return targets[:, None] == outputs if targets.ndim == 1 else targets[:, outputs] != 0


def _rows_of_several(y: Any, name: str) -> list | None:
    """The rows of `y` if they are collections of labels."""
    if not isinstance(y, list | tuple):
        cells = np.asarray(y)
        if cells.dtype != object or not cells.ndim or cells.size != len(cells):
            return None
        y = cells.ravel()
    is_several = [isinstance(row, list | tuple | Set | np.ndarray) for row in y]
    if not any(is_several):
        return None
    if not all(is_several):
        row = is_several.index(False)
        raise ValueError(
            f"Row {row} of {name} is {y[row]!r:.60}, but row {is_several.index(True)} holds a list of labels. "
            "Give every row a list, which may be empty."
        )
    return list(y)


def _is_indicator(rows: list) -> bool:
    if len(set(map(len, rows))) != 1 or any(isinstance(row, Set) for row in rows):
        return False
    cells = list(chain.from_iterable(rows))
    return bool(cells) and all(
        isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1) for cell in cells
    )


def _refuse_ratings(rows: list, name: str) -> None:
    """A set of labels holds none twice, so equally long rows of numbers that do are something else."""
    if len(set(map(len, rows))) == 1 and all(isinstance(cell, Real) for row in rows for cell in row):
        for number, row in enumerate(rows):
            if len(set(row)) < len(row):
                raise ValueError(
                    f"Row {number} of {name} is {row!r:.60}, which repeats a value, so these look like ratings in "
                    "columns and not like sets of labels. Fit a model for each column, or give a matrix of 0 and 1."
                )


def _from_column(y: Any, name: str) -> Labels:
    labels = column_or_1d(y, warn=True)
    values = list(y) if isinstance(y, list | tuple) else labels.tolist()
    return Labels(False, *_number(labels, values, np.arange(len(values)), name))


def _from_lists(rows: list, name: str) -> Labels:
    values = list(chain.from_iterable(rows))
    owners = np.repeat(np.arange(len(rows)), lengths(rows))
    classes, numbers = _number(np.fromiter(values, object, len(values)), values, owners, name)
    targets = np.zeros((len(rows), len(classes)), np.uint8)
    targets[owners, numbers] = 1
    return Labels("lists", np.array(classes.tolist()), targets)


def _from_matrix(y: Any, name: str) -> Labels:
    _check_count(y.shape[1], name)
    cells = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if cells.dtype == object:
        # pandas' missing value cannot be compared.
        cells = np.where(np.vectorize(np.isscalar, [bool])(cells), cells, np.array(None))
    if (is_odd := (cells != 0) & (cells != 1)).any():
        row, column = np.argwhere(is_odd)[0]
        raise ValueError(
            f"{name} is a matrix, so it must hold only 0 and 1, but row {row} has {cells[row].tolist()[column]!r:.60} "
            f"in column {column}. For labels by name, pass a list of lists."
        )
    classes = np.array(list(y.columns)) if hasattr(y, "columns") else np.arange(y.shape[1])
    if len(np.unique(classes)) != len(classes):
        raise ValueError(f"The columns of {name} must have distinct, plain names, got {list(y.columns)!r:.200}.")
    return Labels("matrix", classes, cells.astype(np.uint8))


def _number(labels: np.ndarray, values: list, owners: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes and each label's place among them. `values` are the labels as given, in rows `owners`."""
    # numpy would turn NaN, or a number, among strings into one more string.
    if not set(map(type, values)) <= {str} and not set(map(type, values)) <= {int}:
        for row, label in zip(owners.tolist(), values, strict=True):
            if label is None or (str(label) in ("nan", "<NA>", "inf", "-inf") and not isinstance(label, str)):
                raise ValueError(f"Row {row} of {name} has no label: it is NaN, None or infinity ({label!r}).")
            if isinstance(label, list | tuple | dict | Set | np.ndarray):
                raise ValueError(f"Row {row} of {name} has {label!r:.60} for a label: use a string or a number.")
            if isinstance(label, str) != isinstance(values[0], str):
                raise ValueError(
                    f"{name} mixes strings and numbers: {values[0]!r} in row {owners[0]}, {label!r} in row {row}."
                )
    if labels.dtype == object and values and isinstance(values[0], bool | int | float | np.number):
        labels = np.array(values)
    classes, numbers = np.unique(labels, return_inverse=True)
    _check_count(len(classes), name)
    if classes.dtype.kind == "f" and (classes != classes.round()).any():
        raise ValueError(f"Unknown label type: continuous. Give the labels in {name}, such as 3.5, as strings.")
    return classes, numbers


def _check_count(n_classes: int, name: str) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(f"{name} has {n_classes} classes, and the limit is {MAX_CLASSES}. Are these the labels?")
