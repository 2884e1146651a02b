"""What can be taken away from a run: its files, and the command that repeats it."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response

from rarebird.jobs.detect.verdicts import verdicts_table
from rarebird.tables.write import csv_bytes
from rarebird.workbench import tasks
from rarebird.workbench.context import Bench, DoneRun
from rarebird.workbench.equivalents import VERDICTS, command_line, python_call
from rarebird.workbench.records import Run
from rarebird.workbench.results import BULLETIN, MODEL, REPORT, ROWS, Results
from rarebird.workbench.workspace import Missing

router = APIRouter()

# Downloads that are made when first asked for: the task that makes each, and from which file.
_DERIVED = {
    **dict.fromkeys(["results.csv", "results.xlsx", "results.parquet"], (tasks.convert_rows, ROWS)),
    **dict.fromkeys(
        ["findings.csv", "findings.xlsx"], (tasks.convert_findings, "findings.parquet")
    ),
    **dict.fromkeys(["rules.txt", "model.sql", "tree.sql", "tree.dot"], (tasks.export, MODEL)),
    **{f"{n}.csv": (tasks.convert, f"{n}.parquet") for n in ("backtest", "alarms", "total")},
}


@router.get("/runs/{run_id}/download/{name}")
def download(bench: Bench, run: DoneRun, name: str) -> Response:
    if name == VERDICTS:
        return _verdicts(run, bench.results(run))
    if name not in (*_DERIVED, MODEL, REPORT, BULLETIN):
        raise Missing
    folder = bench.workspace.results(bench.runner.settle(run, report=name == REPORT))
    path = folder / name
    if name in _DERIVED and not path.exists():
        task, stored = _DERIVED[name]
        if (folder / stored).exists():
            bench.workers.call(task, folder / stored, path)
    if not path.exists():
        raise Missing
    return FileResponse(path, filename=f"{Path(run.file_name).stem}-{run.job}-{name}")


def takeaway_values(bench: Bench, run: Run) -> dict[str, Any]:
    results = bench.results(run)
    source, files = bench.workspace.inputs(run)
    options: dict[str, Any] = {name: _names(paths) for name, paths in files.items()}
    options |= run.options
    sources = [options.pop("model"), source.name] if run.job == "apply" else [source.name]
    options.pop("verdicts", None)
    # In format 1, marks left the results of a method that does not learn as they were.
    is_followed = results.has_table("findings") or run.shown != run.revision
    if run.verdicts and (is_followed or results.facts.details["learns"]):
        options["verdicts"] = VERDICTS
    if run.threshold is not None:
        for overruled in ("contamination", "false_alarms"):
            options.pop(overruled, None)
        options["threshold"] = run.threshold
    return {
        "bench": bench,
        "run": run,
        "results": results,
        "command": command_line(run.job, sources, options),
        "python": python_call(run.job, sources, options),
    }


def _names(paths: Path | list[Path]) -> str | list[str]:
    return paths.name if isinstance(paths, Path) else [path.name for path in paths]


def _verdicts(run: Run, results: Results) -> Response:
    if not results.is_ranked:
        raise Missing
    table = verdicts_table(run.marks, results.model.schema, results.keys)
    headers = {"Content-Disposition": f'attachment; filename="{VERDICTS}"'}
    return Response(csv_bytes(table, header=True)[0], media_type="text/csv", headers=headers)
