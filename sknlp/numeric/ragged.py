"""Index arithmetic for rows of unequal length, held as one flat array plus bounds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sknlp.base.kernel import kernel

# Starting a thread takes as long as predicting so many tokens.
_TOO_FEW_TO_SHARE = 4000


def lengths(rows: Sequence | np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


@kernel
def bounds_of(sizes: np.ndarray) -> np.ndarray:
    """Where each row starts, and then where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    for row in range(len(sizes)):
        bounds[row + 1] = bounds[row] + sizes[row]
    return bounds


@kernel
def expand(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position of the ranges `starts[i]:ends[i]` in a row, and the bounds of the ranges in that."""
    bounds = bounds_of(ends - starts)
    positions = np.empty(bounds[-1], np.int64)
    for row in range(len(starts)):
        for step in range(ends[row] - starts[row]):
            positions[bounds[row] + step] = starts[row] + step
    return positions, bounds


@kernel
def row_numbers(bounds: np.ndarray) -> np.ndarray:
    """The row of each element."""
    numbers = np.empty(bounds[-1], np.int32)
    for row in range(len(bounds) - 1):
        for position in range(bounds[row], bounds[row + 1]):
            numbers[np.uint64(position)] = row
    return numbers


def blocks(bounds: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of whole rows that hold at most `size` elements and `size` rows, or one longer row."""
    first, count = 0, len(bounds) - 1
    while first < count:
        last = count
        if bounds[-1] - bounds[first] > size:
            last = max(first + 1, int(bounds.searchsorted(bounds[first] + size, "right")) - 1)
        last = min(last, first + size)
        yield first, last
        first = last


def even_blocks(bounds: np.ndarray, size: int) -> list[tuple[int, int]]:
    """Ranges of whole rows with about equal numbers of elements, `size` or fewer, and an even count of ranges."""
    total, count = int(bounds[-1] - bounds[0]), len(bounds) - 1
    if total <= min(size, max(size // 4, _TOO_FEW_TO_SHARE)) or count == 1:
        return [(0, count)] if count else []
    n_blocks = -(-total // (2 * size)) * 2
    cuts = bounds.searchsorted(bounds[0] + np.arange(1, n_blocks) * total // n_blocks)
    return list(pairwise(np.unique([0, *cuts, count]).tolist()))


def split(flat: list | np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The rows as a 1-D object array, even when they have one length."""
    edges = bounds.tolist()
    return np.fromiter(map(flat.__getitem__, map(slice, edges, edges[1:])), object, len(edges) - 1)


@kernel
def run_bounds(joins: np.ndarray) -> np.ndarray:
    """The bounds of the runs, given which elements continue the one before."""
    bounds, count = np.empty(len(joins) + 1, np.int64), 0
    for position in range(len(joins)):
        bounds[count] = position
        count += not joins[position]
    bounds[count] = len(joins)
    return bounds[: count + 1]


@kernel
def largest(values: np.ndarray) -> float:
    """`values.max()` for one axis and no NaN. numba's own takes three times as long to compile."""
    top = values[0]
    for value in values:
        top = value if value > top else top
    return top


@kernel
def row_at(bounds: np.ndarray, position: int) -> int:
    """The row of one element. numba's `searchsorted` takes much longer to compile."""
    low, high = 0, len(bounds) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bounds[middle] <= position else (low, middle)
    return low


@kernel
def sum_rows(table: np.ndarray, rows: np.ndarray, bounds: np.ndarray, power: float) -> np.ndarray:
    """For each run of `rows`, the sum of those rows of `table` over their count to the given power."""
    sums = np.zeros((len(bounds) - 1, table.shape[1]), np.float32)
    for run in range(len(sums)):
        count = bounds[run + 1] - bounds[run]
        scale = np.float32(count**-power if count > 1 else 1)
        for position in range(bounds[run], bounds[run + 1]):
            row = np.uint64(rows[position])
            for unit in range(table.shape[1]):
                sums[run, unit] += scale * table[row, unit]
    return sums
