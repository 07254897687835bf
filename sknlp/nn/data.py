"""Datasets and batches for skorch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sknlp.numeric.rows import drop_ids
from sknlp.text.batch import PADDING, Windows, as_batch
from sknlp.text.ragged import expand

_COMMON = 300


class Batch(tuple):
    """The pair `(inputs, labels)` that skorch expects, with the samples' weights attached."""

    weights: np.ndarray


class FeatureDropout:
    """Makes training tokens look like new text, given how often each word and context feature was seen.

    A share of the words lose every feature that is not common, as an unknown word does. Besides, each feature
    is dropped on its own, the more often the rarer it is.
    """

    def __init__(self, rate: float, word_counts: np.ndarray, context_counts: np.ndarray) -> None:
        self.rate = rate
        self.of_words, self.of_contexts = (
            (((1 - 0.8 * rate) * counts / (counts + half_kept)).astype(np.float32), counts >= _COMMON)
            for counts, half_kept in ((word_counts, 3), (context_counts, 1))
        )
        for table in self.of_words:
            table[PADDING] = 1

    def apply(self, windows: Windows, rng: np.random.Generator) -> None:
        blanked = rng.random(len(windows.word_features)) < self.rate
        drop_ids(windows.word_features, *self.of_words, blanked, rng.integers(2**32))
        drop_ids(windows.line_features, *self.of_contexts, blanked[windows.line_words], rng.integers(2**32))


@dataclass(eq=False)
class Examples(torch.utils.data.Dataset):
    """Some `rows` of a matrix or of a `FeatureBatch`, with a label for each row or for each token."""

    inputs: Any
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    labels_tokens: bool = False
    dropout: FeatureDropout | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Batch:
        return self.batch(self.rows[[index]])

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """What each row adds to the size of a batch: one, or its tokens."""
        if isinstance(self.inputs, np.ndarray):
            return np.ones(len(rows), np.int64)
        return np.maximum(self.inputs.bounds[rows + 1] - self.inputs.bounds[rows], 1)

    def batch(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> Batch:
        inputs: Any
        labelled = rows
        if isinstance(self.inputs, np.ndarray):
            inputs = torch.from_numpy(self.inputs[rows].astype(np.float32, copy=False))
        else:
            inputs = self.inputs.windows(rows)
            if self.labels_tokens:
                labelled = expand(self.inputs.bounds[rows], self.inputs.bounds[rows + 1])[0]
            if rng is not None and self.dropout is not None:
                self.dropout.apply(inputs, rng)
        batch = Batch((inputs, torch.from_numpy(self.labels[labelled].astype(np.int64, copy=False))))
        batch.weights = self.weights[rows]
        return batch


class Batches:
    """Flat batches of about `batch_size` rows or tokens, shuffled anew each epoch if there is an `rng`."""

    def __init__(self, dataset: Examples, batch_size: int, rng: np.random.Generator | None = None) -> None:
        self.dataset, self.batch_size, self.rng = dataset, batch_size, rng

    def __iter__(self) -> Iterator[Batch]:
        rows = self.dataset.rows if self.rng is None else self.rng.permutation(self.dataset.rows)
        sizes = self.dataset.sizes(rows)
        ends = np.cumsum(sizes)
        # Equal shares, since a small last batch would take a full-sized step.
        groups = (ends - sizes) * -(-ends[-1] // self.batch_size) // ends[-1]
        for group in np.split(rows, np.flatnonzero(np.diff(groups)) + 1):
            yield self.dataset.batch(group, self.rng)


def collate(samples: Sequence[tuple[Any, Any]]) -> tuple[Windows, torch.Tensor]:
    """A `collate_fn` for skorch's loaders, when X is the output of a `WindowFeaturizer`.

    Labels are joined flat: one for each sentence, or an array with one for each token.
    """
    items, labels = zip(*samples, strict=True)
    batch = as_batch(items)
    return batch.windows(np.arange(len(batch))), torch.from_numpy(np.hstack(labels))
