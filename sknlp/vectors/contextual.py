"""A vector for each token in its context, from a frozen transformer."""

import os
from dataclasses import dataclass, field, replace
from functools import lru_cache
from threading import Lock
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from sknlp.base import stamps
from sknlp.base.migration import migrated, stamped
from sknlp.base.parameters import COUNT, check_parameters, one_of
from sknlp.base.state import public
from sknlp.encoder import embedding, hub
from sknlp.encoder.embedding import Encoded, Encoder
from sknlp.encoder.passages import Passage, document_bounds, in_groups, passages_of
from sknlp.text.documents import Documents
from sknlp.vectors.static import mean_of_known

# torch shares one model's work among the cores, so threads gain nothing by encoding at once.
_encoding = Lock()


class TokenVectors(NamedTuple):
    rows: np.ndarray  # for each token, zero where it has no pieces
    sentences: np.ndarray | None  # the encoder's own embedding of each sentence


class _Setup(NamedTuple):
    """All that a passage's vectors depend on."""

    name: str
    revision: str | None
    fingerprint: str | None
    layer: int
    pooling: str | None
    device: str
    precision: str
    prompt: str


@public
@dataclass(frozen=True)
class ContextualVectors:
    """A frozen Hugging Face encoder, for `WindowFeaturizer(vectors=...)`.

    The model is loaded on first use, and none of its own code is run. A saved pipeline stores the name and
    the revision, or a folder's path and a digest of its files, but not the weights. Each process keeps up to
    2 GiB of encoded text, so that a search encodes each text once.

    Parameters
    ----------
    name : str or path
        A model on the hub, or a folder.
    layer : int, default=None
        The layer to read, from 1. By default, two thirds of the way up. Later layers run only for the
        sentence embedding of a sentence-transformers model.
    device : str, default="auto"
        `"cpu"`, `"cuda"`, or `"auto"` for a GPU if there is one. A saved pipeline asks for no GPU.
    revision : str, default=None
        A branch or commit on the hub. Fitting pins the commit.
    precision : {"auto", "float32"}, default="auto"
        `"auto"` is the fastest arithmetic on this machine that keeps the vectors.

    Examples
    --------
    >>> from sknlp import W2VSentenceVectorizer
    >>> encoder = ContextualVectors("sentence-transformers/all-MiniLM-L6-v2")
    >>> W2VSentenceVectorizer(encoder).fit_transform(["great soup"]).shape
    (1, 384)
    """

    name: str | os.PathLike[str]
    layer: int | None = None
    device: str = "auto"
    revision: str | None = None
    precision: str = "auto"
    # What `pinned` finds out.
    vector_size: int = field(default=0, init=False, repr=False, compare=False)
    pooling: str | None = field(default=None, init=False, repr=False, compare=False)
    prompt: str = field(default="", init=False, repr=False, compare=False)
    fingerprint: str | None = field(default=None, init=False, repr=False, compare=False)
    # Models from format 1 were trained on single sentences, spaced out like token lists.
    reads_documents: bool = field(default=True, init=False, repr=False, compare=False)

    is_contextual: ClassVar[Literal[True]] = True

    def __sklearn_clone__(self) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return stamped(vars(self) | {"name": os.fspath(self.name), "device": "cpu" if self.device == "cpu" else "auto"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrated(type(self), state))

    def pinned(self) -> Self:
        """The copy that a fitted model keeps, which stands for exactly one model and layer."""
        check_parameters(self, {"layer": COUNT.or_else(None), "precision": one_of("auto", "float32")})
        name = hub.locate(self.name)
        stamp = hub.folder_stamp(name)
        revision, depth, width, settings = _describe(name, self.revision, stamp)
        layer = int(self.layer or max(1, round(2 * depth / 3)))
        if layer > depth:
            raise ValueError(f"layer must be from 1 to {depth} for {name}, got {layer}.")
        pinned = replace(self, name=name, layer=layer, revision=revision)
        vars(pinned).update(
            vector_size=width, pooling=settings.pooling, prompt=settings.prompt, fingerprint=stamps.fingerprint(stamp)
        )
        return pinned

    def embed(self, documents: Documents, *, sentences: bool = False) -> TokenVectors:
        """A float16 row for each token, read with its whole document.

        With `sentences`, each sentence is read alone, and also gets a float32 row of length 1.
        """
        if not self.vector_size:
            return self.pinned().embed(documents, sentences=sentences)
        if not self.reads_documents:
            documents = Documents.of_sentences(documents.tokens, documents.sentence_bounds)
        bounds = documents.sentence_bounds if sentences or documents.texts else document_bounds(documents)
        places: dict[Passage, list[int]] = {}
        for number, passage in enumerate(passages_of(documents, bounds)):
            if passage.tokens:
                places.setdefault(passage, []).append(number)

        rows = np.empty((bounds[-1], self.vector_size), np.float16)
        wholes = np.zeros((len(bounds) - 1, self.vector_size), np.float32) if sentences else None
        setup = self._setup(sentences)
        missing = []

        def place(passage: Passage, encoded: Encoded) -> None:
            for number in places[passage]:
                rows[bounds[number] : bounds[number + 1]] = encoded.tokens
                if wholes is not None:
                    wholes[number] = encoded.whole

        with _encoding:
            for passage in places:
                if encoded := embedding.recall((setup, passage)):
                    place(passage, encoded)
                else:
                    missing.append(passage)
            with in_groups("Encoding", [len(passage.tokens) for passage in missing]) as groups:
                for numbers, advance in groups:
                    group = [missing[number] for number in numbers]
                    for passage, encoded in zip(group, _load_encoder(setup).encode(group, advance), strict=True):
                        embedding.remember((setup, passage), encoded)
                        place(passage, encoded)
        return TokenVectors(rows, wholes)

    def sentence_means(self, documents: Documents, needs_a_word: bool = False) -> np.ndarray:
        """Like `WordVectors.sentence_means`."""
        rows = self.embed(documents).rows.astype(np.float32)
        is_known, words = np.asarray(rows.any(axis=1)), documents.tokens if needs_a_word else None
        return mean_of_known(rows, is_known, np.arange(len(rows)), documents.sentence_bounds, words)

    def _setup(self, sentences: bool) -> _Setup:
        name, pooling = os.fspath(self.name), self.pooling if sentences else None
        fingerprint = stamps.fingerprint(hub.folder_stamp(name))
        if self.fingerprint and not fingerprint:
            raise FileNotFoundError(f"This model needs the encoder that was in {name}: put that folder back.")
        if self.fingerprint and fingerprint != self.fingerprint:
            raise ValueError(
                f"The encoder in {name} has changed since this model was fitted on it. "
                "Put the earlier files back, or fit the model again."
            )
        assert self.layer is not None
        return _Setup(name, self.revision, fingerprint, self.layer, pooling, self.device, self.precision, self.prompt)


@lru_cache(maxsize=16)
def _describe(
    name: str, revision: str | None, stamp: stamps.Stamp
) -> tuple[str | None, int, int, hub.SentenceSettings]:
    """A model's commit, depth, width and way of embedding sentences."""
    config, commit = hub.load_config(name, revision), hub.commit_of(name, revision)
    if not (hasattr(config, "num_hidden_layers") and hasattr(config, "hidden_size")):
        raise ValueError(f"{name!r} is a {config.model_type} model, not a text encoder with one stack of layers.")
    return commit, config.num_hidden_layers, config.hidden_size, hub.sentence_settings(name, commit)


@lru_cache(maxsize=2)
def _load_encoder(setup: _Setup) -> Encoder:
    return Encoder(setup.name, setup.revision, setup.layer, setup.pooling, setup.device, setup.precision, setup.prompt)
