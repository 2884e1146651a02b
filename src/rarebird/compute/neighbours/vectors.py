"""The inner loops of the search, in LLVM's portable vector types.

Numba's own vectoriser cannot keep a tile of sums in registers. All arrays are C-ordered, and
nothing here checks an index.
"""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

# One bit of a 64-bit mask for each row of a leaf.
LEAF_ROWS = 64
# Rows of float64 are padded to a multiple of this.
WIDTH = 4

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_F32, _F64 = ir.FloatType(), ir.DoubleType()
_DOUBLES = ir.VectorType(_F64, WIDTH)
_FUSED = ("contract",)


def _lanes() -> int:
    """Return how many 32-bit numbers fill a register of the CPU that Numba compiles for."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 16 if "+avx512bw" in features else 8 if "+avx2" in features else 4


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)`, which writes LLVM code, callable from kernels."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, *_unwrapped(context, builder, signature.args, arguments))

        return intrinsic(wraps(emit)(lambda _, *kinds: (result(*kinds), generate)))

    return decorate


def _unwrapped(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Turn Numba's arrays into `_Array`, and its tuples into lists."""
    plain = []
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.Array):
            value = _Array(builder, context.make_array(kind)(context, builder, value))
        elif isinstance(kind, types.BaseTuple):
            value = _unwrapped(context, builder, kind, cgutils.unpack_tuple(builder, value))
        plain.append(value)
    return plain


class _Array:
    """Addresses within a matrix."""

    def __init__(self, builder: Any, array: Any) -> None:
        self.builder, self.data = builder, array.data
        self.width = cgutils.unpack_tuple(builder, array.shape)[-1]
        builder.assume(builder.icmp_signed(">", self.width, _I64(0)))

    def address(self, row: Any, column: Any) -> Any:
        row, column = (_I64(at) if isinstance(at, int) else at for at in (row, column))
        offset = self.builder.add(self.builder.mul(row, self.width), column)
        return self.builder.gep(self.data, [offset], inbounds=True)

    def load(self, row: Any, column: Any, kind: Any) -> Any:
        pointer = self.builder.bitcast(self.address(row, column), kind.as_pointer())
        return self.builder.load(pointer, align=4, typ=kind)

    def store(self, row: Any, column: Any, value: Any) -> None:
        pointer = self.builder.bitcast(self.address(row, column), value.type.as_pointer())
        self.builder.store(value, pointer, align=4)

    def columns(self, step: int) -> Any:
        return cgutils.for_range_slice(self.builder, _I64(0), self.width, _I64(step))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _splat(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * count)


def _extreme(name: str, builder: Any, first: Any, second: Any) -> Any:
    # Written as a comparison and a choice, a stored minimum becomes a masked store, which is slow.
    kind = first.type
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind, kind])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, [first, second], fastmath=("nnan", "nsz"))


_larger, _smaller = partial(_extreme, "maxnum"), partial(_extreme, "minnum")


def _sum_of_squares(builder: Any, rows: _Array, term: Callable[[Any], Any]) -> Any:
    total = cgutils.alloca_once_value(builder, _DOUBLES(None))
    with rows.columns(WIDTH) as (column, _):
        value = term(column)
        builder.store(builder.fadd(builder.load(total), builder.fmul(value, value)), total)
    sums = builder.load(total)
    sums = builder.fadd(sums, _shuffle(builder, sums, sums, [2, 3, 0, 1]))
    return builder.fadd(*(builder.extract_element(sums, _I32(lane)) for lane in (0, 1)))


@_instruction(types.float64)
def squared_distance(builder: Any, rows: _Array, row: Any, others: _Array, other: Any) -> Any:
    """Return the squared distance between `rows[row]` and `others[other]`."""

    def difference(column: Any) -> Any:
        return builder.fsub(rows.load(row, column, _DOUBLES), others.load(other, column, _DOUBLES))

    return _sum_of_squares(builder, rows, difference)


@_instruction(types.float64)
def squared_gap(builder: Any, rows: _Array, row: Any, lows: _Array, highs: _Array, box: Any) -> Any:
    """Return the squared distance from `rows[row]` to a box.

    It rounds as `squared_distance` does, so it never exceeds that to any row in the box.
    """

    def gap(column: Any) -> Any:
        value = rows.load(row, column, _DOUBLES)
        inside = _larger(builder, value, lows.load(box, column, _DOUBLES))
        return builder.fsub(value, _smaller(builder, inside, highs.load(box, column, _DOUBLES)))

    return _sum_of_squares(builder, rows, gap)


@_instruction(types.void)
def insert_sorted(builder: Any, keys: _Array, row: Any, square: Any, label: Any, mask: Any) -> Any:
    """Put `label` in the bits `mask` of `square`, and merge that into the sorted `keys[row]`.

    The largest key drops out. Unlike a heap this takes no branch, which is several times faster.
    """
    bits = builder.or_(builder.and_(builder.bitcast(square, _I64), builder.not_(mask)), label)
    key = _splat(builder, builder.bitcast(bits, _F64), WIDTH)
    before = cgutils.alloca_once_value(builder, _DOUBLES(None))
    with keys.columns(WIDTH) as (column, _):
        here = keys.load(row, column, _DOUBLES)
        shifted = _shuffle(builder, builder.load(before), here, range(WIDTH - 1, 2 * WIDTH - 1))
        keys.store(row, column, _smaller(builder, _larger(builder, shifted, key), here))
        builder.store(here, before)


