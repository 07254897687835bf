"""Linear layers that multiply in 8-bit integers.

Each token and each output has a scale of its own, so a token's result does not depend on its batch. A few input
channels of a transformer are far larger than the rest, and would take up the whole range. So each channel is first
centred, and part of its spread is moved into the weights. Both come from the inputs seen on a probe text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from sknlp.base.devices import one_torch_thread
from sknlp.base.kernel import compiling, kernel
from sknlp.base.threads import map_parts
from sknlp.encoder import avx2

_LARGEST_BYTE = 127
_WITHOUT_SIGN = 0x7FFFFFFF
# A channel's spread to this power is moved into the weights.
_SMOOTHING = 0.5
# Fewer multiplications than this are not worth a thread.
_PRODUCTS_PER_PART = 100_000_000
_n_threads = ContextVar("n_threads", default=1)


@contextmanager
def on_own_threads(count: int) -> Iterator[None]:
    """Share each large `Avx2Linear` product among threads. torch's are left out: they would spin meanwhile."""
    outer = _n_threads.set(count)
    try:
        with one_torch_thread():
            yield
    finally:
        _n_threads.reset(outer)


def multiplies_bfloat16() -> bool:
    """Whether this Arm processor does. This and `torch._int_mm` below are all that we use of torch's private parts."""
    return torch.ops.mkldnn._is_mkldnn_bf16_supported()


class Channels(NamedTuple):
    """What a layer's inputs are like."""

    means: torch.Tensor
    spreads: torch.Tensor


class Int8Linear(torch.nn.Module):
    """Stands in for a `torch.nn.Linear`. Subclasses do the multiplying."""

    # Some models ask for the type of their layers' weights, and allow for there being none.
    weight = None

    def __init__(self, linear: torch.nn.Linear, channels: Channels) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        # The probe is short, so a channel that was quiet on it may not be so on other text.
        typical = channels.spreads.square().mean().sqrt().clamp(min=avx2.TINY)
        divisors = (channels.spreads / typical).clamp(min=1) ** _SMOOTHING
        self._means, self._factors = channels.means.numpy(), (1 / divisors).numpy()
        self._bias = linear(channels.means).numpy()
        self._take_weights((linear.weight * divisors).numpy())

    @staticmethod
    def suits(linear: torch.nn.Linear) -> bool:
        """Whole blocks and tiles: the large layers of common models, but not their heads."""
        return linear.in_features % avx2.BLOCK == 0 and linear.out_features % avx2.BLOCK == 0

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, self.in_features).contiguous().numpy()
        with compiling():
            return self._multiply(rows).view(*inputs.shape[:-1], self.out_features)

    def _take_weights(self, weights: np.ndarray) -> None:
        raise NotImplementedError

    def _multiply(self, rows: np.ndarray) -> torch.Tensor:
        raise NotImplementedError


class VnniLinear(Int8Linear):
    """For processors with AVX-512 VNNI or AMX, where torch has a fast product of bytes."""

    def _take_weights(self, weights: np.ndarray) -> None:
        self._scales = np.maximum(np.abs(weights).max(axis=1), avx2.TINY) / _LARGEST_BYTE
        self._weights = torch.tensor(np.rint(weights / self._scales[:, None]).astype(np.int8)).t()

    def _multiply(self, rows: np.ndarray) -> torch.Tensor:
        rounded, row_scales = _round_rows(rows, self._means, self._factors)
        sums = torch._int_mm(torch.from_numpy(rounded), self._weights)
        out = torch.empty(sums.shape, dtype=torch.float32)
        _rescale(sums.numpy(), row_scales, self._scales, self._bias, out.numpy())
        return out


