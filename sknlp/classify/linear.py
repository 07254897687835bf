"""The linear paths of `WindowClassifier`, and how much each path is expected to count.

One reads n-grams, and the other an encoder's own sentence embeddings. There, a discriminant learns the most from a few
rows of each class, and a support-vector machine from many.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknlp.classify import svm
from sknlp.classify.labels import one_hot
from sknlp.classify.mixing import Mixture, Spreads, Truth
from sknlp.classify.ngram_path import NgramPath
from sknlp.features.batch import FeatureBatch
from sknlp.nn.examples import Examples

# Small corpora are scored out of fold, in this many folds or until this many rows have scores.
_FOLDS, _ENOUGH_ROWS = 10, 2500

# The linear models, in the order of their scores and factors: the n-grams' SVM and naive Bayes, then the embeddings'
# SVM and discriminant.
N_MODELS, OF_NGRAMS, OF_EMBEDDINGS = 4, slice(0, 2), slice(2, 4)
# The network and the linear paths largely agree, so what the one adds, the others must give up in this part.
_OVERLAP = 0.55
# The factors of the network and of the linear models, with no held-out rows to go by.
_BLIND_FACTORS = (0.25, 0.75)
# Of an error, to the embeddings' SVM.
_COST = 2.0
# The discriminant adds this many times the mean variance to each direction's, since few rows misjudge them.
_SHRINKAGE = 5.0


class _Factors(NamedTuple):
    """A number for each linear model, in the order of their scores."""

    ngram_svm: float
    ngram_bayes: float
    embedding_svm: float = 0.0
    embedding_discriminant: float = 0.0


class _Blend(NamedTuple):
    """The usual mixture of the paths. Held-out scores move it, so it matters most where they are few."""

    factors: _Factors
    # How widely the network's part of the logits varies, beside the linear models' part.
    network_say: float


class _Blends(NamedTuple):
    # Alone, the network knows only the words that the n-grams know, and says little.
    plain: _Blend
    # With pretrained vectors, it also knows words that training lacks.
    with_vectors: _Blend
    # An encoder's embedding knows more than either, and the discriminant learns it from the fewest rows.
    with_embeddings: _Blend
    # How far, as a logarithm, the factor of naive Bayes strays between corpora.
    bayes_spread: float


_ONE_OUTPUT = _Blends(
    plain=_Blend(_Factors(2.5, 0.08), network_say=0.3),
    with_vectors=_Blend(_Factors(2.5, 0.08), network_say=2.0),
    with_embeddings=_Blend(_Factors(0.6, 0.04, 0.2, 1.2), network_say=1.0),
    bayes_spread=0.3,
)
# Margins are narrower when each class stands against all the others, so the factors are larger.
_MANY_OUTPUTS = _Blends(
    plain=_Blend(_Factors(5.0, 0.3), network_say=0.7),
    with_vectors=_Blend(_Factors(5.0, 0.3), network_say=1.3),
    with_embeddings=_Blend(_Factors(1.0, 0.12, 1.3, 7.0), network_say=0.3),
    bayes_spread=0.7,
)
# How far the other linear factors stray, and then those of the network and of the linear models together.
_SVM_SPREAD, _EMBEDDING_SPREAD, _FINAL_SPREADS = 1.0, 0.7, (0.4, 0.2)


class _Leeway(NamedTuple):
    """How far each output's own offset and gain may stray."""

    linear_offset: float
    final_offset: float
    final_gain: float = 0.0


_TWO_CLASSES = _Leeway(linear_offset=1.5, final_offset=0.2)
# Each of many classes has few held-out rows, which must not move it far.
_MANY_CLASSES = _Leeway(linear_offset=0.3, final_offset=0.05)
# Some labels are told by one word and others by nothing much, so each gets a gain of its own.
_SEVERAL_LABELS = _Leeway(linear_offset=1.5, final_offset=0.8, final_gain=0.25)


