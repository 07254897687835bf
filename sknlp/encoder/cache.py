"""The passages that this process has encoded, so that a search encodes each of them once."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TYPE_CHECKING

from cachetools import LRUCache

if TYPE_CHECKING:
    from sknlp.encoder.embedding import Encoded

_MOST_BYTES = 2 << 30
_BYTES_AROUND_ARRAYS = 600


def _size(encoded: "Encoded") -> int:
    return encoded.tokens.nbytes + encoded.whole.nbytes + _BYTES_AROUND_ARRAYS


_passages: "LRUCache[Hashable, Encoded]" = LRUCache(_MOST_BYTES, _size)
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


def recall(key: Hashable) -> "Encoded | None":
    with _lock:
        return _passages.get(key)


def remember(key: Hashable, encoded: "Encoded") -> None:
    if _is_remembering.get() and _size(encoded) <= _passages.maxsize:
        with _lock:
            _passages[key] = encoded
