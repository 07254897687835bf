"""The third path of `WindowClassifier`: a support-vector machine on an encoder's own sentence embeddings."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknlp.base.kernel import kernel
from sknlp.classify import svm
from sknlp.classify.labels import one_hot
from sknlp.heads.examples import Examples

_COST = 2.0


class EmbeddingModel(NamedTuple):
    """A linear model of an embedding's direction from `center`."""

    center: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, train: Examples, outputs: np.ndarray, seed: int) -> "EmbeddingModel":
        vectors, labels = train.inputs.sentence_vectors[train.rows], train.labels[train.rows]
        # An encoder's embeddings share a large part, which says nothing about any one text.
        center = vectors.mean(axis=0, dtype=np.float32)
        matrix, costs = sparse.csr_matrix(_directions(vectors, center)), _COST * train.weights[train.rows]
        solved = [
            svm.solve(matrix, one_hot(labels, outputs[columns]), costs, seed)
            for columns in svm.column_blocks(len(outputs))
        ]
        return cls(center, *map(np.hstack, zip(*solved, strict=True)))

    def scaled(self, factor: float) -> "EmbeddingModel":
        return EmbeddingModel(self.center, np.float32(factor) * self.coefficients, np.float32(factor) * self.intercepts)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return _scores(_directions(vectors, self.center), self.coefficients, self.intercepts)


def _directions(vectors: np.ndarray, center: np.ndarray) -> np.ndarray:
    differences = vectors.astype(np.float32) - center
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
