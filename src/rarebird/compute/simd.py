"""Vectors of signed bytes for kernels, one lane per row of a block.

LLVM will not turn a plain loop into byte shuffles, nor keep its state in registers, so kernels
spell these steps out. Every operation gives the same result on every CPU. None checks bounds.
"""

import re
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

TABLE_SIZE = 16

# Each byte shuffle came with an absolute value of bytes in registers of the same width.
_PROBE = """
declare <64 x i8> @llvm.abs.v64i8(<64 x i8>, i1)
define <64 x i8> @probe(<64 x i8> %bytes) {
  %sizes = call <64 x i8> @llvm.abs.v64i8(<64 x i8> %bytes, i1 false)
  ret <64 x i8> %sizes
}
"""
_SHUFFLES = {
    "pabsb.*zmm": (64, "llvm.x86.avx512.pshuf.b.512"),
    "pabsb.*ymm": (32, "llvm.x86.avx2.pshuf.b"),
    "pabsb.*xmm": (16, "llvm.x86.ssse3.pshuf.b.128"),
    "abs.*16b": (16, "llvm.aarch64.neon.tbl1.v16i8"),
}


def native_shuffle(triple: str, cpu: str, features: str) -> tuple[int, str]:
    """Return a CPU's register width in bytes, and the name of its byte shuffle if it has one.

    LLVM is asked, because the CPU's name implies features that `features` may not list.
    """
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    assembly = machine.emit_assembly(binding.parse_assembly(_PROBE))
    found = (shuffle for pattern, shuffle in _SHUFFLES.items() if re.search(pattern, assembly))
    return next(found, (TABLE_SIZE, ""))


_WIDTH, _SHUFFLE = native_shuffle(*cpu_target.target_context.codegen().magic_tuple())
# Without one, `look_up` cannot be compiled.
HAS_SHUFFLE = bool(_SHUFFLE)

# Four registers hide each instruction's latency, and three such vectors fit in AVX2's sixteen.
LANES = 4 * _WIDTH

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I8, LANES)
_PAIRS = ir.VectorType(ir.IntType(16), LANES)


class _Bytes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"Bytes{LANES}")


@register_model(_Bytes)
class _BytesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_BYTES = _Bytes()


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM code callable from kernels.

    It gets the builder and its arguments: an array as a pointer to its data, an integer as int64.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = []
            for kind, value in zip(signature.args, arguments, strict=True):
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                values.append(value)
            result = emit(builder, *values)
            return context.get_dummy_value() if returns is types.none else result

        # Numba reads the number of arguments from the typing function's signature.
        typers: list[Callable[..., Any]] = [
            lambda _, a: (returns(a), generate),
            lambda _, a, b: (returns(a, b), generate),
            lambda _, a, b, c: (returns(a, b, c), generate),
            lambda _, a, b, c, d: (returns(a, b, c, d), generate),
        ]
        return intrinsic(typers[emit.__code__.co_argcount - 2])

    return decorate


def _pointer(builder: Any, array: Any, start: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), kind.as_pointer())


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(chosen))(chosen))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _pick(builder, single, single, [0] * LANES)


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _shuffle(builder: Any, table: Any, positions: Any) -> Any:
    """Look up one register of positions, each 0x70 to 0x7F or else negative, which gives zero."""
    if "x86" in _SHUFFLE:
        return _call(builder, _SHUFFLE, table.type, table, positions)
    low_bits = builder.xor(positions, table.type([0x70] * _WIDTH))
    return _call(builder, _SHUFFLE, table.type, table, low_bits)


@_operation(_BYTES)
def broadcast(builder: Any, value: Any) -> Any:
    """Put the low byte of `value` in every lane."""
    return _repeat(builder, builder.trunc(value, _I8))


@_operation(_BYTES)
def load(builder: Any, array: Any, start: Any) -> Any:
    """Read `LANES` bytes of a contiguous byte array."""
    return builder.load(_pointer(builder, array, start, _VECTOR), align=1)


