"""Max and mean pooling over sentences, into `(n_sentences, 2, width)`. No tokens give zeros."""

import numpy as np

from sknlp.base.kernel import kernel


@kernel
def pool(hidden: np.ndarray, offset: int, bounds: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """Add the tokens from `offset` on, whose rows are `hidden`, to their sentences in `pooled`."""
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        share = np.float32(1 / max(end - first, 1))
        for token in range(max(first, offset), min(end, offset + len(hidden))):
            row = np.uint64(token - offset)
            if token == first:
                for unit in range(hidden.shape[1]):
                    pooled[sentence, 0, unit] = hidden[row, unit]
            for unit in range(hidden.shape[1]):
                value, best = hidden[row, unit], pooled[sentence, 0, unit]
                pooled[sentence, 0, unit] = value if value > best else best
                pooled[sentence, 1, unit] += share * value
    return pooled


@kernel
def pool_gradient(hidden: np.ndarray, bounds: np.ndarray, pooled: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    result = np.empty_like(hidden)
    unclaimed = np.empty(hidden.shape[1], np.float32)
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        for unit in range(hidden.shape[1]):
            unclaimed[unit] = gradient[sentence, 0, unit]
        for token in range(first, end):
            row, share = np.uint64(token), np.float32(1 / (end - first))
            for unit in range(hidden.shape[1]):
                claimed = unclaimed[unit] * np.float32(hidden[row, unit] == pooled[sentence, 0, unit])
                unclaimed[unit] -= claimed
                result[row, unit] = claimed + share * gradient[sentence, 1, unit]
    return result
