"""Pretrained vectors, for the `vectors=` parameter."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from sknlp.base.stamps import Stamp, file_stamp
from sknlp.encoder.embedding import uncached
from sknlp.encoder.hub import folder_stamp
from sknlp.vectors.contextual import ContextualVectors
from sknlp.vectors.static import WordVectors

__all__ = ["ContextualVectors", "Embedder", "WordVectors", "is_keyed_vectors", "resolve", "source_stamp", "uncached"]

# What a fitted transformer holds. `is_contextual` tells which.
Embedder = WordVectors | ContextualVectors


def is_keyed_vectors(vectors: Any) -> bool:
    return hasattr(vectors, "index_to_key") and hasattr(vectors, "vectors")


def source_stamp(vectors: Any) -> Stamp:
    """The stamp of the files that fitting with `vectors=` would read, if there are any."""
    if isinstance(vectors, ContextualVectors):
        return folder_stamp(os.fspath(vectors.name))
    return file_stamp(vectors) if isinstance(vectors, str | os.PathLike) else ()


@lru_cache(maxsize=2)
def _load(path: Path, stamp: Stamp) -> WordVectors:
    return WordVectors.load(path)


def resolve(vectors: Any) -> Embedder | None:
    """Whatever `vectors=` was given, in the form that a fitted transformer keeps."""
    if vectors is None or isinstance(vectors, WordVectors):
        return vectors
    if isinstance(vectors, ContextualVectors):
        return vectors.pinned()
    if isinstance(vectors, str | os.PathLike):
        return _load(Path(vectors).absolute(), file_stamp(vectors))
    if is_keyed_vectors(vectors):
        return WordVectors(vectors.index_to_key, vectors.vectors)
    raise ValueError(
        "vectors must be WordVectors, ContextualVectors, gensim KeyedVectors (a model's .wv), a path or None, "
        f"got {type(vectors).__name__}."
    )
