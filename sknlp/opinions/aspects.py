"""The two forms of opinions, categories and terms, from the user's rows to flat arrays."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows
from sknlp.numeric.ragged import bounds_of, lengths, row_numbers

Kind = Literal["categories", "terms"]

_FORMS = {"categories": "a dict from aspect to polarity", "terms": "a list of (start, end, polarity)"}


class Aspects(NamedTuple):
    """The aspects of some texts, in the order of their rows. A category has no range, and a term no category."""

    rows: np.ndarray
    categories: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of_categories(cls, rows: list, categories: np.ndarray, name: str = "aspects") -> "Aspects":
        """From rows that list names among `categories`."""
        number_of, numbers = {category: number for number, category in enumerate(categories.tolist())}, []
        for number, row in enumerate(rows):
            if isinstance(row, str) or not np.iterable(row):
                raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a list of categories is expected.")
            for category in row:
                if not np.isscalar(category) or category not in number_of:
                    raise ValueError(
                        f"Row {number} of {name} has the unknown aspect {category!r:.60}. "
                        f"This model has the categories {categories.tolist()!r:.300}."
                    )
                numbers.append(number_of[category])
        nowhere = np.zeros(len(numbers), np.int64)
        return cls(_owners(rows), np.array(numbers, np.int64), nowhere, nowhere)

    @classmethod
    def of_terms(cls, rows: list) -> "Aspects":
        """From rows of items that start with `start, end`."""
        starts, ends = (np.array([term[edge] for row in rows for term in row], np.int64) for edge in (0, 1))
        return cls(_owners(rows), np.zeros_like(starts), starts, ends)

    def of_rows(self, first: int, last: int) -> "Aspects":
        """Those of texts `first:last`, which are numbered anew."""
        part = slice(*self.rows.searchsorted([first, last]))
        return Aspects(self.rows[part] - first, self.categories[part], self.starts[part], self.ends[part])


def _owners(rows: list) -> np.ndarray:
    return row_numbers(bounds_of(lengths(rows))).astype(np.int64)


def kind_of(y: Sequence) -> Kind:
    """The form of the first row that has any opinion."""
    return "categories" if isinstance(next((row for row in y if _has_items(row)), {}), Mapping) else "terms"


def _has_items(row: Any) -> bool:
    return not hasattr(row, "__len__") or len(row) > 0


def checked_opinions(texts: list[str], y: Any, kind: Kind | None = None) -> tuple[Kind, list]:
    """The kind of `y`, and its rows as dicts without missing polarities, or as lists of `(start, end, polarity)`."""
    if hasattr(y, "columns"):
        raise ValueError('y is a table. If it has a column for each aspect, give y.to_dict("records").')
    rows = as_rows(y, "y")
    if len(rows) != len(texts):
        raise ValueError(f"There are {len(texts)} texts but {len(rows)} rows in y.")
    reason, kind = f"this model learned {kind}" if kind else "another row holds that", kind or kind_of(rows)
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping | list | tuple | np.ndarray):
            raise ValueError(f"Row {number} of y is {row!r:.60}, but {' or '.join(_FORMS.values())} is expected.")
        if len(row) and isinstance(row, Mapping) != (kind == "categories"):
            raise ValueError(f"Row {number} of y is {row!r:.60}, but {_FORMS[kind]} is expected, since {reason}.")
        if isinstance(row, Mapping) and not all(np.isscalar(each) or _is_missing(each) for each in row.values()):
            raise ValueError(f"Row {number} of y is {row!r:.60}, but an aspect has one polarity: a string or a number.")
    if kind == "categories":
        return kind, [{key: value for key, value in dict(row).items() if not _is_missing(value)} for row in rows]
    check_terms(texts, rows, "y", "start, end, polarity")
    return kind, [list(dict.fromkeys((int(term[0]), int(term[1]), term[2]) for term in row)) for row in rows]


def _is_missing(polarity: Any) -> bool:
    return polarity is None or str(polarity) in ("", "nan", "<NA>")


def check_terms(texts: list[str], rows: list, name: str, fields: str) -> None:
    """Raise unless each row holds items with the given `fields`, whose ranges lie in its text."""
    width = fields.count(",") + 1
    for number, (text, row) in enumerate(zip(texts, rows, strict=True)):
        for term in row if np.iterable(row) and not isinstance(row, str) else [row]:
            is_term = isinstance(term, tuple | list | np.ndarray) and len(term) >= width
            if not (is_term and all(isinstance(edge, int | Integral) for edge in term[:2])):
                raise ValueError(f"Row {number} of {name} has {term!r:.60}, but a term is ({fields}).")
            if width > 2 and (_is_missing(term[2]) or not np.isscalar(term[2])):
                raise ValueError(f"Row {number} of {name} has {term!r:.60}, which has no polarity.")
            if not 0 <= term[0] < term[1] <= len(text):
                raise ValueError(
                    f"Row {number} of {name} has {term!r:.60}, which is no range of its text's {len(text)} characters."
                )


def longest(terms: list[tuple]) -> list[tuple]:
    """Of overlapping terms, the longest; in the order of their starts."""
    kept, taken = [], set[int]()
    for term in sorted(terms, key=lambda term: term[0] - term[1]):
        if taken.isdisjoint(places := range(*term[:2])):
            kept.append(term)
            taken.update(places)
    return sorted(kept)
