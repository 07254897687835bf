"""The fastest arithmetic that this machine has and that keeps a model's results, and linear layers in 8-bit integers.

In integers, each token and each output has a scale of its own, so a token's result does not depend on its batch. A few
input channels of a transformer are far larger than the rest, and would take up the whole range. So each channel is
first centred, and part of its spread is moved into the weights. Both come from the inputs seen on a probe text.

`_int_mm` and `_is_mkldnn_bf16_supported` are all that we use of torch's private parts.
"""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features

from sknlp.base.devices import one_torch_thread
from sknlp.base.kernel import compiling, kernel
from sknlp.base.threads import for_parts
from sknlp.encoder import avx2

# Runs a model on a fixed text, and gives the last hidden state of each piece.
Probe = Callable[[torch.nn.Module], torch.Tensor]

_LEAST_COSINE = 0.997
_FEWEST_ROWS = 32
# oneDNN, which multiplies for torch, can be told to leave instructions unused.
_LIMITS_WITHOUT_AVX2 = {"SSE41", "AVX"}
_LIMITS_WITHOUT_VNNI = _LIMITS_WITHOUT_AVX2 | {"AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE"}
_LIMITS_WITHOUT_BFLOAT16 = _LIMITS_WITHOUT_VNNI | {"AVX512_CORE_VNNI"}

_LARGEST_BYTE = 127
_WITHOUT_SIGN = 0x7FFFFFFF
# A channel's spread to this power is moved into the weights.
_SMOOTHING = 0.5
# Fewer multiplications than this are not worth a thread.
_PRODUCTS_PER_PART = 100_000_000
_n_threads = ContextVar("n_threads", default=1)


class Channels(NamedTuple):
    """What a layer's inputs are like."""

    means: torch.Tensor
    spreads: torch.Tensor


def candidates(device: str) -> list[str]:
    """The kinds of arithmetic that beat float32 here, the fastest first."""
    if device != "cpu":
        return ["float16", "bfloat16"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["float16"]
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return ["bfloat16"] if has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported() else []

    capability = torch.backends.cpu.get_cpu_capability()
    limit = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")).upper()
    has_avx512 = capability == "AVX512" and has_onednn
    features, found = get_host_cpu_features(), []
    if has_avx512 and limit not in _LIMITS_WITHOUT_VNNI and features.get("avx512vnni"):
        found.append("int8-vnni")
    if capability in ("AVX2", "AVX512") and limit not in _LIMITS_WITHOUT_AVX2 and avx2.is_available():
        found.append("int8-avx2")
    if has_avx512 and limit not in _LIMITS_WITHOUT_BFLOAT16 and features.get("avx512bf16"):
        # It is faster than the product for AVX2, and nearer to float32.
        found.insert(found.count("int8-vnni"), "bfloat16")
    return found


@torch.no_grad()
def fastest(model: torch.nn.Module, device: str, probe: Probe) -> tuple[torch.nn.Module, str]:
    """A float32 model in the first of the `candidates` that leaves its results on the probe as they are, and which."""
    kinds = candidates(device)
    if not kinds:
        return model, "float32"
    expected, channels = _observe(model, probe)
    for kind in kinds:
        converted = _convert(model, kind, channels)
        if converted is None:
            continue
        try:
            found = probe(converted)
        except (AttributeError, TypeError, RuntimeError):
            # The model reaches into its layers' weights, or uses an operation that this type lacks.
            continue
        if torch.cosine_similarity(found.float(), expected, dim=-1).mean() >= _LEAST_COSINE:
            return converted, kind
    return model, "float32"


def _observe(model: torch.nn.Module, probe: Probe) -> tuple[torch.Tensor, dict[torch.nn.Linear, Channels]]:
    """The model's results on the probe, and what went into each linear layer that can take integers."""
    channels = {}

    def record(linear: torch.nn.Linear, arguments: tuple[torch.Tensor, ...]) -> None:
        rows = arguments[0].reshape(-1, linear.in_features)
        # A layer that reads one row for a whole text, such as a classifier's, is cheap and gives too few to go by.
        if len(rows) > _FEWEST_ROWS:
            channels[linear] = Channels(rows.mean(dim=0), rows.std(dim=0))

    linears = [layer for layer in model.modules() if type(layer) is torch.nn.Linear]
    # Whole blocks and tiles: the large layers of common models, but not their heads.
    layers = [layer for layer in linears if layer.in_features % avx2.BLOCK == layer.out_features % avx2.BLOCK == 0]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    try:
        return probe(model), channels
    finally:
        for hook in hooks:
            hook.remove()


def _convert(model: torch.nn.Module, kind: str, channels: dict[torch.nn.Linear, Channels]) -> torch.nn.Module | None:
    """A copy of the model, or None if nothing in it would change."""
    if kind in ("float16", "bfloat16"):
        return deepcopy(model).to(getattr(torch, kind))
    replacement = VnniLinear if kind == "int8-vnni" else Avx2Linear
    # Whatever `deepcopy` finds in its memo, it takes as the copy.
    memo: dict[int, object] = {id(parameter): parameter for parameter in model.parameters()}
    memo |= {id(linear): replacement(linear, seen) for linear, seen in channels.items()}
    return deepcopy(model, memo) if channels else None


@contextmanager
def on_own_threads(count: int) -> Iterator[None]:
    """Share each large `Avx2Linear` product among threads. torch's are left out: they would spin meanwhile."""
    outer = _n_threads.set(count)
    try:
        with one_torch_thread():
            yield
    finally:
        _n_threads.reset(outer)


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
        for_parts(fill, parts)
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
