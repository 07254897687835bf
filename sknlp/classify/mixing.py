"""From held-out scores: the factors and offsets that turn scores into calibrated logits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sknlp.classify.labels import one_hot
from sknlp.features.examples import Examples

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
