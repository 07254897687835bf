"""For each class by name, a function that changes its format 1 state in place."""

from collections.abc import Callable
from typing import Any


def _contextual_vectors(state: dict[str, Any]) -> None:
    state.update(precision="float32", reads_documents=False, pooling=None, fingerprint=None)


FROM_FORMAT_1: dict[str, Callable[[dict[str, Any]], None]] = {"ContextualVectors": _contextual_vectors}