@_operation(types.none)
def store(builder: Any, array: Any, start: Any, vector: Any) -> None:
    """Write `LANES` bytes of a contiguous byte array."""
    builder.store(vector, _pointer(builder, array, start, _VECTOR), align=1)


@_operation(types.UniTuple(_BYTES, 2))
def load_top_bytes(builder: Any, array: Any) -> Any:
    """Read `LANES` int64 values, and return the most significant byte of each, and the next."""
    halves = builder.load(
        _pointer(builder, array, _I64(0), ir.VectorType(_I32, 2 * LANES)), align=8
    )
    upper = _pick(builder, halves, halves, range(1, 2 * LANES, 2))
    pairs = builder.trunc(builder.lshr(upper, upper.type([16] * LANES)), _PAIRS)
    first = builder.lshr(pairs, _PAIRS([8] * LANES))
    return cgutils.pack_array(builder, [builder.trunc(part, _VECTOR) for part in (first, pairs)])


@_operation(_BYTES)
def add(builder: Any, left: Any, right: Any) -> Any:
    """Add, wrapping around."""
    return builder.add(left, right)


@_operation(_BYTES)
def both(builder: Any, left: Any, right: Any) -> Any:
    """Bitwise and."""
    return builder.and_(left, right)


@_operation(_BYTES)
def greater(builder: Any, left: Any, right: Any) -> Any:
    """Return -1 where `left` is greater, and 0 elsewhere."""
    return builder.sext(builder.icmp_signed(">", left, right), _VECTOR)


@_operation(_BYTES)
def greater_or_tied(builder: Any, left: Any, right: Any, tie_wins: Any) -> Any:
    """Like `greater`, but a tie also counts in the lanes where `tie_wins` is -1 and not 0."""
    lead = _call(builder, f"llvm.ssub.sat.v{LANES}i8", _VECTOR, left, right)
    return builder.sext(builder.icmp_signed(">", lead, tie_wins), _VECTOR)


@_operation(_BYTES)
def window(builder: Any, values: Any, first: Any) -> Any:
    """Return positions for `look_up`: each value's place among the 16 from `first` on."""
    places = builder.xor(values, _repeat(builder, builder.trunc(first, _I8)))
    return _call(builder, f"llvm.uadd.sat.v{LANES}i8", _VECTOR, places, _VECTOR([0x70] * LANES))


@_operation(_BYTES)
def look_up(builder: Any, array: Any, start: Any, positions: Any) -> Any:
    """Read the 16-byte table at `start` at each position; a lane outside the window gets 0."""
    table = builder.load(_pointer(builder, array, start, ir.VectorType(_I8, TABLE_SIZE)), align=1)
    table = _pick(builder, table, table, [lane % TABLE_SIZE for lane in range(_WIDTH)])
    parts = [
        _shuffle(builder, table, _pick(builder, positions, positions, range(at, at + _WIDTH)))
        for at in range(0, LANES, _WIDTH)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


@_operation(types.none)
def accumulate(builder: Any, totals: Any, low: Any, high: Any) -> None:
    """Add the 16-bit numbers made of bytes `low` and `high` to `LANES` uint32 totals."""
    wide = ir.VectorType(_I32, LANES)
    pairs = _pick(builder, low, high, [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)])
    numbers = builder.zext(builder.bitcast(pairs, _PAIRS), wide)
    pointer = _pointer(builder, totals, _I64(0), wide)
    builder.store(builder.add(builder.load(pointer, align=4), numbers), pointer, align=4)


@_operation(types.none)
def prefetch(builder: Any, array: Any, position: Any) -> None:
    """Start moving an element into the second-level cache. Any position is safe."""
    address = _pointer(builder, array, position, _I8)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))


@_operation(types.int64)
def float_bits(builder: Any, value: Any) -> Any:
    """Reinterpret a float64."""
    return builder.bitcast(value, _I64)


@_operation(types.float64)
def bits_float(builder: Any, bits: Any) -> Any:
    """Reinterpret an int64."""
    return builder.bitcast(bits, ir.DoubleType())
