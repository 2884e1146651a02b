"""Running a job's tasks on Dask distributed."""

import logging
import os
import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from rarebird.core.errors import InputError
from rarebird.core.executor import share_done
from rarebird.core.mentions import option
from rarebird.core.progress import Progress, silent
from rarebird.core.threads import thread_limit

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Value = TypeVar("Value")

_CONNECT_SECONDS = 10
# Long enough for Dask to restart a worker that died.
_NO_WORKERS_SECONDS = 60
_POLL_SECONDS = 0.5
_TASKS_AHEAD_PER_THREAD = 3


@contextmanager
def on_cluster(scheduler: str | None, client: Any) -> Iterator["ClusterExecutor"]:
    """Yield an executor for the caller's client, or for a connection that is closed afterwards."""
    if client is not None:
        if scheduler is not None:
            raise InputError("Give either scheduler or client, not both.")
        yield ClusterExecutor(client)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f'{option("scheduler")} needs the extra "cluster". In the source folder, run: '
            'pip install ".[cluster]" (it installs rarebird[cluster], that is, Dask distributed).'
        ) from None
    try:
        connection = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}.") from error
    with connection:
        yield ClusterExecutor(connection)


class ClusterExecutor:
    """An `Executor` over a Dask client. Dask reruns the tasks of a worker that dies."""

    is_remote = True

    def __init__(self, client: Any) -> None:
        self.client = client
        self._workers_seen: float | None = None
        self._has_waited = False

    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]:
        waiting = iter(items)
        # As a task's result rather than scattered data, it can be remade if its holders die.
        common = self._submit(bytes, pickle.dumps((function, shared)))
        running: deque[Any] = deque()
        n_done = 0
        try:
            while True:
                n_threads = self._count_threads()
                room = max(n_threads, 1) * _TASKS_AHEAD_PER_THREAD - len(running)
                running.extend(
                    self._submit(_run_task, common, pickle.dumps(item))
                    for item in islice(waiting, max(room, 0))
                )
                if not running:
                    return
                progress(stage if n_threads else "Waiting for workers", share_done(n_done, items))
                if self._finishes(running[0]):
                    n_done += 1
                    yield pickle.loads(self._result(running.popleft()))
        finally:
            if self.client.status == "running":
                with suppress(OSError):
                    self.client.cancel(list(running))

    stream = map

    def _submit(self, function: Callable[..., bytes], *arguments: Any) -> Any:
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, key=f"rarebird-{uuid.uuid4().hex}")

    def _count_threads(self) -> int:
        """The first worker may be long in a queue, but when all are gone few clusters recover."""
        with self._connected():
            n_threads: int = sum(self.client.nthreads().values())
        if n_threads:
            self._workers_seen = time.monotonic()
        elif self._workers_seen is None:
            if not self._has_waited:
                logging.getLogger("rarebird").info("The cluster has no workers yet. Waiting.")
            self._has_waited = True
        elif time.monotonic() - self._workers_seen > _NO_WORKERS_SECONDS:
            raise InputError(
                f"The cluster has had no workers for {_NO_WORKERS_SECONDS} seconds. "
                "Start some, and run again."
            )
        return n_threads

    def _finishes(self, future: Any) -> bool:
        with self._connected(), suppress(TimeoutError):
            future.exception(timeout=_POLL_SECONDS)
            return True
        return False

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        patience, error = _CONNECT_SECONDS, None
        while error is None:
            with self._connected(), suppress(TimeoutError):
                if (error := future.exception(timeout=_POLL_SECONDS)) is None:
                    return future.result(timeout=patience)
            # The value is slow to arrive, or was lost with its worker.
            if error is None and self._count_threads():
                patience *= 2
        if isinstance(error, KilledWorker):
            raise InputError(
                "Each worker that took one of the job's tasks died, most likely for lack of "
                "memory. The workers' logs have the cause."
            ) from error
        raise error

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Dask has several errors for this, and a bare Exception among them.
            if isinstance(error, OSError | CancelledError) or self.client.status != "running":
                raise InputError(
                    "The connection to the Dask scheduler was lost. Restart it, and run again."
                ) from error
            raise


def _run_task(common: bytes, item: bytes) -> bytes:
    """Run one task on a worker. Its parts come pickled so that Polars is first imported here."""
    from distributed import get_worker

    # A worker is given its share of the cores, and runs that many tasks at once.
    os.environ.setdefault("POLARS_MAX_THREADS", str(get_worker().state.nthreads))
    function, shared = _unpickled(common)
    with thread_limit(1):
        return pickle.dumps(function(shared, pickle.loads(item)))


@lru_cache(maxsize=1)
def _unpickled(common: bytes) -> Any:
    return pickle.loads(common)
