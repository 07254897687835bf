"""Running a transformer over piece sequences of any length, in overlapping windows and in batches."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from sknlp.base.devices import choose_device
from sknlp.base.progress import Advance
from sknlp.numeric.ragged import lengths
from sknlp.vectors.hub import HubModel

_LONGEST_WINDOW = 512
# Pieces this near a window's cut end lack context, and are taken from the next window.
_MARGIN_SHARE = 1 / 8


class Window(NamedTuple):
    """A stretch of one sequence, as the model is given it."""

    sequence: int
    ids: list[int]  # with the special pieces around them
    kept: slice  # the pieces of the sequence that this window answers for
    kept_here: slice  # the same pieces among `ids`

    @property
    def n_kept(self) -> int:
        return self.kept.stop - self.kept.start


class _BatchLimits(NamedTuple):
    pieces: int
    padding: int


_ON_CPU = _BatchLimits(pieces=1024, padding=48)
_ON_GPU = _BatchLimits(pieces=16384, padding=4096)


class Runner:
    """A hub model on its device, in the arithmetic that `precision` asks for."""

    def __init__(self, loaded: HubModel, device: str, precision: str) -> None:
        self.device, self.tokenizer, self.config = choose_device(device), loaded.tokenizer, loaded.model.config
        self._model = loaded.model.to(self.device)
        self._limits = _ON_CPU if self.device == "cpu" else _ON_GPU

        probe = self.tokenizer.encode("a")
        inner = [i for i, sequence in enumerate(probe.sequence_ids) if sequence is not None] or [1]
        self._opening, self._closing = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        # RoBERTa's positions start at 2. A model without a limit states none, or -1.
        positions = (getattr(self.config, "max_position_embeddings", None) or _LONGEST_WINDOW) - 2
        longest = min(limit for limit in (loaded.length_limit, positions, _LONGEST_WINDOW) if limit > 0)
        self._width = max(1, longest - len(self._opening) - len(self._closing))

    def run(
        self,
        sequences: Sequence[list[int]],
        read: Callable[[Any], Sequence[torch.Tensor]],
        advance: Advance,
        **options: bool,
    ) -> Iterator[tuple[Window, list[np.ndarray]]]:
        """Each window, and its row of each tensor that `read` takes from the model's output, padding included.

        `advance` gets the share of the work that each batch was, and the model gets the `options`.
        """
        windows = [window for number, ids in enumerate(sequences) for window in self._windows(number, ids)]
        total = sum(len(window.ids) for window in windows)
        for batch in self._batches(windows):
            with torch.inference_mode():
                output = self._model(**self._inputs(batch), **options, return_dict=True)
                arrays = [tensor.float().cpu().numpy() for tensor in read(output)]
            for row, window in enumerate(batch):
                yield window, [array[row] for array in arrays]
            advance(sum(len(window.ids) for window in batch) / total)

    def _windows(self, sequence: int, ids: list[int]) -> Iterator[Window]:
        """At least one window, and so many that each piece is kept from exactly one."""
        margin, done = int(self._width * _MARGIN_SHARE), 0
        while True:
            start = max(0, min(done - margin, len(ids) - self._width))
            is_last = start + self._width >= len(ids)
            end = len(ids) if is_last else start + self._width - margin
            shift = len(self._opening) - start
            given = self._opening + ids[start : start + self._width] + self._closing
            if given:
                yield Window(sequence, given, slice(done, end), slice(done + shift, end + shift))
            if is_last:
                return
            done = end

    def _batches(self, windows: list[Window]) -> Iterator[list[Window]]:
        """Windows of about one length, the longest first."""
        batch: list[Window] = []
        padding = 0
        for window in sorted(windows, key=lambda window: -len(window.ids)):
            if batch:
                width = len(batch[0].ids)
                padding += width - len(window.ids)
                if padding > self._limits.padding or width * (len(batch) + 1) > self._limits.pieces:
                    yield batch
                    batch, padding = [], 0
            batch.append(window)
        if batch:
            yield batch

    def _inputs(self, batch: list[Window]) -> dict[str, torch.Tensor]:
        rows = [window.ids for window in batch]
        mask = np.arange(len(rows[0])) < lengths(rows)[:, None]
        ids = np.full(mask.shape, getattr(self.config, "pad_token_id", None) or 0)
        ids[mask] = list(chain.from_iterable(rows))
        return {
            "input_ids": torch.as_tensor(ids, dtype=torch.long, device=self.device),
            "attention_mask": torch.as_tensor(mask, dtype=torch.long, device=self.device),
        }
