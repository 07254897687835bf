"""Running a transformer over piece sequences of any length, in overlapping windows and in batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from sknlp.base.devices import choose_device, one_torch_thread
from sknlp.base.progress import Advance
from sknlp.base.threads import allowed_threads, map_parts
from sknlp.encoder.hub import HubModel
from sknlp.encoder.precision import fastest, on_own_threads
from sknlp.numeric.ragged import lengths

_LONGEST_WINDOW = 512
# Pieces this near a window's cut end lack context, and are taken from the next window.
_MARGIN_SHARE = 1 / 8
# Ordinary text of several kinds, on which faster arithmetic is set up and checked.
_PROBE_TEXTS = (
    "Maria Okafor, who has led Northbridge Bank since March 2019, told reporters in Lisbon on Friday that profits "
    "rose 4.5 percent. The shares closed higher in London, but analysts said that they expect a hard year.",
    "i really wanted to like this place, but the soup was cold and we waited an hour! why is it so hard to get a "
    "refund? my friend loved the music, though, and it's not a bad spot for a quiet drink.",
    "记者昨天从杭州市政府了解到，王建国教授将于十月前往北京大学。这家店的菜很好吃，就是送得太慢了，下次再看看吧。",
    "RESULTS (Group B): Leeds 2 Porto 1, Ajax 0 Milan 3. Der Zug nach Wien kommt heute später an. Nous avons passé "
    "une très bonne soirée. Gracias por su ayuda, hasta mañana.",
)
_PROBE_LENGTH = 48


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
# Rounding to integers would magnify the last digits that padding changes.
_IN_INTEGERS = _BatchLimits(pieces=512, padding=0)
_ON_GPU = _BatchLimits(pieces=16384, padding=4096)


class Runner:
    """A hub model on its device, in the arithmetic that `precision` asks for."""

    def __init__(self, loaded: HubModel, device: str, precision: str, prompt: str = "") -> None:
        self.device, self.tokenizer, self.config = choose_device(device), loaded.tokenizer, loaded.model.config
        probe = self.tokenizer.encode("a")
        inner = [i for i, sequence in enumerate(probe.sequence_ids) if sequence is not None] or [1]
        self._opening, self._closing = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        # Each window starts with the prompt.
        self._opening += self.tokenizer.encode(prompt, add_special_tokens=False).ids
        # RoBERTa's positions start at 2. A model without a limit states none, or -1.
        positions = (getattr(self.config, "max_position_embeddings", None) or _LONGEST_WINDOW) - 2
        longest = min(limit for limit in (loaded.length_limit, positions, _LONGEST_WINDOW) if limit > 0)
        self._width = max(1, longest - len(self._opening) - len(self._closing))

        self._model: torch.nn.Module = loaded.model.to(self.device)
        self._check_reads_text()
        self.arithmetic = "float32"
        if precision != "float32":
            self._model, self.arithmetic = fastest(self._model, self.device, self._probe)
        self._is_int8 = self.arithmetic.startswith("int8")
        self._limits = _ON_GPU if self.device != "cpu" else _IN_INTEGERS if self._is_int8 else _ON_CPU

    def _probe(self, model: torch.nn.Module) -> torch.Tensor:
        """The last hidden states of the probe's texts, cut to one length so that none is padded."""
        texts = [self.tokenizer.encode(" " + text, add_special_tokens=False).ids for text in _PROBE_TEXTS]
        length = min(_PROBE_LENGTH, self._width, *map(len, texts))
        inputs = self._inputs([self._opening + ids[:length] + self._closing for ids in texts])
        output = model(**inputs, output_hidden_states=True, return_dict=True)
        return (output.get("hidden_states") or output["encoder_hidden_states"])[-1]

    def _check_reads_text(self) -> None:
        ids = self._opening + self.tokenizer.encode("a b", add_special_tokens=False).ids + self._closing
        try:
            with torch.no_grad():
                self._model(**self._inputs([ids]))
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            kind = type(self._model).__name__
            raise ValueError(
                f"{self.config.name_or_path!r} is a {kind} that cannot read text alone: {error}"
            ) from error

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
        batches = list(self._batches(windows))
        # torch shares only its own operations among the cores. So in integers each core takes whole batches,
        # or if there are too few of them, a part of each product.
        n_threads = min(torch.get_num_threads(), allowed_threads()) if self._is_int8 else 1
        by_batch = len(batches) >= n_threads > 1
        by_product = not by_batch and n_threads > 1 and self.arithmetic == "int8-avx2"

        def run_batch(batch: list[Window]) -> list[np.ndarray]:
            threads = one_torch_thread() if by_batch else on_own_threads(n_threads) if by_product else nullcontext()
            with torch.inference_mode(), threads:
                output = self._model(**self._inputs([window.ids for window in batch]), **options, return_dict=True)
                return [tensor.float().cpu().numpy() for tensor in read(output)]

        for batch, arrays in zip(batches, (map_parts if by_batch else map)(run_batch, batches), strict=True):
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

    def _inputs(self, rows: list[list[int]]) -> dict[str, torch.Tensor]:
        mask = np.arange(len(rows[0])) < lengths(rows)[:, None]
        ids = np.full(mask.shape, getattr(self.config, "pad_token_id", None) or 0)
        ids[mask] = list(chain.from_iterable(rows))
        return {
            "input_ids": torch.as_tensor(ids, dtype=torch.long, device=self.device),
            "attention_mask": torch.as_tensor(mask, dtype=torch.long, device=self.device),
        }
