"""From held-out scores: the factors and offsets that turn scores into calibrated logits, and a threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sknlp.classify.labels import one_hot
from sknlp.heads.examples import Examples

# How far an offset is expected to lie from 0.
_OFFSET_SPREAD, _EXCLUSIVE_OFFSET_SPREAD = 0.7, 0.2
LEAST_CHANCE = 1e-12
_THRESHOLDS = np.arange(5, 76) / 100


class Mixture(NamedTuple):
    factors: np.ndarray
    offsets: np.ndarray

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """`scores` has the shape `(n_paths, n_samples, n_outputs)`."""
        return np.einsum("p,pso->so", self.factors, scores) + self.offsets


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
        chances = np.clip(chances, LEAST_CHANCE, 1 - LEAST_CHANCE)
        return np.log(chances if self.is_softmax else chances / (1 - chances)).astype(np.float32)

    def mixture(self, scores: np.ndarray, usual: np.ndarray, spreads: Sequence[float]) -> Mixture:
        """The mixture of the paths' `scores` that best explains the truth.

        With few rows, the factors stay near the `usual` ones and the offsets near 0. `spreads` say how far
        the logarithm of each factor is expected to lie from the usual one.
        """
        from scipy.optimize import minimize

        n_paths, spread, weights = len(usual), np.array(spreads), self.weights.astype(np.float32)
        offset_spread = _EXCLUSIVE_OFFSET_SPREAD if self.is_softmax else _OFFSET_SPREAD

        def mixture_at(deviations: np.ndarray) -> Mixture:
            factors = np.exp(spread * deviations[:n_paths]) * usual
            return Mixture(factors.astype(np.float32), (offset_spread * deviations[n_paths:]).astype(np.float32))

        def loss(deviations: np.ndarray) -> tuple[float, np.ndarray]:
            mixture = mixture_at(deviations)
            losses, chances = self._cross_entropy(mixture.logits(scores))
            residuals = weights[:, None] * (chances - self.marks)
            by_factor = spread * mixture.factors * np.einsum("pso,so->p", scores, residuals)
            gradient = np.concatenate([by_factor, offset_spread * residuals.sum(axis=0)])
            return np.square(deviations).sum() / 2 + (self.weights * losses).sum(), deviations + gradient

        start = np.zeros(n_paths + scores.shape[2])
        options = {"ftol": 1e-6, "maxiter": 60}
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

    def threshold(self, logits: np.ndarray) -> float:
        """The probability above which to give a label, for the best micro-averaged F1.

        The F1 of few rows jumps from one threshold to the next, so this takes the middle of all the good ones.
        """
        steps = _THRESHOLDS.searchsorted(expit(logits)).ravel()
        weights = np.broadcast_to(self.weights[:, None], logits.shape)
        given, right = (
            np.bincount(steps, cells.ravel(), len(_THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]
            for cells in (weights, weights * self.marks)
        )
        true = (weights * self.marks).sum()
        if not right.any():
            return 0.5
        f1 = 2 * right / (given + true)
        noise = 0.25 / np.sqrt(true + 1)
        return float(np.average(_THRESHOLDS, weights=np.exp((f1 - f1.max()) / noise)))
