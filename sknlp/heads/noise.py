"""Making training text look like new text."""

import numpy as np

from sknlp.features.batch import PADDING, FeatureBatch, Windows
from sknlp.numeric.rows import drop_ids

_COMMON = 300


def feature_counts(batch: FeatureBatch) -> tuple[np.ndarray, np.ndarray]:
    """How often each word feature and each context feature occurs."""
    word_counts = np.bincount(batch.token_words, minlength=len(batch.word_features))
    by_word = np.repeat(word_counts, batch.word_features.shape[1])
    return (
        np.bincount(batch.word_features.ravel(), by_word, batch.layout.n_word_features),
        np.bincount(batch.context_features.ravel(), minlength=batch.layout.n_context_features),
    )


class FeatureDropout:
    """A share of the words lose every feature that is not common, as an unknown word does. Besides, each feature
    is dropped on its own, the more often the rarer it is.
    """

    def __init__(self, batch: FeatureBatch, rate: float, word_counts: np.ndarray, context_counts: np.ndarray) -> None:
        self.batch, self.rate = batch, rate
        self.of_words, self.of_contexts = (
            (((1 - 0.8 * rate) * counts / (counts + half_kept)).astype(np.float32), counts >= _COMMON)
            for counts, half_kept in ((word_counts, 3), (context_counts, 1))
        )
        for table in self.of_words:
            table[PADDING] = 1

    def windows(self, rows: np.ndarray, rng: np.random.Generator) -> Windows:
        windows = self.batch.windows(rows)
        blanked = rng.random(len(windows.word_features)) < self.rate
        drop_ids(windows.word_features, *self.of_words, blanked, rng.integers(2**32))
        drop_ids(windows.line_features, *self.of_contexts, blanked[windows.line_words], rng.integers(2**32))
        return windows
