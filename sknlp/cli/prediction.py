"""`sknlp predict`."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sknlp.base.files import replacing
from sknlp.cli.data import Reading
from sknlp.cli.predictors import Entities, Labels, Predictor, Tags
from sknlp.cli.tables import open_table_writer, open_text
from sknlp.cli.writers import Write, open_writer
from sknlp.io.inputs import UserRow, UserTable
from sknlp.io.sources import open_source
from sknlp.report.splits import take
from sknlp.unwrapping import as_recognizer

_SIZE_OF_BATCH = 200_000
# A row's other cells wait in memory with it.
_LEAST_SIZE_OF_ROW = 10
_TABLE_FORMATS = ("csv", "tsv", "xlsx", "jsonl")
_FORMAT_OF_SUFFIX = {f".{name}": name for name in (*_TABLE_FORMATS, "conll")} | {".ndjson": "jsonl"}


@dataclass(frozen=True)
class Request:
    """The options of `sknlp predict`."""

    file: Path | None
    reading: Reading
    output: Path | None
    output_format: str
    tokens: bool
    whole: bool
    below: float | None


def choose_format(asked: str | None, output: Path | None) -> str:
    by_suffix = _FORMAT_OF_SUFFIX.get(output.suffix.lower()) if output else None
    if output and not asked and not by_suffix:
        raise ValueError(
            f"Cannot tell what to write to {output}: end its name in .csv, .xlsx or .jsonl, or give --format."
        )
    if asked and by_suffix and by_suffix != {"doccano": "jsonl"}.get(asked, asked):
        raise ValueError(f"--format {asked} does not fit the name {output}.")
    return asked or by_suffix or "jsonl"


def run(model: Any, request: Request) -> None:
    predictor = _choose_predictor(model, request)
    is_plain = request.output_format == "jsonl" and not (request.output or request.whole) and request.below is None
    if is_plain and request.file is None and not isinstance(predictor, Tags) and sys.stdin.isatty():
        return _prompt(predictor)

    batches = _Batches(predictor, request.below)
    source: Any = request.file or _Input(batches.flush)
    with ExitStack() as stack:
        path = stack.enter_context(replacing(request.output)) if request.output else None
        rows: Iterable
        writer: AbstractContextManager[Write]
        if path and request.output_format in _TABLE_FORMATS:
            is_table = not request.whole and not isinstance(predictor, Tags)
            table = (
                stack.enter_context(request.reading.table(source))
                if is_table
                else _as_table(source, request, predictor)
            )
            rows, writer = table.rows, open_table_writer(path, request.output_format, table, predictor)
        else:
            stream = stack.enter_context(open_text(path)) if path else sys.stdout
            rows, writer = _inputs(source, request, predictor), open_writer(stream, request.output_format, predictor)
        batches.answer(rows, stack.enter_context(writer))
    if request.output or request.below is not None:
        where = f" to {request.output}" if request.output else ""
        print(f"Wrote {batches.n_written:,} of {batches.n_read:,} rows{where}", file=sys.stderr)


def _choose_predictor(model: Any, request: Request) -> Predictor:
    tokens = request.tokens or request.reading.token_column is not None
    if request.whole and (tokens or request.reading.text_column):
        raise ValueError("--whole reads plain text, so it takes no --tokens, --token-column or --text-column.")
    if recognizer := as_recognizer(model):
        tokens = tokens or bool(request.file and not request.whole and request.reading.holds_tokens(request.file))
        needs_entities = request.below is not None or request.output_format in ("doccano", "label-studio")
        return Tags(recognizer, needs_entities) if tokens else Entities(recognizer)
    if tokens or request.output_format == "conll":
        raise ValueError("Column files are for ner models, but this model is a classifier.")
    if request.below is not None and not hasattr(model, "predict_proba"):
        raise ValueError("--below needs probabilities, and this model gives none.")
    return Labels(model)


def _inputs(source: Path | BinaryIO, request: Request, predictor: Predictor) -> Iterator:
    """Texts, or token lists."""
    if not request.whole:
        yield from request.reading.unlabelled(source, isinstance(predictor, Tags))
        return
    with open_source(source) as opened:
        if opened.is_workbook:
            raise ValueError(f"--whole reads a text file, but {opened.name} is a workbook.")
        yield "".join(opened.chunks(request.reading.encoding))


def _as_table(source: Path | BinaryIO, request: Request, predictor: Predictor) -> UserTable:
    """Input that is no table, as one with a single column."""
    as_cell = " ".join if isinstance(predictor, Tags) and request.output_format != "jsonl" else lambda row: row
    return UserTable(
        "lines", None, [], None, 1, (UserRow([as_cell(row)], row) for row in _inputs(source, request, predictor))
    )


class _Batches:
    """Gathers rows, and writes their answers a batch at a time."""

    def __init__(self, predictor: Predictor, below: float | None) -> None:
        self._predictor, self._below = predictor, below
        self._rows: list = []
        self._size = self.n_read = self.n_written = 0

    def answer(self, rows: Iterable, write: Write) -> None:
        self._write = write
        try:
            for row in rows:
                self._rows.append(row)
                self._size += len(row.text if type(row) is UserRow else row) + _LEAST_SIZE_OF_ROW
                if self._size > _SIZE_OF_BATCH:
                    self.flush()
        finally:
            # The rows before a bad line still get their answers.
            self.flush()

    def flush(self) -> None:
        rows, self._rows, self._size = self._rows, [], 0
        if not rows:
            return
        inputs = [row.text for row in rows] if isinstance(rows[0], UserRow) else rows
        answers = self._predictor.predict(inputs)
        self.n_read += len(rows)
        if self._below is not None:
            kept = [n for n, answer in enumerate(answers) if self._is_unsure(inputs[n], answer, self._below)]
            rows, answers = take(rows, kept), take(answers, kept)
        self._write(rows, answers)
        self.n_written += len(rows)
        sys.stdout.flush()

    def _is_unsure(self, row: str | list[str], answer: Any, below: float) -> bool:
        confidence = self._predictor.confidence(answer)
        return confidence is not None and confidence < below and bool("".join(row).strip())


class _Input(io.BufferedIOBase):
    """Standard input that calls `before_read` first, so that answers never wait for more input."""

    name = "standard input"

    def __init__(self, before_read: Callable[[], None]) -> None:
        self.before_read = before_read

    def read1(self, size: int = -1) -> bytes:
        self.before_read()
        return sys.stdin.buffer.read1(size)  # type: ignore[union-attr]

    def readline(self, size: int | None = -1) -> bytes:
        return sys.stdin.buffer.readline(-1 if size is None else size)


def _prompt(predictor: Labels | Entities) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives `input` line editing

    print("Type a text and press Enter. Ctrl-D ends.", file=sys.stderr)
    with suppress(EOFError):
        while True:
            print(predictor.in_words(predictor.predict([input("> ")])[0]))
    print(file=sys.stderr)
