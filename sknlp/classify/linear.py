"""The linear paths of `WindowClassifier`, fitted together and weighed on scores for rows that they did not see."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sknlp.classify.embedding_path import EmbeddingModel
from sknlp.classify.mixing import Mixture, Truth
from sknlp.classify.ngram_path import NgramPath
from sknlp.features.batch import FeatureBatch
from sknlp.heads.examples import Examples

# Small corpora are scored out of fold, in this many folds or until this many rows have scores.
_FOLDS, _ENOUGH_ROWS = 10, 2500
# For outputs that each say yes or no, and for a choice among more: the usual factors on the n-grams' SVM, on their
# naive Bayes and on the embeddings' SVM, without embeddings and with them.
USUAL = {
    (False, False): (2.2, 1.0, 0),
    (True, False): (4.0, 0.3, 0),
    (False, True): (1.0, 0.5, 2.0),
    (True, True): (1.5, 0.15, 4.0),
}
SPREADS = (0.5, 1.0, 0.5)


class LinearPaths:
    def __init__(self, batch: FeatureBatch, outputs: np.ndarray, is_softmax: bool, seed: int) -> None:
        self.outputs, self.seed = outputs, seed
        self.ngrams = None if batch.joins is None else NgramPath(batch, outputs, seed)
        self.has_embeddings = batch.sentence_vectors is not None
        self.usual = np.array(USUAL[is_softmax, self.has_embeddings], np.float32)
        self.usual[:2] *= self.ngrams is not None

    def held_out_scores(self, train: Examples, held_out: Examples) -> np.ndarray:
        """`(3, n_rows, n_outputs)` scores, which are 0 for a path that is not in use."""
        batch = held_out.inputs.select(held_out.rows)
        scores = np.zeros((3, len(batch), len(self.outputs)), np.float32)
        if self.ngrams is not None:
            scores[:2] = self.ngrams.held_out_scores(train, batch)
        if self.has_embeddings:
            scores[2] = EmbeddingModel.fit(train, self.outputs, self.seed).scores(batch.sentence_vectors)
        return scores

    def mixture(self, scores: np.ndarray, truth: Truth) -> Mixture:
        return truth.mixture(scores, self.usual, SPREADS)


def further_folds(
    everything: Examples, train: Examples, rng: np.random.Generator
) -> Iterator[tuple[Examples, Examples]]:
    """Pairs of rows to fit and rows to score, where the rows held out of `train` are too few to go by."""
    places, n_scored = train.places(rng), len(everything) - len(train)
    for fold in range(_FOLDS - 1):
        if n_scored >= _ENOUGH_ROWS:
            return
        rows = train.rows[(places >= 0) & (places % (_FOLDS - 1) == fold)]
        n_scored += len(rows)
        if len(rows):
            yield replace(everything, rows=np.setdiff1d(everything.rows, rows)), replace(everything, rows=rows)
