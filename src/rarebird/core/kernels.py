"""The decorators that turn Python functions into kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from rarebird.core.kernel_cache import KernelCache
from rarebird.core.kernel_compiler import InnerCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives infinity or NaN as in NumPy; checking for it would stop vectorising.
_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {"pipeline_class": InnerCompiler, "no_cpython_wrapper": True, "_nrt": False, **_COMMON}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return kernel_with()(function)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further Numba options such as `fastmath` or `inline`."""

    def decorate(function: Function) -> Function:
        compiled = njit(nogil=True, pipeline_class=KernelCompiler, **_COMMON, **options)(function)
        compiled._cache = KernelCache(function)
        return cast(Function, compiled)

    return decorate


def entry(function: Function) -> Function:
    """Like `kernel`, for one that allocates nothing.

    Without reference counts, passing arrays around is free, and it compiles in half the time.
    """
    return kernel_with(_nrt=False)(function)


def inner(function: Function) -> Function:
    """Compile a part of a kernel. It cannot allocate, and Python cannot call it."""
    return cast(Function, njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """Like `inner`, and copied into each of its callers."""
    return cast(Function, njit(forceinline=True, **_INNER)(function))
