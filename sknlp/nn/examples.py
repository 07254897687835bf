"""Training data, and the noise that makes it look like new text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import PADDING, FeatureBatch, Questions, Windows
from sknlp.numeric.hashing import EMPTY_STRING, mix
from sknlp.numeric.ragged import expand
from sknlp.numeric.rows import drop_ids
from sknlp.splitting import Lineup
from sknlp.text.strings import FOLDED

# A feature is common, and is kept even in a word that passes for unknown, if it occurs this often.
_COMMON = 300


@dataclass(eq=False)
class Examples:
    """Some `rows` of a matrix or of a `FeatureBatch`, with a label for each row, token or question.

    With several labels a row, `labels` is a matrix of 0 and 1.
    """

    inputs: Any
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    labels_tokens: bool = False
    noise: "TrainingNoise | None" = None
    questions: Questions | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """The number of rows of a matrix, or else of tokens."""
        return int(self.sizes(self.rows).sum())

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """What each row adds to the size of a batch: one, or its tokens."""
        if not isinstance(self.inputs, FeatureBatch):
            return np.ones(len(rows), np.int64)
        return np.maximum(self.inputs.bounds[rows + 1] - self.inputs.bounds[rows], 1)

    def text_keys(self) -> np.ndarray:
        """A key for each of `rows`, which rows with equal numbers, or equal folded tokens, share."""
        if not isinstance(self.inputs, FeatureBatch):
            return matrix_keys(self.inputs)[self.rows]
        return _run_keys(self.inputs.words.keys(FOLDED)[self.inputs.token_words], self.inputs.bounds)[self.rows]

    def lineup(self, rng: np.random.Generator) -> Lineup:
        return Lineup.of(self.text_keys(), self._strata(), rng)

    def split(self, share: float, rng: np.random.Generator) -> tuple["Examples", "Examples | None"]:
        """The rest, and a held-out `share` of the texts."""
        held = self.lineup(rng).held_out(share)
        return replace(self, rows=self.rows[~held]), replace(self, rows=self.rows[held]) if held.any() else None

    def _strata(self) -> np.ndarray:
        if self.labels_tokens or self.questions:
            return np.zeros(len(self), np.int64)
        labels = self.labels[self.rows]
        if labels.ndim == 1:
            return labels
        # A row with several labels goes by its rarest.
        rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
        return np.where(labels.any(axis=1), labels[:, rarest_first].argmax(axis=1), labels.shape[1])


def matrix_keys(matrix: Any) -> np.ndarray:
    """A key for each row's bytes. A sparse matrix must be CSR, with sorted indices."""
    if not isinstance(matrix, np.ndarray):
        entries = np.column_stack([matrix.indices, matrix.data]).astype(np.float64).view(np.int64)
        return _run_keys(entries.ravel(), 2 * matrix.indptr.astype(np.int64))
    cells = np.ascontiguousarray(matrix).view(f"i{matrix.itemsize}")
    return _run_keys(cells.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])


@kernel
def _run_keys(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    keys = np.full(len(bounds) - 1, EMPTY_STRING, np.int64)
    for run in range(len(keys)):
        for position in range(bounds[run], bounds[run + 1]):
            keys[run] = mix(keys[run], values[position])
    return keys


def _feature_counts(batch: FeatureBatch) -> tuple[np.ndarray, np.ndarray]:
    """How often each word feature and each context feature occurs."""
    word_counts = np.bincount(batch.token_words, minlength=len(batch.word_features))
    by_word = np.repeat(word_counts, batch.word_features.shape[1])
    return (
        np.bincount(batch.word_features.ravel(), by_word, batch.layout.n_word_features),
        np.bincount(batch.context_features.ravel(), minlength=batch.layout.n_context_features),
    )


class Version(NamedTuple):
    """The training tokens written another way, and the share of the batches that it gets.

    Its sentences may be pieces of the original's.
    """

    batch: FeatureBatch
    share: float


class TrainingNoise:
    """Shows some batches in other versions, and drops features.

    A share of the words, `dropout_rate`, lose every feature that is not common, as an unknown word does. Besides,
    each feature is dropped on its own, the more often the rarer it is.
    """

    def __init__(self, batch: FeatureBatch, rows: np.ndarray, dropout_rate: float, others: Sequence[Version]) -> None:
        self._versions = [batch, *(version.batch for version in others)]
        self._shares = np.array([1 - sum(version.share for version in others), *(version.share for version in others)])
        self._turns, self._rate = np.zeros(len(self._versions)), dropout_rate
        of_words, of_contexts = zip(
            *(_feature_counts(version.select(self._pieces(version, rows))) for version in self._versions), strict=True
        )
        self.word_counts = np.average(of_words, 0, self._shares)
        self._of_words = self._survival(self.word_counts, half_kept=3)
        self._of_contexts = self._survival(np.average(of_contexts, 0, self._shares), half_kept=1)
        for table in self._of_words:
            table[PADDING] = 1

    def _survival(self, counts: np.ndarray, half_kept: int) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's chance to be kept, which is halved at a count of `half_kept`, and whether it is common."""
        return ((1 - 0.8 * self._rate) * counts / (counts + half_kept)).astype(np.float32), counts >= _COMMON

    def _pieces(self, version: FeatureBatch, rows: np.ndarray) -> np.ndarray:
        bounds = self._versions[0].bounds
        if version.bounds is bounds:
            return rows
        return expand(version.bounds.searchsorted(bounds[rows]), version.bounds.searchsorted(bounds[rows + 1]))[0]

    def windows(self, rows: np.ndarray, rng: np.random.Generator) -> Windows:
        # The versions take turns, since drawing them would give runs of one.
        self._turns += self._shares
        chosen = int(self._turns.argmax())
        self._turns[chosen] -= 1
        windows = self._versions[chosen].windows(self._pieces(self._versions[chosen], rows))
        if self._rate:
            blanked = rng.random(len(windows.word_features)) < self._rate
            drop_ids(windows.word_features, *self._of_words, blanked, rng.integers(2**32))
            drop_ids(windows.line_features, *self._of_contexts, blanked[windows.line_words], rng.integers(2**32))
        return windows
