"""The temperature that makes entity scores true probabilities."""

from collections.abc import Callable

import numpy as np

from sknlp.entities.spans import Targets
from sknlp.ner.decoding import Decoder

# A word that has lost its features still has its pretrained vector.
_WIDENING, _WIDENING_WITH_VECTORS = 2.4, 1.4
# How far, as a logarithm, the right temperature tends to lie from the usual one.
_SPREAD = 0.3


def usual_temperature(feature_dropout: float, has_vectors: bool) -> float:
    """Training widens the margins to survive missing features, which leaves them too wide on whole text."""
    return 1 + float(feature_dropout) * (_WIDENING_WITH_VECTORS if has_vectors else _WIDENING)


def fit_temperature(decoder: Callable[[float], Decoder], scores: np.ndarray, targets: Targets, usual: float) -> float:
    """The temperature whose entity scores best tell right entities from wrong ones on held-out data.

    A prior keeps it near the `usual` one when there are few entities.
    """
    from scipy.optimize import minimize_scalar

    found = decoder(usual).spans(scores, targets.bounds)
    true = set(zip(*targets.spans[:2], (targets.type_names[type_] for type_ in targets.spans.types), strict=True))
    guesses = zip(*found.spans[:2], (found.type_names[type_] for type_ in found.spans.types), strict=True)
    is_right = np.array([guess in true for guess in guesses], np.bool_)
    unknown = np.zeros(0, np.int64) if targets.unknown is None else np.flatnonzero(targets.unknown)
    counts = ~found.spans.overlap(unknown - 1, unknown + 2)

    def loss(shift: float) -> float:
        chances = decoder(usual * np.exp(shift)).spans(scores, targets.bounds).scores
        likelihoods = np.where(is_right, chances, 1 - chances)[counts]
        return (shift / _SPREAD) ** 2 / 2 - np.log(np.maximum(likelihoods, 1e-4), dtype=np.float64).sum()

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.01}).x))
