"""What a compiled kernel depends on, so that a cached one is never stale.

Numba watches only the kernel's own file, yet compiles in callees and constants of others.
"""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

import numba

# Imports at a module's top level. Parsing the sources would slow every start.
_IMPORT = re.compile(r"\n(?:from ([\w.]+) )?import (\([^)]*|.*)")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def source_stamp(*modules: str) -> str:
    """Digest the modules' sources, and all in their packages that they import, directly or not."""
    digests, waiting = {}, list(modules)
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read_source(name)
            waiting += imported
    return digest(repr((numba.__version__, sorted(digests.items()))).encode())


@cache
def _read_source(module: str) -> tuple[str, list[str]]:
    """Return a loaded module's digest, and which of its package's modules it imports."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    package, named = module.partition(".")[0], []
    for origin, names in _IMPORT.findall("\n" + source.decode()):
        prefix = f"{origin}." if origin else ""
        named += [origin, *(prefix + name for name in re.findall(r"[\w.]+", names))]
    own = [name for name in named if name.partition(".")[0] == package and name in sys.modules]
    return digest(source), own
