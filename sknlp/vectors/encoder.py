"""Running a transformer over token lists, and aligning its pieces with the tokens."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch

from sknlp.base.devices import choose_device
from sknlp.numeric.ragged import bounds_of, expand, lengths, sum_rows
from sknlp.text.folding import fold
from sknlp.text.strings import space_out
from sknlp.vectors import hub

_PIECES_PER_BATCH = 2048
_LONGEST_WINDOW = 512


class Encoder:
    def __init__(self, name: str, revision: str | None, layer: int, device: str) -> None:
        self.device = choose_device(device)
        model, self.tokenizer, limit = hub.load_model(name, revision, layer)
        self.model = model.to(self.device)
        # Special tokens include the unknown piece, and none of them stands for text.
        self.special = {id_ for id_, token in self.tokenizer.get_added_tokens_decoder().items() if token.special}
        probe = self.tokenizer.encode("a")
        inner = [i for i, sequence in enumerate(probe.sequence_ids) if sequence is not None] or [1]
        self.opening, self.closing = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        # RoBERTa's positions start at 2.
        positions = getattr(model.config, "max_position_embeddings", _LONGEST_WINDOW) - 2
        self.window = min(limit, positions, _LONGEST_WINDOW) - len(self.opening) - len(self.closing)

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each sentence, a layer-normed float16 row for each token: the sum of its pieces."""
        spelling = {word: self._spell(word) for word in set(chain.from_iterable(sentences))}
        aligned = [self._align([spelling[word] for word in sentence]) for sentence in sentences]
        states = [np.empty((len(ids), self.model.config.hidden_size), np.float32) for ids, _, _ in aligned]
        jobs = [
            (ids[start : start + self.window], states[number][kept], kept.start - start)
            for number, (ids, _, _) in enumerate(aligned)
            for start, kept in self._windows(len(ids))
        ]
        jobs.sort(key=lambda job: -len(job[0]))
        first = 0
        while first < len(jobs):
            batch = jobs[first : first + max(1, _PIECES_PER_BATCH // len(jobs[first][0]))]
            for (_, out, skip), hidden in zip(batch, self._run([job[0] for job in batch]), strict=True):
                out[:] = hidden[len(self.opening) + skip :][: len(out)]
            first += len(batch)
        return [
            _layer_norm(sum_rows(hidden, pieces, bounds, 0.0))
            for hidden, (_, pieces, bounds) in zip(states, aligned, strict=True)
        ]

    def _spell(self, word: str) -> str:
        """The word as written, unless the model knows its folded form or, for capitals, its title case better."""

        def cost(form: str) -> tuple[bool, int]:
            ids = self.tokenizer.encode(" " + form, add_special_tokens=False).ids
            return not self.special.isdisjoint(ids), len(ids)

        word = word.encode(errors="replace").decode()
        if cost(word)[0]:
            return min(word, fold(word), key=cost)
        return min(word, word.title(), key=cost) if word.isupper() else word

    def _align(self, tokens: list[str]) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The sentence's piece ids, and as a ragged array the pieces that overlap each token."""
        spaced = space_out(tokens)
        ends = bounds_of(lengths(spaced))[1:]
        encoding = self.tokenizer.encode("".join(spaced), add_special_tokens=False)
        offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        firsts = offsets[:, 1].searchsorted(ends - lengths(tokens), "right")
        lasts = np.where(lengths(tokens), offsets[:, 0].searchsorted(ends, "left"), 0)
        return encoding.ids, *expand(firsts, np.maximum(firsts, lasts))

    def _windows(self, length: int) -> Iterator[tuple[int, slice]]:
        """Overlapping windows: where each starts, and the pieces far enough from its cut ends to keep."""
        margin, done = self.window // 8, 0
        while done < length:
            start = max(0, min(done - margin, length - self.window))
            end = length if start + self.window >= length else start + self.window - margin
            yield start, slice(done, end)
            done = end

    def _run(self, windows: list[list[int]]) -> np.ndarray:
        rows = [self.opening + ids + self.closing for ids in windows]
        mask = np.arange(len(rows[0])) < lengths(rows)[:, None]
        ids = np.full(mask.shape, getattr(self.model.config, "pad_token_id", None) or 0)
        ids[mask] = list(chain.from_iterable(rows))
        with torch.inference_mode():
            output = self.model(
                input_ids=torch.as_tensor(ids, dtype=torch.long, device=self.device),
                attention_mask=torch.as_tensor(mask, dtype=torch.long, device=self.device),
            )
        return output.last_hidden_state.cpu().numpy()


def _layer_norm(rows: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and length 1. A token without pieces keeps its row of zeros."""
    rows -= rows.mean(axis=1, keepdims=True)
    return (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)).astype(np.float16)
