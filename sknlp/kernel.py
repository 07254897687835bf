"""How inner loops are compiled.

The hot loops index whole arrays, since each row view costs an atomic reference count, and cast indices to
unsigned, which drops the check for negative ones.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the result on disk if any folder is writable."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return njit(**_OPTIONS)(function)
