"""The temperature that makes entity scores true probabilities."""

from collections.abc import Callable

import numpy as np

from sknlp.entities.spans import Targets
from sknlp.ner.decoding import Decoder

_MANY_ENTITIES = 25_000
# How far, as a logarithm, the right temperature tends to lie from the usual one.
_SPREAD = 0.3


def usual_temperature(feature_dropout: float, n_entities: int) -> float:
    """Training widens the margins to survive missing features, which leaves them too wide on whole text."""
    scarcity = np.clip(_MANY_ENTITIES / max(n_entities, 1), 1, 50)
    return float(1 + 2.25 * feature_dropout * scarcity**0.2)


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
