"""What the two heads on the window encoder share."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sknlp.base.parameters import COUNT, SHARE
from sknlp.features.batch import PADDING, FeatureBatch, as_batch
from sknlp.heads.base import Head
from sknlp.heads.examples import Examples
from sknlp.heads.noise import FeatureDropout, feature_counts

if TYPE_CHECKING:
    from torch.nn import Module

_VECTOR_SPREAD = 0.6
WIDE_VECTORS = 512


class WindowHead(Head):
    _rules: ClassVar = Head._rules | {"embedding_size": COUNT.or_else("auto"), "feature_dropout": SHARE}

    embedding_size: int | str
    feature_dropout: float

    def _describe_encoder(self, batch: FeatureBatch) -> None:
        """Add the encoder's settings to `architecture_`."""
        if not self.architecture_["hidden_sizes"]:
            raise ValueError(f"{type(self).__name__}: hidden_sizes must hold at least one layer.")
        vector_size = batch.layout.vector_size
        automatic = 128 if vector_size >= WIDE_VECTORS else 32
        self.architecture_ |= {
            "layout": tuple(batch.layout),
            "embedding_size": automatic if self.embedding_size == "auto" else int(self.embedding_size),
        }
        if batch.word_vectors is None:
            return
        # Vector files differ in scale by orders of magnitude; one learning rate must suit them all.
        sample = batch.word_vectors[batch.token_words[:: len(batch.token_words) // 5000 + 1]]
        squares = np.square(sample[sample.any(axis=1)], dtype=np.float64)
        if squares.size:
            self.architecture_["vector_scale"] = float(_VECTOR_SPREAD / np.sqrt(squares.mean()))

    def _as_batch(self, X: Any, name: str = "X") -> FeatureBatch:
        """`X` as a batch from the featurizer that this head was fitted behind."""
        batch = as_batch(X, name)
        if batch.layout != self.architecture_["layout"]:
            raise ValueError(
                f"{name} comes from a differently fitted WindowFeaturizer than the training data did. "
                "Use transform, not fit_transform, on new data."
            )
        return batch

    def _prepare(self, module: "Module", train: Examples) -> None:
        counts = feature_counts(train.inputs.select(train.rows))
        # The featurizer may have seen more sentences than we do. Their features must count as unknown.
        unseen = counts[0] == 0
        unseen[PADDING] = False
        module.get_parameter("encoder.embeddings.weight").detach().numpy()[unseen] = 0
        if self.feature_dropout:
            train.noise = FeatureDropout(train.inputs, self.feature_dropout, *counts)
