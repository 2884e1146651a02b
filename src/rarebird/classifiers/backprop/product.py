"""Small float32 matrix products, held in registers.

A mini-batch's products take microseconds. At that size BLAS spends its time on packing and on
threads, and its sums can depend on how many threads it has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rarebird.core.arrays import Floats32
from rarebird.core.kernels import inner

LANES, TILE_ROWS = 8, 4
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _data(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    return context.make_array(signature.args[position])(context, builder, arguments[position]).data


def _vector_at(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _tile_of(n_vectors: int) -> Any:
    """Make an intrinsic that does `add_product` for `TILE_ROWS` rows by `n_vectors` vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, left, right = (_data(context, builder, signature, arguments, i) for i in range(3))
        width, row_step, depth_step, depth = arguments[3:]
        fused = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, fused, "llvm.fmuladd.v8f32")
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def vector_at(data: Any, row: Any, column: int) -> Any:
            offset = builder.add(builder.mul(row, width), width.type(column * LANES))
            return _vector_at(builder, data, offset)

        cells = [(row, column) for row in range(TILE_ROWS) for column in range(n_vectors)]
        places = {cell: vector_at(out, width.type(cell[0]), cell[1]) for cell in cells}
        sums = {
            cell: cgutils.alloca_once_value(builder, builder.load(place, align=4))
            for cell, place in places.items()
        }
        with cgutils.for_range(builder, depth) as loop:
            factors = [
                builder.load(vector_at(right, loop.index, i), align=4) for i in range(n_vectors)
            ]
            line = builder.gep(left, [builder.mul(loop.index, depth_step)])
            for row in range(TILE_ROWS):
                value = builder.load(builder.gep(line, [builder.mul(row_step, width.type(row))]))
                single = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
                repeated = builder.shuffle_vector(single, single, first_lane)
                for column, factor in enumerate(factors):
                    total = sums[row, column]
                    terms = [repeated, factor, builder.load(total)]
                    builder.store(builder.call(multiply_add, terms), total)
        for cell, place in places.items():
            builder.store(builder.load(sums[cell]), place, align=4)

    def tile(
        _: Any, out: Any, left: Any, right: Any, width: Any, row_step: Any, step: Any, depth: Any
    ) -> Any:
        return types.void(out, left, right, *[types.int64] * 4), generate

    return intrinsic(tile)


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
    column = 0
    while column < width:
        remaining = (width - column) // LANES
        n_vectors = 2 if remaining == 4 else min(remaining, 3)
        for row in range(0, n_rows, TILE_ROWS):
            sums, factors, others = (
                out[row * width + column :],
                left[row * row_step :],
                right[column:],
            )
            if n_vectors == 3:
                _tile_3(sums, factors, others, width, row_step, depth_step, depth)
            elif n_vectors == 2:
                _tile_2(sums, factors, others, width, row_step, depth_step, depth)
            else:
                _tile_1(sums, factors, others, width, row_step, depth_step, depth)
        column += n_vectors * LANES


@intrinsic  # type: ignore[untyped-decorator]
def add_row(_: Any, target: Any, at: Any, source: Any, start: Any, width: Any) -> Any:
    """Do `target[at : at + width] += source[start : start + width]`, in whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, terms = (
            builder.gep(_data(context, builder, signature, arguments, i), [arguments[i + 1]])
            for i in (0, 2)
        )
        end = arguments[4]
        with cgutils.for_range_slice(builder, end.type(0), end, end.type(LANES)) as (offset, _):
            place, term = _vector_at(builder, sums, offset), _vector_at(builder, terms, offset)
            total = builder.fadd(builder.load(place, align=4), builder.load(term, align=4))
            builder.store(total, place, align=4)

    return types.void(target, types.int64, source, types.int64, types.int64), generate
