"""Readers for tables, column files and annotation exports, which return ``X, y`` as plain lists; and two writers."""

from sknlp.io.conll import write_conll
from sknlp.io.exports import write_spans
from sknlp.io.readers import describe, read_conll, read_opinions, read_spans, read_table

__all__ = ["describe", "read_conll", "read_opinions", "read_spans", "read_table", "write_conll", "write_spans"]
