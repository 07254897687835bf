"""The linear path: a support-vector machine on weighted word and character n-grams."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel
from sknlp.features.batch import FeatureBatch
from sknlp.features.ngrams import ngram_keys
from sknlp.numeric.hashing import build_index, factorize, look_up
from sknlp.numeric.ragged import blocks

_LENGTH = 1.4
_TOKENS_PER_BLOCK = 500_000
# liblinear draws from one generator for the whole process.
_liblinear = Lock()


@dataclass
class LinearPath:
    keys: np.ndarray
    # Row 0 of these stands for unknown n-grams.
    rarity: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def state(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("keys", "rarity", "coefficients", "intercepts")}

    @cached_property
    def _index(self) -> np.ndarray:
        return build_index(self.keys, np.arange(1, len(self.keys) + 1))

    def scores(self, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
        keys, bounds = ngram_keys(batch, first, last)
        ids, values, bounds = _count(look_up(self._index, keys), bounds, len(self.rarity))
        _weigh(ids, values, bounds, self.rarity)
        return _multiply(ids, values, bounds, self.coefficients) + self.intercepts


class NgramCounts:
    """How often each n-gram occurs in each text of a training batch."""

    def __init__(self, batch: FeatureBatch) -> None:
        self.keys = np.zeros(1, np.int64)
        parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for first, last in blocks(batch.bounds, _TOKENS_PER_BLOCK):
            keys, bounds = ngram_keys(batch, first, last)
            known, keys = len(self.keys), np.concatenate([self.keys, keys])
            numbers, firsts = factorize(keys)
            self.keys = keys[firsts]
            parts.append(_count(numbers[known:], bounds, len(self.keys)))
        width = len(self.keys)
        matrices = [sparse.csr_matrix((values, ids, bounds), (len(bounds) - 1, width)) for ids, values, bounds in parts]
        self.counts = sparse.vstack(matrices, format="csr")

    def fit(self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int, seed: int) -> LinearPath:
        from sklearn.svm import LinearSVC

        labels, weights, counts = labels[rows], weights[rows], self.counts[rows]
        texts_with = np.bincount(counts.indices, minlength=len(self.keys))
        kept = np.append(0, np.flatnonzero(texts_with >= min(2, len(rows) // 20 + 1)))
        matrix, texts_with = counts[:, kept], texts_with[kept]
        del counts
        # With two classes, naive-Bayes weights do most of the work of inverse document frequency.
        rarity = (np.log((1 + len(rows)) / (1 + texts_with)) + 1) ** (0.3 if n_classes == 2 else 1)
        rarity = rarity.astype(np.float32)
        _weigh(matrix.indices, matrix.data, matrix.indptr, rarity)
        emphasis = np.ones(len(kept), np.float32)
        if n_classes == 2:
            emphasis = _naive_bayes_weights(matrix, labels, texts_with)
            matrix.data *= emphasis[matrix.indices]

        svm = LinearSVC(C=0.3 if n_classes == 2 else 0.5, dual=True, tol=0.1, random_state=seed)
        with _liblinear, warnings.catch_warnings(action="ignore", category=UserWarning):
            svm.fit(matrix, labels, sample_weight=weights)
        # Classes whose weight is 0 have no rows here.
        coefficients, intercepts = np.zeros((len(kept), n_classes), np.float32), np.full(n_classes, -2, np.float32)
        fitted = svm.classes_[-len(svm.intercept_) :]
        coefficients[:, fitted], intercepts[fitted] = svm.coef_.T * emphasis[:, None], svm.intercept_
        if len(fitted) == 1:
            intercepts[svm.classes_[0]] = 0
        outputs = slice(1 if n_classes == 2 else 0, None)
        return LinearPath(self.keys[kept[1:]], rarity, coefficients[:, outputs].copy(), intercepts[outputs].copy())


def _naive_bayes_weights(matrix: sparse.csr_matrix, labels: np.ndarray, texts_with: np.ndarray) -> np.ndarray:
    """How strongly each n-gram leans to either class, with a typical size of 1."""
    positive = np.bincount(matrix.indices[np.repeat(labels == 1, np.diff(matrix.indptr))], minlength=len(texts_with))
    smoothed = np.array([positive, texts_with - positive]) + 1.0
    shares = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    leaning = np.abs(shares[0] - shares[1]) ** 0.75
    return (leaning / (np.sqrt(leaning**2 @ texts_with / max(texts_with.sum(), 1)) or 1)).astype(np.float32)


@kernel
def _count(ids: np.ndarray, bounds: np.ndarray, id_count: int) -> tuple[np.ndarray, ...]:
    """Each text's distinct ids other than 0 and their counts, as a CSR matrix."""
    distinct, counts = np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
    new_bounds, tally = np.zeros(len(bounds), np.int32), np.zeros(id_count, np.int32)
    size = np.uint64(0)
    for text in range(len(bounds) - 1):
        tally[0] = 1
        for position in range(bounds[text], bounds[text + 1]):
            id_ = np.uint32(ids[np.uint64(position)])
            distinct[size] = id_
            size += np.uint64(tally[id_] == 0)
            tally[id_] += 1
        new_bounds[text + 1] = size
        for position in range(np.uint64(new_bounds[text]), size):
            counts[position] = tally[np.uint32(distinct[position])]
            tally[np.uint32(distinct[position])] = 0
    return distinct[:size], counts[:size], new_bounds


@kernel
def _weigh(ids: np.ndarray, values: np.ndarray, bounds: np.ndarray, rarity: np.ndarray) -> None:
    """Turn each text's counts into TF-IDF values, of the length that the SVM's settings assume."""
    for text in range(len(bounds) - 1):
        first, end = np.uint64(bounds[text]), np.uint64(bounds[text + 1])
        square = np.float32(1e-12)
        for position in range(first, end):
            values[position] = np.sqrt(values[position]) * rarity[np.uint32(ids[position])]
            square += values[position] * values[position]
        for position in range(first, end):
            values[position] *= np.float32(_LENGTH / np.sqrt(square))


@kernel
def _multiply(ids: np.ndarray, values: np.ndarray, bounds: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The product of a CSR matrix and a dense one. scipy's is slow for one text and for many classes."""
    scores = np.zeros((len(bounds) - 1, coefficients.shape[1]), np.float32)
    for text in range(len(bounds) - 1):
        first, end = np.uint64(bounds[text]), np.uint64(bounds[text + 1])
        if coefficients.shape[1] == 1:
            total = np.float32(0)
            for position in range(first, end):
                total += values[position] * coefficients[np.uint32(ids[position]), 0]
            scores[text, 0] = total
            continue
        for position in range(first, end):
            row, value = np.uint32(ids[position]), values[position]
            for output in range(coefficients.shape[1]):
                scores[text, output] += value * coefficients[row, output]
    return scores
