"""For each class by name, a function that changes its format 1 state in place."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _contextual_vectors(state: dict[str, Any]) -> None:
    state.update(precision="float32", reads_documents=False, pooling=None, fingerprint=None)


def _word_vectors(state: dict[str, Any]) -> None:
    if "replacements" in state:
        state["keeps_whole"] = np.array([False])


def _jieba_tokenizer(state: dict[str, Any]) -> None:
    """Every user word was left to the engine, so there are no phrases and no banned words."""
    if "_entries" in state:
        state["_entries"] = (*state["_entries"], "", "")


FROM_FORMAT_1: dict[str, Callable[[dict[str, Any]], None]] = {
    "ContextualVectors": _contextual_vectors,
    "JiebaTokenizer": _jieba_tokenizer,
    "WordVectors": _word_vectors,
}
