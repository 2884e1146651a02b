"""The decorators that turn Python functions into kernels."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL.

    Division by zero gives infinity or NaN as in NumPy; checking for it would stop vectorising.
    """
    return kernel_with()(function)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Like `kernel`, with further Numba options such as `fastmath` or `inline`."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(Callable[[Function], Function], compiler)


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Says, once, why a first run is slow."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].__module__.startswith("rarebird."):
            _announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _announce_compiling() -> None:
    logging.getLogger("rarebird").info("Compiling for this computer. Later runs skip this wait.")


event.register("numba:compile", _CompileListener())
