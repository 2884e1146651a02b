"""Small float32 matrix products, held in registers.

A mini-batch's products take microseconds. At that size BLAS spends its time on packing and on
threads, and its sums can depend on how many threads it has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rarebird.compute.simd import F32, I64, ArrayPointer, call, operation, splat
from rarebird.core.arrays import Floats32
from rarebird.core.kernels import inner

LANES, TILE_ROWS = 8, 4
_VECTOR = ir.VectorType(F32, LANES)


def _tile_of(n_vectors: int) -> Any:
    """Make an operation that does `add_product` for `TILE_ROWS` rows by `n_vectors` vectors."""

    def tile(builder: Any, arrays: list[ArrayPointer], layout: list[Any]) -> None:
        (out, left, right), (width, row_step, depth_step, depth) = arrays, layout

        def offset(row: Any, column: int) -> Any:
            return builder.add(builder.mul(row, width), I64(column * LANES))

        sums = {
            (row, i): cgutils.alloca_once_value(builder, out.load(offset(I64(row), i), _VECTOR))
            for row in range(TILE_ROWS)
            for i in range(n_vectors)
        }
        with cgutils.for_range(builder, depth) as loop:
            factors = [right.load(offset(loop.index, i), _VECTOR) for i in range(n_vectors)]
            start = builder.mul(loop.index, depth_step)
            for row in range(TILE_ROWS):
                value = left.load(builder.add(start, builder.mul(row_step, I64(row))), F32)
                repeated = splat(builder, value, LANES)
                for i, factor in enumerate(factors):
                    terms = repeated, factor, builder.load(sums[row, i])
                    total = call(builder, "llvm.fmuladd.v8f32", _VECTOR, *terms)
                    builder.store(total, sums[row, i])
        for (row, i), total in sums.items():
            out.store(offset(I64(row), i), builder.load(total))

    return operation(types.void)(tile)


# Twelve sums, three factors and one repeated value fill the sixteen registers of AVX2.
_tile_1, _tile_2, _tile_3 = _tile_of(1), _tile_of(2), _tile_of(3)


@inner
def add_product(
    out: Floats32,
    left: Floats32,
    right: Floats32,
    shape: tuple[int, int, int],
    row_step: int,
    depth_step: int,
) -> None:
    """Add left @ right to `out`, for flat arrays and a `shape` of (rows, depth, width).

    `left[row * row_step + k * depth_step]` is the left factor's cell, so it may be transposed.
    Unchecked: width is a multiple of `LANES`, and rows are rounded up to one of `TILE_ROWS`.
    """
    n_rows, depth, width = shape
    column, layout = 0, (width, row_step, depth_step, depth)
    while column < width:
        remaining = (width - column) // LANES
        n_vectors = 2 if remaining == 4 else min(remaining, 3)
        for row in range(0, n_rows, TILE_ROWS):
            arrays = out[row * width + column :], left[row * row_step :], right[column:]
            if n_vectors == 3:
                _tile_3(arrays, layout)
            elif n_vectors == 2:
                _tile_2(arrays, layout)
            else:
                _tile_1(arrays, layout)
        column += n_vectors * LANES


@operation(types.void)
def add_row(
    builder: Any, target: ArrayPointer, at: Any, source: ArrayPointer, start: Any, width: Any
) -> None:
    """Do `target[at : at + width] += source[start : start + width]`, in whole vectors."""
    with cgutils.for_range_slice(builder, I64(0), width, I64(LANES)) as (offset, _):
        place, term = builder.add(at, offset), source.load(builder.add(start, offset), _VECTOR)
        target.store(place, builder.fadd(target.load(place, _VECTOR), term))
