"""The feature keys that a featurizer saw in training, and their ids."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sknlp.numeric.hashing import build_index
from sknlp.vectors import Embedder

# Feature ids that every vocabulary starts with.
UNKNOWN, PADDING, _FIRST_ID = range(3)

# A sentence's mean is shorter than a token's embedding, and would learn too slowly beside it.
MEAN_SCALE = 3.5


class Layout(NamedTuple):
    """What a network must know of a fitted featurizer."""

    window_size: int
    sentence_mean: int
    n_word_features: int
    n_context_features: int
    vector_size: int
    checksum: int

    @classmethod
    def of(cls, layout: "Layout | Mapping[str, int]") -> "Layout":
        return cls(**layout) if isinstance(layout, Mapping) else layout

    @property
    def has_contexts(self) -> bool:
        return self.n_context_features > _FIRST_ID


@dataclass(eq=False)
class Vocabulary:
    features: tuple[str, ...]
    word_keys: np.ndarray
    context_keys: np.ndarray
    window_size: int
    vectors: Embedder | None
    n_own_features: int = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.window_size,
            int("sentence" in self.features),
            len(self.word_keys) + _FIRST_ID,
            len(self.context_keys) + _FIRST_ID,
            0 if self.vectors is None else self.vectors.vector_size,
            zlib.crc32(self.context_keys.data, zlib.crc32(self.word_keys.data)),
        )

    @cached_property
    def layout_fields(self) -> dict[str, int]:
        return self.layout._asdict()

    @cached_property
    def has_only_words(self) -> bool:
        """Whether a word's one feature is the word itself."""
        return {"shape", "affixes", "lexicon"}.isdisjoint(self.features)

    @cached_property
    def word_index(self) -> np.ndarray:
        return build_index(self.word_keys, np.arange(len(self.word_keys)) + _FIRST_ID)

    @cached_property
    def context_index(self) -> np.ndarray:
        return build_index(self.context_keys, np.arange(len(self.context_keys)) + _FIRST_ID)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_index")}
