"""What users do from day to day, through each way in, and again at ten times the rows.

There is no peer. What to look for is time that grows faster than the table, a way in that is much
slower than the job under it, or an output that costs more than the job.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, measure_process, one_time, seconds
from benchmarks.panels import line_list, running_totals, versions, weekly_cases
from benchmarks.shapes import COMMAND, grades, payments, sensor_log, subtotalled, visits
from benchmarks.suites.interfaces import as_flags
from benchmarks.suites.workbench import finished_run, upload, workbench


class Task(NamedTuple):
    """`outputs` pairs an option with the workbench's name for its file. `model` makes a model."""

    job: str
    make: Callable[[int], pl.DataFrame]
    n_rows: int
    options: dict
    outputs: dict[str, str] | None = None
    model: Callable[[int], object] | None = None
    suffix: str = "csv"


def _classifier(n_rows: int) -> object:
    return rb.classify(visits(n_rows // 10), target="target", method="boosting").model


REPORT = {"report": "report.html"}
TASKS = {
    "inspect part of a ledger": Task("inspect", payments, 20_000, {"where": "amount>100"}),
    "skip subtotals and placeholders": Task("inspect", subtotalled, 20_000, {}),
    "inspect a workbook": Task("inspect", payments, 10_000, {}, suffix="xlsx"),
    "check a ledger": Task("detect", payments, 10_000, {"limit": 5_000}),
    "check a ledger, to Excel": Task(
        "detect", payments, 10_000, {"limit": 5_000}, {"out": "results.xlsx"}
    ),
    "episodes and gaps, with a report": Task(
        "detect", sensor_log, 10_000, {"label": "target"}, REPORT
    ),
    "tune on labels": Task("detect", visits, 10_000, {"label": "target", "tune": True}),
    "apply with drift": Task(
        "apply", partial(payments, seed=1), 10_000, {}, model=lambda n: rb.detect(payments(n)).model
    ),
    "classify a panel, with a report": Task(
        "classify", visits, 2_000, {"target": "target"}, REPORT
    ),
    "classify in time, c45": Task(
        "classify", visits, 10_000, {"target": "target", "method": "c45", "time": "visit_date"}
    ),
    "logistic regression": Task(
        "classify", visits, 10_000, {"target": "target", "method": "logistic"}
    ),
    "classify twenty classes": Task("classify", grades, 2_000, {"target": "target"}),
    "judge a saved classifier": Task(
        "apply", visits, 10_000, {"label": "target"}, model=_classifier
    ),
    "alarms and the bulletin": Task(
        "forecast", weekly_cases, 6_240, {"alarm": "farrington"}, REPORT
    ),
    "running totals of three diseases": Task("forecast", running_totals, 9_360, {"by": "disease"}),
    "late reports": Task("forecast", versions, 18_720, {"as_of": "as_of"}),
    "a line list by day": Task("forecast", line_list, 10_000, {"period": "day", "alarm": "ears"}),
    "lag regression, selected": Task(
        "forecast", weekly_cases, 6_240, {"method": "linear", "select": 0.05}
    ),
    "sweep": Task("sweep", sensor_log, 3_000, {"label": "target"}),
}


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    with workbench(bench.scratch / "workspace") as client:
        for name, task in TASKS.items():
            # The first run compiles kernels, and imports what the job needs.
            for way in _ways_in(task, task.n_rows, bench.scratch, client)[:2]:
                way()
            small = _report(bench, name, task, task.n_rows, client)
            _report(bench, name, task, 10 * task.n_rows, client, small)


def _report(
    bench: Bench, name: str, task: Task, n_rows: int, client: httpx.Client, small: float = 0
) -> float:
    job, page, command = _ways_in(task, n_rows, bench.scratch, client)
    own = one_time(job)
    times = f"job {seconds(own)}; workbench {seconds(one_time(page))}; command {command()}"
    growth = f"{own / small:.1f}x the job's time on a tenth" if small else ""
    bench.row(name, f"{n_rows:,} rows", times, "", growth)
    return own


def _ways_in(task: Task, n_rows: int, scratch: Path, client: httpx.Client) -> list[Callable]:
    """Write the task's files, and return calls to Python, the workbench and the command."""
    files, table = {"file": scratch / f"table.{task.suffix}"}, task.make(n_rows)
    write = table.write_csv if task.suffix == "csv" else table.write_excel
    write(files["file"], float_precision=4)
    if task.model:
        files = {"model": scratch / "saved.rarebird"} | files
        rb.save(task.model(n_rows), files["model"])
    options = task.options | {key: scratch / name for key, name in (task.outputs or {}).items()}
    form = {key: upload(client, path) for key, path in files.items()}
    form |= {key: str(value) for key, value in task.options.items()}

    def page() -> None:
        if task.job == "inspect":
            # A file's page is kept once it is made, so each call brings the file again.
            address = f"/files/{upload(client, files['file'])}"
            if task.options:
                client.post(f"{address}/reading", json=task.options).raise_for_status()
        else:
            address = finished_run(client, task.job, form)
        for rest in ("", *(f"/download/{name}" for name in (task.outputs or {}).values())):
            client.get(address + rest).raise_for_status()

    return [
        partial(getattr(rb, task.job), *files.values(), **options),
        page,
        partial(measure_process, *COMMAND, task.job, *files.values(), *as_flags(options)),
    ]
