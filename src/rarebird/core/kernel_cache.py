"""The disk cache of compiled kernels: Numba's own, quicker to open and never stale."""

import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from rarebird.core.errors import InputError
from rarebird.core.files import atomic_write

# Imports at a module's top level. Parsing the sources would slow every start.
_IMPORT = re.compile(r"\n(?:from ([\w.]+) )?import (\([^)]*|.*)")


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only the kernel's own file, yet compiles in callees and constants of others.
        stamp = _stamp(function.__module__)
        self._cache_file = _KernelFiles(Path(self.cache_path), self._impl.filename_base, stamp)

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
        with suppress(OSError, InputError):
            self._save_overload(signature, compiled)


class _KernelFiles:
    """A file for each signature of a kernel, named after what it holds.

    Numba numbers them in an index, which two processes that compile at once can mix up.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder, self._name, self._stamp = folder, name, stamp

    def load(self, key: Any) -> Any:
        saved_key, compiled = pickle.loads(self._path(key).read_bytes())
        # Different types can print alike.
        return compiled if saved_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        with atomic_write(self._path(key)) as temporary:
            temporary.write_bytes(dumps((key, compiled)))
        # After the dash comes the kernel's line number, which edits change.
        for path in self._folder.glob(f"{self._name.rpartition('-')[0]}-*.nb[ci]"):
            if self._stamp not in path.name:
                path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}.{self._stamp}.{_digest(repr(key).encode())}.nbc"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _stamp(module: str) -> str:
    """Digest a module's source, and all in its package that it imports, directly or not."""
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read_source(name)
            waiting += imported
    return _digest(repr((numba.__version__, sorted(digests.items()))).encode())


@cache
def _read_source(module: str) -> tuple[str, list[str]]:
    """Return a loaded module's digest, and which of its package's modules it imports."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    package, named = module.partition(".")[0], []
    for origin, names in _IMPORT.findall("\n" + source.decode()):
        prefix = f"{origin}." if origin else ""
        named += [origin, *(prefix + name for name in re.findall(r"[\w.]+", names))]
    own = [name for name in named if name.partition(".")[0] == package and name in sys.modules]
    return _digest(source), own


@cache
def _announce_compiling() -> None:
    logging.getLogger("rarebird").info("Compiling for this computer. Later runs skip this wait.")
