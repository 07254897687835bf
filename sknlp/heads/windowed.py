"""What the two heads on the window encoder share."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sknlp.heads.base import Head
from sknlp.parameters import COUNT, SHARE
from sknlp.text.batch import PADDING, FeatureBatch, as_batch

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.data import Examples

K = dict(vs=1.0, a=1.0, ca=1.0, ck=1.0, E=48, VE=96)


class WindowHead(Head):
    _rules: ClassVar = Head._rules | {"embedding_size": COUNT.or_else("auto"), "feature_dropout": SHARE}

    embedding_size: int | str
    feature_dropout: float

    def _describe_encoder(self, batch: FeatureBatch) -> None:
        if not self.architecture_["hidden_sizes"]:
            raise ValueError(f"{type(self).__name__}: hidden_sizes must hold at least one layer.")
        automatic = K["VE"] if batch.layout.vector_size else K["E"]
        self.architecture_ |= {
            "layout": tuple(batch.layout),
            "embedding_size": automatic if self.embedding_size == "auto" else int(self.embedding_size),
        }
        if batch.word_vectors is not None:
            # Vector files differ in scale by orders of magnitude; one learning rate must suit them all.
            sample = batch.word_vectors[batch.token_words[:: len(batch.token_words) // 5000 + 1]]
            squares = np.square(sample[sample.any(axis=1)], dtype=np.float64)
            self.architecture_["vector_scale"] = float(K["vs"] / np.sqrt(squares.mean())) if squares.size else 1.0

    def _as_batch(self, X: Any, name: str = "X") -> FeatureBatch:
        """`X` as a batch from the featurizer that this head was fitted behind."""
        batch = as_batch(X, name)
        if batch.layout != self.architecture_["layout"]:
            raise ValueError(
                f"{name} comes from a differently fitted WindowFeaturizer than the training data did. "
                "Use transform, not fit_transform, on new data."
            )
        return batch

    def _prepare(self, module: "Module", train: "Examples") -> None:
        import torch

        assert isinstance(train.inputs, FeatureBatch)
        seen = train.inputs.select(train.rows)
        word_counts = np.bincount(seen.token_words, minlength=len(seen.word_features))
        by_word = np.repeat(word_counts, seen.word_features.shape[1])
        counts = (
            np.bincount(seen.word_features.ravel(), by_word, seen.layout.n_word_features),
            np.bincount(seen.context_features.ravel(), minlength=seen.layout.n_context_features),
        )
        # The featurizer may have seen more sentences than we do. Their features must count as unknown.
        unseen = counts[0] == 0
        unseen[PADDING] = False
        module.get_parameter("encoder.embeddings.weight").data[torch.from_numpy(unseen)] = 0
        if self.feature_dropout:
            words, contexts = (((1 - self.feature_dropout) * n / (n + a)).astype(np.float32) for n, a in zip(counts, (K["a"], K["ca"])))
            contexts *= K["ck"]
            words[PADDING] = 1
            train.keep = words, contexts
