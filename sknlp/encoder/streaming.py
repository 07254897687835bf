"""Handing many passages to a transformer a group at a time, in bounded memory and with progress."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from sknlp.base.progress import Advance, progress
from sknlp.numeric.ragged import blocks, bounds_of

# Enough to fill batches with sequences of one length; the hidden states of so many take about 200 MB.
_SIZE_OF_GROUP = 40_000


@contextmanager
def in_groups(
    description: str, sizes: Sequence[int] | np.ndarray, show: bool | None = None
) -> Iterator[Iterator[tuple[list[int], Advance]]]:
    """Yield groups of passages of like size, by number, each with a function that takes shares of it as done."""
    order = np.argsort(sizes, kind="stable")
    bounds = bounds_of(np.asarray(sizes, np.int64)[order])
    with progress(description, int(bounds[-1]), show) as advance:

        def advance_by_share(size: int, share: float) -> None:
            advance(size * share)

        yield (
            (order[first:last].tolist(), partial(advance_by_share, int(bounds[last] - bounds[first])))
            for first, last in blocks(bounds, _SIZE_OF_GROUP)
        )