class LinearPaths:
    """The linear models that a training batch allows: of n-grams, of sentence embeddings, both or none."""

    def __init__(self, batch: FeatureBatch, outputs: np.ndarray, seed: int) -> None:
        self.outputs, self.seed = outputs, seed
        self.ngrams = None if batch.joins is None else NgramPath(batch, outputs, seed)
        self.has_vectors, self.has_embeddings = batch.word_vectors is not None, batch.sentence_vectors is not None
        self.blends = blends = _MANY_OUTPUTS if len(outputs) > 1 else _ONE_OUTPUT
        self.blend = (
            blends.with_embeddings if self.has_embeddings else blends.with_vectors if self.has_vectors else blends.plain
        )
        self.is_empty = self.ngrams is None and not self.has_embeddings

    def held_out_scores(self, train: Examples, held_out: Examples) -> np.ndarray:
        """`(N_MODELS, n_rows, n_outputs)` scores, which are 0 for a model that is not in use."""
        batch = held_out.inputs.select(held_out.rows)
        scores = np.zeros((N_MODELS, len(batch), len(self.outputs)), np.float32)
        if self.ngrams is not None:
            scores[OF_NGRAMS] = self.ngrams.held_out_scores(train, batch)
        if self.has_embeddings:
            center, *models = self._embedding_models(train)
            scores[OF_EMBEDDINGS] = [
                embedding_scores(batch.sentence_vectors, center, *model) for model in zip(*models, strict=True)
            ]
        return scores

    def fit_embeddings(self, train: Examples, factors: np.ndarray) -> dict[str, np.ndarray]:
        """What `embedding_scores` takes, for the embeddings' two models mixed by `factors`."""
        center, coefficients, intercepts = self._embedding_models(train)
        return {
            "center": center,
            "coefficients": factors[0] * coefficients[0] + factors[1] * coefficients[1],
            "intercepts": factors[0] * intercepts[0],
        }

    def _embedding_models(self, train: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The embeddings' center; the coefficients of the SVM and of the discriminant; and the intercepts of both."""
        vectors, weights = train.inputs.sentence_vectors[train.rows], train.weights[train.rows]
        truth = one_hot(train.labels[train.rows], self.outputs)
        # An encoder's embeddings share a large part, which says nothing about any one text.
        center = np.average(vectors, axis=0, weights=weights).astype(np.float32)
        directions = _directions(vectors, center)
        matrix, costs = sparse.csr_matrix(directions), _COST * weights
        coefficients = np.empty((2, len(center), len(self.outputs)), np.float32)
        intercepts = np.zeros((2, len(self.outputs)), np.float32)
        for part in svm.column_blocks(len(self.outputs)):
            coefficients[0, :, part], intercepts[0, part] = svm.solve(matrix, truth[:, part], costs, self.seed)
        coefficients[1] = _discriminant(directions, truth, weights)
        return center, coefficients, intercepts

    def weigh(self, scores: np.ndarray, truth: Truth) -> Mixture:
        """The mixture of the linear models' held-out `scores`."""
        spreads = _Factors(_SVM_SPREAD, self.blends.bayes_spread, _EMBEDDING_SPREAD, _EMBEDDING_SPREAD)
        return truth.mixture(scores, self.blend.factors, Spreads(spreads, _leeway(truth).linear_offset))

    def weigh_against_network(self, logits: np.ndarray, truth: Truth) -> Mixture:
        """The mixture of two sets of held-out `logits`: the network's, and those of the linear models' mixture."""
        spreads = Spreads(_FINAL_SPREADS, _leeway(truth).final_offset, _leeway(truth).final_gain)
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
        say = self.blend.network_say
        if self.blend is _ONE_OUTPUT.plain:
            # The network learns the few rows of a rare class by heart.
            share = (truth.marks.sum() + 1) / (len(truth.marks) + 2)
            say *= 4 * share * (1 - share)
        kept = 1 / (1 + _OVERLAP * say)
        # A network that has learned nothing varies little, which is no reason to magnify it.
        return min(kept * say * of_linear / of_network, 1), kept


def embedding_scores(
    vectors: np.ndarray, center: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:
    """A linear model of each embedding's direction from `center`. Unlike `@`, `einsum` uses no BLAS."""
    return np.einsum("ri,io->ro", _directions(vectors, center), coefficients) + intercepts


def _directions(vectors: np.ndarray, center: np.ndarray) -> np.ndarray:
    differences = vectors.astype(np.float32) - center.reshape(vectors.shape[1])
    return differences / np.maximum(np.sqrt(np.square(differences).sum(axis=1, keepdims=True)), np.float32(1e-6))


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
    return coefficients / distances / distances.mean()


def _leeway(truth: Truth) -> _Leeway:
    return _TWO_CLASSES if truth.marks.shape[1] == 1 else _MANY_CLASSES if truth.is_softmax else _SEVERAL_LABELS


def further_folds(
    everything: Examples, train: Examples, rng: np.random.Generator
) -> Iterator[tuple[Examples, Examples]]:
    """Pairs of rows to fit and rows to score, where the rows held out of `train` are too few to go by."""
    lineup, n_scored = train.lineup(rng), len(everything) - len(train)
    for fold in range(_FOLDS - 1):
        if n_scored >= _ENOUGH_ROWS:
            return
        rows = train.rows[(lineup.folds(_FOLDS - 1) == fold) & ~lineup.leads_its_class]
        n_scored += len(rows)
        if len(rows):
            yield replace(everything, rows=np.setdiff1d(everything.rows, rows)), replace(everything, rows=rows)
