"""Batches for skorch. Users' pickled nets name `collate` by this module, so it stays here."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from sknlp.features.batch import FeatureBatch, Windows, as_batch
from sknlp.nn.examples import Examples
from sknlp.numeric.ragged import expand


def collate(samples: Sequence[tuple[Any, Any]]) -> tuple[Windows, torch.Tensor]:
    """A `collate_fn` for skorch's loaders, when X is the output of a `WindowFeaturizer`.

    Labels are joined flat: one for each sentence, or an array with one for each token.

    Examples
    --------
    >>> from sknlp import WindowFeaturizer
    >>> X = WindowFeaturizer().fit_transform(["great soup", "awful"])
    >>> collate([(X[0], 1), (X[1], 0)])[1]
    tensor([1, 0])
    """
    items, labels = zip(*samples, strict=True)
    batch = as_batch(items)
    return batch.windows(np.arange(len(batch))), torch.from_numpy(np.hstack(labels))


class Batch(tuple):
    """The pair `(inputs, labels)` that skorch expects, with the samples' weights attached."""

    weights: np.ndarray


class Batches:
    """Flat batches of about `batch_size` rows or tokens, which an `rng` shuffles anew each epoch and makes noisy."""

    def __init__(self, examples: Examples, batch_size: int, rng: np.random.Generator | None = None) -> None:
        self.examples, self.batch_size, self.rng = examples, batch_size, rng

    def __iter__(self) -> Iterator[Batch]:
        rows = self.examples.rows if self.rng is None else self.rng.permutation(self.examples.rows)
        sizes = self.examples.sizes(rows)
        ends = np.cumsum(sizes)
        # Equal shares, since a small last batch would take a full-sized step.
        groups = (ends - sizes) * -(-ends[-1] // self.batch_size) // ends[-1]
        for group in np.split(rows, np.flatnonzero(np.diff(groups)) + 1):
            yield self._batch(group)

    def _batch(self, rows: np.ndarray) -> Batch:
        examples, source = self.examples, self.examples.inputs
        inputs: Any
        if not isinstance(source, FeatureBatch):
            matrix = source[rows] if isinstance(source, np.ndarray) else source[rows].toarray()
            inputs = torch.from_numpy(matrix.astype(np.float32, copy=False))
        elif self.rng is None or examples.noise is None:
            inputs = source.windows(rows)
        else:
            inputs = examples.noise.windows(rows, self.rng)
        labelled = expand(source.bounds[rows], source.bounds[rows + 1])[0] if examples.labels_tokens else rows
        weights = examples.weights[rows]
        if examples.questions:
            inputs.questions, labelled = examples.questions.of_sentences(rows)
            weights = weights[inputs.questions.sentences]
        labels = examples.labels[labelled]
        batch = Batch((inputs, torch.from_numpy(labels.astype(np.float32 if labels.ndim > 1 else np.int64))))
        batch.weights = weights
        if len(inputs) != len(rows):
            # Noise has cut the sentences into pieces.
            batch.weights = np.repeat(batch.weights, examples.sizes(rows))[inputs.bounds[:-1]]
        return batch
