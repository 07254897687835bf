"""A vector for each token in its sentence, from a frozen transformer."""

import os
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sknlp.base.parameters import COUNT, check_parameters
from sknlp.base.state import public
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.documents import Documents
from sknlp.vectors import hub
from sknlp.vectors.embedder import TokenVectors
from sknlp.vectors.formats import file_stamp

if TYPE_CHECKING:
    from sknlp.vectors.encoder import Encoder

CACHE_BYTES = 2 << 30
_BYTES_PER_ENTRY = 400
_SENTENCES_PER_CALL = 2000


class _Cache(OrderedDict):
    """Encoded sentences; the least recently used go once they take more than `CACHE_BYTES`."""

    size = 0

    def add(self, key: object, vectors: np.ndarray) -> None:
        self[key] = vectors
        self.size += vectors.nbytes + _BYTES_PER_ENTRY
        while self.size > CACHE_BYTES:
            self.size -= self.popitem(last=False)[1].nbytes + _BYTES_PER_ENTRY


_cache = _Cache()
_encoding = RLock()


@lru_cache(maxsize=2)
def _load_encoder(name: str, revision: str | None, layer: int, stamp: object, device: str) -> "Encoder":
    hub.require("transformers")
    from sknlp.vectors.encoder import Encoder

    return Encoder(name, revision, layer, device)


@public
@dataclass(frozen=True)
class ContextualVectors:
    """A frozen Hugging Face encoder, for `WindowFeaturizer(vectors=...)`.

    The model is loaded on first use, and none of its own code is run. A saved pipeline stores the name
    and the revision, not the weights. Each process keeps up to 2 GiB of encoded sentences, so that a
    search encodes each sentence once.

    Parameters
    ----------
    name : str or path
        A model on the hub, or a folder.
    layer : int, default=None
        The layer to read, from 1; later layers are not run. By default, two thirds of the way up.
    device : str, default="auto"
        `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one. A saved pipeline asks for no GPU.
    revision : str, default=None
        A branch or commit on the hub. Fitting pins the commit.
    """

    name: str | os.PathLike[str]
    layer: int | None = None
    device: str = "auto"
    revision: str | None = None
    vector_size: int = field(default=0, init=False, repr=False, compare=False)

    def __sklearn_clone__(self) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"name": os.fspath(self.name), "device": "cpu" if self.device == "cpu" else "auto"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _pinned(self) -> Self:
        """A copy that names exactly one model and layer."""
        check_parameters(self, {"layer": COUNT.or_else(None)})
        name = os.fspath(Path(self.name).resolve() if Path(self.name).is_dir() else self.name)
        revision, depth, width = _describe(name, self.revision, file_stamp(name))
        layer = int(self.layer or max(1, round(2 * depth / 3)))
        if layer > depth:
            raise ValueError(f"layer must be from 1 to {depth} for {name}, got {layer}.")
        pinned = replace(self, name=name, layer=layer, revision=revision)
        vars(pinned)["vector_size"] = width
        return pinned

    is_contextual = True

    def embed(self, documents: Documents, *, fold_digits: bool = False, sentences: bool = False) -> TokenVectors:
        return TokenVectors(self._encode(documents.tokens.to_rows(documents.sentence_bounds)))

    def _encode(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """One float16 row for each token, flat."""
        model = (os.fspath(self.name), self.revision, self.layer, file_stamp(self.name))
        places: dict[tuple[str, ...], list[int]] = {}
        bounds = bounds_of(lengths(sentences))
        for start, sentence in zip(bounds.tolist(), sentences, strict=False):
            places.setdefault(tuple(sentence), []).append(start)
        places.pop((), None)
        flat = np.empty((bounds[-1], self.vector_size), np.float16)

        def place(sentence: tuple[str, ...], vectors: np.ndarray) -> None:
            for start in places.pop(sentence):
                flat[start : start + len(sentence)] = vectors

        with _encoding:
            for sentence in [sentence for sentence in places if (model, sentence) in _cache]:
                _cache.move_to_end((model, sentence))
                place(sentence, _cache[model, sentence])
            missing = sorted(places, key=len)
            for first in range(0, len(missing), _SENTENCES_PER_CALL):
                group = missing[first : first + _SENTENCES_PER_CALL]
                encoded = _load_encoder(*model, self.device).encode(group)
                for sentence, vectors in zip(group, encoded, strict=True):
                    _cache.add((model, sentence), vectors)
                    place(sentence, vectors)
        return flat


@lru_cache(maxsize=16)
def _describe(name: str, revision: str | None, stamp: object) -> tuple[str | None, int, int]:
    config = hub.load_config(name, revision)
    return hub.commit_of(name, revision), config.num_hidden_layers, config.hidden_size
