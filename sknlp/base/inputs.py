"""What is accepted as X, and the errors for what is not."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NoReturn

import numpy as np


def as_rows(X: Any, name: str = "X") -> list:
    """Any ordered collection of samples as a list, in positional order."""
    if type(X) is list:
        return X
    if isinstance(X, str | bytes):
        raise ValueError(f"{name} is one string, but a list is expected: pass [text] for a single text.")
    if hasattr(X, "columns"):
        if X.shape[1] != 1:
            refuse_columns(list(X.columns), name)
        X = X.to_numpy()
    if isinstance(X, np.ndarray) and X.ndim:
        return (X[:, 0] if X.shape[1:] == (1,) else X).tolist()
    if isinstance(X, Mapping | Set) or not np.iterable(X):
        raise ValueError(f"{name} is a {type(X).__name__}, but a list is expected.")
    return X.tolist() if hasattr(X, "tolist") else list(X)


def holds_texts(rows: list, name: str = "X") -> bool:
    """Whether the rows are raw texts (True) or token lists (False)."""
    kinds = set(map(type, rows))
    if kinds == {list}:
        return False
    if all(issubclass(kind, str) for kind in kinds):
        return True
    if not all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        refuse(rows, name)
    return False


def as_texts(X: Any, name: str = "X") -> list[str]:
    rows = as_rows(X, name)
    if not set(map(type, rows)) <= {str}:
        for number, row in enumerate(rows):
            if not isinstance(row, str):
                raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a string is expected.")
    return rows


def refuse(rows: list, name: str = "X") -> NoReturn:
    """Raise for the first row that is no text or token list, or is not of the first row's kind."""
    for number, row in enumerate(rows):
        if not isinstance(row, str | list | tuple | np.ndarray):
            raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a string or a token list is expected.")
        if isinstance(row, str) != isinstance(rows[0], str):
            raise ValueError(f"{name} mixes strings and token lists: compare row 0 with row {number}.")
        for position, token in enumerate(() if isinstance(row, str) else row):
            if not isinstance(token, str):
                raise ValueError(
                    f"Token {position} in row {number} of {name} is {token!r:.60}, but a string is expected."
                )
    raise ValueError(f"{name} must hold strings or lists of strings.")


def refuse_columns(columns: object, name: str = "X") -> NoReturn:
    raise ValueError(f"{name} has the columns {columns}, but one is expected: select it. Give tokens as lists.")


def is_table(X: Any) -> bool:
    """Whether `X` is an array of several columns, which may as well be a table's as tokens."""
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > 1


def take(rows: Sequence | np.ndarray, numbers: Iterable[int]) -> list:
    return [rows[number] for number in numbers]


def check_sample_weight(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    from sklearn.utils import check_array

    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but ({n_samples},) is expected.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every sample; at least one weight must be non-zero.")
    return weights
