"""The reader that a file needs, under one set of options."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sknlp.base.inputs import holds_texts
from sknlp.base.labelled import Labelled
from sknlp.io.brat import is_brat
from sknlp.io.conll import find_form, iter_tokens, load_conll
from sknlp.io.headers import ColumnChoice
from sknlp.io.inputs import UserTable, iter_texts, open_input
from sknlp.io.labelled import Collector
from sknlp.io.labels import LabelCase, merge_spellings
from sknlp.io.spans import load_spans
from sknlp.io.table import load_table


@dataclass(frozen=True)
class Files:
    """Each field is the readers' parameter of that name."""

    text_column: list[str] | None = None
    label_column: str | None = None
    multilabel: str | None = None
    label_case: Any = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    token_column: str | None = None
    tag_column: str | None = None
    tag_names: str | None = None
    offset_unit: Any = None
    unannotated: Any = None
    skip_invalid: bool = False
    encoding: str | None = None

    def corpus(
        self, paths: Sequence[Path], dev: Path | None, entities: bool
    ) -> tuple[Labelled | None, Labelled | None]:
        """The samples of `paths`, joined, and those of `dev`, with labels of one form."""
        files = [*paths, dev] if dev else [*paths]
        parts = [self.labelled(path, entities) for path in files]
        for path, part in zip(files, parts, strict=True):
            if holds_texts(part.X) != holds_texts(parts[0].X):
                raise ValueError(
                    f"{files[0]} and {path} must be of one kind: both tokens with tags, or both span exports."
                )
        if len(parts) > 1 and not entities:
            parts = _with_alike_labels(parts, self.label_case, ", ".join(map(str, files)))
        held_out = parts.pop() if dev else None
        return Labelled.join(parts) if parts else None, held_out

    def all_rows(self, path: Path, may_be_tokens: bool) -> list:
        """The rows that have text. The options for tables need not fit a plain text file beside the labelled data."""
        tokens = may_be_tokens and Files(token_column=self.token_column, encoding=self.encoding).holds_tokens(path)
        own = self
        with suppress(ValueError), Files().table(path) as table:
            own = Files() if table.kind == "lines" and not tokens else self
        if not (rows := [row for row in own.unlabelled(path, tokens) if "".join(row).strip()]):
            raise ValueError(f"{path} holds no text.")
        return rows

    def labelled(self, path: Path, entities: bool) -> Labelled:
        """Read texts and classes or, with `entities`, tokens and tags or texts and spans."""
        return self._load(path, entities).with_places()

    def _load(self, path: Path, entities: bool) -> Collector:
        if not entities:
            if self.label_column is None and self.delimiter is None and self._form(path) == "tagged":
                raise ValueError(f"{path} holds tokens and tags, for ner. If it is a table, pass label_column=.")
            return load_table(
                path,
                ColumnChoice.of(self._text_columns(), _column(self.label_column), self.header),
                self.multilabel,
                self.label_case,
                self.unannotated,
                self._delimiter(),
                self.sheet,
                self.encoding,
            )
        form = self._form(path)
        names_keys = self.token_column is not None or self.tag_column is not None
        if is_brat(path) or (form and not names_keys and (form == "records" or self.text_column)):
            return load_spans(
                path,
                self.offset_unit,
                self._text_columns(),
                self.unannotated,
                self.skip_invalid,
                self.label_case,
                self.encoding,
            )
        # The names may be pasted as a Python or JSON list.
        tag_names = self.tag_names and [name.strip(" '\"") for name in self.tag_names.strip("[]").split(",")]
        return load_conll(path, _column(self.token_column), _column(self.tag_column), tag_names, self.encoding)

    def holds_tokens(self, path: Path) -> bool:
        """Tell whether the options, or a positive sign in the file, say that it holds tokens and not texts."""
        if self.token_column is not None or self.text_column or self.delimiter:
            return self.token_column is not None
        return path.is_file() and self._form(path) in ("tagged", "tokens")

    def unlabelled(self, source: Path | BinaryIO, tokens: bool = False) -> Iterator[Any]:
        """Yield one text for each row, "" for an empty one, or with `tokens` the tokens of each sentence."""
        if tokens:
            return iter_tokens(source, token_column=_column(self.token_column), encoding=self.encoding)
        return iter_texts(source, **self._table_options())

    def table(self, source: Path | BinaryIO) -> AbstractContextManager[UserTable]:
        """Open the same rows as `unlabelled`, with all their cells."""
        return open_input(source, **self._table_options())

    def _table_options(self) -> dict[str, Any]:
        return {
            "text_column": self._text_columns(),
            "delimiter": self._delimiter(),
            "header": self.header,
            "sheet": self.sheet,
            "encoding": self.encoding,
        }

    def _form(self, path: Path) -> str | None:
        # Looking into a pipe would use up its first rows.
        return find_form(path, encoding=self.encoding) if path.is_file() and not is_brat(path) else None

    def _text_columns(self) -> Any:
        return list(map(_column, self.text_column)) if self.text_column else None

    def _delimiter(self) -> str | None:
        return "\t" if self.delimiter == r"\t" else self.delimiter


def _column(name: str | None) -> str | int | None:
    return int(name) if name and name.removeprefix("-").isdecimal() else name


def _with_alike_labels(parts: list[Labelled], label_case: LabelCase, name: str) -> list[Labelled]:
    """Each file was read alone: they may differ in a label's spelling, or in giving numbers, strings or lists."""
    lists = [[row if isinstance(row, list) else [row] for row in part.y] for part in parts]
    labels = [label for rows in lists for row in rows for label in row]
    if any(isinstance(label, str) for label in labels):
        spelled = merge_spellings(Counter(map(str, labels)), label_case, name)
        lists = [[[spelled[str(label)] for label in row] for row in rows] for rows in lists]
    several = any(isinstance(row, list) for part in parts for row in part.y)
    return [
        part._replace(y=rows if several else [row[0] for row in rows]) for part, rows in zip(parts, lists, strict=True)
    ]
