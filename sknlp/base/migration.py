"""The model format's version, and how the state that earlier formats saved becomes today's."""

from collections.abc import Callable
from typing import Any

from sknlp.base import migration_classify, migration_vectors

FORMAT_VERSION = 2

State = dict[str, Any]


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, but this sknlp reads up to {FORMAT_VERSION}: "
            "upgrade sknlp to open it."
        )


def stamped(state: State) -> State:
    """`state` as it is saved."""
    return state | {"_format_version": FORMAT_VERSION}


def migrated(cls: type, saved: State) -> State:
    """The state that `saved` stands for today. Only estimators named their version in format 1."""
    state = dict(saved)
    version = state.pop("_format_version", 1)
    check_format(version)
    if version == 1:
        for parent in cls.__mro__:
            if parent.__name__ in _FROM_FORMAT_1:
                _FROM_FORMAT_1[parent.__name__](state)
    return state


_FROM_FORMAT_1: dict[str, Callable[[State], None]] = {
    **migration_classify.FROM_FORMAT_1,
    **migration_vectors.FROM_FORMAT_1,
}
