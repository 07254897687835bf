"""From a transformer's hidden states to vectors for tokens and for whole passages, and the cache of those."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from sknlp.base.progress import Advance
from sknlp.encoder import hub
from sknlp.encoder.passages import Passage, align
from sknlp.numeric.ragged import expand, sum_rows

if TYPE_CHECKING:
    from torch import Tensor

_MOST_CACHED_BYTES = 2 << 30
_BYTES_AROUND_ARRAYS = 600
# By the names that sentence-transformers gives them. Their scale is lost when the result is normalised.
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(len(states)) + 1),
}


class Encoded(NamedTuple):
    """A passage's float16 vectors, each of length 1."""

    tokens: np.ndarray
    whole: np.ndarray


class Encoder:
    """Reads tokens at `layer`. A passage is the `pooling` of the last layer, or without one the mean of `layer`."""

    def __init__(
        self,
        name: str,
        revision: str | None,
        layer: int,
        pooling: str | None,
        device: str,
        precision: str,
        prompt: str = "",
    ) -> None:
        from sknlp.encoder.runner import Runner

        loaded = hub.load_encoder(name, revision, None if pooling else layer)
        settings = hub.sentence_settings(name, revision)
        loaded = loaded._replace(length_limit=settings.length_limit or loaded.length_limit)
        # A space at the prompt's end belongs to the text's first piece.
        self._runner, self._opening = Runner(loaded, device, precision, prompt.rstrip()), prompt[len(prompt.rstrip()) :]
        self._pools_prompt = settings.pools_prompt or not prompt
        self._layer, self._runs_on = layer, pooling is not None
        self._pool = _POOLINGS.get(pooling or "mean", _POOLINGS["mean"])

    def encode(self, passages: Sequence[Passage], advance: Advance) -> list[Encoded]:
        """A token is the sum of its pieces, layer-normed. `advance` gets shares of the work."""
        aligned, width = align(self._runner.tokenizer, passages, opening=self._opening), self._runner.config.hidden_size
        sequences = [pieces.ids for pieces in aligned]
        states = [np.empty((len(ids), width), np.float32) for ids in sequences]
        wholes = np.zeros((len(passages), width), np.float32)
        windows = self._runner.run(sequences, self._read, advance, output_hidden_states=self._runs_on)
        for window, layers in windows:
            states[window.sequence][window.kept] = layers[0][window.kept_here]
            first = 0 if self._pools_prompt else window.kept_here.start
            wholes[window.sequence] += window.n_kept * self._pool(layers[-1][first : len(window.ids)])

        encoded = []
        for pieces, piece_states, whole in zip(aligned, states, wholes, strict=True):
            tokens = sum_rows(piece_states, *expand(pieces.starts, pieces.ends), 0.0)
            tokens -= tokens.mean(axis=1, keepdims=True)
            encoded.append(Encoded(_unit_length(tokens), _unit_length(whole)))
        return encoded

    def _read(self, output: Any) -> list["Tensor"]:
        """The layer for tokens, and last the layer for pooling."""
        if self._runs_on:
            return [output.hidden_states[self._layer], output.last_hidden_state]
        return [output.last_hidden_state]


def _unit_length(rows: np.ndarray) -> np.ndarray:
    """What has no pieces keeps its row of zeros."""
    return (rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)).astype(np.float16)


def _size(encoded: Encoded) -> int:
    return encoded.tokens.nbytes + encoded.whole.nbytes + _BYTES_AROUND_ARRAYS


# The passages that this process has encoded, so that a search encodes each of them once.
_passages: LRUCache[Hashable, Encoded] = LRUCache(_MOST_CACHED_BYTES, _size)
_lock = Lock()
_is_remembering = ContextVar("is_remembering", default=True)


@contextmanager
def uncached() -> Iterator[None]:
    """Add nothing to the cache, for text that is read only once. What the cache holds is still used."""
    outer = _is_remembering.set(False)
    try:
        yield
    finally:
        _is_remembering.reset(outer)


def recall(key: Hashable) -> Encoded | None:
    with _lock:
        return _passages.get(key)


def remember(key: Hashable, encoded: Encoded) -> None:
    if _is_remembering.get() and _size(encoded) <= _passages.maxsize:
        with _lock:
            _passages[key] = encoded
