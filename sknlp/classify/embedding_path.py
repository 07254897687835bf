"""The third path of `WindowClassifier`: linear models of an encoder's own sentence embeddings.

A discriminant learns the most from a few rows of each class, and a support-vector machine from many. Their mixture
is one table.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel
from sknlp.classify import svm
from sknlp.classify.labels import one_hot
from sknlp.nn.examples import Examples

_COST = 2.0
# The discriminant adds this many times the mean variance to each direction's, since few rows misjudge them.
_SHRINKAGE = 5.0


class EmbeddingModel(NamedTuple):
    """A linear model of an embedding's direction from `center`."""

    center: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return _scores(_directions(vectors, self.center), self.coefficients, self.intercepts)


def fit_embedding_models(train: Examples, outputs: np.ndarray, seed: int) -> tuple[EmbeddingModel, EmbeddingModel]:
    """The SVM and the discriminant."""
    vectors, weights = train.inputs.sentence_vectors[train.rows], train.weights[train.rows]
    truth = one_hot(train.labels[train.rows], outputs)
    # An encoder's embeddings share a large part, which says nothing about any one text.
    center = np.average(vectors, axis=0, weights=weights).astype(np.float32)
    directions = _directions(vectors, center)
    matrix = sparse.csr_matrix(directions)
    solved = [svm.solve(matrix, truth[:, part], _COST * weights, seed) for part in svm.column_blocks(len(outputs))]
    return (
        EmbeddingModel(center, *map(np.hstack, zip(*solved, strict=True))),
        EmbeddingModel(center, _discriminant(directions, truth, weights), np.zeros(len(outputs), np.float32)),
    )


def mixed(models: tuple[EmbeddingModel, EmbeddingModel], factors: np.ndarray) -> EmbeddingModel:
    (center, *first), (_, *second) = models
    return EmbeddingModel(center, *(factors[0] * a + factors[1] * b for a, b in zip(first, second, strict=True)))


def _discriminant(directions: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients that point to each class's mean, and discount the directions in which a class's own rows vary."""
    marks = sparse.csr_matrix(np.hstack([truth, ~truth.any(axis=1, keepdims=True)]), dtype=np.float64)
    means = marks.T @ (directions * weights[:, None]) / np.maximum(marks.T @ weights[:, None], 1e-12)
    residuals = (directions - marks @ means / np.asarray(marks.sum(axis=1))) * np.sqrt(weights[:, None])
    covariance = residuals.T @ residuals / weights.sum()
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-6) * np.eye(len(covariance))
    coefficients = np.linalg.solve(covariance, means[:-1].T)
    # Give every class the same spread of scores, at which the usual class's mean scores 1.
    distances = np.sqrt(np.maximum((means[:-1].T * coefficients).sum(axis=0), 1e-12))
    return np.ascontiguousarray(coefficients / distances / distances.mean(), np.float32)


def _directions(vectors: np.ndarray, center: np.ndarray) -> np.ndarray:
    differences = vectors.astype(np.float32) - center.reshape(vectors.shape[1])
    return differences / np.maximum(np.sqrt(np.square(differences).sum(axis=1, keepdims=True)), np.float32(1e-6))


@kernel
def _scores(directions: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    scores = np.empty((len(directions), len(intercepts)), np.float32)
    ids = np.arange(directions.shape[1], dtype=np.int32)
    for row in range(len(directions)):
        for output in range(len(intercepts)):
            scores[row, output] = intercepts[output]
        svm.add_products(ids, directions[row], 0, len(ids), coefficients, scores[row])
    return scores
