"""The disk cache of compiled kernels: Numba's own, but quicker to open and checked for damage."""

import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from rarebird.core import kernel_compiler, kernel_plans
from rarebird.core.errors import InputError
from rarebird.core.files import atomic_write
from rarebird.core.kernel_stamp import digest, source_stamp


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return KernelCache(function)
    except RuntimeError:
        # Numba found no folder that it can write to.
        return _Uncached()


class _Uncached(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, target_context: Any) -> None:
        _announce_compiling("To do it only once, set NUMBA_CACHE_DIR to a folder you can write to.")


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = source_stamp(function.__module__, kernel_compiler.__name__)
        self._cache_file = _KernelFiles(Path(self.cache_path), self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba would first import all that it can compile, half a second that loading can spare.
        rtsys.initialize(target_context)
        compiled = self._load(signature, target_context)
        if compiled is None:
            _announce_compiling("Later runs skip this wait.")
        if kernel_plans.take(self._py_func, is_cached=compiled is not None):
            return self._load(signature, target_context)
        return compiled

    def _load(self, signature: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return self._load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk should cost the next run its wait, not this run its result.
        with suppress(OSError, InputError):
            self._save_overload(signature, compiled)


class _KernelFiles:
    """A file for each signature of a kernel, named after what it holds.

    Numba numbers them in an index, which two processes that compile at once can mix up.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder, self._name, self._stamp = folder, name, stamp

    def load(self, key: Any) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        # Damaged machine code would crash the process, or worse, run.
        if checksum != digest(content).encode():
            return None
        saved_key, compiled = pickle.loads(content)
        # Different types can print alike.
        return compiled if saved_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        content = dumps((key, compiled))
        with atomic_write(self._path(key), durable=False) as temporary:
            temporary.write_bytes(digest(content).encode() + b"\n" + content)
        # After the dash comes the kernel's line number, which edits change.
        for path in self._folder.glob(f"{self._name.rpartition('-')[0]}-*.nb[ci]"):
            if self._stamp not in path.name:
                path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}.{self._stamp}.{digest(repr(key).encode())}.nbc"


@cache
def _announce_compiling(outlook: str) -> None:
    logging.getLogger("rarebird").info("Compiling for this computer. %s", outlook)
