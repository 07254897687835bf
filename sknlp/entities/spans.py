"""Entities as users see them, the arrays that hold them inside, and layers of those that overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.base.markup import entities_html
from sknlp.base.state import public

Span = tuple[int, int, str]
# The type number of what is no entity.
NO_TYPE = -1
# What is known of whether an entity starts, or ends, at a token.
YES, NO, MAYBE = ANSWERS = range(3)

_MOST_LAYERS = 12


@public
class Entity(NamedTuple):
    """An entity found in a text: `text` is that text's `[start:end]`, and `score` the model's probability.

    Examples
    --------
    >>> Entity(0, 3, "PER", "Ana", 0.9)._asdict()["label"]
    'PER'
    """

    start: int
    end: int
    label: str
    text: str
    score: float


class Entities(list):
    """A list of the entities in `text`. A notebook shows the text with them highlighted."""

    __slots__ = ("text",)
    text: str

    def _repr_html_(self) -> str:
        return entities_html(self.text, self)


class Spans(NamedTuple):
    """Entities as parallel arrays: positions along a whole corpus, and type numbers."""

    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray

    def take(self, rows: np.ndarray) -> "Spans":
        return Spans(self.starts[rows], self.ends[rows], self.types[rows])

    def overlap(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """For each span, whether it shares a position with any of the given ranges."""
        n_begun = np.sort(starts).searchsorted(self.ends, "left")
        return n_begun > np.sort(ends).searchsorted(self.starts, "right")


@dataclass(eq=False)
class Found:
    """Spans with their scores, in the order of their starts.

    A finder that was asked for them adds near misses: spans of `NO_TYPE` that might be entities, and score 0.
    """

    spans: Spans
    type_names: Sequence[str]
    chances: np.ndarray  # for each span, the probability that it is an entity of each type

    @classmethod
    def join(cls, parts: Sequence["Found"]) -> "Found":
        """The spans of all parts, which name the same types. Of spans that start together, the longest leads."""
        if len(parts) == 1:
            return parts[0]
        spans = Spans(*(np.concatenate(column) for column in zip(*(part.spans for part in parts), strict=True)))
        whole = cls(spans, parts[0].type_names, np.concatenate([part.chances for part in parts]))
        return whole.take(np.lexsort((spans.types, -spans.ends, spans.starts)))

    def __len__(self) -> int:
        return len(self.chances)

    @property
    def scores(self) -> np.ndarray:
        return self.chances[np.arange(len(self)), self.spans.types] * (self.spans.types != NO_TYPE)

    def take(self, rows: np.ndarray) -> "Found":
        return Found(self.spans.take(rows), self.type_names, self.chances[rows])

    def moved(self, starts: np.ndarray, ends: np.ndarray) -> "Found":
        return Found(Spans(starts, ends, self.spans.types), self.type_names, self.chances)

    def renumbered(self, type_names: Sequence[str]) -> "Found":
        """The same, under a longer list of types."""
        numbers = np.array([type_names.index(name) for name in self.type_names], np.int64)
        chances = np.zeros((len(self), len(type_names)), np.float32)
        chances[:, numbers] = self.chances
        return Found(self.spans._replace(types=numbers[self.spans.types]), type_names, chances)


@dataclass(eq=False)
class Targets:
    """What a tagger learns from: spans of tokens that do not overlap, and the tokens of which nothing is known.

    A span that touches an unknown token may be only a part of its entity.
    """

    spans: Spans
    type_names: Sequence[str]
    bounds: np.ndarray  # of the sentences
    unknown: np.ndarray | None = None
    starts_there: np.ndarray | int = YES  # for each span, whether its entity starts where it does
    ends_there: np.ndarray | int = YES


def as_spans(row: Any, number: int, name: str = "y") -> list[Span]:
    """One text's spans as `(start, end, label)`, without repeats, from triples or entities."""
    if not isinstance(row, list | tuple | np.ndarray):
        raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a list of spans is expected.")
    for span in row:
        if not (
            isinstance(span, tuple | Sequence | np.ndarray)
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


def span_arrays(rows: Sequence[Sequence[Span]], offsets: np.ndarray, type_names: Sequence[str]) -> Spans:
    """The spans of all rows on one axis, along which row `i` starts at `offsets[i]`."""
    numbers = {name: number for number, name in enumerate(type_names)}
    flat = [(row, start, end, numbers[label]) for row, spans in enumerate(rows) for start, end, label in spans]
    row_numbers, starts, ends, types = np.array(flat, np.int64).reshape(-1, 4).T
    return Spans(offsets[row_numbers] + starts, offsets[row_numbers] + ends, types.copy())


def span_lists(spans: Spans, offsets: np.ndarray, type_names: Sequence[str]) -> list[list[Span]]:
    """The reverse of `span_arrays`."""
    rows = offsets.searchsorted(spans.starts, "right") - 1
    found: list[list[Span]] = [[] for _ in offsets[1:]]
    columns = rows, spans.starts - offsets[rows], spans.ends - offsets[rows], spans.types
    for row, start, end, type_ in zip(*(column.tolist() for column in columns), strict=True):
        found[row].append((start, end, type_names[type_]))
    return found


def has_crossings(spans: Spans) -> bool:
    """Whether two spans overlap with neither inside the other, or share one range."""
    return not without_conflicts(spans, np.arange(len(spans.starts)), may_nest=True).all()


def split_layers(spans: Spans, fewest: int = 1) -> list[Spans]:
    """The outermost spans; then, if any are left, the innermost; then as many more layers as the rest need.

    Each layer is filled up with spans that other layers have too, so that its tagger learns from all that it can.
    """
    sizes = spans.ends - spans.starts
    is_placed = np.zeros(len(sizes), np.bool_)
    layers: list[Spans] = []
    while len(layers) < fewest or not is_placed.all():
        if len(layers) == _MOST_LAYERS:
            raise ValueError(
                f"The spans overlap more than {_MOST_LAYERS} deep, which is the limit. Are the offsets right?"
            )
        order = np.lexsort((sizes if layers else -sizes, is_placed))
        chosen = without_conflicts(spans, order, may_nest=False)
        layers.append(spans.take(chosen))
        is_placed |= chosen
    return layers


def join_layers(layers: list[Found], may_cross: bool, threshold: float) -> Found:
    """What the layers' taggers found, each entity once. Of two that cannot both stand, the surer one does."""
    found = Found.join(layers)
    if len(layers) == 1:
        return found
    found = found.take(found.scores >= threshold)
    order = np.argsort(-found.scores, kind="stable")
    if may_cross:
        firsts = np.unique(np.array(found.spans)[:, order], axis=1, return_index=True)[1]
        return found.take(np.sort(order[firsts]))
    return found.take(without_conflicts(found.spans, order, may_nest=True))


def without_conflicts(spans: Spans, order: np.ndarray, may_nest: bool, n_standing: int = 0) -> np.ndarray:
    """Which spans stay, if each in `order` gives way to those before it or, given `n_standing`, to the first so many.

    Spans conflict if they overlap or, where they `may_nest`, if they cross or share one range.
    """
    edges, places = np.unique(np.array(spans[:2]), return_inverse=True)
    starts, ends = places.reshape(2, -1)
    ranges = np.unique(starts * len(edges) + ends, return_inverse=True)[1]
    return _admit(starts, ends, ranges, order, may_nest, n_standing)


def conflicts_with(spans: Spans, others: Spans, may_nest: bool) -> np.ndarray:
    """For each span, whether it conflicts with one of the `others`."""
    if not (may_nest and len(others.starts)):
        return spans.overlap(others.starts, others.ends)
    both, count = Spans(*np.hstack([others, spans])), len(others.starts)
    return ~without_conflicts(both, np.arange(len(both.starts)), may_nest, count)[count:]


@kernel
def _admit(
    starts: np.ndarray, ends: np.ndarray, ranges: np.ndarray, order: np.ndarray, may_nest: bool, n_standing: int
) -> np.ndarray:
    """Edges and `ranges` are numbered from 0, so a span costs only as many steps as there are edges inside it."""
    is_admitted, is_taken = np.zeros(len(starts), np.bool_), np.zeros(len(starts), np.bool_)
    # Of the spans that stand: whether one goes on from each edge, and how far those that start or end there reach.
    is_covered, size = np.zeros(2 * len(starts), np.bool_), 2 * len(starts)
    last_end, first_start = np.zeros(size, np.int64), np.full(size, size, np.int64)
    for turn in range(len(order)):
        span = order[turn]
        start, end = starts[span], ends[span]
        is_admitted[span] = not is_taken[ranges[span]]
        for edge in range(start, end):
            is_crossed = edge > start and (last_end[edge] > end or first_start[edge] < start)
            if is_crossed if may_nest else is_covered[edge]:
                is_admitted[span] = False
                break
        if turn < n_standing or (is_admitted[span] and not n_standing):
            is_covered[start:end] = is_taken[ranges[span]] = True
            last_end[start], first_start[end] = max(last_end[start], end), min(first_start[end], start)
    return is_admitted


def outermost(entities: Sequence[Entity]) -> list[Entity]:
    """One row's entities that tags can hold: of two that overlap, the earlier or else the longer."""
    kept: list[Entity] = []
    for entity in sorted(entities, key=lambda entity: (entity.start, -entity.end)):
        if not kept or kept[-1].end <= entity.start:
            kept.append(entity)
    return kept
