"""From the logits of several labels a row to the labels that are given."""

import numpy as np
from scipy.special import expit

from sknlp.classify.mixing import LEAST_CHANCE, Spreads, Truth, log_odds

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
