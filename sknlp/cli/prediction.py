"""`sknlp predict`."""

import io
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from sknlp.cli import writers
from sknlp.cli.data import Reading
from sknlp.io import is_column_file
from sknlp.report.unwrapping import as_recognizer

_SIZE_OF_BATCH = 200_000


class _Input(io.BufferedIOBase):
    """Standard input that calls `before_read` first, so that answers never wait for more input."""

    name = "standard input"

    def __init__(self, before_read: Any) -> None:
        self.before_read = before_read

    def read1(self, size: int = -1) -> bytes:
        self.before_read()
        return sys.stdin.buffer.read1(size)  # type: ignore[union-attr]

    def readline(self, size: int | None = -1) -> bytes:
        return sys.stdin.buffer.readline(-1 if size is None else size)


def run(model: Any, file: Path | None, reading: Reading, output_format: str, tokens: bool) -> None:
    recognizer = as_recognizer(model)
    tokens = tokens or reading.token_column is not None
    if recognizer is None and (tokens or output_format == "conll"):
        raise ValueError("Column files are for ner models, but this model is a classifier.")
    if file is None and not tokens and output_format == "jsonl" and sys.stdin.isatty():
        return _prompt(model)
    if recognizer and file and file.is_file() and reading.text_column is None:
        tokens = tokens or is_column_file(file, encoding=reading.encoding)
    write = writers.choose(recognizer or model, output_format, tokens)

    rows: list = []
    size = 0

    def flush() -> None:
        nonlocal rows, size
        batch, rows, size = rows, [], 0
        if batch:
            write(batch)
            sys.stdout.flush()

    try:
        for row in reading.unlabelled(file or _Input(flush), tokens):
            rows.append(row)
            size += len(row) + 1
            if size > _SIZE_OF_BATCH:
                flush()
    finally:
        # The rows before a bad line still get their answers.
        flush()


def _prompt(model: Any) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives `input` line editing

    recognizer = as_recognizer(model)
    print("Type a text and press Enter. Ctrl-D ends.", file=sys.stderr)
    with suppress(EOFError):
        while True:
            text = input("> ")
            if recognizer:
                found = [f"{e.label}  {e.text}  {e.score:.2f}" for e in recognizer.predict([text])[0]]
                print("\n".join(found) or "no entities")
            else:
                (label,), (probability,) = writers.classify(model, [text])
                print(model.classes_[label], "" if probability is None else f" {probability:.2f}")
    print(file=sys.stderr)
