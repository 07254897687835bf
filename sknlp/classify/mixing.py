"""Weights for the two paths of `WindowClassifier`, from held-out scores."""

import numpy as np
from scipy.special import log_softmax

# The usual factors for two classes and for more, and the spread of their logarithms.
_USUAL_FOR_TWO, _USUAL_FOR_MORE, _SPREAD = (0.3, 2.1), (0.4, 3.2), 0.5


def fit_mixture(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, has_linear: bool) -> np.ndarray:
    """The two factors under which `scores`, of shape `(2, n_samples, n_classes)`, best explain the labels.

    A log-normal prior keeps them near their usual values when little data is held out.
    """
    from scipy.optimize import minimize

    usual = _USUAL_FOR_TWO if scores.shape[2] == 2 else _USUAL_FOR_MORE
    prior = np.log(usual) if has_linear else np.zeros(2)
    truth = np.eye(scores.shape[2])[labels]

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(logs)[:, None, None] * scores
        log_probabilities = log_softmax(scaled.sum(axis=0), axis=1)
        residuals = weights[:, None] * (np.exp(log_probabilities) - truth)
        distance = (logs - prior) / _SPREAD
        value = distance @ distance / 2 - weights @ (log_probabilities * truth).sum(axis=1)
        return value, distance / _SPREAD + (scaled * residuals).sum(axis=(1, 2))

    return np.exp(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(-8, 4)] * 2).x)
