"""For each class by name, a function that changes its format 1 state in place."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _classifier(state: dict[str, Any]) -> None:
    if state["_fitted"]:
        zeros = np.zeros(state["architecture_"]["n_outputs"], np.float32)
        state.update(multilabel_=False, prior_=zeros, gains_=zeros + 1, offsets_=zeros.copy())


def _sentiment_classifier(state: dict[str, Any]) -> None:
    _classifier(state)
    if state["_fitted"]:
        state.update(blank_logits_=None)


def _window_classifier(state: dict[str, Any]) -> None:
    """Format 1 trusted every text, ignored unknown n-grams, and kept the factor apart from the n-grams' table."""
    _classifier(state)
    if not state["_fitted"]:
        return
    state.update(enough_evidence_=0.0, embedding_path_={})
    if path := state["linear_path_"]:
        factor = state["mixture_"][1]
        state["offsets_"] = (factor * path["intercepts"]).astype(np.float32)
        state["linear_path_"] = {
            "keys": path["keys"],
            "rarity": np.append(0, path["rarity"][1:]).astype(np.float32),
            "coefficients": (factor * path["coefficients"]).astype(np.float32),
        }


FROM_FORMAT_1: dict[str, Callable[[dict[str, Any]], None]] = {
    "SentimentClassifier": _sentiment_classifier,
    "WindowClassifier": _window_classifier,
}
