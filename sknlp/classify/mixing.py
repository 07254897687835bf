"""From held-out scores: what turns scores into calibrated logits, and those into several labels a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sknlp.classify.labels import one_hot
from sknlp.nn.examples import Examples

LEAST_CHANCE = 1e-12


class Mixture(NamedTuple):
    """A factor for each path, then a gain and an offset for each output."""

    factors: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """`scores` has the shape `(n_paths, n_samples, n_outputs)`."""
        return np.einsum("p,pso->so", self.factors, scores) * self.gains + self.offsets


class Spreads(NamedTuple):
    """How far a mixture is expected to stray from the usual one. Those of factors and gains are of logarithms."""

    factors: tuple[float, ...]
    offset: float
    gain: float = 0.0


class Truth(NamedTuple):
    """The labels of some rows, as outputs should give them. To judge scores, the rows must be held out."""

    marks: np.ndarray  # a flag for each row and output
    weights: np.ndarray
    is_softmax: bool

    @classmethod
    def of(cls, parts: Sequence[Examples], outputs: np.ndarray, is_exclusive: bool) -> "Truth":
        truth = np.concatenate([one_hot(part.labels[part.rows], outputs) for part in parts])
        weights = np.concatenate([part.weights[part.rows] for part in parts])
        # Uneven weights hold less information than their sum suggests.
        weights *= min(weights.sum() / np.square(weights).sum(), 1) if len(weights) else 1
        return cls(truth, weights, is_exclusive and len(outputs) > 1)

    def shares(self) -> np.ndarray:
        """The share of the rows' weight that each output is true of."""
        return np.einsum("s,so", self.weights, self.marks) / (self.weights.sum() or 1)

    def logits_of(self, chances: np.ndarray) -> np.ndarray:
        logits = np.log(np.maximum(chances, LEAST_CHANCE)) if self.is_softmax else log_odds(chances)
        return logits.astype(np.float32)

    def mixture(self, scores: np.ndarray, usual: Sequence[float], spreads: Spreads) -> Mixture:
        """The mixture of the paths' `scores` that best explains these labels.

        With few rows, the factors stay near the `usual` ones, the gains near 1 and the offsets near 0.
        """
        from scipy.optimize import minimize

        n_paths, n_outputs, weights = len(usual), scores.shape[2], self.weights.astype(np.float32)
        spread = np.repeat([*spreads.factors, spreads.gain, spreads.offset], [1] * n_paths + [n_outputs] * 2)

        def mixture_at(deviations: np.ndarray) -> Mixture:
            factors, gains, offsets = np.split((spread * deviations).astype(np.float32), [n_paths, -n_outputs])
            return Mixture(np.exp(factors) * np.array(usual, np.float32), np.exp(gains), offsets)

        def loss(deviations: np.ndarray) -> tuple[float, np.ndarray]:
            mixture = mixture_at(deviations)
            losses, chances = self._cross_entropy(mixture.logits(scores))
            residuals = weights[:, None] * (chances - self.marks)
            slopes = np.einsum("pso,so->po", scores, residuals) * mixture.factors[:, None] * mixture.gains
            gradient = np.concatenate([slopes.sum(axis=1), slopes.sum(axis=0), residuals.sum(axis=0)])
            return np.square(deviations).sum() / 2 + (self.weights * losses).sum(), deviations + spread * gradient

        start = np.zeros(len(spread))
        options = {"ftol": 1e-6, "maxiter": 150}
        bounds = [(-8, 8)] * len(start)
        return mixture_at(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)

    def _cross_entropy(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and the probabilities."""
        if not self.is_softmax:
            return (np.logaddexp(0, logits) - logits * self.marks).sum(axis=1), expit(logits)
        logits = logits - logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        return np.log(totals) - logits[self.marks], odds / totals[:, None]


def log_odds(chances: np.ndarray | float) -> np.ndarray:
    """Finite even for 0 and 1."""
    return logit(np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE))


_USUAL_RIVALRY, _RIVALRY_SPREADS = 0.3, Spreads((0.0, 1.5), 0.0)
_THRESHOLDS = np.arange(5, 76) / 100
# The odds of a label's threshold go with this power of its share: a rare label is seldom likely, and would be lost.
_TILT = 0.2


def shortfall(logits: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each row, the log of how many more labels the usual row has than these logits expect."""
    return np.log(expit(prior).sum() / (expit(logits).sum(axis=1, keepdims=True) + np.float32(LEAST_CHANCE)))


def fit_rivalry(truth: Truth, logits: np.ndarray, prior: np.ndarray) -> float:
    """The factor on `shortfall` that best corrects held-out `logits`.

    Labels are scored one by one. But where every row has some label, one is the likelier, the less likely the others.
    """
    scores = np.array(np.broadcast_arrays(logits, shortfall(logits, prior)))
    return float(truth.mixture(scores, (1, _USUAL_RIVALRY), _RIVALRY_SPREADS).factors[1])


def fit_thresholds(truth: Truth, logits: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """For each label the probability above which to give it, for the best sum of micro- and macro-averaged F1.

    Only their common level is fitted, since a rare label has too few held-out rows for a threshold of its own.
    """
    shares = expit(prior.astype(np.float64))
    candidates = expit(log_odds(_THRESHOLDS)[:, None] + _TILT * np.log(shares / np.average(shares, weights=shares)))
    chances, hits = expit(logits), truth.weights[:, None] * truth.marks
    true, f1 = hits.sum(axis=0), np.zeros(len(candidates))
    for number, thresholds in enumerate(candidates if true.any() else ()):
        chosen = chances > thresholds
        right, marked = (hits * chosen).sum(axis=0), np.einsum("s,so", truth.weights, chosen) + true
        f1[number] = right.sum() / marked.sum() + (right[true > 0] / marked[true > 0]).mean()
    if not f1.any():
        return np.full(len(prior), 0.5)
    # The F1 of few rows jumps from one level to the next, so take the middle of all the good ones.
    noise = 0.25 / np.sqrt(true.sum() + 1)
    return np.average(candidates, axis=0, weights=np.exp((f1 - f1.max()) / noise))
