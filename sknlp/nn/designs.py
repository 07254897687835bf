"""Descriptions of the networks. An estimator saves one as `architecture_`, beside the weights.

A design's fields are its torch module's arguments. It also knows the shapes of that module's weights, so that
they can be checked, merged and run without torch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag

from sknlp.base.state import TINY, Array
from sknlp.features.batch import FeatureBatch, Layout, as_batch

if TYPE_CHECKING:
    from torch.nn import Module

Weights = dict[str, np.ndarray]

# Vector files differ in scale by orders of magnitude. They are brought to this spread, judged on so many tokens.
_VECTOR_SPREAD, _TOKENS_SAMPLED = 0.6, 5000
# What is the same in all the networks that are merged, since it is not learned.
_CONSTANTS = ("mask", "center", "scale", "encoder.vector_scale")


@dataclass(frozen=True, kw_only=True)
class Design:
    module_name: ClassVar[str]

    hidden_sizes: Sequence[int]
    activation: str
    dropout: float

    def module(self, random_state: int) -> "Module":
        from sknlp.nn import modules

        return getattr(modules, self.module_name)(**vars(self), random_state=random_state)

    def shapes(self) -> dict[str, Array]:
        raise NotImplementedError

    def widened(self, times: int) -> Self:
        return replace(self, hidden_sizes=[times * size for size in self.hidden_sizes])

    def merged(self, members: Sequence[Weights]) -> tuple[Self, Weights]:
        """Several networks side by side as one, which gives the mean of their scores. No unit reads another's."""
        if len(members) == 1:
            return self, members[0]
        weights = {name: self._merged(name, [member[name] for member in members]) for name in members[0]}
        return self.widened(len(members)), weights

    def _merged(self, name: str, arrays: list[np.ndarray]) -> np.ndarray:
        if name in _CONSTANTS:
            return arrays[0]
        own, wide = arrays[0].shape, self.widened(2).shapes()[name].shape
        if wide == own:
            return np.mean(arrays, axis=0)
        if len(own) == 1 or wide[0] == own[0]:
            return np.concatenate(arrays, axis=-1)
        # A layer's inputs may be several rows in turn: the places of a window, or the maxima and the means.
        parts = zip(*(np.split(array, self._rows_read_by(name)) for array in arrays), strict=True)
        if wide[1] == own[1]:
            return np.vstack([np.vstack(part) for part in parts]) / len(arrays)
        return np.vstack([block_diag(*part) for part in parts])

    def _rows_read_by(self, name: str) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class DenseDesign(Design):
    module_name = "FeedForward"

    n_inputs: int
    n_outputs: int
    center: Any = 0.0
    scale: Any = 1.0

    def shapes(self) -> dict[str, Array]:
        sizes, per_column = [self.n_inputs, *self.hidden_sizes], (self.n_inputs,) * np.ndim(self.center)
        constants = {"center": Array(per_column), "scale": Array(per_column, lowest=TINY)}
        return constants | _hidden_layers("hidden", sizes) | _layer("output", sizes[-1], self.n_outputs)


@dataclass(frozen=True, kw_only=True)
class WindowDesign(Design):
    """The window encoder, behind the featurizer that `layout` describes."""

    layout: dict[str, int]
    embedding_size: int
    vector_scale: float = 1.0
    embedding_rate: float = 20.0

    def __post_init__(self) -> None:
        if not self.hidden_sizes:
            raise ValueError("hidden_sizes must hold at least one layer.")

    def checked(self, X: Any, name: str = "X") -> FeatureBatch:
        """`X` as a batch from that featurizer."""
        batch = as_batch(X, name)
        if batch.vocabulary.layout_fields != self.layout:
            raise ValueError(
                f"{name} comes from a differently fitted WindowFeaturizer than the training data did. "
                "Use transform, not fit_transform, on new data."
            )
        return batch

    def shapes(self) -> dict[str, Array]:
        layout, size, width = Layout(**self.layout), self.embedding_size, self.hidden_sizes[0]
        shapes = _layer("encoder.window", layout.window_size * size, width)
        shapes |= _hidden_layers("encoder.hidden", self.hidden_sizes)
        shapes["encoder.embeddings.weight"] = Array((layout.n_word_features, size), np.float32)
        shapes["encoder.contexts.weight"] = Array((layout.n_context_features, size), np.float32)
        if layout.vector_size:
            shapes |= _layer("encoder.projection", layout.vector_size, size) | {"encoder.vector_scale": Array(())}
        if layout.sentence_mean:
            shapes["encoder.sentence.weight"] = Array((size, width), np.float32)
        return shapes

    def widened(self, times: int) -> Self:
        return replace(super().widened(times), embedding_size=times * self.embedding_size)

    def _rows_read_by(self, name: str) -> int:
        return self.layout["window_size"] if name == "encoder.window.weight" else 1


@dataclass(frozen=True, kw_only=True)
class TaggerDesign(WindowDesign):
    module_name = "TaggerModule"

    legal: np.ndarray
    crf: bool

    def shapes(self) -> dict[str, Array]:
        output = _layer("output", self.hidden_sizes[-1], len(self.legal) - 1)
        return super().shapes() | output | {"transitions": Array(self.legal.shape, np.float32)}


@dataclass(frozen=True, kw_only=True)
class PooledDesign(WindowDesign):
    module_name = "PooledModule"

    n_outputs: int

    def shapes(self) -> dict[str, Array]:
        return super().shapes() | _layer("output", 2 * self.hidden_sizes[-1], self.n_outputs)

    def _rows_read_by(self, name: str) -> int:
        return 2 if name == "output.weight" else super()._rows_read_by(name)


# An aspect network says three things of each token: how little nearness it lets pass to the right, and to the left;
# and how much it has to say.
N_GUIDES = 3


@dataclass(frozen=True, kw_only=True)
class AspectDesign(WindowDesign):
    """A token's outputs: a score for each category, the guides, and a vote for each polarity in two roles."""

    module_name = "AspectModule"

    n_categories: int  # 0 for terms
    n_polarities: int

    def shapes(self) -> dict[str, Array]:
        n_outputs = self.n_categories + N_GUIDES + 2 * self.n_polarities
        biases = {"aspect_biases": Array((max(self.n_categories, 1), self.n_polarities), np.float32)}
        return super().shapes() | _layer("output", self.hidden_sizes[-1], n_outputs) | biases


def encoder_inputs(batch: FeatureBatch) -> dict[str, Any]:
    """The fields of a `WindowDesign` that the training batch decides."""
    scale = 1.0
    if batch.word_vectors is not None:
        sample = batch.word_vectors[batch.token_words[:: len(batch.token_words) // _TOKENS_SAMPLED + 1]]
        squares = np.square(sample[sample.any(axis=1)], dtype=np.float64)
        scale = float(_VECTOR_SPREAD / np.sqrt(squares.mean())) if squares.size else scale
    return {"layout": batch.layout._asdict(), "vector_scale": scale}


def _layer(name: str, n_inputs: int, n_outputs: int) -> dict[str, Array]:
    return {f"{name}.weight": Array((n_inputs, n_outputs), np.float32), f"{name}.bias": Array((n_outputs,), np.float32)}


def _hidden_layers(name: str, sizes: Sequence[int]) -> dict[str, Array]:
    layers = (_layer(f"{name}.layers.{depth}", *pair) for depth, pair in enumerate(pairwise(sizes)))
    return {key: shape for layer in layers for key, shape in layer.items()}
