"""What is accepted as X, and the errors for what is not."""

from collections.abc import Mapping, Set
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
            raise ValueError(f"{name} has the columns {list(X.columns)}, but one is expected: select it.")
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
