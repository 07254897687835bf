"""The options that say how to read a file, and the choice of reader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sknlp import io


def _column(name: str | None) -> str | int | None:
    return int(name) if name and name.removeprefix("-").isdecimal() else name


class Reading(NamedTuple):
    text_column: str | None
    label_column: str | None
    token_column: int | None
    tag_column: int | None
    offset_unit: Any
    header: bool | None
    sheet: str | None
    encoding: str | None

    def _table_options(self) -> dict[str, Any]:
        column = _column(self.text_column)
        return {"text_column": column, "header": self.header, "sheet": self.sheet, "encoding": self.encoding}

    def labelled(self, path: Path, entities: bool) -> tuple[list, list]:
        if not entities:
            if self.label_column is None and io.is_column_file(path, encoding=self.encoding):
                raise ValueError(f"{path} holds tokens and tags, for ner. If it is a table, pass label_column=.")
            return io.read_table(path, label_column=_column(self.label_column), **self._table_options())
        if io.is_span_export(path, encoding=self.encoding):
            return io.read_spans(
                path, offset_unit=self.offset_unit, text_column=self.text_column, encoding=self.encoding
            )
        return io.read_conll(path, token_column=self.token_column, tag_column=self.tag_column, encoding=self.encoding)

    def unlabelled(self, source: Any, tokens: bool) -> Iterator:
        if tokens:
            return io.iter_tokens(source, token_column=self.token_column, encoding=self.encoding)
        return io.iter_texts(source, **self._table_options())
