"""Readers for column files, tables and annotation exports. Each returns ``X, y`` as plain lists."""

from sknlp.io.conll import read_conll
from sknlp.io.conll_writer import write_conll
from sknlp.io.span_writer import write_spans
from sknlp.io.spans import read_spans
from sknlp.io.table import read_table

__all__ = ["read_conll", "read_spans", "read_table", "write_conll", "write_spans"]
