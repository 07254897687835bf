"""The classifying head of the window encoder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sknlp.base.parameters import private_generator
from sknlp.base.state import public, whole_fit
from sknlp.classify.base import Classifier, per_class
from sknlp.classify.linear import LinearPath, NgramCounts
from sknlp.classify.mixing import fit_mixture
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.heads.inference import sentence_scores
from sknlp.heads.windowed import WindowHead
from sknlp.numeric.ragged import blocks

if TYPE_CHECKING:
    from torch.nn import Module

_TOKENS_PER_BLOCK = 30_000


@public
class WindowClassifier(Classifier, WindowHead):
    """Classify texts with the pooled window encoder plus a linear n-gram path, behind a `WindowFeaturizer`.

    The network trains without `validation_fraction` of the data, or with all of it if `fit` is given
    `X_val`. The held-out part then sets the weights of the two paths, which calibrates the probabilities.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(128,)
    embedding_size : int or "auto", default="auto"
        `"auto"` is 32, or 128 for pretrained vectors that are 512 or more wide.
    feature_dropout : float, default=0.1
        As in `NERTagger`.
    {shared parameters}
    mixture_ : ndarray of shape (2,)
        The factors on the network's logits and on the linear path's scores.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (128,),
        *,
        embedding_size: int | str = "auto",
        feature_dropout: float = 0.1,
        activation: str = "relu",
        dropout: float = 0.3,
        l2: float = 0.0,
        learning_rate: float = 0.005,
        schedule: str | dict[str, float] = "linear",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        patience: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        callbacks: list | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.embedding_size = embedding_size
        self.feature_dropout = feature_dropout
        self.activation = activation
        self.dropout = dropout
        self.l2 = l2
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on featurized texts, or token lists, and their labels."""
        self._check_fit_arguments(X_val, y_val)
        batch, rng = as_batch(X), private_generator(self.random_state)
        everything = self._examples(batch, y, sample_weight)
        self._describe_encoder(batch)
        if batch.word_vectors is not None:
            # With one label for a whole text, fast embeddings would memorise it before the vectors could help.
            self.architecture_["embedding_rate"] = 2.0
        valid = None if X_val is None else self._held_out(self._as_batch(X_val, "X_val"), y_val)
        train, valid = self._train(everything, valid, list(map(str, self.classes_)), rng, always_hold_out=True)

        counts = None if batch.joins is None else NgramCounts(batch)
        seed = int(rng.integers(2**31))

        def fit_linear(rows: np.ndarray) -> LinearPath | None:
            return None if counts is None else counts.fit(rows, train.labels, train.weights, len(self.classes_), seed)

        linear, held_out = fit_linear(train.rows), valid or replace(train, rows=train.rows[:0])
        paths = self._paths(held_out.inputs.select(held_out.rows), linear)
        labels, weights = held_out.labels[held_out.rows], held_out.weights[held_out.rows]
        self.mixture_ = fit_mixture(np.array(list(map(per_class, paths))), labels, weights, linear is not None)
        if len(train) < len(everything):
            linear = fit_linear(everything.rows)
        self.linear_path_: dict[str, np.ndarray] = {} if linear is None else linear.state()
        return self

    def _plan(self, size: int) -> tuple[int, int]:
        batch_size = int(np.clip(size // 100, 200, 2000))
        passes = (8 if "vector_scale" in self.architecture_ else 6) * np.log2(len(self.classes_)) ** 0.4
        return batch_size, int(np.clip(round(passes * (200_000 / size) ** 0.4), 2, 20))

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import PooledModule
        from sknlp.nn.class_loss import ClassifierLoss

        return PooledModule(**self.architecture_, random_state=random_state), ClassifierLoss()

    def _paths(self, batch: FeatureBatch, linear: LinearPath | None) -> np.ndarray:
        """The network's logits and the linear path's scores."""
        scores = np.zeros((2, len(batch), self.architecture_["n_outputs"]), np.float32)
        for first, last in blocks(batch.bounds, _TOKENS_PER_BLOCK):
            scores[0, first:last] = sentence_scores(self.weights_, self.architecture_["activation"], batch, first, last)
            if linear is not None:
                scores[1, first:last] = linear.scores(batch, first, last)
        return scores

    def _logits(self, X: Any) -> np.ndarray:
        linear = self._derive("linear", lambda: LinearPath(**self.linear_path_) if self.linear_path_ else None)
        network, ngrams = self._paths(self._as_batch(X), linear)
        return self.mixture_[0] * network + self.mixture_[1] * ngrams
