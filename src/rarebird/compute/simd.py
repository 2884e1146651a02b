"""What all vector code shares: the CPU probe, aligned memory, and helpers that emit LLVM code.

Numba's vectoriser neither shuffles bytes nor keeps a tile of sums in registers, so such steps are
written as intrinsics over LLVM's portable vector types. Nothing here checks an index.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

CACHE_LINE = 64
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()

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
    return next(found, (16, ""))


REGISTER_BYTES, BYTE_SHUFFLE = native_shuffle(*cpu_target.target_context.codegen().magic_tuple())


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_empty(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_full(shape: tuple[int, ...], value: float, dtype: type) -> NDArray[Any]:
    array = aligned_empty(shape, dtype)
    array.fill(value)
    return array


class ArrayPointer:
    """A C-ordered array in emitted code, indexed by a flat offset or by (row, column)."""

    def __init__(self, builder: Any, array: Any, itemsize: int) -> None:
        self.builder, self.data, self.itemsize = builder, array.data, itemsize
        self.width = cgutils.unpack_tuple(builder, array.shape)[-1]

    def address(self, index: Any, kind: Any) -> Any:
        builder = self.builder
        if in_matrix := isinstance(index, tuple):
            index = builder.add(builder.mul(_int64(index[0]), self.width), _int64(index[1]))
        element = builder.gep(self.data, [_int64(index)], inbounds=in_matrix)
        return builder.bitcast(element, kind.as_pointer())

    def load(self, index: Any, kind: Any) -> Any:
        return self.builder.load(self.address(index, kind), align=self.itemsize, typ=kind)

    def store(self, index: Any, value: Any) -> None:
        self.builder.store(value, self.address(index, value.type), align=self.itemsize)

    def columns(self, step: int) -> Any:
        """Loop over the columns, of which there must be at least one."""
        self.builder.assume(self.builder.icmp_signed(">", self.width, I64(0)))
        return cgutils.for_range_slice(self.builder, I64(0), self.width, I64(step))


def operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)`, which writes LLVM code, callable from kernels.

    It gets an array as an `ArrayPointer`, an integer as int64 and a tuple as a list.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, *_unwrapped(context, builder, signature.args, arguments))

        return intrinsic(wraps(emit)(lambda _, *kinds: (returns(*kinds), generate)))

    return decorate


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Choose lanes from two vectors laid end to end."""
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(chosen))(chosen))


def splat(builder: Any, value: Any, count: int) -> Any:
    """Repeat a number in `count` lanes."""
    single = builder.insert_element(ir.VectorType(value.type, count)(None), value, I32(0))
    return pick_lanes(builder, single, single, [0] * count)


def call(builder: Any, name: str, returns: Any, *arguments: Any, **flags: Any) -> Any:
    """Call one of LLVM's own intrinsics."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **flags)


def _extreme(name: str, builder: Any, first: Any, second: Any) -> Any:
    # Written as a comparison and a choice, a stored minimum becomes a masked store, which is slow.
    kind = first.type
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return call(builder, name, kind, first, second, fastmath=("nnan", "nsz"))


larger, smaller = partial(_extreme, "maxnum"), partial(_extreme, "minnum")


def _unwrapped(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    plain = []
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            value = ArrayPointer(builder, array, kind.dtype.bitwidth // 8)
        elif isinstance(kind, types.Integer):
            value = context.cast(builder, value, kind, types.int64)
        elif isinstance(kind, types.BaseTuple):
            value = _unwrapped(context, builder, kind, cgutils.unpack_tuple(builder, value))
        plain.append(value)
    return plain


def _int64(index: Any) -> Any:
    return I64(index) if isinstance(index, int) else index
