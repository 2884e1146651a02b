"""Child processes that do the heavy work.

Pages stay live however busy a job is, cancelling is a kill, and a job that runs out of memory
takes nothing else with it.
"""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from rarebird.core.errors import Cancelled, InputError
from rarebird.core.progress import Progress, silent

Value = TypeVar("Value")

_TICK_SECONDS = 0.1
_MOST_IDLE = 2
# A job may use every core, but gives way to a page that someone is waiting for.
_NICENESS = 5
_PRELOADED = ("rarebird.workbench.tasks", "rarebird.reports.detect.html", "rarebird.detectors.auto")


class Worker:
    """One process. `run_id` names the run that it last worked on, and may still have in memory."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self.run_id: str | None = None

    def call(self, task: Callable[..., Any], arguments: tuple[Any, ...], watch: Progress) -> Any:
        """Return the task's value or its `InputError`, calling `watch` all the while."""
        self.pipe.send((task, arguments))
        stage = ("Starting", 0.0)
        while True:
            watch(*stage)
            tick = time.monotonic() + _TICK_SECONDS
            while (left := tick - time.monotonic()) > 0 and self.pipe.poll(left):
                is_answer, content = self.pipe.recv()
                if is_answer:
                    return content
                stage = content

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


class Workers:
    """Starts a worker for each task that finds none idle, and keeps a few for later."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle = [Worker()]
        self._busy: set[Worker] = set()
        self._closed = False

    def call(
        self,
        task: Callable[..., Value],
        *arguments: Any,
        watch: Progress = silent,
        run_id: str | None = None,
    ) -> Value:
        """Return `task(*arguments, progress)`. `watch` may raise `Cancelled` to stop it."""
        worker = self._take(run_id)
        try:
            answer: Value | InputError = worker.call(task, arguments, watch)
        except (EOFError, ConnectionError) as error:
            self._discard(worker)
            if self._closed:
                raise Cancelled from error
            raise InputError(
                "The job's process was stopped, most likely for lack of memory. The command line "
                "can read a large file a part at a time."
            ) from error
        except BaseException:
            self._discard(worker)
            raise
        self._give_back(worker)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in (*self._idle, *self._busy):
                worker.kill()

    def _take(self, run_id: str | None) -> Worker:
        with self._lock:
            if self._closed:
                raise Cancelled
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            fitting = [worker for worker in self._idle if worker.run_id == run_id] or self._idle
            worker = fitting[0] if fitting else Worker()
            self._idle = [other for other in self._idle if other is not worker]
            self._busy.add(worker)
            worker.run_id = run_id or worker.run_id
            return worker

    def _give_back(self, worker: Worker) -> None:
        with self._lock:
            self._busy.discard(worker)
            self._idle.append(worker)
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0).kill()

    def _discard(self, worker: Worker) -> None:
        with self._lock:
            worker.kill()
            self._busy.discard(worker)
            if not self._idle and not self._closed:
                self._idle.append(Worker())


def _serve(pipe: Any) -> None:
    """Answer tasks for as long as the server lives."""
    # Ctrl+C reaches the whole process group, and is the server's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sending = threading.Lock()

    def progress(stage: str, done: float) -> None:
        with sending:
            pipe.send((False, (stage, float(done))))

    for module in _PRELOADED:
        import_module(module)
    try:
        while True:
            task, arguments = pipe.recv()
            pipe.send((True, _answer(task, *arguments, progress)))
    except (EOFError, ConnectionError):
        return


def _answer(task: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return task(*arguments)
    except InputError as error:
        return InputError(error.template)
    except BaseException as error:  # A panic in Polars is no Exception.
        traceback.print_exc()
        return InputError(
            f"The job stopped on a fault in rarebird itself ({type(error).__name__}). "
            "The terminal that runs the workbench has the details."
        )


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
