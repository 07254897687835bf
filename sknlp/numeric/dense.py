"""Dense layers for prediction. They use no BLAS, whose threads spin while they wait."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.simd import LANES, PANEL, TILE_ROWS, exp, tile

IDENTITY, RELU, TANH = range(3)
ACTIVATIONS = {"relu": RELU, "tanh": TANH}
# So many rows go through all layers together, while they are in the processor's nearest cache.
ROWS_PER_PASS = 96

# The columns of `Layers.plan`.
_START, _DEPTH, _WIDTH, _ACTIVATION = range(4)
_CACHE_LINE = 16


def padded_width(width: int) -> int:
    """`width` in whole vectors."""
    return -(-width // LANES) * LANES


class Layers(NamedTuple):
    """Layers that feed each other, as two arrays that kernels can take."""

    numbers: np.ndarray  # for each layer, its matrix in panels of columns, and then its biases
    plan: np.ndarray  # a row for each layer; its width is padded with zeros to whole vectors

    @classmethod
    def of(cls, layers: Sequence[tuple[np.ndarray, np.ndarray | float, int]]) -> "Layers":
        """Pack layers given as `(matrix, biases, activation)`."""
        parts, plan, start = [], [], 0
        for matrix, biases, activation in layers:
            depth, width = matrix.shape
            padded = np.zeros((depth + 1, -(-width // PANEL) * PANEL), np.float32)
            padded[:depth, :width], padded[depth, :width] = matrix, biases
            parts += [
                padded[:depth].reshape(depth, padded.shape[1] // PANEL, PANEL).transpose(1, 0, 2).ravel(),
                padded[depth],
            ]
            plan.append((start, depth, padded_width(width), activation))
            start += padded.size
        # Loads that straddle two cache lines cost twice.
        spare = np.empty(start + _CACHE_LINE, np.float32)
        numbers = spare[-spare.ctypes.data // spare.itemsize % _CACHE_LINE :][:start]
        return cls(np.concatenate([numbers[:0], *parts], out=numbers), np.array(plan, np.int64).reshape(-1, 4))


@kernel
def output_width(layers: Layers) -> int:
    return layers.plan[-1, _WIDTH]


@kernel
def run_layer(layers: Layers, layer: int, rows: np.ndarray, out: np.ndarray, first: int, end: int) -> None:
    """Fill `out[first:end]` with what one layer makes of `rows[first:end]`."""
    numbers, start, depth = layers.numbers, layers.plan[layer, _START], layers.plan[layer, _DEPTH]
    activation = layers.plan[layer, _ACTIVATION]
    floor, biases = floor_of(activation), start + depth * ((out.shape[1] + PANEL - 1) // PANEL * PANEL)
    for column in range(0, out.shape[1], PANEL):
        for row in range(first, end, TILE_ROWS):
            tile(rows, numbers, start + column * depth, depth, biases, floor, out, row, end, column)
    if activation == TANH:
        apply_tanh(out[first:end])


@kernel
def floor_of(activation: int) -> float:
    """ReLU is a floor on sums, which the vector loops apply as they store them."""
    return np.float32(0 if activation == RELU else -np.inf)  # type: ignore[return-value]


@kernel
def apply_tanh(rows: np.ndarray) -> None:
    flat = rows.reshape(-1)
    for i in range(len(flat)):
        flat[i] = np.float32(1) - np.float32(2) / (exp(np.float32(2) * flat[i]) + np.float32(1))


@kernel
def run_layers(layers: Layers, rows: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with what all the layers make of a few `rows`."""
    for layer in range(len(layers.plan)):
        is_last = layer == len(layers.plan) - 1
        result = out if is_last else np.empty((len(rows), layers.plan[layer, _WIDTH]), np.float32)
        run_layer(layers, layer, rows, result, 0, len(rows))
        rows = result


@kernel
def apply_layers(layers: Layers, rows: np.ndarray) -> np.ndarray:
    """What the layers make of contiguous float32 `rows`, with the last layer's padding."""
    out = np.empty((len(rows), output_width(layers)), np.float32)
    for first in range(0, len(rows), ROWS_PER_PASS):
        run_layers(layers, rows[first : first + ROWS_PER_PASS], out[first : first + ROWS_PER_PASS])
    return out
