"""Starting, watching, showing and deleting a run."""

import time
from dataclasses import replace
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from rarebird.tables.formats.workbook import sheet_names
from rarebird.tables.text import match_names
from rarebird.workbench import forms, readings
from rarebird.workbench.answers import ANSWER, applied
from rarebird.workbench.carried import with_verdicts
from rarebird.workbench.context import Bench, DoneRun, TheRun, render
from rarebird.workbench.fields import FORMS
from rarebird.workbench.records import Run, Upload
from rarebird.workbench.results import MODEL, SECTIONS
from rarebird.workbench.routes.classify import classify_values
from rarebird.workbench.routes.detect import detect_values
from rarebird.workbench.routes.downloads import takeaway_values
from rarebird.workbench.routes.files import as_shown, file_page, keep_reading
from rarebird.workbench.routes.table import TableQuery, table_values
from rarebird.workbench.workspace import Missing

router = APIRouter()

_OWN_PAGES = ("detect", "classify", "forecast")


@router.post("/jobs/{job}")
def start_run(bench: Bench, job: str, choices: dict[str, str]) -> dict[str, str]:
    """Start a job on `choices["file"]`. A run that it is `like` hands on its verdicts."""
    if job not in FORMS:
        raise Missing
    upload = bench.workspace.get(Upload, choices.get("file", ""))
    reading = as_shown(bench, upload, choices.pop("reading_of", "")).reading
    if ANSWER in choices:
        choices, answered = applied(choices.pop(ANSWER), job, choices, reading)
        if answered != reading:
            reading = keep_reading(bench, upload, answered).reading
    run = Run(
        job=job,
        file=upload.id,
        file_name=upload.name,
        choices=choices,
        options=readings.for_job(job, reading) | forms.options_of(job, choices),
        attached=forms.attached_of(job, choices),
    )
    bench.workspace.inputs(run)
    earlier = next((each for each in bench.runs() if each.id == choices.get("like")), None)
    bench.runner.start(with_verdicts(bench, run, earlier) if earlier else run)
    return {"location": f"/runs/{run.id}"}


@router.post("/runs/{run_id}/apply")
def apply_model(bench: Bench, run: DoneRun, choices: dict[str, str]) -> dict[str, str]:
    """Score another table with a copy of this run's model, which may be deleted later."""
    upload = bench.workspace.get(Upload, choices.get("file", ""))
    saved = bench.workspace.results(bench.runner.settle(run)) / MODEL
    model = bench.workspace.add_copy(saved, owner=upload.id)
    chosen = {"model": model.id}
    # The file's page should show the sheet that the model reads.
    sheet = bench.results(run).model.schema.layout.sheet
    found = match_names([sheet], sheet_names(bench.workspace.path(upload))) if sheet else {}
    reading = ({"sheet": found[sheet]} if sheet in found else {}) | upload.reading
    bench.workspace.change(
        upload, lambda latest: replace(latest, reading=reading, suggested={"apply": chosen})
    )
    return start_run(bench, "apply", {"file": upload.id} | chosen)


@router.get("/runs/{run_id}")
def show_run(bench: Bench, run: TheRun, query: TableQuery) -> HTMLResponse:
    if run.state == "running":
        return render("progress.html", run=run, **bench.runner.progress(run))
    if run.state != "done":
        return file_page(bench, bench.workspace.get(Upload, run.file), run)
    results = bench.results(run)
    kind, sections = results.facts.kind, results.folder / SECTIONS
    values = table_values(run, results, query) | takeaway_values(bench, run)
    values["sections"] = sections.read_text(encoding="utf-8") if sections.exists() else ""
    if kind == "detect":
        values |= detect_values(run, results)
    if kind == "classify":
        values |= classify_values(results)
    return render(f"{kind}.html" if kind in _OWN_PAGES else "run.html", **values)


@router.get("/runs/{run_id}/progress")
def show_progress(bench: Bench, run: TheRun) -> dict[str, Any]:
    seconds = int(time.time() - run.created)
    return {"state": run.state, "seconds": seconds} | bench.runner.progress(run)


@router.get("/runs/{run_id}/sections")
def show_sections(bench: Bench, run: DoneRun) -> HTMLResponse:
    folder = bench.workspace.results(bench.runner.settle(run, report=True))
    return HTMLResponse((folder / SECTIONS).read_bytes())


@router.post("/runs/{run_id}/cancel")
def cancel_run(bench: Bench, run: TheRun) -> dict[str, str]:
    bench.runner.cancel(run)
    return {"location": f"/runs/{run.id}"}


@router.post("/runs/{run_id}/delete")
def delete_run(bench: Bench, run: TheRun) -> dict[str, str]:
    bench.delete(run)
    return {"location": "/"}
