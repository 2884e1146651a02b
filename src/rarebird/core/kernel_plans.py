"""Compiling a job's kernels on the other cores, since Numba compiles one at a time in a process.

`kernel_plans.json` lists the kernels that a job usually calls, largest first, with signatures.
When one of them is not in the cache, worker processes compile the others into it. A plan only
saves time: the job itself compiles whatever a worker fails at or the plan gets wrong.
"""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rarebird.core.errors import InputError
from rarebird.core.files import check_outputs
from rarebird.core.threads import thread_count

if TYPE_CHECKING:
    from subprocess import Popen

PLANS = Path(__file__).with_suffix(".json")
# A worker takes about 150 MB, and a few long kernels leave no work for more of them.
_MAX_WORKERS = 3
_PATIENCE_SECONDS = 20
# Unlike `multiprocessing`, this neither forks nor imports the user's script again.
_WORKER = (
    "import sys; sys.path[:] = sys.argv[1:]; import rarebird.core.kernel_worker as w; w.work()"
)

_active: list["_Plan"] = []


@contextmanager
def compiling_ahead(job: str, method: object) -> Iterator[None]:
    """Follow the plan for a job's method, if it has one. No worker outlives the block."""
    plan = _Plan(dict(_plans().get(f"{job} {method}", {})))
    _active.append(plan)
    try:
        plan.start_if_first_run()
        yield
    finally:
        _active.remove(plan)
        plan.stop()


def take(function: Callable[..., Any], *, is_cached: bool) -> bool:
    """Strike a kernel off the plans. Return whether a worker may have cached it meanwhile."""
    taken = [plan.take(kernel_name(function), is_cached) for plan in _active[:]]
    return any(taken)


def kernel_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__qualname__}"


@cache
def _plans() -> dict[str, dict[str, Any]]:
    plans: dict[str, dict[str, Any]] = json.loads(PLANS.read_bytes())
    return plans


def _may_be_cached(name: str) -> bool:
    """Guess without importing Numba, which takes as long as starting a worker."""
    *packages, module = name.partition(":")[0].split(".")
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folder, pattern = Path(chosen), f"*/{module}.*.nbc"
    else:
        folder, pattern = PLANS.parents[2].joinpath(*packages, "__pycache__"), f"{module}.*.nbc"
    with suppress(OSError, InputError):
        if not any(folder.glob(pattern)):
            # In place of a folder that it can't write to, Numba uses one of the user's. On Windows
            # only trying tells.
            folder.mkdir(exist_ok=True)
            check_outputs([folder / module])
            return False
    return True


class _Plan:
    def __init__(self, pending: dict[str, Any]) -> None:
        self._pending = pending
        self._n_workers = min(thread_count() - 1, _MAX_WORKERS)
        self._begun: dict[str, threading.Event] = {}
        self._workers: list[tuple[Popen[bytes], threading.Thread]] = []
        self._lock = threading.Lock()

    def start_if_first_run(self) -> None:
        """Start the workers while the job is still importing Numba and reading its table."""
        with self._lock:
            if self._pending and not any(map(_may_be_cached, self._pending)):
                self._start_workers()

    def take(self, name: str, is_cached: bool) -> bool:
        with self._lock:
            was_pending = self._pending.pop(name, None) is not None
            if was_pending and not is_cached and not self._workers:
                self._start_workers()
            done = self._begun.get(name)
        if is_cached or done is None:
            return False
        while not done.is_set() and self._compile_another():
            pass
        done.wait(_PATIENCE_SECONDS)
        return True

    def stop(self) -> None:
        with self._lock:
            self._pending.clear()
        for process, feeder in self._workers:
            process.kill()
            feeder.join()

    def _compile_another(self) -> bool:
        from rarebird.core.kernel_worker import compile_kernel, is_imported

        with self._lock:
            # Importing under Numba's lock could deadlock with a thread that is importing too.
            name = next(filter(is_imported, self._pending), None)
            if name is None:
                return False
            signature = self._pending.pop(name)
        with suppress(Exception):
            compile_kernel(name, signature)
        return True

    def _start_workers(self) -> None:
        import subprocess

        # In a frozen or embedding program, `sys.executable` would start that program again.
        if hasattr(sys, "frozen") or not Path(sys.executable or "").name.startswith("python"):
            return
        for _ in range(min(self._n_workers, len(self._pending))):
            with suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-c", _WORKER, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
                feeder = threading.Thread(target=self._feed, args=[process], daemon=True)
                feeder.start()
                self._workers.append((process, feeder))

    def _feed(self, process: "Popen[bytes]") -> None:
        """Give a worker the next kernel each time that it writes a line."""
        with suppress(OSError), process:
            assert process.stdin and process.stdout
            is_ready = process.stdout.readline()
            while is_ready:
                with self._lock:
                    name = next(iter(self._pending), None)
                    if name is None:
                        return
                    order = json.dumps([name, self._pending.pop(name)])
                    done = self._begun[name] = threading.Event()
                try:
                    process.stdin.write(order.encode() + b"\n")
                    process.stdin.flush()
                    is_ready = process.stdout.readline()
                finally:
                    done.set()
