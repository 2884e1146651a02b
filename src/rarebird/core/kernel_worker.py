"""Compiling a kernel from its name and signature as a plan writes them. See `kernel_plans`."""

import gc
import json
import os
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numba import from_dtype, types

from rarebird.core.kernels import IS_TRIED


def work() -> None:
    """Compile each kernel that standard input names. That closes even if the parent is killed."""
    gc.disable()
    if not IS_TRIED:
        # Numba's own cache is not safe from two writers.
        return
    from rarebird.core.kernel_compiler import prepare

    # Numba sets itself up on its first kernel, which should not hold up one that is awaited.
    prepare()
    print(flush=True)
    for line in sys.stdin:
        with suppress(Exception):
            compile_kernel(*json.loads(line))
        print(flush=True)
    os._exit(0)


def compile_kernel(name: str, signature: list[str]) -> None:
    resolve_name(name).compile(tuple(map(parse_type, signature)))


def is_imported(name: str) -> bool:
    module, _, function = name.partition(":")
    return hasattr(sys.modules.get(module), function)


def parse_type(written: Any) -> Any:
    """Read a number's type, an array's as "float64 2 C readonly", or a tuple's as a list.

    A list begins with the name of its named tuple, or None. A record is "low=float64,high=int32".
    """
    if isinstance(written, list):
        name, *fields = written
        return types.BaseTuple.from_types(
            list(map(parse_type, fields)), name and resolve_name(name)
        )
    item, *shape = written.split()
    if shape:
        return types.Array(parse_type(item), int(shape[0]), shape[1], "readonly" in shape)
    if "=" in item:
        return from_dtype(np.dtype([tuple(field.split("=")) for field in item.split(",")]))
    return getattr(types, item)
