"""What the two heads on the window encoder share."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sknlp.base.parameters import COUNT, SHARE
from sknlp.base.state import check_array
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.features.examples import Examples
from sknlp.features.vocabulary import PADDING, Layout
from sknlp.heads.base import Head
from sknlp.heads.forward import WindowNetwork
from sknlp.heads.noise import TrainingNoise, Version

if TYPE_CHECKING:
    from torch.nn import Module

_VECTOR_SPREAD = 0.6
WIDE_VECTORS = 512


class WindowHead(Head):
    _rules: ClassVar = Head._rules | {"embedding_size": COUNT.or_else("auto"), "feature_dropout": SHARE}

    embedding_size: int | str
    feature_dropout: float

    def _describe_encoder(self, batch: FeatureBatch, n_networks: int = 1) -> None:
        """Add the encoder's settings to `architecture_`, for each of the networks that will be averaged."""
        if not self.architecture_["hidden_sizes"]:
            raise ValueError(f"{type(self).__name__}: hidden_sizes must hold at least one layer.")
        automatic = 128 if batch.layout.vector_size >= WIDE_VECTORS and n_networks == 1 else 32
        self.architecture_ |= {
            "layout": batch.layout._asdict(),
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
        if batch.layout != self._derive("layout", self._layout):
            raise ValueError(
                f"{name} comes from a differently fitted WindowFeaturizer than the training data did. "
                "Use transform, not fit_transform, on new data."
            )
        return batch

    def _layout(self) -> Layout:
        return Layout(**self.architecture_["layout"])

    def _versions(self, train: Examples) -> list[Version]:
        """Other ways to show the training text."""
        return []

    def _prepare(self, module: "Module", train: Examples) -> None:
        train.noise = noise = TrainingNoise(train.inputs, train.rows, self.feature_dropout, self._versions(train))
        # The featurizer may have seen more sentences than we do. Their features must count as unknown.
        unseen = noise.word_counts == 0
        unseen[PADDING] = False
        module.get_parameter("encoder.embeddings.weight").detach().numpy()[unseen] = 0

    def _network(self, pools: bool) -> WindowNetwork:
        if "network" not in self._derived:
            activation = self.architecture_["activation"]
            self._derived["network"] = WindowNetwork(self.weights_, activation, self._layout(), pools)
        return self._derived["network"]

    def _check_weights(self, n_pooled: int, n_outputs: int) -> None:
        """Raise unless the weights fit the architecture, whose output layer reads `n_pooled` hidden rows."""
        layout, size = self._layout(), self.architecture_["embedding_size"]
        widths = self.architecture_["hidden_sizes"]
        layers = {
            "encoder.window": (layout.window_size * size, widths[0]),
            "output": (n_pooled * widths[-1], n_outputs),
        }
        layers |= {f"encoder.hidden.layers.{depth}": pair for depth, pair in enumerate(pairwise(widths))}
        shapes: dict[str, tuple[int, ...]] = {
            "encoder.embeddings.weight": (layout.n_word_features, size),
            "encoder.contexts.weight": (layout.n_context_features, size),
        }
        if layout.vector_size:
            layers["encoder.projection"], shapes["encoder.vector_scale"] = (layout.vector_size, size), ()
        if layout.sentence_mean:
            shapes["encoder.sentence.weight"] = size, widths[0]
        for name, shape in layers.items():
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = shape, shape[1:]
        for name in shapes.keys() | self.weights_.keys() - {"mask", "transitions"}:
            check_array(name, self.weights_[name], shapes[name], np.float32)
