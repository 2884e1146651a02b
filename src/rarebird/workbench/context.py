"""What every route works with: the workbench's parts, its records by id, and its templates."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any, cast

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from rarebird.core.words import cell_text, counted
from rarebird.workbench.forms import settings_in_words
from rarebird.workbench.guard import too_large
from rarebird.workbench.records import Record, Run, Upload
from rarebird.workbench.results import ResultCache, Results
from rarebird.workbench.runner import Runner
from rarebird.workbench.workers import Workers
from rarebird.workbench.workspace import Missing, Workspace


@dataclass(frozen=True)
class Workbench:
    workspace: Workspace
    workers: Workers
    cache: ResultCache
    runner: Runner
    upload_bytes: int

    def results(self, run: Run) -> Results:
        return self.cache.get(self.workspace.results(run))

    def runs(self) -> list[Run]:
        return [self.runner.checked(run) for run in self.workspace.all(Run)]

    def delete(self, record: Record) -> None:
        self.workspace.delete(record)
        self.cache.forget_deleted()

    @property
    def too_large(self) -> str:
        return too_large(self.upload_bytes)


def _workbench(request: Request) -> Workbench:
    return cast(Workbench, request.app.state.workbench)


Bench = Annotated[Workbench, Depends(_workbench)]


def _upload(bench: Bench, file_id: str) -> Upload:
    return bench.workspace.get(Upload, file_id)


def _run(bench: Bench, run_id: str) -> Run:
    return bench.runner.checked(bench.workspace.get(Run, run_id))


TheUpload = Annotated[Upload, Depends(_upload)]
TheRun = Annotated[Run, Depends(_run)]


def _done_run(run: TheRun) -> Run:
    if run.state != "done":
        raise Missing
    return run


DoneRun = Annotated[Run, Depends(_done_run)]


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(values), status)


def link_under(root: str) -> None:
    """Give every template the `root` that its links start with. Scripts add it to other paths."""
    _environment().globals["root"] = root


def _size(n_bytes: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale * 0.9995:
            return f"{n_bytes / scale:.3g} {unit}"
    return counted(n_bytes, "byte")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(f"rarebird.{name}") for name in ("workbench", "reports")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": cell_text,
        "counted": counted,
        "settings": settings_in_words,
        "size": _size,
        "thousands": "{:,}".format,
        "when": lambda seconds: f"{datetime.fromtimestamp(seconds):%d %b %Y, %H:%M}".lstrip("0"),
    }
    return environment
