"""A product of 8-bit matrices for processors that have AVX2 but no VNNI.

One instruction, vpmaddubsw, multiplies 32 unsigned bytes by 32 signed ones and adds neighbours into 16 lanes of
16 bits. Libraries widen each such result to 32 bits, which takes the multiplier as long again. Here a lane sums
a whole block of inputs first. Three things keep that exact:

- Weights are at most `_LARGEST_WEIGHT`, so that the instruction's own sum of two products cannot saturate.
- Inputs are made unsigned by adding 128. Sums wrap around, so a lane that starts at -128 times the sum of its
  weights ends at the sum of the signed products, whatever it passed through.
- The inputs that meet in a lane have a norm of at most `_LARGEST_NORM`, and so have their weights. By the
  Cauchy-Schwarz inequality, the sum of their products then fits in 16 bits.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from sknlp.base.kernel import kernel, processor_features

BLOCK = 128
INPUT_OFFSET = 128
TINY = 1e-20
_LARGEST_WEIGHT = 63
_LARGEST_NORM = 181
# Rounding moves each of a lane's values by at most a half.
NORM_BEFORE_ROUNDING = _LARGEST_NORM - 0.5 * (BLOCK / 2) ** 0.5
_LARGEST_MULTIPLE = 1024
# A step takes four inputs of a block. The first two go to one lane of each output, and the others to a second.
_STEP = 4
IN_FIRST_LANE = (np.arange(BLOCK) % _STEP < 2).astype(np.float32)

# The sums of a tile of rows and outputs stay in registers, of which there are 16.
TILE_ROWS, _TILE_VECTORS, _VECTOR_OUTPUTS = 4, 2, 8
TILE_OUTPUTS = _TILE_VECTORS * _VECTOR_OUTPUTS
_STEP_BYTES = TILE_OUTPUTS * _STEP
# Where the parts of a packed block begin.
_STARTS, _MULTIPLES, _STEPS = 0, _STEP_BYTES, 2 * _STEP_BYTES
# The inputs of so many tiles stay in the second-level cache while all the weights pass.
_CACHED_TILES = 24

_BYTES, _LANES = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
_INTEGERS, _FLOATS = ir.VectorType(ir.IntType(32), 8), ir.VectorType(ir.FloatType(), 8)


def is_available() -> bool:
    """Whether numba compiles for a processor with AVX2."""
    return "+avx2" in processor_features() and not config.DISABLE_JIT  # type: ignore[attr-defined]


def pack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Float weights of shape (outputs, inputs) as `multiply` takes them, and the scale of each output.

    Each lane is rounded as finely as the limits allow. Its scale is a whole multiple of its output's, because
    widening a lane multiplies it by an integer anyway. A block of a tile holds the values that its lanes start
    from, then their multiples, then its steps; each of these is one row of bytes.
    """
    # The axes are tile, block, step, output, lane, and the lane's two inputs.
    shape = (-1, TILE_OUTPUTS, weights.shape[1] // BLOCK, BLOCK // _STEP, 2, 2)
    steps = torch.from_numpy(weights).reshape(shape).permute(0, 2, 3, 1, 4, 5).contiguous()
    largest = steps.abs().amax(dim=2, keepdim=True).amax(dim=5, keepdim=True)
    norms = steps.square().sum(dim=2, keepdim=True).sum(dim=5, keepdim=True).sqrt()
    finest = torch.maximum(largest / _LARGEST_WEIGHT, norms / NORM_BEFORE_ROUNDING).clamp(min=TINY)
    scales = finest.amax(dim=(1, 4), keepdim=True) / _LARGEST_MULTIPLE
    multiples = (finest / scales).ceil()
    rounded = (steps / (multiples * scales)).round().to(torch.int8)
    starts = rounded.sum(dim=2, keepdim=True, dtype=torch.int16).sum(dim=5, keepdim=True) * -INPUT_OFFSET
    heads = [values.to(torch.int16).view(torch.int8) for values in (starts, multiples)]
    return torch.cat([*heads, rounded], dim=2).numpy(), scales.reshape(-1, TILE_OUTPUTS).numpy()


class _Vectors:
    """Writes LLVM's vector instructions, which numba's Python has no words for."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self._context, self._builder = context, builder

    def start(self, array_type: types.Array, array: ir.Value, *indices: ir.Value) -> ir.Value:
        """A pointer to `array[*indices, 0, ...]`."""
        array = self._context.make_array(array_type)(self._context, self._builder, array)
        zeros = [ir.IntType(64)(0)] * (array_type.ndim - len(indices))
        return cgutils.get_item_pointer(self._context, self._builder, array_type, array, [*indices, *zeros])

    def after(self, pointer: ir.Value, count: ir.Value, size: int) -> ir.Value:
        """The pointer that lies `count` times `size` elements further on."""
        return self._builder.gep(pointer, [self._builder.mul(count, count.type(size))])

    def _at(self, pointer: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        return self._builder.bitcast(self._builder.gep(pointer, [ir.IntType(64)(offset)]), kind.as_pointer())

    def load(self, pointer: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        return self._builder.load(self._at(pointer, offset, kind), align=1)

    def store(self, value: ir.Value, pointer: ir.Value, offset: int) -> None:
        self._builder.store(value, self._at(pointer, offset, value.type), align=1)

    def broadcast(self, pointer: ir.Value, offset: int, kind: ir.VectorType) -> ir.Value:
        first = self._builder.insert_element(kind(None), self.load(pointer, offset, kind.element), ir.IntType(32)(0))
        return self._builder.shuffle_vector(first, first, _INTEGERS(None))

    def call(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [value.type for value in values])
        return self._builder.call(cgutils.get_or_insert_function(self._builder.module, signature, name), values)

    def multiply_add(self, a: ir.Value, b: ir.Value, addend: ir.Value) -> ir.Value:
        return self.call("llvm.fmuladd.v8f32", _FLOATS, a, b, addend)


def _write_tile(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    vectors = _Vectors(context, builder)
    arrays, row_tile, output_tile, n_blocks = arguments
    typed_arrays = zip(signature.args[0], cgutils.unpack_tuple(builder, arrays), strict=True)
    inputs, input_scales, packed, weight_scales, bias, out = typed_arrays
    cells = list(product(range(TILE_ROWS), range(0, TILE_OUTPUTS, _VECTOR_OUTPUTS)))
    lanes = {cell: cgutils.alloca_once(builder, _LANES) for cell in cells}
    sums = {cell: cgutils.alloca_once_value(builder, _FLOATS(None)) for cell in cells}

    with cgutils.for_range(builder, n_blocks) as block:
        block_inputs = vectors.start(*inputs, row_tile, block.index)
        block_weights = vectors.start(*packed, output_tile, block.index)
        for row, column in cells:
            builder.store(vectors.load(block_weights, _STARTS + column * _STEP, _LANES), lanes[row, column])

        with cgutils.for_range(builder, n_blocks.type(BLOCK // _STEP)) as step:
            step_inputs = vectors.after(block_inputs, step.index, _STEP)
            step_weights = vectors.after(block_weights, step.index, _STEP_BYTES)
            for row, column in cells:
                four_inputs = builder.bitcast(vectors.broadcast(step_inputs, row * BLOCK, _INTEGERS), _BYTES)
                weights = vectors.load(step_weights, _STEPS + column * _STEP, _BYTES)
                pairs = vectors.call("llvm.x86.avx2.pmadd.ub.sw", _LANES, four_inputs, weights)
                builder.store(builder.add(builder.load(lanes[row, column]), pairs), lanes[row, column])

        block_scales = vectors.start(*input_scales, row_tile, block.index)
        for row, column in cells:
            multiples = vectors.load(block_weights, _MULTIPLES + column * _STEP, _LANES)
            widened = vectors.call("llvm.x86.avx2.pmadd.wd", _INTEGERS, builder.load(lanes[row, column]), multiples)
            scale, before = vectors.broadcast(block_scales, row, _FLOATS), builder.load(sums[row, column])
            builder.store(vectors.multiply_add(builder.sitofp(widened, _FLOATS), scale, before), sums[row, column])

    for row, column in cells:
        scale = vectors.load(vectors.start(*weight_scales, output_tile), column, _FLOATS)
        addend = vectors.load(vectors.start(*bias, output_tile), column, _FLOATS)
        target = vectors.start(*out, row_tile, row_tile.type(row), output_tile)
        vectors.store(vectors.multiply_add(builder.load(sums[row, column]), scale, addend), target, column)


@intrinsic
def _multiply_tile(typing_context: Any, arrays: Any, row_tile: Any, output_tile: Any, n_blocks: Any) -> Any:
    return types.void(arrays, types.int64, types.int64, types.int64), _write_tile


@kernel
def multiply(
    inputs: np.ndarray,
    input_scales: np.ndarray,
    packed: np.ndarray,
    weight_scales: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    output_tiles: tuple[int, int],
) -> None:
    """Fill a range of the tiles of `out`, whose axes are: tile of rows, row, tile of outputs, output.

    The uint8 `inputs` go by tile of rows, block, row and input, and `input_scales` by the first three of those.
    `weight_scales` and `bias` go by tile of outputs and output. All arrays are contiguous.
    """
    arrays = inputs, input_scales, packed, weight_scales, bias, out
    for first in range(0, len(out), _CACHED_TILES):
        for output_tile in range(*output_tiles):
            for row_tile in range(first, min(first + _CACHED_TILES, len(out))):
                _multiply_tile(arrays, row_tile, output_tile, inputs.shape[1])  # type: ignore[call-arg]
