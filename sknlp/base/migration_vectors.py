"""For each class by name, a function that changes its format 1 state in place."""

from collections.abc import Callable
from typing import Any

FROM_FORMAT_1: dict[str, Callable[[dict[str, Any]], None]] = {}
