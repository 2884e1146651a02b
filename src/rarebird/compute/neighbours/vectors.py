"""The inner loops of the search, as vector operations that check no index."""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rarebird.compute import simd
from rarebird.compute.simd import (
    F32,
    F64,
    I16,
    I32,
    I64,
    ArrayPointer,
    larger,
    operation,
    pick_lanes,
    smaller,
    splat,
)

# One bit of a 64-bit mask for each row of a leaf.
LEAF_ROWS = 64
# Rows of float64 are padded to a multiple of this.
WIDTH = 4

_DOUBLES = ir.VectorType(F64, WIDTH)
_FUSED = ("contract",)


def _sum_of_squares(builder: Any, rows: ArrayPointer, term: Callable[[Any], Any]) -> Any:
    total = cgutils.alloca_once_value(builder, _DOUBLES(None))
    with rows.columns(WIDTH) as (column, _):
        value = term(column)
        builder.store(builder.fadd(builder.load(total), builder.fmul(value, value)), total)
    sums = builder.load(total)
    sums = builder.fadd(sums, pick_lanes(builder, sums, sums, [2, 3, 0, 1]))
    return builder.fadd(*(builder.extract_element(sums, I32(lane)) for lane in (0, 1)))


@operation(types.float64)
def squared_distance(
    builder: Any, rows: ArrayPointer, row: Any, others: ArrayPointer, other: Any
) -> Any:
    """Return the squared distance between `rows[row]` and `others[other]`."""

    def difference(column: Any) -> Any:
        return builder.fsub(
            rows.load((row, column), _DOUBLES), others.load((other, column), _DOUBLES)
        )

    return _sum_of_squares(builder, rows, difference)


@operation(types.float64)
def squared_gap(
    builder: Any, rows: ArrayPointer, row: Any, lows: ArrayPointer, highs: ArrayPointer, box: Any
) -> Any:
    """Return the squared distance from `rows[row]` to a box.

    It rounds as `squared_distance` does, so it never exceeds that to any row in the box.
    """

    def gap(column: Any) -> Any:
        value = rows.load((row, column), _DOUBLES)
        inside = larger(builder, value, lows.load((box, column), _DOUBLES))
        return builder.fsub(value, smaller(builder, inside, highs.load((box, column), _DOUBLES)))

    return _sum_of_squares(builder, rows, gap)


@operation(types.void)
def insert_sorted(
    builder: Any, keys: ArrayPointer, row: Any, square: Any, position: Any, mask: Any
) -> Any:
    """Put `position` in the bits `mask` of `square`, and merge that into sorted `keys[row]`.

    The largest key drops out. Unlike a heap this takes no branch, which is several times faster.
    """
    bits = builder.or_(builder.and_(builder.bitcast(square, I64), builder.not_(mask)), position)
    key = splat(builder, builder.bitcast(bits, F64), WIDTH)
    before = cgutils.alloca_once_value(builder, _DOUBLES(None))
    with keys.columns(WIDTH) as (column, _):
        here = keys.load((row, column), _DOUBLES)
        shifted = pick_lanes(builder, builder.load(before), here, range(WIDTH - 1, 2 * WIDTH - 1))
        keys.store((row, column), smaller(builder, larger(builder, shifted, key), here))
        builder.store(here, before)


@operation(types.int64)
def lowest_bit(builder: Any, mask: Any) -> Any:
    """Return the position of the lowest bit that is set."""
    return builder.cttz(mask, ir.IntType(1)(1))


