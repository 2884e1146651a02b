"""A run's life: started, watched, cancelled, and brought up to date with its verdicts."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from filelock import Timeout

from rarebird.core.errors import Cancelled, InputError
from rarebird.core.progress import Progress
from rarebird.workbench import tasks
from rarebird.workbench.answers import suggested_by
from rarebird.workbench.forms import with_setting_labels
from rarebird.workbench.messages import error_text
from rarebird.workbench.records import Run, State
from rarebird.workbench.results import REPORT, ResultCache
from rarebird.workbench.workers import Workers
from rarebird.workbench.workspace import Missing, Workspace, read_json, write_json

_MOST_RUNNING = 3
_PROGRESS = "progress.json"


class Runner:
    """Whoever runs a run holds its lock, so one that says "running" without it was interrupted."""

    def __init__(self, workspace: Workspace, workers: Workers, results: ResultCache) -> None:
        self._workspace, self._workers, self._results = workspace, workers, results
        self._slots = threading.Semaphore(_MOST_RUNNING)

    def start(self, run: Run) -> Run:
        """Record a run, and return while it goes on in the background."""
        recorded: Future[Run] = Future()
        threading.Thread(target=self._own, args=(run, recorded), daemon=True).start()
        return recorded.result()

    def checked(self, run: Run) -> Run:
        """Return the run in its true state."""
        if run.state == "running":
            with suppress(Timeout), self._workspace.lock(run.id).acquire(blocking=False):
                return self._end(run, "interrupted")
        return run

    def progress(self, run: Run) -> dict[str, Any]:
        try:
            return dict(read_json(self._workspace.folder(run) / _PROGRESS))
        except FileNotFoundError:
            return {"stage": "Starting", "done": 0}

    def cancel(self, run: Run) -> None:
        self._end(run, "cancelled")

    def revise(self, run: Run, changed: Callable[[Run], Run]) -> Run:
        """Record a change to the verdicts or the threshold. `settle` works out its results."""
        return self._workspace.change(
            run, lambda latest: replace(changed(latest), revision=latest.revision + 1)
        )

    def settle(self, run: Run, *, report: bool = False) -> Run:
        """Wait until the results, and if asked the report, follow every change made so far."""
        with self._workspace.lock(f"{run.id}-results"):
            run = self._workspace.get(Run, run.id)
            lacks_report = report and not (self._workspace.results(run) / REPORT).exists()
            if run.shown == run.revision and not lacks_report:
                return run
            summary = self._produce(run, self._watcher(run), report=report)
            settled = self._workspace.change(
                run, lambda latest: replace(latest, shown=run.revision, message=summary)
            )
            # The results before these stay, for any request that is still reading them.
            kept = {self._workspace.results(each) for each in (run, settled)}
            for folder in set(self._workspace.folder(run).glob("results-*")) - kept:
                shutil.rmtree(folder, ignore_errors=True)
            return settled

    def _own(self, run: Run, recorded: Future[Run]) -> None:
        try:
            with self._workspace.lock(run.id):
                recorded.set_result(self._workspace.add(run))
                with suppress(Cancelled, Missing):
                    self._run(run)
        except Exception as error:
            if recorded.done():
                raise
            recorded.set_exception(error)

    def _run(self, run: Run) -> None:
        watch = self._watcher(run)
        try:
            while not self._slots.acquire(timeout=0.1):
                watch("Waiting for other runs to finish", 0)
            try:
                summary = self._produce(run, watch, report=True)
            finally:
                self._slots.release()
            results = self._results.get(self._workspace.results(run))
            if run.job == "apply" and results.frame.is_empty():
                raise InputError(f"{run.file_name} has no rows of data.")
            if "verdicts" in run.attached:
                # From now on an uploaded file's verdicts are shown and changed like any others.
                verdicts = {str(row): mark for row, mark in results.detector.verdicts.items()}
                self._workspace.change(run, lambda latest: replace(latest, verdicts=verdicts))
            self._end(run, "done", summary)
        except InputError as error:
            message = with_setting_labels(error_text(error, run.job, self._workspace.root), run)
            self._end(run, "failed", message, *suggested_by(error.template))

    def _produce(self, run: Run, watch: Progress, *, report: bool) -> str:
        workspace = self._workspace
        folders = workspace.results(run), workspace.results(run, run.revision)
        files = tasks.RunFiles(*workspace.inputs(run), workspace.root, *folders)
        return self._workers.call(tasks.produce, run, files, report, watch=watch, run_id=run.id)

    def _watcher(self, run: Run) -> Progress:
        """Publish progress, and stop the work once any workbench cancels or deletes the run."""
        published: dict[str, Any] = {}

        def watch(stage: str, done: float) -> None:
            if self._workspace.get(Run, run.id).state != run.state:
                raise Cancelled
            latest = {"stage": stage, "done": round(done, 2)}
            if run.state == "running" and latest != published:
                published.update(latest)
                write_json(self._workspace.folder(run) / _PROGRESS, latest)

        return watch

    def _end(self, run: Run, state: State, message: str = "", *answers: str) -> Run:
        def ended(latest: Run) -> Run:
            if latest.state != "running":
                return latest
            return replace(latest, state=state, message=message, answers=list(answers))

        return self._workspace.change(run, ended)
