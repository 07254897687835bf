"""Making training text look like new text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sknlp.features.batch import FeatureBatch, Windows
from sknlp.features.vocabulary import PADDING
from sknlp.numeric.ragged import expand
from sknlp.numeric.rows import drop_ids

_COMMON = 300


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
        counts = [_feature_counts(version.select(self._pieces(version, rows))) for version in self._versions]
        self.word_counts, context_counts = (np.average(side, 0, self._shares) for side in zip(*counts, strict=True))
        self._of_words, self._of_contexts = (
            (((1 - 0.8 * dropout_rate) * counts / (counts + half_kept)).astype(np.float32), counts >= _COMMON)
            for counts, half_kept in ((self.word_counts, 3), (context_counts, 1))
        )
        for table in self._of_words:
            table[PADDING] = 1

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