@operation(types.UniTuple(types.int64, 2))
def near_masks(builder: Any, operands: Any, bounds: ArrayPointer, mutual: Any) -> Any:
    """Return, for two queries, a bit for each row of a leaf that is within the query's bound.

    `mutual` is (), or a place in `bounds` and a matrix of two lines. Then rows also pass by their
    own bounds, which start at that place, and the rounded squares are written to the matrix.
    """
    masks = [I64(0), I64(0)]
    for which, query, offset, squares in _rounded_squares(builder, *operands):
        lanes = squares.type.count
        bound = splat(builder, bounds.load(query, F32), lanes)
        if mutual:
            theirs = bounds.load(builder.add(mutual[0], I64(offset)), squares.type)
            bound = larger(builder, bound, theirs)
            mutual[1].store(which * LEAF_ROWS + offset, squares)
        near = builder.fcmp_ordered("<=", squares, bound)
        bits = builder.zext(builder.bitcast(near, ir.IntType(lanes)), I64)
        masks[which] = builder.or_(masks[which], builder.shl(bits, I64(offset)))
    return cgutils.pack_array(builder, masks)


@operation(types.void)
def update_minima(builder: Any, operands: Any, minima: ArrayPointer, first_query: Any) -> Any:
    """Lower `minima[query - first_query]` to two queries' rounded squared distances to a leaf."""
    for _, query, offset, squares in _rounded_squares(builder, *operands):
        line = builder.sub(query, first_query)
        lowest = smaller(builder, squares, minima.load((line, offset), squares.type))
        minima.store((line, offset), lowest)


def _rounded_squares(
    builder: Any,
    codes: ArrayPointer,
    terms: ArrayPointer,
    first: Any,
    second: Any,
    tiles: ArrayPointer,
    tile_terms: ArrayPointer,
    leaf: Any,
) -> Iterator[tuple[int, Any, int, Any]]:
    """Yield (0 or 1, that query, an offset in the leaf, squared distances to the rows there).

    These arguments are the `operands` above. `PackedRows` and `leaf_tiles` describe the arrays.
    """
    lanes, queries = simd.REGISTER_BYTES // 4, (first, second)
    floats = ir.VectorType(F32, lanes)
    # Two queries by four vectors make eight sums, which leaves registers for the operands.
    for start in range(0, LEAF_ROWS, 4 * lanes):
        offsets = range(start, start + 4 * lanes, lanes)
        products = _dot_products(builder, codes, queries, tiles, leaf, offsets)
        for (which, offset), product in products.items():
            row = builder.add(builder.mul(leaf, I64(LEAF_ROWS)), I64(offset))
            step, length = (terms.load((term, queries[which]), F32) for term in (0, 1))
            factor = splat(builder, builder.fmul(step, F32(-2)), lanes)
            dot = builder.fmul(builder.sitofp(product, floats), tile_terms.load((0, row), floats))
            lengths = builder.fadd(splat(builder, length, lanes), tile_terms.load((1, row), floats))
            squares = builder.fadd(builder.fmul(dot, factor, flags=_FUSED), lengths, flags=_FUSED)
            yield which, queries[which], offset, squares


def _dot_products(
    builder: Any, codes: ArrayPointer, queries: Any, tiles: ArrayPointer, leaf: Any, offsets: range
) -> dict[tuple[int, int], Any]:
    """Multiply each query by each vector of rows, two 16-bit columns to a 32-bit lane."""
    lanes = offsets.step
    pairs = ir.VectorType(I32, lanes)
    sums = {
        (which, offset): cgutils.alloca_once_value(builder, pairs(None))
        for offset in offsets
        for which in range(len(queries))
    }

    def widened(vector: Any) -> Any:
        halves = builder.bitcast(vector, ir.VectorType(I16, 2 * lanes))
        return builder.sext(halves, ir.VectorType(I32, 2 * lanes))

    with codes.columns(1) as (pair, _):
        line = builder.add(builder.mul(leaf, codes.width), pair)
        asked = [widened(splat(builder, codes.load((row, pair), I32), lanes)) for row in queries]
        for (which, offset), total in sums.items():
            # LLVM turns this pattern into one instruction: pmaddwd, or vpdpwssd with the sum.
            both = builder.mul(asked[which], widened(tiles.load((line, offset), pairs)))
            even, odd = (pick_lanes(builder, both, both, range(at, 2 * lanes, 2)) for at in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
    return {place: builder.load(total) for place, total in sums.items()}