class Avx2Linear(Int8Linear):
    """For other x86 processors. Each block of a token's inputs has a scale, within the limits of `avx2`."""

    def _take_weights(self, weights: np.ndarray) -> None:
        self._packed, self._scales = avx2.pack(weights)
        self._bias = self._bias.reshape(self._scales.shape)

    def _multiply(self, rows: np.ndarray) -> torch.Tensor:
        rounded, block_scales = _round_blocks(rows, self._means, self._factors)
        out = torch.empty((len(rounded), avx2.TILE_ROWS, *self._bias.shape), dtype=torch.float32)
        fill = partial(avx2.multiply, rounded, block_scales, self._packed, self._scales, self._bias, out.numpy())
        n_tiles = len(self._packed)
        n_parts = max(1, min(rows.size * self.out_features // _PRODUCTS_PER_PART, _n_threads.get()))
        parts = [(n_tiles * part // n_parts, n_tiles * (part + 1) // n_parts) for part in range(n_parts)]
        list(map_parts(fill, parts))
        return out.view(-1, self.out_features)[: len(rows)]


@kernel
def _smooth(rows: np.ndarray, row: int, means: np.ndarray, factors: np.ndarray, smoothed: np.ndarray) -> None:
    for channel in range(len(smoothed)):
        smoothed[channel] = (rows[row, channel] - means[channel]) * factors[channel]


@kernel
def _largest_magnitude(bits: np.ndarray, start: int, count: int) -> np.float32:
    """Of floats given by their bits, which have the same order. Unlike that of floats, their maximum vectorises."""
    largest = np.int32(0)
    for step in range(count):
        largest = max(largest, np.int32(bits[np.uint64(start + step)] & _WITHOUT_SIGN))
    return np.int32(largest).view(np.float32)


@kernel
def _round_rows(rows: np.ndarray, means: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smoothed rows as int8, and the scale of each."""
    rounded, scales = np.empty(rows.shape, np.int8), np.empty(len(rows), np.float32)
    smoothed = np.empty(rows.shape[1], np.float32)
    bits = smoothed.view(np.int32)
    for row in range(len(rows)):
        _smooth(rows, row, means, factors, smoothed)
        inverse = np.float32(min(_LARGEST_BYTE / _largest_magnitude(bits, 0, len(bits)), 1 / avx2.TINY))
        scales[row] = 1 / inverse
        for channel in range(len(smoothed)):
            rounded[row, channel] = np.int32(np.rint(smoothed[channel] * inverse))
    return rounded, scales


@kernel
def _round_blocks(rows: np.ndarray, means: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smoothed rows and the scales of their blocks, as `avx2.multiply` takes them."""
    shape = (-(-len(rows) // avx2.TILE_ROWS), rows.shape[1] // avx2.BLOCK, avx2.TILE_ROWS)
    rounded, scales = np.empty((*shape, avx2.BLOCK), np.uint8), np.zeros(shape, np.float32)
    smoothed, inverses = np.empty(rows.shape[1], np.float32), np.empty(shape[1], np.float32)
    for row in range(len(rows)):
        _smooth(rows, row, means, factors, smoothed)
        _measure_blocks(smoothed, inverses)
        tile, row_in_tile = divmod(row, avx2.TILE_ROWS)
        for block, inverse in enumerate(inverses):
            scales[tile, block, row_in_tile] = 1 / inverse
            for step in range(rounded.shape[3]):
                signed = np.int32(np.rint(smoothed[np.uint64(block * avx2.BLOCK + step)] * inverse))
                rounded[tile, block, row_in_tile, step] = signed + avx2.INPUT_OFFSET
    return rounded, scales


@kernel
def _measure_blocks(row: np.ndarray, inverses: np.ndarray) -> None:
    """For each block, the largest factor that keeps its values within a byte and its lanes within their norm."""
    bits, in_first_lane = row.view(np.int32), avx2.IN_FIRST_LANE
    for block in range(len(inverses)):
        start = block * avx2.BLOCK
        first_lane = both_lanes = np.float32(0)
        for step in range(avx2.BLOCK):
            square = row[np.uint64(start + step)] ** 2
            first_lane += square * in_first_lane[step]
            both_lanes += square
        norm = np.sqrt(max(first_lane, both_lanes - first_lane))
        largest = _largest_magnitude(bits, start, avx2.BLOCK)
        inverses[block] = min(_LARGEST_BYTE / largest, avx2.NORM_BEFORE_ROUNDING / norm, 1 / avx2.TINY)


@kernel
def _rescale(sums: np.ndarray, row_scales: np.ndarray, scales: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(sums)):
        row_scale = row_scales[row]
        for output in range(len(scales)):
            out[row, output] = np.float32(sums[row, output]) * row_scale * scales[output] + bias[output]
