"""The n-gram path: a support-vector machine and naive Bayes on weighted word and character n-grams.

Both are linear, so their mixture is one table.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel
from sknlp.classify import svm
from sknlp.classify.labels import one_hot
from sknlp.features.batch import FeatureBatch
from sknlp.features.ngrams import count_ngrams, most_keys, tally, with_room, write_keys
from sknlp.nn.examples import Examples
from sknlp.numeric.hashing import build_index, factorize, look_up
from sknlp.numeric.ragged import blocks
from sknlp.text.folding import character_table
from sknlp.text.strings import Strings

# The length of a text's vector of TF-IDF values, which the SVM's settings assume.
LENGTH = 1.4
_TOKENS_PER_BLOCK = 500_000
# An n-gram that only one text has is worth its row only in a small corpus.
_FEW_TEXTS, _FEW_NGRAMS = 2500, 300_000
# With very many classes, only the commonest n-grams get a row, so that the table stays within 400 MB.
_MOST_CELLS = 100_000_000


class _Weighting(NamedTuple):
    cost: float  # of an error, to the SVM
    rarity_power: float  # of inverse document frequency
    smoothing: float  # what naive Bayes adds to each count


# With one output, the n-grams' leanings do most of the work of rarity.
_ONE_OUTPUT = _Weighting(cost=0.3, rarity_power=0.2, smoothing=2.0)
_MANY_OUTPUTS = _Weighting(cost=0.5, rarity_power=1.0, smoothing=0.6)
# Beyond this many rows for each of many classes, each row counts for less.
_ROWS_PER_CLASS = 150
# What an unknown n-gram adds to a text's length, beside the rarest known one.
_UNKNOWN_RARITY = 0.7


class NgramTable(NamedTuple):
    """Row 0 of the last three stands for unknown n-grams: they add to a text's length, and to no score."""

    rows_by_key: np.ndarray
    rarity: np.ndarray
    coefficients: np.ndarray
    pulls: np.ndarray  # how far each n-gram can move the scores of two classes apart

    @classmethod
    def of(cls, keys: np.ndarray, rarity: np.ndarray, coefficients: np.ndarray) -> "NgramTable":
        pulls = coefficients.max(axis=1, initial=0) - coefficients.min(axis=1, initial=0)
        return cls(build_index(keys, np.arange(1, len(keys) + 1)), rarity, coefficients, pulls)

    def add_scores(self, batch: FeatureBatch, first: int, last: int, scores: np.ndarray) -> np.ndarray:
        """Add the scores of sentences `first:last` to `scores`, and return the evidence in each.

        A text's evidence is the pull of all its n-grams, in whatever direction.
        """
        bounds = batch.bounds[first : last + 1]
        return _add_scores(tuple(batch.words), batch.token_words, batch.joins, bounds, character_table(), *self, scores)


