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


def without_conflicts(spans: Spans, order: np.ndarray, may_nest: bool) -> np.ndarray:
    """Which spans stay, if each in `order` gives way to those before it.

    Spans conflict if they overlap or, where they `may_nest`, if they cross or share one range.
    """
    return _admit(spans.starts, spans.ends, np.zeros(len(order), np.bool_), order, may_nest, True)


def conflicts_with(spans: Spans, others: Spans, may_nest: bool) -> np.ndarray:
    """For each span, whether it conflicts with one of the `others`."""
    starts, ends, count = np.append(spans.starts, others.starts), np.append(spans.ends, others.ends), len(spans.starts)
    return ~_admit(starts, ends, np.arange(len(starts)) >= count, np.arange(count), may_nest, False)[:count]


@kernel
def _admit(
    starts: np.ndarray, ends: np.ndarray, stands: np.ndarray, order: np.ndarray, may_nest: bool, in_turn: bool
) -> np.ndarray:
    """Which spans in `order` conflict with none that `stands`. `in_turn`, those then stand in the way of later ones."""
    is_admitted, by_start = np.zeros(len(starts), np.bool_), np.argsort(starts, kind="mergesort")
    places, furthest_ends = np.empty(len(starts), np.int64), ends[by_start]
    places[by_start] = np.arange(len(starts))
    for later in range(1, len(starts)):
        furthest_ends[later] = max(furthest_ends[later], furthest_ends[later - 1])
    for span in order:
        start, end, place, has_conflict = starts[span], ends[span], places[span], False
        while place and furthest_ends[place - 1] > start:
            place -= 1
        while place < len(starts) and starts[by_start[place]] < end:
            other, place = by_start[place], place + 1
            if stands[other] and ends[other] > start:
                holds = start <= starts[other] and ends[other] <= end
                is_held = starts[other] <= start and end <= ends[other]
                has_conflict |= not may_nest or holds == is_held
        is_admitted[span] = not has_conflict
        stands[span] = in_turn and not has_conflict
    return is_admitted


def outermost(entities: Sequence[Entity]) -> list[Entity]:
    """One row's entities that tags can hold: of two that overlap, the earlier or else the longer."""
    kept: list[Entity] = []
    for entity in sorted(entities, key=lambda entity: (entity.start, -entity.end)):
        if not kept or kept[-1].end <= entity.start:
            kept.append(entity)
    return kept
