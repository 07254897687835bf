"""The linear paths of `WindowClassifier`, and how much each path is expected to count."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sknlp.classify.embedding_path import fit_embedding_models
from sknlp.classify.mixing import Mixture, Spreads, Truth
from sknlp.classify.ngram_path import NgramPath
from sknlp.features.batch import FeatureBatch
from sknlp.features.examples import Examples

# Small corpora are scored out of fold, in this many folds or until this many rows have scores.
_FOLDS, _ENOUGH_ROWS = 10, 2500

# The linear models, in the order of their scores and factors: the n-grams' SVM and naive Bayes, then the embeddings'
# SVM and discriminant.
N_MODELS, OF_NGRAMS, OF_EMBEDDINGS = 4, slice(0, 2), slice(2, 4)
# Each pair is for one output and for more. These are the models' usual factors.
_USUAL = (2.5, 0.08, 0, 0), (5.0, 0.3, 0, 0)
_USUAL_WITH_EMBEDDINGS = (0.6, 0.04, 0.2, 1.2), (1.0, 0.12, 1.3, 7.0)
# How far mixtures are expected to stray, for a choice of two, a choice among more, and several labels a row. Each of
# several labels gets a gain of its own, since some are told by one word and others by nothing much.
_LINEAR_SPREADS = (
    Spreads((1.0, 0.3, 0.7, 0.7), 1.5),
    Spreads((1.0, 0.7, 0.7, 0.7), 0.3),
    Spreads((1.0, 0.7, 0.7, 0.7), 1.5),
)
_FINAL_SPREADS = Spreads((0.4, 0.2), 0.2), Spreads((0.4, 0.2), 0.05), Spreads((0.4, 0.2), 0.8, 0.25)

# How widely the network's part of the logits usually varies, beside the linear paths' part.
_SAY, _SAY_WITH_VECTORS, _SAY_WITH_EMBEDDINGS = (0.3, 0.7), (2.0, 1.3), (1.0, 0.3)
# The network and the linear paths largely agree, so what the one adds, the others must give up in this part.
_OVERLAP = 0.55
# With no held-out rows to go by.
_BLIND_FACTORS = (0.25, 0.75)


class LinearPaths:
    """The linear models that a training batch allows: of n-grams, of sentence embeddings, both or none."""

    def __init__(self, batch: FeatureBatch, outputs: np.ndarray, seed: int) -> None:
        self.outputs, self.seed = outputs, seed
        self.ngrams = None if batch.joins is None else NgramPath(batch, outputs, seed)
        self.has_vectors, self.has_embeddings = batch.word_vectors is not None, batch.sentence_vectors is not None
        self.has_many = len(outputs) > 1
        self.is_empty = self.ngrams is None and not self.has_embeddings

    def held_out_scores(self, train: Examples, held_out: Examples) -> np.ndarray:
        """`(N_MODELS, n_rows, n_outputs)` scores, which are 0 for a model that is not in use."""
        batch = held_out.inputs.select(held_out.rows)
        scores = np.zeros((N_MODELS, len(batch), len(self.outputs)), np.float32)
        if self.ngrams is not None:
            scores[OF_NGRAMS] = self.ngrams.held_out_scores(train, batch)
        if self.has_embeddings:
            models = fit_embedding_models(train, self.outputs, self.seed)
            scores[OF_EMBEDDINGS] = [model.scores(batch.sentence_vectors) for model in models]
        return scores

    def weigh(self, scores: np.ndarray, truth: Truth) -> Mixture:
        """The mixture of the linear models' held-out `scores`."""
        usual = (_USUAL_WITH_EMBEDDINGS if self.has_embeddings else _USUAL)[self.has_many]
        return truth.mixture(scores, usual, _LINEAR_SPREADS[_kind(truth)])

    def weigh_against_network(self, logits: np.ndarray, truth: Truth) -> Mixture:
        """The mixture of two sets of held-out `logits`: the network's, and those of the linear models' mixture."""
        spreads = _FINAL_SPREADS[_kind(truth)]
        if self.is_empty:
            return truth.mixture(logits, (1, 0), spreads._replace(factors=(1, 0)))
        return truth.mixture(logits, self._usual_factors(logits, truth), spreads)

    def _usual_factors(self, logits: np.ndarray, truth: Truth) -> tuple[float, float]:
        """A network's logits grow as it overfits, so its factor goes by how widely they vary."""
        if logits.shape[1] < 2:
            return _BLIND_FACTORS
        centred = logits - logits.mean(axis=2, keepdims=True) if truth.is_softmax else logits
        of_network, of_linear = centred.std(axis=1).mean(axis=1).tolist()
        if not of_network or not of_linear:
            return _BLIND_FACTORS
        says = _SAY_WITH_EMBEDDINGS if self.has_embeddings else _SAY_WITH_VECTORS if self.has_vectors else _SAY
        say = says[self.has_many]
        if not self.has_vectors and not self.has_many:
            # The network learns the few rows of a rare class by heart.
            share = (truth.marks.sum() + 1) / (len(truth.marks) + 2)
            say *= 4 * share * (1 - share)
        kept = 1 / (1 + _OVERLAP * say)
        # A network that has learned nothing varies little, which is no reason to magnify it.
        return min(kept * say * of_linear / of_network, 1), kept


def _kind(truth: Truth) -> int:
    return 0 if truth.marks.shape[1] == 1 else 1 if truth.is_softmax else 2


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
