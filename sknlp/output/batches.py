"""Answering rows as they arrive, in flat memory."""

from collections.abc import Iterable

import numpy as np

from sknlp.base.inputs import take
from sknlp.io.table import UserRow
from sknlp.models.base import Model
from sknlp.output.streams import Write

_SIZE_OF_BATCH = 200_000
# A row's other cells wait in memory with it.
_LEAST_SIZE_OF_ROW = 10


class Answering:
    """Gathers rows, and writes their answers a batch at a time: all, or those with a confidence `below` some level."""

    def __init__(self, below: float | None = None) -> None:
        self._below = below
        self._rows: list[UserRow] = []
        self._size = self.n_read = self.n_written = 0

    def answer(self, model: Model, rows: Iterable[UserRow], write: Write) -> None:
        self._model, self._write = model, write
        try:
            for row in rows:
                self._rows.append(row)
                self._size += len(row.text) + _LEAST_SIZE_OF_ROW
                if self._size > _SIZE_OF_BATCH:
                    self.flush()
        finally:
            # The rows before a bad line still get their answers.
            self.flush()

    def flush(self) -> None:
        rows, self._rows, self._size = self._rows, [], 0
        if not rows:
            return
        answers = self._model.answer([row.text for row in rows])
        self.n_read += len(rows)
        if self._below is not None:
            if answers.chances is None and not self._model.has_spans:
                raise ValueError("--below needs probabilities, and this model gives none.")
            unsure = np.flatnonzero(self._model.confidences(answers) < self._below).tolist()
            kept = [number for number in unsure if "".join(rows[number].text).strip()]
            rows, answers = take(rows, kept), answers.take(kept)
        self._write(rows, answers)
        self.n_written += len(rows)
