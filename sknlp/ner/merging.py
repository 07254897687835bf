"""Several taggers' networks as one wider network, whose scores are the mean of theirs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import block_diag

Weights = dict[str, np.ndarray]


def merged_architecture(architecture: dict[str, Any], n_members: int) -> dict[str, Any]:
    return architecture | {
        "embedding_size": n_members * architecture["embedding_size"],
        "hidden_sizes": [n_members * size for size in architecture["hidden_sizes"]],
    }


def merged_weights(members: Sequence[Weights], window_size: int) -> Weights:
    """The members side by side: no hidden unit reads another member's."""
    return {name: _merged(name, [member[name] for member in members], window_size) for name in members[0]}


def _merged(name: str, arrays: list[np.ndarray], window_size: int) -> np.ndarray:
    if name in ("mask", "encoder.vector_scale"):
        return arrays[0]
    if name in ("transitions", "output.bias"):
        return np.mean(arrays, axis=0)
    if name == "output.weight":
        return np.vstack(arrays) / len(arrays)
    if name == "encoder.window.weight":
        by_place = [np.split(array, window_size) for array in arrays]
        return np.vstack([block_diag(*blocks) for blocks in zip(*by_place, strict=True)])
    if name.startswith(("encoder.sentence.", "encoder.hidden.")) and name.endswith(".weight"):
        return block_diag(*arrays)
    # The biases, and the tables and the projection, whose inputs all members share.
    return np.concatenate(arrays, axis=-1)