class NgramPath:
    """Fits tables to parts of one training batch, whose n-grams it counts once."""

    def __init__(self, batch: FeatureBatch, outputs: np.ndarray, seed: int) -> None:
        self.outputs, self.has_many, self.seed = outputs, len(outputs) > 1, seed
        self.keys = np.zeros(0, np.int64)
        parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for first, last in blocks(batch.bounds, _TOKENS_PER_BLOCK):
            keys, counts, bounds = count_ngrams(batch, first, last)
            known, keys = len(self.keys), np.concatenate([self.keys, keys])
            numbers, firsts = factorize(keys)
            self.keys = keys[firsts]
            parts.append((numbers[known:].copy(), counts, bounds))
        width = len(self.keys)
        matrices = [sparse.csr_matrix((values, ids, bounds), (len(bounds) - 1, width)) for ids, values, bounds in parts]
        self.counts = sparse.vstack(matrices, format="csr")

    def held_out_scores(self, train: Examples, held_out: FeatureBatch) -> np.ndarray:
        """The SVM's scores and those of naive Bayes, as `(2, n_texts, n_outputs)`."""
        keys, rarity, matrix = self._vectorize(train)
        scores = np.empty((2, len(held_out), len(self.outputs)), np.float32)
        for columns, by_svm, intercepts, by_bayes in self._models(train, matrix):
            both = np.zeros((len(held_out), 2 * len(intercepts)), np.float32)
            NgramTable.of(keys, rarity, np.hstack([by_svm, by_bayes])).add_scores(held_out, 0, len(held_out), both)
            scores[:, :, columns] = np.hsplit(both, 2)
            scores[0, :, columns] += intercepts
        return scores

    def fit(self, train: Examples, factors: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """What `NgramTable.of` takes, and the intercepts, for the two models mixed by `factors`."""
        keys, rarity, matrix = self._vectorize(train)
        coefficients = np.empty((len(rarity), len(self.outputs)), np.float32)
        all_intercepts = np.empty(len(self.outputs), np.float32)
        for columns, by_svm, intercepts, by_bayes in self._models(train, matrix):
            coefficients[:, columns] = factors[0] * by_svm + factors[1] * by_bayes
            all_intercepts[columns] = factors[0] * intercepts
        return {"keys": keys, "rarity": rarity, "coefficients": coefficients}, all_intercepts

    def _vectorize(self, train: Examples) -> tuple[np.ndarray, np.ndarray, sparse.csr_matrix]:
        """The keys of the n-grams worth keeping, their rarity, and the rows' TF-IDF values."""
        counts = self.counts
        texts = train.rows[factorize(train.text_keys())[1]]
        texts_with = _texts_with(counts.indices, counts.indptr, texts, len(self.keys))
        is_small = len(texts) <= _FEW_TEXTS and np.count_nonzero(texts_with) <= _FEW_NGRAMS
        kept = np.flatnonzero(texts_with >= (1 if is_small else 2))
        # With the commonest first, their rows share the processor's cache, and each gets its own slot in the index.
        kept = kept[np.argsort(-texts_with[kept], kind="stable")[: _MOST_CELLS // len(self.outputs)]]
        rarity = np.log((1 + len(texts)) / (1 + np.append(0, texts_with[kept]))) + 1
        rarity = (rarity ** (_MANY_OUTPUTS if self.has_many else _ONE_OUTPUT).rarity_power).astype(np.float32)
        rarity[0] *= _UNKNOWN_RARITY
        new_ids = np.zeros(len(self.keys), np.int32)
        new_ids[kept] = np.arange(1, len(kept) + 1)
        arrays = _weighed_rows(counts.indices, counts.data, counts.indptr, train.rows, new_ids, rarity)
        return self.keys[kept], rarity, sparse.csr_matrix(arrays, (len(train), len(rarity)))

    def _models(
        self, train: Examples, matrix: sparse.csr_matrix
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For each block of outputs: the SVM's coefficients and intercepts, and the coefficients of naive Bayes."""
        labels, weights = train.labels[train.rows], train.weights[train.rows].astype(np.float32)
        if self.has_many:
            weights *= np.float32(np.clip(_ROWS_PER_CLASS * len(self.outputs) / weights.sum(), 0.1, 1) ** 0.5)
        fit = _fit_many if self.has_many else _fit_one
        for columns in svm.column_blocks(len(self.outputs)):
            by_svm, intercepts, by_bayes = fit(matrix, one_hot(labels, self.outputs[columns]), weights, self.seed)
            by_bayes[0] = 0
            yield columns, by_svm, intercepts, by_bayes


def _fit_one(matrix: sparse.csr_matrix, truth: np.ndarray, weights: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """The SVM reads each n-gram the louder, the more it leans to either class (after Wang and Manning, 2012)."""
    present = sparse.csr_matrix((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
    counts = present.T @ (np.hstack([~truth, truth]) * weights[:, None])
    del present
    sizes = counts.sum(axis=0, dtype=np.float64) + 1
    # Equal smoothing would make every rare n-gram lean to the smaller class.
    relative = (2 * sizes / sizes.sum()).astype(np.float32)
    emphasis = np.sqrt(np.abs(np.diff(_log_shares(counts + np.sqrt(relative)))))
    emphasis /= np.sqrt((np.square(emphasis) * counts).sum() / sizes.sum()) or 1
    matrix.data *= emphasis[matrix.indices, 0]
    by_svm, intercepts = svm.solve(matrix, truth, _ONE_OUTPUT.cost * weights, seed)
    return by_svm * emphasis, intercepts, np.diff(_log_shares(counts + _ONE_OUTPUT.smoothing * relative))


def _fit_many(matrix: sparse.csr_matrix, truth: np.ndarray, weights: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """Naive Bayes goes by how rare an n-gram is outside a class, which takes less data (Rennie et al., 2003)."""
    totals = matrix.T @ weights[:, None] + _MANY_OUTPUTS.smoothing
    inside = (sparse.csr_matrix(truth.T * weights) @ matrix).T.toarray(order="C")
    by_bayes = _log_shares(totals) - _log_shares(np.maximum(totals - inside, _MANY_OUTPUTS.smoothing))
    return *svm.solve(matrix, truth, _MANY_OUTPUTS.cost * weights, seed), by_bayes


def _log_shares(counts: np.ndarray) -> np.ndarray:
    return np.log(counts / counts.sum(axis=0, dtype=np.float64).astype(np.float32))


@kernel
def _texts_with(ids: np.ndarray, bounds: np.ndarray, rows: np.ndarray, n_ids: int) -> np.ndarray:
    counts = np.zeros(n_ids, np.int32)
    for row in rows:
        for position in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            counts[np.uint32(ids[position])] += 1
    return counts


@kernel
def _weighed_rows(
    ids: np.ndarray, counts: np.ndarray, bounds: np.ndarray, rows: np.ndarray, new_ids: np.ndarray, rarity: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The TF-IDF values of some `rows` of counts, as a CSR matrix. N-grams whose new id is 0 count as unknown."""
    capacity = (bounds[rows + 1] - bounds[rows]).sum()
    kept, values = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    new_bounds, size = np.zeros(len(rows) + 1, np.int64), np.uint64(0)
    for i, row in enumerate(rows):
        first = end = size
        for position in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            kept[end], values[end] = new_ids[np.uint32(ids[position])], counts[position]
            end += np.uint64(1)
        _weigh(kept, values, np.int64(first), np.int64(end), rarity)
        # The unknown n-grams have had their say in the text's length.
        for position in range(first, end):
            kept[size], values[size] = kept[position], values[position]
            size += np.uint64(kept[position] != 0)
        new_bounds[i + 1] = size
    return values[:size], kept[:size], new_bounds


@kernel
def _weigh(ids: np.ndarray, values: np.ndarray, first: int, end: int, rarity: np.ndarray) -> None:
    """Turn one text's counts into TF-IDF values. An unknown n-gram counts once, however often it occurs."""
    square = np.float32(1e-12)
    for position in range(np.uint64(first), np.uint64(end)):
        row = np.uint32(ids[position])
        values[position] = np.sqrt(values[position] if row else np.float32(1)) * rarity[row]
        square += values[position] * values[position]
    scale = np.float32(LENGTH / np.sqrt(square))
    for position in range(np.uint64(first), np.uint64(end)):
        values[position] *= scale


@kernel
def _add_scores(
    strings: tuple,
    token_words: np.ndarray,
    joins: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
    rows_by_key: np.ndarray,
    rarity: np.ndarray,
    coefficients: np.ndarray,
    pulls: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    words, most = Strings(*strings), 0
    for text in range(len(bounds) - 1):
        most = max(most, most_keys(words.starts, words.ends, token_words, bounds[text], bounds[text + 1]))
    keys, values, slots = np.empty(most, np.int64), np.empty(most, np.float32), np.zeros(0, np.uint32)
    evidence = np.zeros(len(bounds) - 1, np.float32)
    for text in range(len(bounds) - 1):
        count = write_keys(words, token_words, joins, bounds[text], bounds[text + 1], table, keys)
        slots = with_room(slots, count)
        end = tally(keys, count, values, slots)
        ids = look_up(rows_by_key, keys[:end])
        _weigh(ids, values, 0, end, rarity)
        svm.add_products(ids, values, 0, end, coefficients, scores[text])
        total = np.float32(0)
        for position in range(end):
            total += values[position] * pulls[np.uint32(ids[position])]
        evidence[text] = total
    return evidence
