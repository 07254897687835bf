"""Training data, as the heads hand it to `sknlp.nn`."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import Windows
from sknlp.numeric.hashing import EMPTY_STRING, mix
from sknlp.text.keys import FOLDED


class Noise(Protocol):
    """Makes training batches look like new text."""

    def windows(self, rows: np.ndarray, rng: np.random.Generator) -> Windows: ...


@dataclass(eq=False)
class Examples:
    """Some `rows` of a matrix or of a `FeatureBatch`, with a label for each row or for each token.

    With several labels a row, `labels` is a matrix of 0 and 1.
    """

    inputs: Any
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    labels_tokens: bool = False
    noise: Noise | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """The number of rows of a matrix, or else of tokens."""
        return int(self.sizes(self.rows).sum())

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """What each row adds to the size of a batch: one, or its tokens."""
        if isinstance(self.inputs, np.ndarray):
            return np.ones(len(rows), np.int64)
        return np.maximum(self.inputs.bounds[rows + 1] - self.inputs.bounds[rows], 1)

    def text_keys(self) -> np.ndarray:
        """A key for each of `rows`, which rows with equal numbers, or equal folded tokens, share."""
        if isinstance(self.inputs, np.ndarray):
            return matrix_keys(self.inputs)[self.rows]
        return _run_keys(self.inputs.words.keys(FOLDED)[self.inputs.token_words], self.inputs.bounds)[self.rows]

    def places(self, rng: np.random.Generator) -> np.ndarray:
        """For each of `rows`, its text's place in a line of all texts, shuffled within each class.

        So any evenly spaced places hold each class's share. The first text of a class has place -1: it must
        never be held out.
        """
        _, firsts, texts = np.unique(self.text_keys(), return_index=True, return_inverse=True)
        strata = self._strata()[firsts]
        shuffled = rng.permutation(len(firsts))
        line = shuffled[np.argsort(strata[shuffled], kind="stable")]
        places = np.argsort(line)
        places[line[np.diff(strata[line], prepend=-1) != 0]] = -1
        return places[texts]

    def split(self, share: float, rng: np.random.Generator) -> tuple["Examples", "Examples | None"]:
        """The rest, and a held-out `share` of the texts. Rows with equal text stay on one side."""
        places = self.places(rng)
        held = (places >= 0) & (np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5))
        return replace(self, rows=self.rows[~held]), replace(self, rows=self.rows[held]) if held.any() else None

    def _strata(self) -> np.ndarray:
        if self.labels_tokens:
            return np.zeros(len(self), np.int64)
        labels = self.labels[self.rows]
        if labels.ndim == 1:
            return labels
        # A row with several labels goes by its rarest.
        rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
        return np.where(labels.any(axis=1), labels[:, rarest_first].argmax(axis=1), labels.shape[1])


def matrix_keys(matrix: np.ndarray) -> np.ndarray:
    """A key for each row's bytes."""
    cells = np.ascontiguousarray(matrix).view(f"i{matrix.itemsize}")
    return _run_keys(cells.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])


@kernel
def _run_keys(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    keys = np.full(len(bounds) - 1, EMPTY_STRING, np.int64)
    for run in range(len(keys)):
        for position in range(bounds[run], bounds[run + 1]):
            keys[run] = mix(keys[run], values[position])
    return keys
