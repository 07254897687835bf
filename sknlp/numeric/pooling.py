"""Max and mean pooling over sentences in training, into `(n_sentences, 2, width)`. No tokens give zeros."""

import numpy as np

from sknlp.base.kernel import kernel


@kernel
def pool(hidden: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    pooled = np.zeros((len(bounds) - 1, 2, hidden.shape[1]), np.float32)
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        share = np.float32(1 / max(end - first, 1))
        for token in range(first, end):
            row = np.uint64(token)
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
