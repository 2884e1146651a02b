"""Refusing work in a forked child, where Polars would wait for ever for its parent's threads."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from rarebird.core.errors import InputError

_POLARS_THREAD = re.compile(r"polars-\d|async-executor|tokio")


def refuse_if_forked() -> None:
    if _is_stranded:
        raise InputError(
            "This process was forked from one that had used Polars, which would hang here. Start "
            'processes with "spawn": multiprocessing.get_context("spawn").'
        )


def _has_polars_threads(pid: int) -> bool:
    """Importing Polars starts none of the threads that matter, and its first query does."""
    if "polars" not in sys.modules:
        return False
    names = []
    for thread in Path(f"/proc/{pid}/task").glob("*/comm"):
        with suppress(OSError):
            names.append(thread.read_text(errors="replace"))
    # Where the system doesn't name threads, assume the worst.
    return not names or any(map(_POLARS_THREAD.match, names))


def _was_forked_before_import() -> bool:
    workers = sys.modules.get("multiprocessing")
    parent = workers and workers.parent_process()
    if not (workers and parent and workers.get_start_method(allow_none=True) == "fork"):
        return False
    return _has_polars_threads(parent.pid) and not _has_polars_threads(os.getpid())


def _before_fork() -> None:
    global _strands_child
    _strands_child = _is_stranded or _has_polars_threads(os.getpid())


def _in_child() -> None:
    global _is_stranded
    _is_stranded = _strands_child


_is_stranded = _strands_child = _was_forked_before_import()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
