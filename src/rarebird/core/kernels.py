"""The decorators that turn Python functions into kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from rarebird.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL.

    Division by zero gives infinity or NaN as in NumPy; checking for it would stop vectorising.
    """
    return kernel_with()(function)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further Numba options such as `fastmath` or `inline`."""

    def decorate(function: Function) -> Function:
        compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        compiled._cache = KernelCache(function)
        return cast(Function, compiled)

    return decorate