@_instruction(types.int64)
def lowest_bit(builder: Any, mask: Any) -> Any:
    """Return the position of the lowest bit that is set."""
    return builder.cttz(mask, ir.IntType(1)(1))


@_instruction(types.UniTuple(types.int64, 2))
def near_masks(builder: Any, operands: Any, bounds: _Array, mutual: Any) -> Any:
    """Return, for two queries, a bit for each row of a leaf that is within the query's bound.

    `mutual` is (), or a place in `bounds` and a matrix of two lines. Then rows also pass by their
    own bounds, which start at that place, and the rounded squares are written to the matrix.
    """
    masks = [_I64(0), _I64(0)]
    for which, query, offset, squares in _rounded_squares(builder, *operands):
        lanes = squares.type.count
        bound = _splat(builder, bounds.load(0, query, _F32), lanes)
        if mutual:
            theirs = bounds.load(0, builder.add(mutual[0], _I64(offset)), squares.type)
            bound = _larger(builder, bound, theirs)
            mutual[1].store(0, which * LEAF_ROWS + offset, squares)
        near = builder.fcmp_ordered("<=", squares, bound)
        bits = builder.zext(builder.bitcast(near, ir.IntType(lanes)), _I64)
        masks[which] = builder.or_(masks[which], builder.shl(bits, _I64(offset)))
    return cgutils.pack_array(builder, masks)


@_instruction(types.void)
def lower_minima(builder: Any, operands: Any, minima: _Array, first_query: Any) -> Any:
    """Lower `minima[query - first_query]` to two queries' rounded squared distances to a leaf."""
    for _, query, offset, squares in _rounded_squares(builder, *operands):
        line = builder.sub(query, first_query)
        lowest = _smaller(builder, squares, minima.load(line, offset, squares.type))
        minima.store(line, offset, lowest)


def _rounded_squares(
    builder: Any,
    codes: _Array,
    terms: _Array,
    first: Any,
    second: Any,
    tiles: _Array,
    tile_terms: _Array,
    leaf: Any,
) -> Iterator[tuple[int, Any, int, Any]]:
    """Yield (0 or 1, that query, an offset in the leaf, squared distances to the rows there).

    These arguments are the `operands` above. `Packed` and `leaf_tiles` describe the arrays.
    """
    lanes, queries = _lanes(), (first, second)
    floats = ir.VectorType(_F32, lanes)
    # Two queries by four vectors make eight sums, which leaves registers for the operands.
    for start in range(0, LEAF_ROWS, 4 * lanes):
        offsets = range(start, start + 4 * lanes, lanes)
        products = _dot_products(builder, codes, queries, tiles, leaf, offsets)
        for (which, offset), product in products.items():
            row = builder.add(builder.mul(leaf, _I64(LEAF_ROWS)), _I64(offset))
            step, length = (terms.load(term, queries[which], _F32) for term in (0, 1))
            factor = _splat(builder, builder.fmul(step, _F32(-2)), lanes)
            dot = builder.fmul(builder.sitofp(product, floats), tile_terms.load(0, row, floats))
            lengths = builder.fadd(_splat(builder, length, lanes), tile_terms.load(1, row, floats))
            squares = builder.fadd(builder.fmul(dot, factor, flags=_FUSED), lengths, flags=_FUSED)
            yield which, queries[which], offset, squares


def _dot_products(
    builder: Any, codes: _Array, queries: Any, tiles: _Array, leaf: Any, offsets: range
) -> dict[tuple[int, int], Any]:
    """Multiply each query by each vector of rows, two 16-bit columns to a 32-bit lane."""
    lanes = offsets.step
    pairs = ir.VectorType(_I32, lanes)
    sums = {
        (which, offset): cgutils.alloca_once_value(builder, pairs(None))
        for offset in offsets
        for which in range(len(queries))
    }

    def widened(vector: Any) -> Any:
        halves = builder.bitcast(vector, ir.VectorType(_I16, 2 * lanes))
        return builder.sext(halves, ir.VectorType(_I32, 2 * lanes))

    with codes.columns(1) as (pair, _):
        line = builder.add(builder.mul(leaf, codes.width), pair)
        asked = [widened(_splat(builder, codes.load(row, pair, _I32), lanes)) for row in queries]
        for (which, offset), total in sums.items():
            # LLVM turns this pattern into one instruction: pmaddwd, or vpdpwssd with the sum.
            both = builder.mul(asked[which], widened(tiles.load(line, offset, pairs)))
            even, odd = (_shuffle(builder, both, both, range(at, 2 * lanes, 2)) for at in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
    return {place: builder.load(total) for place, total in sums.items()}
