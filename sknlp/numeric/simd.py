"""The only code that speaks to the processor directly: a few loops on vector instructions, and an exponential.

`tile` is a part of a matrix product: `TILE_ROWS` rows by one or two vectors of `LANES` columns, sized so that its
sums stay in registers from the first input to the last. A `mixer` combines a few rows by a constant matrix,
`add_five` sums rows of a table, and `pool_row` keeps maxima and means.

The vectors are LLVM's portable ones, so the same code is right on any processor. Each sum adds its terms in one fixed
order, so a row's result does not depend on the rows beside it. Nothing here checks bounds. Each function's plain body
says what its compiled form computes, and runs when numba is switched off.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from sknlp.base.kernel import kernel, processor_features

_FEATURES = processor_features()
# AVX-512 has 32 registers of 16 numbers, AVX has 16 of 8, and SSE and NEON have 16 or more of 4.
LANES, TILE_ROWS = (16, 12) if "+avx512f" in _FEATURES else (8, 6) if "+avx" in _FEATURES else (4, 6)
PANEL = 2 * LANES

_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -80.0, 80.0


def tile(
    inputs: np.ndarray,
    numbers: np.ndarray,
    panel_start: int,
    depth: int,
    bias_start: int,
    floor: float,
    out: np.ndarray,
    first: int,
    end: int,
    column: int,
) -> None:
    """Fill the tile of `out` whose corner is `(first, column)`. Rows from `end` on are left alone.

    The first `depth` columns of the same rows of `inputs` are multiplied by the `(depth, PANEL)` matrix at
    `numbers[panel_start]`, get the biases from `numbers[bias_start + column]` on, and are raised to `floor`. All
    arrays are contiguous, and the width of `out` is a multiple of `LANES`.
    """
    rows, width = slice(first, min(first + TILE_ROWS, end)), min(PANEL, out.shape[1] - column)
    panel = numbers[panel_start : panel_start + depth * PANEL].reshape(depth, PANEL)[:, :width]
    sums = inputs[rows, :depth] @ panel + numbers[bias_start + column :][:width]
    out[rows, column : column + width] = np.maximum(sums, floor)


class _Emitter:
    """Writes vector instructions."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder, self.vector, self.index = builder, ir.VectorType(ir.FloatType(), LANES), cgutils.intp_t

    def at(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        for offset in offsets:
            pointer = self.builder.gep(pointer, [self.index(offset) if isinstance(offset, int) else offset], True)
        return pointer

    def row(self, array: Any, number: ir.Value) -> ir.Value:
        return self.at(array.data, self.builder.mul(number, self.builder.extract_value(array.shape, 1)))

    @contextmanager
    def columns(self, array: Any) -> Iterator[ir.Value]:
        """A loop over the first columns of the vectors in a row."""
        width = self.builder.extract_value(array.shape, 1)
        with cgutils.for_range_slice(self.builder, self.index(0), width, self.index(LANES)) as (column, _):
            yield column

    def load(self, pointer: ir.Value, *offsets: ir.Value | int) -> ir.Value:
        return self.builder.load(self.builder.bitcast(self.at(pointer, *offsets), self.vector.as_pointer()), align=4)

    def store(self, value: ir.Value, floor: ir.Value | None, pointer: ir.Value, *offsets: ir.Value | int) -> None:
        """Store a vector, raised to a number or to another vector."""
        if floor is not None:
            floors = floor if floor.type == self.vector else self.spread(floor)
            value = self.builder.select(self.builder.fcmp_ordered("<", value, floors), floors, value)
        self.builder.store(value, self.builder.bitcast(self.at(pointer, *offsets), self.vector.as_pointer()), align=4)

    def spread(self, number: ir.Value) -> ir.Value:
        first_lane = self.builder.insert_element(self.vector(ir.Undefined), number, cgutils.int32_t(0))
        return self.builder.shuffle_vector(first_lane, first_lane, ir.VectorType(cgutils.int32_t, LANES)(None))

    def multiply_add(self, *operands: ir.Value) -> ir.Value:
        signature = ir.FunctionType(self.vector, [self.vector] * 3)
        fused = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        return self.builder.call(fused, operands)


def _compile_as(plain: Callable[..., None], emit: Callable[..., None]) -> None:
    """In kernels, replace calls of `plain` by the instructions that `emit(emitter, *arguments)` writes."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: list) -> ir.Value:
        def prepared(value: ir.Value, kind: types.Type) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value)
            return context.cast(builder, value, kind, types.float32 if isinstance(kind, types.Float) else types.intp)

        emit(_Emitter(builder), *map(prepared, cgutils.unpack_tuple(builder, packed[0]), signature.args[0]))
        return context.get_dummy_value()

    instructions: Any = intrinsic(lambda _, arguments: (types.none(arguments), generate))
    overload(plain, strict=False, jit_options={"forceinline": True})(lambda *_: lambda *given: instructions(given))


def _emit_tile(emit: _Emitter, *arguments: Any) -> None:
    inputs, numbers, panel_start, depth, bias_start, floor, out, first, end, column = arguments
    builder, width = emit.builder, emit.builder.extract_value(out.shape, 1)
    # Past the last row, the tile computes that row again.
    last = builder.sub(end, emit.index(1))
    rows = [builder.add(first, emit.index(row)) for row in range(TILE_ROWS)]
    rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

    def emit_columns(parts: range) -> None:
        row_inputs = [emit.row(inputs, row) for row in rows]
        biases = [emit.load(numbers.data, bias_start, column, part) for part in parts]
        sums = [[cgutils.alloca_once_value(builder, bias) for bias in biases] for _ in rows]
        with cgutils.for_range(builder, depth) as step:
            panel_row = emit.at(numbers.data, panel_start, builder.mul(step.index, emit.index(PANEL)))
            factors = [emit.load(panel_row, part) for part in parts]
            for row_input, row_sums in zip(row_inputs, sums, strict=True):
                value = emit.spread(builder.load(emit.at(row_input, step.index)))
                for factor, total in zip(factors, row_sums, strict=True):
                    builder.store(emit.multiply_add(value, factor, builder.load(total)), total)
        for row, row_sums in zip(rows, sums, strict=True):
            for part, total in zip(parts, row_sums, strict=True):
                emit.store(builder.load(total), floor, emit.row(out, row), column, part)

    with builder.if_else(builder.icmp_signed(">", builder.sub(width, column), emit.index(LANES))) as (wide, narrow):
        with wide:
            emit_columns(range(0, PANEL, LANES))
        with narrow:
            emit_columns(range(1))


_compile_as(tile, _emit_tile)


def add_five(
    table: np.ndarray,
    a: int,
    b: int,
    c: int,
    d: int,
    e: int,
    base: np.ndarray,
    base_row: int,
    floor: float | np.float32,
    out: np.ndarray,
    row: int,
) -> None:
    """Set `out[row]` to `base[base_row]` plus five rows of `table`, raised to `floor`. All have one padded width."""
    out[row] = np.maximum(base[base_row] + table[a] + table[b] + table[c] + table[d] + table[e], floor)


def _emit_add_five(emit: _Emitter, table: Any, *arguments: Any) -> None:
    *rows, base, base_row, floor, out, row = arguments
    with emit.columns(table) as column:
        total = emit.load(emit.row(base, base_row), column)
        for each in rows:
            total = emit.builder.fadd(total, emit.load(emit.row(table, each), column))
        emit.store(total, floor, emit.row(out, row), column)


def pool_row(hidden: np.ndarray, row: int, share: np.float32, pooled: np.ndarray, sentence: int) -> None:
    """Take `hidden[row]` into the maxima, and a `share` of it into the means, that make up `pooled[sentence]`."""
    maxima, means = np.split(pooled[sentence], 2)
    np.maximum(maxima, hidden[row], out=maxima)
    means += share * hidden[row]


def _emit_pool_row(emit: _Emitter, hidden: Any, row: Any, share: Any, pooled: Any, sentence: Any) -> None:
    maxima = emit.row(pooled, sentence)
    means = emit.at(maxima, emit.builder.extract_value(hidden.shape, 1))
    with emit.columns(hidden) as column:
        values = emit.load(emit.row(hidden, row), column)
        emit.store(values, emit.load(maxima, column), maxima, column)
        emit.store(emit.multiply_add(emit.spread(share), values, emit.load(means, column)), None, means, column)


_compile_as(add_five, _emit_add_five)
_compile_as(pool_row, _emit_pool_row)


def mixer(matrix: np.ndarray) -> Callable[..., None]:
    """A function for kernels that multiplies a few rows of one array by `matrix`, into rows of another."""
    n_outputs, n_inputs = matrix.shape

    def mix(
        source: np.ndarray,
        source_start: int,
        source_step: int,
        biases: np.ndarray,
        bias_start: int,
        floor: float,
        out: np.ndarray,
        out_start: int,
        out_step: int,
    ) -> None:
        """Rows are as wide as those of `source`, a multiple of `LANES`. Starts and steps count numbers, not rows."""
        columns = np.arange(source.shape[1])
        rows = source.ravel()[source_start + source_step * np.arange(n_inputs)[:, None] + columns]
        mixed = np.maximum(matrix @ rows + biases.ravel()[bias_start + columns], floor)
        out.reshape(-1)[out_start + out_step * np.arange(n_outputs)[:, None] + columns] = mixed

    def emit_mix(emit: _Emitter, *arguments: Any) -> None:
        source, source_start, source_step, biases, bias_start, floor, out, out_start, out_step = arguments
        builder = emit.builder
        with emit.columns(source) as column:
            rows = [
                emit.load(source.data, source_start, builder.mul(source_step, emit.index(row)), column)
                for row in range(n_inputs)
            ]
            bias = emit.load(biases.data, bias_start, column)
            for number, factors in enumerate(matrix.astype(np.float32).tolist()):
                total = bias
                for factor, row in zip(factors, rows, strict=True):
                    total = emit.multiply_add(emit.vector([factor] * LANES), row, total) if factor else total
                emit.store(total, floor, out.data, out_start, builder.mul(out_step, emit.index(number)), column)

    _compile_as(mix, emit_mix)
    return mix


@kernel
def exp(value: float) -> float:
    """`e ** value` to float32's precision, in a form that loops can vectorise. Exponents stop at ±80."""
    bounded = np.float32(_LOWEST_EXPONENT) if value < _LOWEST_EXPONENT else np.float32(value)
    bounded = np.float32(_HIGHEST_EXPONENT) if bounded > _HIGHEST_EXPONENT else bounded
    # e ** x is 2 ** n * e ** rest, where the rest is small enough for a short Taylor series.
    biased_power = np.int32(bounded * np.float32(1.4426950408889634) + np.float32(127.5))
    rest = bounded - np.float32(np.int32(biased_power - 127)) * np.float32(0.6931471805599453)
    series = np.float32(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(coefficient)
    return series * np.int32(biased_power << 23).view(np.float32)  # type: ignore[return-value]
