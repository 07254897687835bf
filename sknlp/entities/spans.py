"""Entities as ranges of characters."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.markup import entities_html
from sknlp.base.state import public

Span = tuple[int, int, str]


@public
class Entity(NamedTuple):
    """An entity found in a text: `text` is that text's `[start:end]`, and `score` the model's probability."""

    start: int
    end: int
    label: str
    text: str
    score: float


def as_spans(row: Any, number: int, name: str = "y") -> list[Span]:
    """One text's spans as `(start, end, label)`, without repeats, from triples or entities."""
    if not isinstance(row, list | tuple | np.ndarray):
        raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a list of spans is expected.")
    for span in row:
        if not (
            isinstance(span, Sequence | np.ndarray)
            and len(span) >= 3
            and isinstance(span[0], int | Integral)
            and isinstance(span[1], int | Integral)
            and isinstance(span[2], str)
            and span[2]
            and 0 <= int(span[0]) < int(span[1])
        ):
            raise ValueError(
                f"Row {number} of {name} has {span!r:.60}, but (start, end, label) with start < end is expected."
            )
    return list(dict.fromkeys((int(span[0]), int(span[1]), str(span[2])) for span in row))


class Entities(list):
    """A list of the entities in `text`. A notebook shows the text with them highlighted."""

    text = ""

    def _repr_html_(self) -> str:
        return entities_html(self.text, self)
