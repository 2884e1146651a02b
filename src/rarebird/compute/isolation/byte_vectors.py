"""Vectors of signed bytes for kernels, one lane per row of a block.

Every operation gives the same result on every CPU. None checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from rarebird.compute import simd
from rarebird.compute.simd import I8, I16, I32, ArrayPointer, call, operation, pick_lanes, splat

TABLE_SIZE = 16
_WIDTH, _SHUFFLE = simd.REGISTER_BYTES, simd.BYTE_SHUFFLE
# Without a byte shuffle, `look_up` cannot be compiled.
HAS_SHUFFLE = bool(_SHUFFLE)

# Four registers hide each instruction's latency, and three such vectors fit in AVX2's sixteen.
LANES = 4 * _WIDTH

_VECTOR = ir.VectorType(I8, LANES)
_PAIRS = ir.VectorType(I16, LANES)


class _Bytes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"Bytes{LANES}")


@register_model(_Bytes)
class _BytesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_BYTES = _Bytes()


def _shuffle(builder: Any, table: Any, positions: Any) -> Any:
    """Look up one register of positions, each 0x70 to 0x7F or else negative, which gives zero."""
    if "x86" in _SHUFFLE:
        return call(builder, _SHUFFLE, table.type, table, positions)
    low_bits = builder.xor(positions, table.type([0x70] * _WIDTH))
    return call(builder, _SHUFFLE, table.type, table, low_bits)


@operation(_BYTES)
def broadcast(builder: Any, value: Any) -> Any:
    """Put the low byte of `value` in every lane."""
    return splat(builder, builder.trunc(value, I8), LANES)


@operation(_BYTES)
def load(builder: Any, array: ArrayPointer, start: Any) -> Any:
    """Read `LANES` bytes of a contiguous byte array."""
    return array.load(start, _VECTOR)


@operation(types.none)
def store(builder: Any, array: ArrayPointer, start: Any, vector: Any) -> None:
    """Write `LANES` bytes of a contiguous byte array."""
    array.store(start, vector)


@operation(types.UniTuple(_BYTES, 2))
def load_top_bytes(builder: Any, array: ArrayPointer) -> Any:
    """Read `LANES` int64 values, and return the most significant byte of each, and the next."""
    halves = array.load(0, ir.VectorType(I32, 2 * LANES))
    upper = pick_lanes(builder, halves, halves, range(1, 2 * LANES, 2))
    pairs = builder.trunc(builder.lshr(upper, upper.type([16] * LANES)), _PAIRS)
    first = builder.lshr(pairs, _PAIRS([8] * LANES))
    return cgutils.pack_array(builder, [builder.trunc(part, _VECTOR) for part in (first, pairs)])


@operation(_BYTES)
def add(builder: Any, left: Any, right: Any) -> Any:
    """Add, wrapping around."""
    return builder.add(left, right)


@operation(_BYTES)
def both(builder: Any, left: Any, right: Any) -> Any:
    """Bitwise and."""
    return builder.and_(left, right)


@operation(_BYTES)
def greater(builder: Any, left: Any, right: Any) -> Any:
    """Return -1 where `left` is greater, and 0 elsewhere."""
    return builder.sext(builder.icmp_signed(">", left, right), _VECTOR)


@operation(_BYTES)
def greater_or_tied(builder: Any, left: Any, right: Any, tie_wins: Any) -> Any:
    """Like `greater`, but a tie also counts in the lanes where `tie_wins` is -1 and not 0."""
    lead = call(builder, f"llvm.ssub.sat.v{LANES}i8", _VECTOR, left, right)
    return builder.sext(builder.icmp_signed(">", lead, tie_wins), _VECTOR)


@operation(_BYTES)
def window(builder: Any, values: Any, first: Any) -> Any:
    """Return positions for `look_up`: each value's place among the 16 from `first` on."""
    places = builder.xor(values, splat(builder, builder.trunc(first, I8), LANES))
    return call(builder, f"llvm.uadd.sat.v{LANES}i8", _VECTOR, places, _VECTOR([0x70] * LANES))


@operation(_BYTES)
def look_up(builder: Any, array: ArrayPointer, start: Any, positions: Any) -> Any:
    """Read the 16-byte table at `start` at each position; a lane outside the window gets 0."""
    table = array.load(start, ir.VectorType(I8, TABLE_SIZE))
    table = pick_lanes(builder, table, table, [lane % TABLE_SIZE for lane in range(_WIDTH)])
    parts = [
        _shuffle(builder, table, pick_lanes(builder, positions, positions, range(at, at + _WIDTH)))
        for at in range(0, LANES, _WIDTH)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [pick_lanes(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


@operation(types.none)
def accumulate(builder: Any, totals: ArrayPointer, low: Any, high: Any) -> None:
    """Add the 16-bit numbers made of bytes `low` and `high` to `LANES` uint32 totals."""
    wide = ir.VectorType(I32, LANES)
    pairs = pick_lanes(
        builder, low, high, [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    )
    numbers = builder.zext(builder.bitcast(pairs, _PAIRS), wide)
    totals.store(0, builder.add(totals.load(0, wide), numbers))


@operation(types.none)
def prefetch(builder: Any, array: ArrayPointer, position: Any) -> None:
    """Start moving an element into the second-level cache. Any position is safe."""
    address = array.address(position, I8)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))


@operation(types.int64)
def float_bits(builder: Any, value: Any) -> Any:
    """Reinterpret a float64."""
    return builder.bitcast(value, simd.I64)


@operation(types.float64)
def bits_float(builder: Any, bits: Any) -> Any:
    """Reinterpret an int64."""
    return builder.bitcast(bits, simd.F64)
