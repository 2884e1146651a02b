"""The one thread pool that runs every kernel."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from rarebird.core.checks import check_number

Item = TypeVar("Item")
Value = TypeVar("Value")

_local = threading.local()
_LONG_COLUMN = 20_000


def thread_count(n_jobs: int | None = None) -> int:
    """Resolve `n_jobs`: None and -1 mean every core, -2 all but one, and so on."""
    cores = getattr(_local, "limit", None) or _cores()
    if not n_jobs:
        return cores
    check_number("n_jobs", n_jobs, whole=True)
    return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


@contextmanager
def thread_limit(limit: int) -> Iterator[None]:
    """Cap the threads used by work that this thread starts."""
    previous = getattr(_local, "limit", None)
    _local.limit = limit
    try:
        yield
    finally:
        _local.limit = previous


def map_threads(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int | None = None
) -> list[Value]:
    """Apply `function` to each item, in parallel, and return the values in order.

    The calling thread works too, and nested calls run on the thread that makes them, so the pool
    can neither deadlock nor oversubscribe the cores.
    """
    queue = list(enumerate(items))[::-1]
    count = len(queue)
    n_threads = min(thread_count(n_jobs), count)
    if n_threads <= 1:
        return [function(item) for _, item in reversed(queue)]
    values: dict[int, Value] = {}
    lock = threading.Lock()

    def take() -> tuple[int, Item] | None:
        with lock:
            return queue.pop() if queue else None

    def drain() -> None:
        try:
            with thread_limit(1):
                while task := take():
                    values[task[0]] = function(task[1])
        finally:
            with lock:
                queue.clear()

    helpers = [_pool().submit(drain) for _ in range(n_threads - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [values[position] for position in range(count)]


def map_columns(
    function: Callable[[Item], Value], items: Iterable[Item], n_rows: int
) -> list[Value]:
    """Work on each column, in threads unless they are so short that threads would only wait."""
    return map_threads(function, items, None if n_rows >= _LONG_COLUMN else 1)


def map_ranges(
    function: Callable[[int, int], Value], length: int, step: int, n_jobs: int | None = None
) -> list[Value]:
    """Call `function(start, stop)` in parallel on consecutive ranges of `step` items."""
    starts = range(0, length, step)
    return map_threads(lambda start: function(start, min(start + step, length)), starts, n_jobs)


@contextmanager
def meanwhile(task: Callable[[], Value]) -> Iterator[Callable[[], Value]]:
    """Run `task` on a spare thread during the block, which gets a function that awaits its value.

    That function runs the task itself if no thread has taken it. Call it once at most.

    >>> with meanwhile(lambda: sum(range(5))) as total:
    ...     1 + total()
    11
    """
    limit = thread_count()
    if limit == 1:
        yield task
        return

    def limited() -> Value:
        with thread_limit(limit):
            return task()

    future = _pool().submit(limited)
    try:
        yield lambda: task() if future.cancel() else future.result()
    finally:
        if not future.cancel():
            wait([future])


@contextmanager
def map_meanwhile(function: Callable[[Item], object], items: Iterable[Item]) -> Iterator[None]:
    """Call `function` on items on a spare thread during the block, and then on every thread.

    >>> squares = {}
    >>> with map_meanwhile(lambda n: squares.update({n: n * n}), range(4)):
    ...     pass
    >>> sorted(squares.values())
    [0, 1, 4, 9]
    """
    queue = deque(items)

    def drain(_: object = None) -> None:
        with thread_limit(1):
            while True:
                try:
                    item = queue.popleft()
                except IndexError:
                    return
                function(item)

    with meanwhile(drain) as finish:
        try:
            yield
            map_threads(drain, range(min(thread_count(), len(queue))))
            finish()
        finally:
            queue.clear()


@cache
def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib and Dask set this in their workers to share the cores out.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores or 1, int(allowed)), 1) if allowed.isdecimal() else cores or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_cores() - 1, 1), thread_name_prefix="rarebird")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
