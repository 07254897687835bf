"""The forward pass in numpy, on weights named as in the torch modules' state dicts."""

from collections.abc import Callable, Iterator

import numpy as np

from sknlp.numeric.pooling import pool
from sknlp.numeric.rows import add_rows
from sknlp.text.batch import FeatureBatch, Windows

Weights = dict[str, np.ndarray]

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda rows: np.maximum(rows, 0, out=rows),
    "tanh": lambda rows: np.tanh(rows, out=rows),
}
# Tokens whose distinct words are projected together, and tokens whose hidden rows fit the processor's cache.
TOKENS_PER_BLOCK = 50_000
_TOKENS_PER_SLICE = 1024
_FEW_WORDS = 6000


def dense(weights: Weights, name: str, rows: np.ndarray) -> np.ndarray:
    result = rows.dot(weights[name + ".weight"])
    result += weights[name + ".bias"]
    return result


def hidden_layers(weights: Weights, name: str, activation: str, rows: np.ndarray) -> np.ndarray:
    depth = 0
    while f"{name}.layers.{depth}.weight" in weights:
        rows = ACTIVATIONS[activation](dense(weights, f"{name}.layers.{depth}", rows))
        depth += 1
    return rows


def feed_forward(weights: Weights, activation: str, rows: np.ndarray) -> np.ndarray:
    """`FeedForward`'s logits."""
    rows = rows - weights["center"]
    rows /= weights["scale"]
    return dense(weights, "output", hidden_layers(weights, "hidden", activation, rows))


def encode(
    weights: Weights, activation: str, batch: FeatureBatch, first: int, last: int
) -> Iterator[tuple[int, np.ndarray]]:
    """The hidden rows of sentences `first:last`, a slice at a time, each with its first token's position."""
    sentences, is_relu = np.arange(first, last), activation == "relu"
    bias = weights["encoder.window.bias"]
    # A large table of shares would cost more in fresh memory than repeated words cost in arithmetic.
    size = TOKENS_PER_BLOCK if len(batch.word_features) < _FEW_WORDS else TOKENS_PER_BLOCK // 8
    for block in range(batch.bounds[first], batch.bounds[last], size):
        windows = batch.windows(sentences, block, block + size)
        shares = _shares(weights, windows)
        for start in range(0, len(windows.slots), _TOKENS_PER_SLICE):
            slots = windows.slots[start : start + _TOKENS_PER_SLICE]
            hidden = add_rows(shares, slots, bias, 0.0 if is_relu else -np.inf)
            hidden = hidden if is_relu else ACTIVATIONS[activation](hidden)
            yield block + start, hidden_layers(weights, "encoder.hidden", activation, hidden)


def _shares(weights: Weights, windows: Windows) -> np.ndarray:
    """The first layer is linear, so each word's share from each place in a window is computed once."""
    table = weights["encoder.embeddings.weight"]
    if windows.word_vectors is None:
        embedded = np.zeros((1, table.shape[1]), np.float32)
    else:
        embedded = windows.word_vectors.dot(weights["encoder.projection.weight"])
        embedded *= weights["encoder.vector_scale"]
        embedded += weights["encoder.projection.bias"]
    shares = add_rows(table, windows.word_features, embedded, -np.inf).dot(weights["encoder.window.weight"])
    return shares.reshape(len(shares) * windows.slots.shape[1], -1)


def token_scores(weights: Weights, activation: str, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
    """`TaggerModule`'s scores for the tokens of sentences `first:last`."""
    start, stop = batch.bounds[first], batch.bounds[last]
    scores = np.empty((stop - start, len(weights["output.bias"])), np.float32)
    for token, hidden in encode(weights, activation, batch, first, last):
        hidden.dot(weights["output.weight"], scores[token - start : token - start + len(hidden)])
    scores += weights["output.bias"]
    return add_rows(weights["linear_path.weight"], batch.context_features[start:stop], scores, -np.inf)


def sentence_scores(weights: Weights, activation: str, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
    """`PooledModule`'s scores for sentences `first:last`."""
    pooled = np.zeros((last - first, 2, len(weights["output.weight"]) // 2), np.float32)
    for token, hidden in encode(weights, activation, batch, first, last):
        pool(hidden, token, batch.bounds[first : last + 1], pooled)
    return dense(weights, "output", pooled.reshape(last - first, -1))
