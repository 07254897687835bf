"""`sknlp predict`."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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


def choose_format(asked: str | None, output: Path | None) -> str:
    by_suffix = _FORMAT_OF_SUFFIX.get(output.suffix.lower()) if output else None
    if output and not asked and not by_suffix:
        raise ValueError(
            f"Cannot tell what to write to {output}: end its name in .csv, .xlsx or .jsonl, or give --format."
        )
    if asked and by_suffix and by_suffix != {"doccano": "jsonl"}.get(asked, asked):
        raise ValueError(f"--format {asked} does not fit the name {output}.")
    return asked or by_suffix or "jsonl"


def run(
    model: Model,
    file: Path | None,
    files: Options,
    output: Path | None,
    output_format: str,
    *,
    tokens: bool,
    whole: bool,
    below: float | None,
    best: int | None,
) -> None:
    tokens = tokens or files.token_column is not None
    if whole and (tokens or files.text_column):
        raise ValueError("--whole reads plain text, so it takes no --tokens, --token-column or --text-column.")
    if (tokens or output_format == "conll") and not model.takes_column_files:
        raise ValueError(f"Column files are for ner models, but this model {model.purpose}.")
    is_chosen = below is not None or best is not None
    is_plain = output_format == "jsonl" and not (output or whole or is_chosen)
    if is_plain and file is None and not tokens and sys.stdin.isatty():
        return _prompt(model)

    answering = Answering(below)
    source: Any = file or _Input(answering.flush)
    wanted = Wanted(texts=not tokens, tokens=model.takes_column_files)
    with ExitStack() as stack:
        path = stack.enter_context(replacing(output)) if output else None
        opened = _whole(source, files.encoding) if whole else open_rows(source, wanted, files)
        description, table = stack.enter_context(opened)
        model = model.suited_to([[]] if description.holds == "tokens" else [""])
        if path and output_format in _TABLE_FORMATS:
            if description.sheet and (lost := losses(source)):
                warnings.warn(f"{output} gets one sheet's plain values, without the {', '.join(lost)}.", stacklevel=1)
            writer = open_table_writer(path, output_format, table, model)
        else:
            stream = stack.enter_context(open_text(path)) if path else sys.stdout
            writer = open_writer(stream, output_format, model, description)
        write = stack.enter_context(writer)
        if best:
            from sknlp.report.suggestion import shortlist

            # An encoder's cache would grow with the file.
            with uncached():
                rows, n_read = shortlist(model, table.rows, lambda row: row.text, best)
            answering.answer(model, rows, write)
        else:
            answering.answer(model, table.rows, write)
            n_read = answering.n_read
    print(f"Read {description.summary(n_read)}", file=sys.stderr)
    if output or is_chosen:
        where = f" to {output}" if output else ""
        print(f"Wrote {answering.n_written:,} of {n_read:,} rows{where}", file=sys.stderr)


@contextmanager
def _whole(source: Any, encoding: str | None) -> Iterator[tuple[Description, UserTable]]:
    with open_source(source) as opened:
        if opened.is_workbook:
            raise ValueError(f"--whole reads a text file, but {opened.name} is a workbook.")
        text = "".join(decode_chunks(opened.stream, opened.name, encoding))
    yield Description(opened.name, "one document"), UserTable([], ["text"], iter([UserRow([text], text)]))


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
