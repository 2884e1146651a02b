"""The decorators that turn Python functions into kernels."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, version_info

from rarebird.core.kernel_stamp import source_stamp

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives infinity or NaN as in NumPy; checking for it would stop vectorising.
_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False, **_COMMON}

# Our compiler and cache only shorten the start, so any other release of Numba gets its own.
IS_TRIED = (0, 62) <= version_info.short <= (0, 68)
if IS_TRIED:
    from rarebird.core.kernel_cache import cache_for
    from rarebird.core.kernel_compiler import InnerCompiler, KernelCompiler

    _INNER["pipeline_class"] = InnerCompiler


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return kernel_with()(function)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further Numba options such as `fastmath` or `inline`."""

    def decorate(function: Function) -> Function:
        build = _tuned if IS_TRIED else _stock
        return cast(Function, build(function, nogil=True, **_COMMON, **options))

    return decorate


def _tuned(function: Callable[..., Any], **options: Any) -> Any:
    compiled = njit(pipeline_class=KernelCompiler, **options)(function)
    compiled._cache = cache_for(function)
    compiled._compile_for_args = partial(_beyond_interrupts, compiled._compile_for_args)
    return compiled


def _beyond_interrupts(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call on another thread, so that Ctrl-C ends only the wait.

    Numba, if interrupted while it sets itself up, can compile nothing until Python is restarted.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    pool = ThreadPoolExecutor(1, "rarebird-compiler")
    try:
        return pool.submit(function, *arguments).result()
    finally:
        pool.shutdown(wait=False)


def _stock(function: Callable[..., Any], **options: Any) -> Any:
    # Numba names its cache files after the function.
    stamp = source_stamp(function.__module__)
    function.__qualname__ += f"_{stamp}"
    try:
        compiled = njit(cache=True, **options)(function)
    except RuntimeError:
        # It found no folder that it can write to.
        return njit(**options)(function)

    def compile_past_damage(signature: Any) -> Any:
        # A damaged file can make unpickling raise anything. Other errors will come again.
        with suppress(Exception):
            return type(compiled).compile(compiled, signature)
        for path in Path(compiled.stats.cache_path).glob(f"*{stamp}-*.nb[ci]"):
            with suppress(OSError):
                path.unlink()
        return type(compiled).compile(compiled, signature)

    compiled.compile = compile_past_damage
    return compiled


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
