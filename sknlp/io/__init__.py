"""Readers for tables, column files and annotation exports, which return ``X, y`` as plain lists; and two writers."""

from importlib import import_module
from typing import Any

from sknlp.io.readers import describe, read_conll, read_opinions, read_spans, read_table

__all__ = ["describe", "read_conll", "read_opinions", "read_spans", "read_table", "write_conll", "write_spans"]


def __getattr__(name: str) -> Any:
    """The writers load on first use, since they check their output against the readers."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("sknlp.output.annotations"), name)
