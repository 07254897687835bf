"""`sknlp predict`."""

import io
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sknlp.base.files import decode_chunks, replacing
from sknlp.encoder.embedding import uncached
from sknlp.io.description import Description, Options, Wanted
from sknlp.io.readers import open_rows
from sknlp.io.sources import open_source
from sknlp.io.table import UserRow, UserTable
from sknlp.models.base import Model
from sknlp.output import Answering, losses, open_table_writer, open_text, open_writer

_TABLE_FORMATS = ("csv", "tsv", "xlsx", "jsonl", "parquet")
_FORMAT_OF_SUFFIX = {f".{name}": name for name in (*_TABLE_FORMATS, "conll")} | {".ndjson": "jsonl"}


@dataclass(frozen=True)
class Request:
    """The options of `sknlp predict`."""

    file: Path | None
    files: Options
    output: Path | None
    output_format: str
    tokens: bool
    whole: bool
    below: float | None
    n_next: int | None


def choose_format(asked: str | None, output: Path | None) -> str:
    by_suffix = _FORMAT_OF_SUFFIX.get(output.suffix.lower()) if output else None
    if output and not asked and not by_suffix:
        raise ValueError(
            f"Cannot tell what to write to {output}: end its name in .csv, .xlsx or .jsonl, or give --format."
        )
    if asked and by_suffix and by_suffix != {"doccano": "jsonl"}.get(asked, asked):
        raise ValueError(f"--format {asked} does not fit the name {output}.")
    return asked or by_suffix or "jsonl"


def run(model: Model, request: Request) -> None:
    files, tokens = request.files, request.tokens or request.files.token_column is not None
    if request.whole and (tokens or files.text_column):
        raise ValueError("--whole reads plain text, so it takes no --tokens, --token-column or --text-column.")
    if (tokens or request.output_format == "conll") and not model.takes_column_files:
        raise ValueError(f"Column files are for ner models, but this model {model.purpose}.")
    is_chosen = request.below is not None or request.n_next is not None
    is_plain = request.output_format == "jsonl" and not (request.output or request.whole or is_chosen)
    if is_plain and request.file is None and not tokens and sys.stdin.isatty():
        return _prompt(model)

    answering = Answering(request.below)
    source: Any = request.file or _Input(answering.flush)
    wanted = Wanted(texts=not tokens, tokens=model.takes_column_files)
    with ExitStack() as stack:
        path = stack.enter_context(replacing(request.output)) if request.output else None
        description, table = (
            _whole(source, files.encoding) if request.whole else stack.enter_context(open_rows(source, wanted, files))
        )
        model = model.suited_to([[]] if description.holds == "tokens" else [""])
        if path and request.output_format in _TABLE_FORMATS:
            if description.sheet and (lost := losses(source)):
                warnings.warn(
                    f"{request.output} gets one sheet's plain values, without the {', '.join(lost)}.", stacklevel=1
                )
            writer = open_table_writer(path, request.output_format, table, model)
        else:
            stream = stack.enter_context(open_text(path)) if path else sys.stdout
            writer = open_writer(stream, request.output_format, model, description)
        write = stack.enter_context(writer)
        if request.n_next:
            from sknlp.report.suggestion import shortlist

            # An encoder's cache would grow with the file.
            with uncached():
                best, n_read = shortlist(model, table.rows, lambda row: row.text, request.n_next)
            answering.answer(model, best, write)
        else:
            answering.answer(model, table.rows, write)
            n_read = answering.n_read
    print(f"Read {description.summary(n_read)}", file=sys.stderr)
    if request.output or is_chosen:
        where = f" to {request.output}" if request.output else ""
        print(f"Wrote {answering.n_written:,} of {n_read:,} rows{where}", file=sys.stderr)


def _whole(source: Any, encoding: str | None) -> tuple[Description, UserTable]:
    with open_source(source) as opened:
        if opened.is_workbook:
            raise ValueError(f"--whole reads a text file, but {opened.name} is a workbook.")
        text = "".join(decode_chunks(opened.stream, opened.name, encoding))
    return Description(opened.name, "one document"), UserTable([], ["text"], iter([UserRow([text], text)]))


class _Input(io.BufferedIOBase):
    """Standard input that calls `before_read` first, so that answers never wait for more input."""

    name = "standard input"

    def __init__(self, before_read: Callable[[], None]) -> None:
        self.before_read = before_read

    def read1(self, size: int = -1) -> bytes:
        self.before_read()
        sys.stdout.flush()
        return sys.stdin.buffer.read1(size)  # type: ignore[union-attr]

    def readline(self, size: int | None = -1) -> bytes:
        return sys.stdin.buffer.readline(-1 if size is None else size)


def _prompt(model: Model) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives `input` line editing

    print("Type a text and press Enter. Ctrl-D ends.", file=sys.stderr)
    with suppress(EOFError):
        while True:
            print(model.in_words(model.answer([input("> ")])))
    print(file=sys.stderr)
