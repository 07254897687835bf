"""Linear support-vector machines, one for each column of a target matrix.

The method is dual coordinate descent on the squared hinge loss (Hsieh et al., 2008). Each row has a multiplier
for each column, and a column's coefficients are the sum of the rows times their multipliers. A step sets one row's
multipliers to their best values, given all others. The columns share the pass over a row, which vectorises.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel

# Columns solved together, which bounds the working memory, and rows between two chances for Ctrl-C.
_COLUMNS_PER_BLOCK, _ROWS_PER_CALL = 96, 4096
_MOST_PASSES = 30
# Passes end when the margins that matter are typically this near to where they should be.
_TOLERANCE = 0.05


def column_blocks(n_columns: int) -> Iterator[slice]:
    return (slice(first, first + _COLUMNS_PER_BLOCK) for first in range(0, n_columns, _COLUMNS_PER_BLOCK))


def solve(matrix: sparse.csr_matrix, truth: np.ndarray, costs: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and intercepts, given a boolean `(n_rows, n_columns)` matrix and the cost of error in each row."""
    rng, truth = np.random.default_rng(seed), np.ascontiguousarray(truth)
    coefficients = np.zeros((matrix.shape[1], truth.shape[1]), np.float32)
    intercepts, multipliers = np.zeros(truth.shape[1], np.float32), np.zeros(truth.shape, np.float32)
    softness = (0.5 / np.maximum(costs, 1e-20)).astype(np.float32)
    arrays = matrix.indices, matrix.data, matrix.indptr, truth, softness, multipliers, coefficients, intercepts
    for _ in range(_MOST_PASSES):
        order = rng.permutation(len(truth))
        parts = np.split(order, range(_ROWS_PER_CALL, len(order), _ROWS_PER_CALL))
        squares, n_steps = np.sum([_descend(rows, *arrays) for rows in parts], axis=0)
        if squares <= n_steps * _TOLERANCE**2:
            break
    return coefficients, intercepts


@kernel
def add_products(
    ids: np.ndarray, values: np.ndarray, first: int, end: int, coefficients: np.ndarray, totals: np.ndarray
) -> None:
    """Add to `totals` the product of the sparse row at `first:end` and `coefficients`."""
    if coefficients.shape[1] == 1:
        total = np.float32(0)
        for position in range(np.uint64(first), np.uint64(end)):
            total += values[position] * coefficients[np.uint32(ids[position]), 0]
        totals[0] += total
        return
    # Four rows at a time save loads and stores of the totals, and let their cache misses overlap.
    rest = end - (end - first) % 4
    for position in range(first, rest, 4):
        a, b = np.uint32(ids[position]), np.uint32(ids[position + 1])
        c, d = np.uint32(ids[position + 2]), np.uint32(ids[position + 3])
        of_a, of_b, of_c, of_d = values[position], values[position + 1], values[position + 2], values[position + 3]
        for column in range(coefficients.shape[1]):
            pair = of_a * coefficients[a, column] + of_b * coefficients[b, column]
            totals[column] += pair + of_c * coefficients[c, column] + of_d * coefficients[d, column]
    for position in range(rest, end):
        row, value = np.uint32(ids[position]), values[position]
        for column in range(coefficients.shape[1]):
            totals[column] += value * coefficients[row, column]


@kernel
def _descend(
    rows: np.ndarray,
    ids: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
    truth: np.ndarray,
    softness: np.ndarray,
    multipliers: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
) -> tuple[float, int]:
    """Take a step for each of `rows`. Return the sum of the squared errors that were mended, and their number."""
    scores, steps, squares, n_steps = np.empty_like(intercepts), np.empty_like(intercepts), 0.0, 0
    for row in rows:
        first, end = np.int64(bounds[row]), np.int64(bounds[row + 1])
        # The intercept is the coefficient of a feature that is always 1.
        curvature = np.float32(1) + softness[row]
        for position in range(np.uint64(first), np.uint64(end)):
            curvature += values[position] * values[position]
        for column in range(len(scores)):
            scores[column] = intercepts[column]
        add_products(ids, values, first, end, coefficients, scores)
        n_changed = 0
        for column in range(len(scores)):
            sign, multiplier = np.float32(1 if truth[row, column] else -1), multipliers[row, column]
            slope = sign * scores[column] - np.float32(1) + softness[row] * multiplier
            change = max(-slope / curvature, -multiplier)
            multipliers[row, column] += change
            steps[column] = sign * change
            intercepts[column] += steps[column]
            n_changed += change != 0
            squares += (change * curvature) ** 2
        n_steps += n_changed
        _add_steps(ids, values, first, end, steps, n_changed, coefficients)
    return squares, n_steps


@kernel
def _add_steps(
    ids: np.ndarray, values: np.ndarray, first: int, end: int, steps: np.ndarray, n_steps: int, coefficients: np.ndarray
) -> None:
    """Add the sparse row at `first:end` to each column of `coefficients`, times its step. `n_steps` are not 0."""
    if n_steps > 1 + len(steps) // 16:
        for position in range(np.uint64(first), np.uint64(end)):
            row, value = np.uint32(ids[position]), values[position]
            for column in range(len(steps)):
                coefficients[row, column] += value * steps[column]
        return
    for column, step in enumerate(steps):
        if step:
            for position in range(np.uint64(first), np.uint64(end)):
                coefficients[np.uint32(ids[position]), column] += step * values[position]
