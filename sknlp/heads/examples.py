"""Training data, as the heads hand it to `sknlp.nn`."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sknlp.features.batch import Windows


class Noise(Protocol):
    """Makes training batches look like new text."""

    def windows(self, rows: np.ndarray, rng: np.random.Generator) -> Windows: ...


@dataclass(eq=False)
class Examples:
    """Some `rows` of a matrix or of a `FeatureBatch`, with a label for each row or for each token."""

    inputs: Any
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    labels_tokens: bool = False
    noise: Noise | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """What each row adds to the size of a batch: one, or its tokens."""
        if isinstance(self.inputs, np.ndarray):
            return np.ones(len(rows), np.int64)
        return np.maximum(self.inputs.bounds[rows + 1] - self.inputs.bounds[rows], 1)
