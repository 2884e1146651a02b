"""The disk cache of compiled kernels: Numba's own, made quicker to open.

This is the one module that leans on Numba's internals, which is why its version has a ceiling.
"""

import logging
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first import all that it can compile, half a second that loading can spare.
        rtsys.initialize(target_context)
        with suppress(OSError):
            if (compiled := self._load_overload(signature, target_context)) is not None:
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk should cost the next run its wait, not this run its result.
        with suppress(OSError):
            self._save_overload(signature, compiled)


@cache
def _announce_compiling() -> None:
    logging.getLogger("rarebird").info("Compiling for this computer. Later runs skip this wait.")
