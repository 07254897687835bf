"""Overlapping spans as layers that tags can hold, and layers as one set of spans again."""

from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import Entity, Found, Spans

_MOST_LAYERS = 12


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
        edge, start, end = starts[span], starts[span], ends[span]
        while edge < end and not (
            edge > start and (last_end[edge] > end or first_start[edge] < start) if may_nest else is_covered[edge]
        ):
            edge += 1
        is_admitted[span] = edge == end and not is_taken[ranges[span]]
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
