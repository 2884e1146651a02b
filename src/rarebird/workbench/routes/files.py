"""The home page, uploads, and a file's page: how it was read, and the jobs to run on it."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from rarebird.core.errors import InputError
from rarebird.workbench import forms
from rarebird.workbench.context import Bench, TheUpload, render
from rarebird.workbench.examples import EXAMPLES
from rarebird.workbench.fields import FORMS, READING
from rarebird.workbench.guard import UPLOAD_PATH
from rarebird.workbench.inspection import inspected, likely_choices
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
    bench: Bench, upload: TheUpload, like: Annotated[str | None, Query()] = None
) -> HTMLResponse:
    return file_page(bench, upload, None if like is None else bench.workspace.get(Run, like))


def file_page(bench: Bench, upload: Upload, earlier: Run | None) -> HTMLResponse:
    """Show the file and the jobs' forms, one of them filled in as for an `earlier` run."""
    reading = inspected(bench.workspace, bench.workers, upload)
    choices = {job: likely_choices(job, reading) | upload.suggested.get(job, {}) for job in FORMS}
    if earlier is not None:
        choices[earlier.job] = earlier.choices
    names = {each.id: each.name for each in bench.workspace.all(Upload) if each.owner == upload.id}
    return render(
        "file.html",
        bench=bench,
        upload=upload,
        reading=reading,
        roles=forms.chosen_roles(upload.reading),
        reading_fields=READING,
        reading_choices=forms.reading_choices(upload.reading),
        forms=FORMS,
        method_settings=forms.method_settings,
        choices=choices,
        names=names,
        earlier=earlier,
        runs=[run for run in bench.runs() if run.file == upload.id],
    )


@router.post("/files/{file_id}/read")
def read_file(bench: Bench, upload: TheUpload) -> dict[str, str]:
    """Do the slow part of the file's page, while the page before it can still say so."""
    inspected(bench.workspace, bench.workers, upload)
    return {"location": f"/files/{upload.id}"}


@router.post("/files/{file_id}/reading")
def correct_reading(bench: Bench, upload: TheUpload, choices: dict[str, str]) -> dict[str, str]:
    def corrected(latest: Upload) -> Upload:
        return replace(latest, reading=forms.with_reading(latest.reading, choices))

    return read_file(bench, bench.workspace.change(upload, corrected))


@router.post("/files/{file_id}/roles")
def correct_role(
    bench: Bench, upload: TheUpload, column: Annotated[str, Body()], role: Annotated[str, Body()]
) -> HTMLResponse:
    """Keep a new role only if the file can be read with it."""
    corrected = replace(upload, reading=forms.with_role(upload.reading, column, role))
    reading = inspected(bench.workspace, bench.workers, corrected)
    if reading.error:
        raise InputError(reading.error)
    bench.workspace.change(upload, lambda latest: replace(latest, reading=corrected.reading))
    return render("columns.html", reading=reading, roles=forms.chosen_roles(corrected.reading))


@router.post("/files/{file_id}/delete")
def delete_file(bench: Bench, upload: TheUpload) -> dict[str, Any]:
    bench.delete(upload)
    return {"location": "/"}
