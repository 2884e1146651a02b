"""Keeping BLAS to one thread while small products run."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Stop BLAS's own threads, which spin between small products and starve the thread pool.

    The limit holds for the whole process, so the last thread to leave is the one that lifts it.
    """
    global _n_users
    with _lock:
        if not _n_users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limit.close()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
