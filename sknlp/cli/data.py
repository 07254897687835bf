"""The options that say how to read a file, declared once, and the choice of reader.

A command takes them all as one argument::

    @app.command()
    @with_reading_options  # or `with_input_options`, for input without labels
    def evaluate(model: Path, data: Path, *, reading: Reading) -> None: ...

- `reading.labelled(path, entities)` gives ``X, y, places``. A place is such as "reviews.csv, line 12".
- `reading.holds_tokens(path)` tells whether a file is plainly a column file, or JSON token lists.
- `reading.unlabelled(source, tokens)` yields a text for each row, or token lists, as they arrive.
- `with reading.table(source) as table` streams the user's whole table: see `sknlp.io.inputs.UserTable`.
- `as_options(message)` names options where the library's errors name parameters.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from typer import Option

from sknlp.io.brat import is_brat
from sknlp.io.conll import find_form, iter_tokens, load_conll
from sknlp.io.headers import ColumnChoice
from sknlp.io.inputs import UserTable, iter_texts, open_input
from sknlp.io.labelled import Collector, Labelled
from sknlp.io.spans import load_spans
from sknlp.io.table import load_table

Command = Callable[..., None]


def _option(description: str, **settings: Any) -> Any:
    return Option(help=description, show_default=False, **settings)


@dataclass(frozen=True)
class Reading:
    """How to read files. Each field is an option, and a parameter of the same name in `sknlp.io`."""

    text_column: Annotated[
        list[str] | None,
        _option("The texts' column: a name, or a position from 0. Repeat it to join several.", metavar="<str>"),
    ] = None
    label_column: Annotated[str | None, _option("The labels' column: a name, or a position from 0.")] = None
    multilabel: Annotated[str | None, _option("The string between several labels in one cell.")] = None
    label_case: Annotated[
        Literal["keep", "merge"] | None, _option("Whether labels that differ only by case are one class.")
    ] = None
    delimiter: Annotated[str | None, _option(r"The string between a table's cells; \t is a tab.")] = None
    header: Annotated[bool | None, _option("Whether a table starts with a header row.")] = None
    sheet: Annotated[str | None, _option("The sheet of a workbook.")] = None
    token_column: Annotated[
        str | None, _option("The tokens' position in a column file, from 0, or their JSON key.")
    ] = None
    tag_column: Annotated[str | None, _option("The tags' position in a column file, from 0, or their JSON key.")] = None
    tag_names: Annotated[
        str | None, _option("The tags that the numbers 0, 1, ... stand for.", metavar="O,B-PER,...")
    ] = None
    offset_unit: Annotated[
        Literal["codepoint", "utf16", "grapheme"] | None, _option("What an export's offsets count.")
    ] = None
    unannotated: Annotated[
        Literal["keep", "skip"] | None, _option("What to do with a long run of unlabelled texts at an export's end.")
    ] = None
    skip_invalid: Annotated[bool, Option("--skip-invalid", help="Skip and count the texts whose spans do not fit.")] = (
        False
    )
    encoding: Annotated[str | None, _option("The file's encoding, if it is not detected.")] = None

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


_OPTIONS = {field.name: field for field in fields(Reading)}
_INPUT_OPTIONS = ("text_column", "delimiter", "header", "sheet", "token_column", "encoding")
_PARAMETER = re.compile(rf"\b({'|'.join(_OPTIONS)})=(True|False|(?=(['\"\w\[-]?)))")


def with_reading_options(command: Command) -> Command:
    """Replace a command's `reading` parameter by every reading option."""
    return _with_options(command, tuple(_OPTIONS))


def with_input_options(command: Command) -> Command:
    """Replace a command's `reading` parameter by the options that input without labels needs."""
    return _with_options(command, _INPUT_OPTIONS)


def _with_options(command: Command, names: tuple[str, ...]) -> Command:
    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        reading = Reading(**{name: options.pop(name) for name in names})
        command(*arguments, reading=reading, **options)

    parameters = [own for own in inspect.signature(command).parameters.values() if own.name != "reading"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for name, field in _OPTIONS.items()
        if name in names
    ]
    # typer reads both of these.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def as_options(message: str) -> str:
    """Rewrite ``text_column='a'`` as ``--text-column 'a'``, ``header=False`` as ``--no-header``, and so on."""

    def rewrite(found: re.Match[str]) -> str:
        name, flag, value_start = found.groups()
        return f"--{'no-' * (flag == 'False')}{name.replace('_', '-')}{' ' * bool(value_start)}"

    return _PARAMETER.sub(rewrite, message)
