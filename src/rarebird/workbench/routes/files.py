"""The home page, uploads, and a file's page: how it was read, and the jobs to run on it."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from rarebird.core.errors import InputError
from rarebird.workbench import forms, readings
from rarebird.workbench.answers import ANSWER, applied, offered
from rarebird.workbench.carried import carried_choices
from rarebird.workbench.context import Bench, TheUpload, render
from rarebird.workbench.examples import EXAMPLES
from rarebird.workbench.fields import FORMS, READING, Field
from rarebird.workbench.guard import UPLOAD_PATH
from rarebird.workbench.inspection import UploadSummary, inspected, likely_choices
from rarebird.workbench.records import Run, Upload
from rarebird.workbench.workspace import Missing, safe_name

router = APIRouter()


@router.get("/")
def home(bench: Bench) -> HTMLResponse:
    files = [upload for upload in bench.workspace.all(Upload) if upload.owner is None]
    return render("home.html", bench=bench, files=files, runs=bench.runs(), examples=EXAMPLES)


@router.post(UPLOAD_PATH)
async def upload_file(
    bench: Bench, request: Request, name: str, owner: str | None = None
) -> dict[str, str]:
    """Take the body as the file itself, so that it goes nowhere but the workspace."""
    upload = Upload(name=safe_name(name), owner=owner and bench.workspace.get(Upload, owner).id)
    with bench.workspace.receiving(upload) as path:
        with path.open("wb") as kept:
            async for chunk in request.stream():
                kept.write(chunk)
        await run_in_threadpool(bench.workspace.add, replace(upload, size=path.stat().st_size))
    return {"id": upload.id}


@router.post("/examples/{name}")
def pick_example(bench: Bench, name: str) -> dict[str, str]:
    if name not in EXAMPLES:
        raise Missing
    return {"location": f"/files/{EXAMPLES[name].add_to(bench.workspace).id}"}


@router.get("/files/{file_id}")
def show_file(
    bench: Bench, upload: TheUpload, like: str | None = None, corrected: bool = False
) -> HTMLResponse:
    earlier = None if like is None else bench.workspace.get(Run, like)
    return file_page(bench, upload, earlier, corrected=corrected)


def file_page(
    bench: Bench, upload: Upload, earlier: Run | None, *, corrected: bool = False
) -> HTMLResponse:
    """Show the file and the jobs' forms, one of them filled in as for an `earlier` run.

    The file is read as that run read it, unless the user has `corrected` that since.
    """
    reading_of = "" if earlier is None or corrected else earlier.id
    shown = as_shown(bench, upload, reading_of)
    reading = _summary(bench, shown)
    choices = {job: likely_choices(job, reading) | upload.suggested.get(job, {}) for job in FORMS}
    job_answers = {}
    if earlier is not None:
        choices[earlier.job] = carried_choices(earlier)
        job_answers = offered(earlier.answers, earlier.job, earlier.choices, shown.reading)
    names = {each.id: each.name for each in bench.workspace.all(Upload) if each.owner == upload.id}
    return render(
        "file.html",
        **_reading_values(shown, reading),
        bench=bench,
        upload=upload,
        reading_of=reading_of,
        reading_fields={field.name: _for_file(field, reading) for field in READING},
        reading_choices=readings.as_choices(shown.reading),
        forms=FORMS,
        method_settings=forms.method_settings,
        choices=choices,
        names=names,
        earlier=earlier,
        job_answers=job_answers,
        runs=[run for run in bench.runs() if run.file == upload.id],
    )


def as_shown(bench: Bench, upload: Upload, reading_of: str) -> Upload:
    """Return the upload with the reading that its page shows: a run's, given that run's id."""
    if not reading_of:
        return upload
    run = bench.workspace.get(Run, reading_of)
    return replace(upload, reading=readings.of_run(run, upload.reading))


def keep_reading(bench: Bench, upload: Upload, reading: dict[str, Any]) -> Upload:
    """Make `reading` the file's own, less what it says of columns that it no longer finds."""

    def read(options: dict[str, Any]) -> UploadSummary:
        return inspected(bench.workspace, bench.workers, replace(upload, reading=options))

    if (summary := read(reading)).error and not (plain := read(readings.cells_only(reading))).error:
        summary = read(reading := readings.within(reading, plain.names))
    return bench.workspace.change(
        upload, lambda latest: replace(latest, reading=reading, problem=summary.error)
    )


@router.post("/files/{file_id}/read")
def read_file(bench: Bench, upload: TheUpload) -> dict[str, str]:
    """Do the slow part of the file's page, while the page before it can still say so."""
    _summary(bench, upload)
    return {"location": f"/files/{upload.id}"}


@router.post("/files/{file_id}/reading")
def correct_reading(bench: Bench, upload: TheUpload, choices: dict[str, str]) -> dict[str, str]:
    shown = as_shown(bench, upload, choices.get("reading_of", ""))
    reading = readings.with_choices(shown.reading, choices)
    if ANSWER in choices:
        _, reading = applied(choices[ANSWER], "inspect", {}, reading)
    keep_reading(bench, upload, reading)
    return {"location": f"/files/{upload.id}"}


@router.post("/files/{file_id}/roles")
def correct_role(
    bench: Bench,
    upload: TheUpload,
    column: Annotated[str, Body()],
    role: Annotated[str, Body()],
    reading_of: Annotated[str, Body()] = "",
) -> HTMLResponse:
    """Keep a new role only if the file can be read with it."""
    shown = as_shown(bench, upload, reading_of)
    corrected = replace(upload, reading=readings.with_role(shown.reading, column, role))
    reading = inspected(bench.workspace, bench.workers, corrected)
    if reading.error:
        raise InputError(reading.error)
    keep_reading(bench, upload, corrected.reading)
    return render("columns.html", **_reading_values(corrected, reading))


@router.post("/files/{file_id}/delete")
def delete_file(bench: Bench, upload: TheUpload) -> dict[str, Any]:
    bench.delete(upload)
    return {"location": "/"}


def _summary(bench: Bench, upload: Upload) -> UploadSummary:
    """Read an upload, and note for the list of files whether it could be."""
    summary = inspected(bench.workspace, bench.workers, upload)

    def noted(latest: Upload) -> Upload:
        return (
            replace(latest, problem=summary.error) if latest.reading == upload.reading else latest
        )

    if summary.error != upload.problem:
        bench.workspace.change(upload, noted)
    return summary


def _reading_values(upload: Upload, summary: UploadSummary) -> dict[str, Any]:
    answers = {
        text: offered(suggested, "inspect", {}, upload.reading)
        for text, suggested in summary.answers.items()
    }
    return {"reading": summary, "roles": readings.chosen_roles(upload.reading), "answers": answers}


def _for_file(field: Field, summary: UploadSummary) -> Field:
    """Offer a workbook's own sheets."""
    if field.name == "sheet" and summary.sheets:
        return replace(field, kind="choice", choices=tuple(summary.sheets), hint="")
    return field
