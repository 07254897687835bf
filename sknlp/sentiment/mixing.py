"""Weights for the two paths of `WindowClassifier`, from held-out scores."""

import numpy as np
from scipy.special import log_softmax

K = dict(pn=0.4, pl=2.0, spread=0.5)


def fit_mixture(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, has_linear: bool) -> np.ndarray:
    """The two factors under which `scores`, of shape `(2, n_samples, n_classes)`, best explain the labels.

    A log-normal prior keeps them near their usual values when little data is held out.
    """
    from scipy.optimize import minimize

    prior = np.log([K["pn"], K["pl"] * (1 if scores.shape[2] == 2 else 1.5)] if has_linear else [1.0, 1.0])
    truth = np.eye(scores.shape[2])[labels]

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(logs)[:, None, None] * scores
        log_probabilities = log_softmax(scaled.sum(axis=0), axis=1)
        residuals = weights[:, None] * (np.exp(log_probabilities) - truth)
        distance = (logs - prior) / K["spread"]
        value = distance @ distance / 2 - weights @ (log_probabilities * truth).sum(axis=1)
        return value, distance / K["spread"] + (scaled * residuals).sum(axis=(1, 2))

    return np.exp(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(-8, 4)] * 2).x)
