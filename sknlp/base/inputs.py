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


def _is_tuple(token: Any) -> bool:
    return isinstance(token, tuple | list) and len(token) > 0


def has_own_features(rows: Iterable) -> bool:
    """Whether the tokens are tuples of a word and the user's own features of it. The first token tells."""
    return _is_tuple(next((row[0] for row in rows if len(row)), None))


def words_of(rows: Sequence) -> Any:
    """The rows with each tuple replaced by its word. Other rows come back as they are."""
    if not has_own_features(rows):
        return rows
    width = next(len(row[0]) for row in rows if len(row))
    for number, row in enumerate(rows):
        for position, token in enumerate(row):
            if not (_is_tuple(token) and len(token) == width and isinstance(token[0], str)):
                raise ValueError(
                    f"Token {position} in row {number} of X is {token!r:.60}, but a word and {width - 1} feature(s) "
                    "are expected, as the first token has."
                )
    return [[token[0] for token in row] for row in rows]


def column_of(X: Any, column: str | Sequence[str] | None) -> Any:
    """A data frame's column, or its columns with a line for each. An empty cell is no text. Other `X` stays as is."""
    if column is None or not hasattr(X, "columns"):
        return X
    names = list(column) if isinstance(column, list | tuple) else [column]
    if not names or any(list(X.columns).count(name) != 1 for name in names):
        raise ValueError(f"column={column!r} must name one or several columns of X, which has {list(X.columns)}.")
    if len(names) == 1:
        return _cells(X[names[0]])
    columns = [as_texts(_cells(X[name]), f"the column {name!r}") for name in names]
    return ["\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def _cells(series: Any) -> list:
    """Of pandas or of polars."""
    gaps = series.isna() if hasattr(series, "isna") else series.is_null()
    return ["" if is_gap else cell for cell, is_gap in zip(series.to_list(), gaps.to_list(), strict=True)]


def refuse_columns(columns: object, name: str = "X") -> NoReturn:
    raise ValueError(
        f"{name} has the columns {columns}, but one is expected: select it, or name it in the transformer's column=. "
        "Give tokens as lists."
    )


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
