"""The networks' forward pass for prediction, on weights named as in the torch modules' state dicts.

A few tokens at a time go through every layer, so that nothing but the last one's output leaves the processor's cache.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.base.threads import map_parts
from sknlp.features.batch import MEAN_SCALE, PADDING, FeatureBatch, Layout
from sknlp.nn.designs import DenseDesign, PooledDesign, Weights, WindowDesign
from sknlp.numeric import sliding
from sknlp.numeric.dense import (
    ACTIVATIONS,
    IDENTITY,
    ROWS_PER_PASS,
    TANH,
    Layers,
    apply_layers,
    apply_tanh,
    floor_of,
    output_width,
    padded_width,
    run_layers,
)
from sknlp.numeric.ragged import row_at, sum_rows
from sknlp.numeric.rows import add_rows_into
from sknlp.numeric.simd import LANES, add_five, pool_row

# Each stretch of so many tokens of a longer sentence takes its own mean.
_LONGEST_MEAN = 32_000
_WORDS_PER_PART, _ROWS_PER_BLOCK = 2048, 4096
_CELLS_PER_BLOCK = 4_000_000
# Where a word is nothing but its id, the shares of the whole vocabulary are kept, if they take no more than this.
_BYTES_OF_SHARES = 64 << 20


def _hidden_layers(weights: Weights, name: str, activation: str) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """The `HiddenLayers` of that name, for `Layers.of`."""
    depth = sum(key.startswith(f"{name}.layers.") and key.endswith(".weight") for key in weights)
    return [_dense_layer(weights, f"{name}.layers.{layer}", ACTIVATIONS[activation]) for layer in range(depth)]


def _dense_layer(weights: Weights, name: str, activation: int = IDENTITY) -> tuple[np.ndarray, np.ndarray, int]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"], activation


def dense_network(design: DenseDesign, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
    """`FeedForward`'s function from a matrix to logits."""
    layers = Layers.of([*_hidden_layers(weights, "hidden", design.activation), _dense_layer(weights, "output")])

    def score(rows: Any) -> np.ndarray:
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
        standard = np.ascontiguousarray((rows - weights["center"]) / weights["scale"], np.float32)
        return apply_layers(layers, standard)[:, : design.n_outputs]

    def score_in_blocks(matrix: Any) -> np.ndarray:
        # A sparse matrix may be very wide, and is made dense a block at a time.
        size = min(_ROWS_PER_BLOCK, _CELLS_PER_BLOCK // design.n_inputs + 1)
        blocks = [matrix[start : start + size] for start in range(0, matrix.shape[0], size)]
        return np.concatenate(list(map_parts(score, blocks)))

    return score_in_blocks


class _Packed(NamedTuple):
    """A window network's weights as the kernels read them."""

    window: Layers
    sentence: Layers  # from a sentence's mean to the window layer's biases
    later: Layers
    after_pooling: Layers
    padding: np.ndarray  # the embedding of the places beyond a sentence
    contexts: np.ndarray
    window_size: int
    activation: int
    takes_means: bool
    pools: bool


@kernel
def _unpacked(fields: tuple) -> _Packed:
    """Python passes plain tuples, since numba takes much longer to tell the type of a named one."""
    return _Packed(Layers(*fields[0]), Layers(*fields[1]), Layers(*fields[2]), Layers(*fields[3]), *fields[4:])


class WindowNetwork:
    """`TaggerModule`'s scores for tokens or `PooledModule`'s for sentences."""

    def __init__(self, design: WindowDesign, weights: Weights) -> None:
        activation, layout, pools = design.activation, Layout(**design.layout), isinstance(design, PooledDesign)
        self.design = design
        self._embeddings = np.ascontiguousarray(weights["encoder.embeddings.weight"])
        size, width = self._embeddings.shape[1], len(weights["encoder.window.bias"])
        self._projection, padding = None, self._embeddings[PADDING : PADDING + 1].copy()
        if layout.vector_size:
            matrix, bias, _ = _dense_layer(weights, "encoder.projection")
            self._projection = Layers.of([(matrix * weights["encoder.vector_scale"], bias, IDENTITY)])
            padding += bias

        by_place = weights["encoder.window.weight"].reshape(layout.window_size, size, width)
        self._slides = layout.has_contexts
        if self._slides:
            window = sliding.point_layers(by_place)
        else:
            whole = np.pad(by_place, [(0, -len(by_place) % sliding.PLACES), (0, 0), (0, -width % LANES)])
            self._side_by_side = whole.transpose(1, 0, 2).reshape(size, -1)
            window = Layers.of([(self._side_by_side, 0.0, IDENTITY)])
        of_mean = MEAN_SCALE * weights["encoder.sentence.weight"] if layout.sentence_mean else np.zeros((0, width))
        later, output = _hidden_layers(weights, "encoder.hidden", activation), _dense_layer(weights, "output")
        self.n_outputs = len(output[1])
        if pools:
            # Maxima and means are each padded to whole vectors.
            halves = output[0].reshape(2, -1, self.n_outputs)
            halves = np.pad(halves, [(0, 0), (0, padded_width(halves.shape[1]) - halves.shape[1]), (0, 0)])
            output = halves.reshape(-1, self.n_outputs), output[1], IDENTITY
        self._width = padded_width(size)
        packed = _Packed(
            window,
            Layers.of([(of_mean, weights["encoder.window.bias"], IDENTITY)]),
            Layers.of(later if pools else [*later, output]),
            Layers.of([output] if pools else []),
            np.pad(padding, [(0, 0), (0, self._width - size)]),
            np.ascontiguousarray(weights["encoder.contexts.weight"]),
            layout.window_size,
            ACTIVATIONS[activation],
            bool(layout.sentence_mean),
            pools,
        )
        self._fields = tuple(tuple(field) if isinstance(field, Layers) else field for field in packed)
        is_plain = not (self._slides or layout.vector_size or layout.sentence_mean)
        bytes_of_shares = len(self._embeddings) * window.numbers.nbytes // size
        self._has_few_plain_words = is_plain and bytes_of_shares <= _BYTES_OF_SHARES

    @cached_property
    def _shares_by_id(self) -> np.ndarray:
        shares = self._embeddings @ self._side_by_side
        shares[0] = 0  # Id 0 stands for no row.
        return shares

    def embed_words(self, batch: FeatureBatch) -> np.ndarray:
        """For `scores`, a row for each of the batch's distinct words, or its id where that says everything."""
        features, vectors = batch.word_features, batch.word_vectors
        if self._has_few_plain_words and batch.vocabulary.has_only_words:
            return features[:, 0].copy()
        if len(features) <= _WORDS_PER_PART:
            return self._embed(features, vectors)

        def embed(first: int) -> np.ndarray:
            part = slice(first, first + _WORDS_PER_PART)
            return self._embed(features[part], None if vectors is None else vectors[part])

        return np.concatenate(list(map_parts(embed, range(0, len(features), _WORDS_PER_PART))))

    def _embed(self, features: np.ndarray, vectors: np.ndarray | None) -> np.ndarray:
        if self._projection is None or vectors is None:
            words = np.zeros((len(features), self._width), np.float32)
        else:
            words = apply_layers(self._projection, np.ascontiguousarray(vectors, np.float32))
        add_rows_into(words, self._embeddings, features)
        return words

    def scores(self, batch: FeatureBatch, words: np.ndarray, first: int, last: int) -> np.ndarray:
        """The scores of sentences `first:last` or of their tokens, with columns of padding beyond `n_outputs`."""
        bounds = batch.bounds[first : last + 1]
        if self._slides:
            return _encode_in_line(self._fields, words, batch.token_words, batch.context_features, bounds)
        if words.ndim == 1:
            return _encode_by_id(self._fields, self._shares_by_id, words, batch.token_words, bounds)
        return _encode_by_word(self._fields, words, batch.token_words, bounds)


@kernel
def _encode_in_line(
    fields: tuple, words: np.ndarray, token_words: np.ndarray, context_ids: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """With context features every token differs, so the window's matrix slides along a line of their embeddings."""
    encoder = _unpacked(fields)
    span = -(-encoder.window_size // sliding.PLACES) * sliding.PLACES
    line, places = _lay_line(encoder, words, token_words, context_ids, bounds, span)
    stretches = _stretches(bounds)
    biases = _biases(encoder, line, places, stretches)
    groups, count = np.empty((len(places) // sliding.STRIDE + len(stretches), 3), np.int64), 0
    for stretch in range(len(stretches) - 1):
        for token in range(stretches[stretch], stretches[stretch + 1], sliding.STRIDE):
            groups[count, 0] = places[token] - encoder.window_size // 2
            groups[count, 1], groups[count, 2] = min(sliding.STRIDE, stretches[stretch + 1] - token), stretch
            count += 1

    n_rows, width = sliding.N_POINTS * sliding.GROUPS_PER_PASS, biases.shape[1]
    values = np.empty((n_rows, span // sliding.PLACES * line.shape[1]), np.float32)
    products, hidden = np.empty((n_rows, width), np.float32), np.empty((ROWS_PER_PASS, width), np.float32)
    out, done, floor = _new_output(encoder, bounds, width), 0, floor_of(encoder.activation)
    for first in range(0, count, sliding.GROUPS_PER_PASS):
        chosen = groups[first : min(first + sliding.GROUPS_PER_PASS, count)]
        n_tokens = sliding.slide(encoder.window, line, chosen, biases, floor, values, products, hidden)
        _finish(encoder, hidden[:n_tokens], done, bounds, out)
        done += n_tokens
    return apply_layers(encoder.after_pooling, out) if encoder.pools else out


@kernel
def _lay_line(
    encoder: _Packed,
    words: np.ndarray,
    token_words: np.ndarray,
    context_ids: np.ndarray,
    bounds: np.ndarray,
    span: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens' embeddings and their places in the line.

    Each sentence has padding of its own for all that its groups of windows read, so that not even rounding depends
    on its neighbours.
    """
    n_tokens, reach = bounds[-1] - bounds[0], encoder.window_size // 2
    line = np.empty((n_tokens + (len(bounds) - 1) * (span + sliding.STRIDE), words.shape[1]), np.float32)
    places, padding, start = np.empty(n_tokens, np.int64), encoder.padding, 0
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        size = -(-length // sliding.STRIDE) * sliding.STRIDE + span - 1 if length else 0
        for offset in range(-reach, size - reach):
            place = np.uint64(start + reach + offset)
            if 0 <= offset < length:
                word, places[first - bounds[0] + offset] = np.uint64(token_words[np.uint64(first + offset)]), place
                for unit in range(line.shape[1]):
                    line[place, unit] = words[word, unit]
            else:
                for unit in range(line.shape[1]):
                    line[place, unit] = padding[0, unit]
        add_rows_into(
            line[start + reach : start + reach + length], encoder.contexts, context_ids[first : first + length]
        )
        start += size
    return line, places


@kernel
def _encode_by_word(fields: tuple, words: np.ndarray, token_words: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The layer is linear, so each distinct word's share from each place in a window is computed once."""
    encoder, token_words = _unpacked(fields), token_words[bounds[0] : bounds[-1]]
    row_of = np.zeros(len(words), np.int32)
    rows = np.empty((len(token_words) + PADDING + 1, words.shape[1]), np.float32)
    n_rows = PADDING + 1
    for unit in range(words.shape[1]):
        rows[:n_rows, unit] = encoder.padding[0, unit]
    for word in token_words:
        if not row_of[word]:
            for unit in range(words.shape[1]):
                rows[np.uint64(n_rows), unit] = words[np.uint32(word), unit]
            row_of[word], n_rows = n_rows, n_rows + 1
    biases = _biases(encoder, words, token_words, _stretches(bounds))
    return _add_shares(encoder, apply_layers(encoder.window, rows[:n_rows]), row_of, token_words, bounds, biases)


@kernel
def _encode_by_id(
    fields: tuple, shares: np.ndarray, word_ids: np.ndarray, token_words: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    encoder, token_words = _unpacked(fields), token_words[bounds[0] : bounds[-1]]
    biases = _biases(encoder, shares, token_words, _stretches(bounds))
    return _add_shares(encoder, shares, word_ids, token_words, bounds, biases)


@kernel
def _add_shares(
    encoder: _Packed,
    shares: np.ndarray,
    row_of: np.ndarray,
    token_words: np.ndarray,
    bounds: np.ndarray,
    biases: np.ndarray,
) -> np.ndarray:
    """`shares[row_of[word]]` holds a word's shares side by side, and `shares[PADDING]` the padding's."""
    span, reach, stretches = shares.shape[1] // biases.shape[1], encoder.window_size // 2, _stretches(bounds)
    shares, last_floor = shares.reshape(-1, biases.shape[1]), floor_of(encoder.activation)
    hidden, out = np.empty((ROWS_PER_PASS, biases.shape[1]), np.float32), _new_output(encoder, bounds, biases.shape[1])

    # Where each token's shares start, with the padding's beyond its sentence.
    line = np.empty(len(token_words) + span, np.int64)
    count = stretch = 0
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence] - bounds[0], bounds[sentence + 1] - bounds[sentence]
        for place in range(length + span - 1):
            is_inside = reach <= place < length + reach
            line[place] = (row_of[token_words[first + place - reach]] if is_inside else PADDING) * span
        for token in range(length):
            stretch += stretches[stretch + 1] <= first + token
            # Five places at a time: the first five are added to the biases, and any more to the sum so far.
            for part in range(0, span, sliding.PLACES):
                at = token + part
                floor = last_floor if part + sliding.PLACES == span else np.float32(-np.inf)
                a, b, c, d, e = line[at], line[at + 1] + 1, line[at + 2] + 2, line[at + 3] + 3, line[at + 4] + 4
                if part:
                    add_five(
                        shares, a + part, b + part, c + part, d + part, e + part, hidden, count, floor, hidden, count
                    )
                else:
                    add_five(shares, a, b, c, d, e, biases, stretch, floor, hidden, count)
            count += 1
            if count == ROWS_PER_PASS or first + token + 1 == len(token_words):
                _finish(encoder, hidden[:count], first + token + 1 - count, bounds, out)
                count = 0
    return apply_layers(encoder.after_pooling, out) if encoder.pools else out


@kernel
def _stretches(bounds: np.ndarray) -> np.ndarray:
    """The bounds, from 0, of the runs of tokens that share a mean. None is empty."""
    edges, count = np.empty(len(bounds) + (bounds[-1] - bounds[0]) // _LONGEST_MEAN, np.int64), 0
    for sentence in range(len(bounds) - 1):
        for start in range(bounds[sentence], bounds[sentence + 1], _LONGEST_MEAN):
            edges[count] = start - bounds[0]
            count += 1
    edges[count] = bounds[-1] - bounds[0]
    return edges[: count + 1]


@kernel
def _biases(encoder: _Packed, embeddings: np.ndarray, token_rows: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    if encoder.takes_means:
        return apply_layers(encoder.sentence, sum_rows(embeddings, token_rows, stretches, 1.0))
    return apply_layers(encoder.sentence, np.empty((len(stretches) - 1, 0), np.float32))


@kernel
def _new_output(encoder: _Packed, bounds: np.ndarray, first_width: int) -> np.ndarray:
    width = output_width(encoder.later) if len(encoder.later.plan) else first_width
    if encoder.pools:
        return np.zeros((len(bounds) - 1, 2 * width), np.float32)
    return np.empty((bounds[-1] - bounds[0], width), np.float32)


@kernel
def _finish(encoder: _Packed, hidden: np.ndarray, done: int, bounds: np.ndarray, out: np.ndarray) -> None:
    """Take the window layer's rows for the tokens after the first `done` through the rest of the network."""
    if encoder.activation == TANH:
        apply_tanh(hidden)
    if not encoder.pools:
        run_layers(encoder.later, hidden, out[done : done + len(hidden)])
        return
    if len(encoder.later.plan):
        hidden = apply_layers(encoder.later, hidden)
    sentence = row_at(bounds, bounds[0] + done)
    for row in range(len(hidden)):
        while bounds[sentence + 1] <= bounds[0] + done + row:
            sentence += 1
        if bounds[sentence] == bounds[0] + done + row:
            out[sentence, : hidden.shape[1]] = -np.inf
        pool_row(hidden, row, np.float32(1) / np.float32(bounds[sentence + 1] - bounds[sentence]), out, sentence)
