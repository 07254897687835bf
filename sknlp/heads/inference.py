"""The forward pass in numpy, on weights named as in the torch modules' state dicts."""

from collections.abc import Callable, Iterator

import numpy as np

from sknlp.features.batch import FeatureBatch, Windows
from sknlp.numeric.pooling import pool
from sknlp.numeric.ragged import blocks, row_numbers, sum_rows
from sknlp.numeric.rows import FIRST_ROW, add_rows, share_ids

Weights = dict[str, np.ndarray]
# A slice's first token, a table, and for each token the rows of it that sum to its window's product.
_Products = tuple[int, np.ndarray, np.ndarray]

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda rows: np.maximum(rows, 0, out=rows),
    "tanh": lambda rows: np.tanh(rows, out=rows),
}
# A sentence's mean is shorter than a token's embedding, and would learn too slowly beside it.
MEAN_SCALE = 3.5
# Tokens that are embedded together, and tokens whose hidden rows fit the processor's cache.
_TOKENS_PER_BLOCK = 32_000
_TOKENS_PER_SLICE = 2048
_FEW_WINDOWS = 256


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
    size, is_relu = batch.layout.window_size, activation == "relu"
    for position, windows in _blocks(batch, first, last):
        embedded, centres, products = _embed_words(weights, windows), windows.starts + size // 2, _products_in_line
        if windows.line_features.size:
            contexts = weights["encoder.contexts.weight"]
            embedded = add_rows(contexts, windows.line_features, embedded, windows.line_words, -np.inf)
        else:
            centres, products = windows.line_words[centres], _products_by_word
        biases, bias_rows = weights["encoder.window.bias"][None], FIRST_ROW
        if batch.layout.sentence_mean:
            means = sum_rows(embedded, centres, windows.bounds, 1.0)
            biases = biases + MEAN_SCALE * means.dot(weights["encoder.sentence.weight"])
            bias_rows = row_numbers(windows.bounds)
        for start, table, ids in products(embedded, weights["encoder.window.weight"], windows, size):
            hidden = add_rows(table, ids, biases, bias_rows[start:], 0.0 if is_relu else -np.inf)
            hidden = hidden if is_relu else ACTIVATIONS[activation](hidden)
            yield position + start, hidden_layers(weights, "encoder.hidden", activation, hidden)


def _products_by_word(embedded: np.ndarray, matrix: np.ndarray, windows: Windows, size: int) -> Iterator[_Products]:
    """The layer is linear, so each word's share from each place in a window is computed once."""
    shares = (embedded @ matrix.reshape(size, embedded.shape[1], -1)).reshape(-1, matrix.shape[1])
    ids = share_ids(windows.starts, windows.line_words, size, len(embedded))
    for start in range(0, len(ids), _TOKENS_PER_SLICE):
        yield start, shares, ids[start : start + _TOKENS_PER_SLICE]


def _products_in_line(embedded: np.ndarray, matrix: np.ndarray, windows: Windows, size: int) -> Iterator[_Products]:
    """With context features every token differs, so the matrix slides along the line."""
    overlapping = np.ndarray((len(embedded) - size + 1, len(matrix)), np.float32, embedded, 0, embedded.strides)
    if len(embedded) < _FEW_WINDOWS:
        yield 0, overlapping.dot(matrix), windows.starts[:, None]
        return
    for start in range(0, len(windows.starts), _TOKENS_PER_SLICE):
        starts = windows.starts[start : start + _TOKENS_PER_SLICE]
        rows = overlapping[starts[0] - 1 : starts[-1] + 1]
        products = np.empty((len(rows), matrix.shape[1]), np.float32)
        # Windows that do not overlap are a matrix as they lie. Copying them all costs as much as the product.
        for phase in range(size):
            np.matmul(rows[phase::size], matrix, out=products[phase::size])
        yield start, products, (starts - (starts[0] - 1))[:, None]


def _blocks(batch: FeatureBatch, first: int, last: int) -> Iterator[tuple[int, Windows]]:
    """Runs of whole sentences. Only a sentence longer than a block is cut, and each part takes its own mean."""
    bounds = batch.bounds[first : last + 1]
    for low, high in blocks(bounds, _TOKENS_PER_BLOCK):
        for start in range(bounds[low], bounds[high], _TOKENS_PER_BLOCK):
            yield start, batch.windows(np.arange(first + low, first + high), start, start + _TOKENS_PER_BLOCK)


def _embed_words(weights: Weights, windows: Windows) -> np.ndarray:
    table = weights["encoder.embeddings.weight"]
    if windows.word_vectors is None:
        return add_rows(table, windows.word_features, np.zeros((1, table.shape[1]), np.float32), FIRST_ROW, -np.inf)
    projected = windows.word_vectors.dot(weights["encoder.projection.weight"])
    projected *= weights["encoder.vector_scale"]
    projected += weights["encoder.projection.bias"]
    return add_rows(table, windows.word_features, projected, np.arange(len(projected), dtype=np.int32), -np.inf)


def token_scores(weights: Weights, activation: str, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
    """`TaggerModule`'s scores for the tokens of sentences `first:last`."""
    start, stop = batch.bounds[first], batch.bounds[last]
    scores = np.empty((stop - start, len(weights["output.bias"])), np.float32)
    for token, hidden in encode(weights, activation, batch, first, last):
        hidden.dot(weights["output.weight"], scores[token - start : token - start + len(hidden)])
    scores += weights["output.bias"]
    return scores


def sentence_scores(weights: Weights, activation: str, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
    """`PooledModule`'s scores for sentences `first:last`."""
    pooled = np.zeros((last - first, 2, len(weights["output.weight"]) // 2), np.float32)
    for token, hidden in encode(weights, activation, batch, first, last):
        pool(hidden, token, batch.bounds[first : last + 1], pooled)
    return dense(weights, "output", pooled.reshape(last - first, -1))
