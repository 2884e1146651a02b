"""What a worker process does: call a job, and leave its results on disk for the server."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from rarebird.core.files import atomic_write, patiently
from rarebird.core.progress import Progress
from rarebird.jobs.detect.in_memory import restore, review
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.result import DetectResult
from rarebird.jobs.findings_out import is_workbook, write_findings, write_marked_rows
from rarebird.model.file import write_model
from rarebird.reports.html import render_report, render_sections
from rarebird.reports.page import page_for
from rarebird.runner import JOBS, run_job
from rarebird.tables.convert import convert_cells
from rarebird.tables.table import Table
from rarebird.tables.write import write_table
from rarebird.workbench.findings import stored_result
from rarebird.workbench.messages import shown_notes
from rarebird.workbench.records import Run
from rarebird.workbench.results import BULLETIN, MODEL, REPORT, SECTIONS, Facts, StoredResults
from rarebird.workbench.views import view_of

# The notes that follow verdicts and the threshold. A run's other notes stay as they were stored.
_REVIEW_NOTES = ("verdicts", "ties")


@dataclass(frozen=True)
class RunFiles:
    """A run's paths under `root`: its inputs, and its `shown` and `latest` results."""

    source: Path
    attached: dict[str, Any]
    root: Path
    shown: Path
    latest: Path


# The last detection that this worker made, by its results' folder, to save reading it back.
_last_detection: dict[Path, DetectResult] = {}


def produce(run: Run, files: RunFiles, with_report: bool, progress: Progress) -> str:
    """Write whatever the run's latest revision lacks, and return its summary."""
    result = (_detection if run.job == "detect" else _call_job)(run, files, progress)
    if not files.latest.exists():
        progress("Saving the results", 0)
        _store(result, files.latest)
    if with_report:
        progress("Drawing the charts", 0)
        page = page_for(result)
        beneath = replace(page, sections=view_of(result.job).sections(result, page), notes=[])
        pages = {SECTIONS: render_sections(beneath), REPORT: render_report(page)}
        if result.job == "forecast":
            pages[BULLETIN] = render_report(page.only("bulletin"))
        for name, markup in pages.items():
            with atomic_write(files.latest / name) as temporary:
                temporary.write_text(markup, encoding="utf-8")
    return str(result.summary)


def convert(stored: Path, target: Path, progress: Progress) -> None:
    """Write a stored table as `out` would."""
    write_table(pl.read_parquet(stored, glob=False), target)


def convert_rows(stored: Path, target: Path, progress: Progress) -> None:
    """Write the rows as `out` would, which in a workbook marks cells and adds the findings."""
    results = StoredResults(stored.parent)
    if is_workbook(target) and results.has_table("findings"):
        result = stored_result(results.frame, results.table("findings"))
        write_marked_rows(result, results.cells, target)
    else:
        write_table(results.frame, target)


def convert_findings(stored: Path, target: Path, progress: Progress) -> None:
    """Write the findings as `findings_out` would."""
    write_findings(stored_result(pl.DataFrame(), pl.read_parquet(stored, glob=False)), target)


def export(stored: Path, target: Path, progress: Progress) -> None:
    """Write a stored model, or its tree, in the format that `target` is named after."""
    to = "rules" if target.suffix == ".txt" else target.suffix.removeprefix(".")
    run_job(JOBS["export"].of({"to": to, "out": target, "progress": progress}), stored)


def _call_job(run: Run, files: RunFiles, progress: Progress) -> Any:
    given = run.options | files.attached | {"progress": progress}
    sources = [given.pop("model"), files.source] if run.job == "apply" else [files.source]
    if run.job in ("detect", "apply"):
        # The table pages through every row, so none may be left behind on disk.
        given["stream"] = False
    result = run_job(JOBS[run.job].of(given), *sources)
    return replace(result, notes=shown_notes(result.notes, run.job, files.root))


def _detection(run: Run, files: RunFiles, progress: Progress) -> DetectResult:
    """Fit only for a run's first results. Every later revision builds on its stored model."""
    stored = next((folder for folder in (files.latest, files.shown) if folder.exists()), None)
    if stored is None:
        result: DetectResult = _call_job(run, files, progress)
        verdicts = result.model.verdicts | run.marks
        is_current = verdicts == result.model.verdicts and run.threshold is None
    else:
        result = _last_detection.get(stored) or _restored(run, StoredResults(stored), progress)
        verdicts, is_current = run.marks, stored == files.latest
    if not is_current:
        reviewed = review(result, verdicts, run.threshold, progress)
        notes = [note for note in result.notes if note.kind not in _REVIEW_NOTES]
        new = (note for note in reviewed.notes if note.kind in _REVIEW_NOTES)
        result = replace(reviewed, notes=notes + shown_notes(new, run.job, files.root))
    _last_detection.clear()
    _last_detection[files.latest] = result
    return result


def _restored(run: Run, stored: StoredResults, progress: Progress) -> DetectResult:
    """Rebuild a detection from its stored model and rows.

    The upload is not read again: another release might find other rows in it, and verdicts name
    rows by their numbers.
    """
    model, facts = stored.detector, stored.facts
    # Undo the renaming of input columns that had the name of an added one.
    own = zip(model.schema.columns, stored.input_columns, strict=True)
    rows = pl.DataFrame([cells.alias(column.name) for column, cells in own])
    features = {cells.name: cells for cells in stored.table("features")}
    values = pl.DataFrame(
        features[column.name]
        if column.name in features
        else convert_cells(cells.alias(""), column).values.alias(column.name)
        for column, cells in zip(model.schema.columns, rows, strict=True)
    )
    labelling = {key: facts.metrics[key] for key in ("label", "positive") if key in facts.metrics}
    table = Table(run.file_name, rows, values, model.schema, [])
    table = replace(table, lines=stored.lines.to_numpy(), line_label=stored.lines.name)
    options = DetectOptions.of(run.options | labelling)
    result = restore(model, table, options, progress, run.threshold)
    return replace(result, summary=facts.summary, notes=facts.notes)


def _store(result: Any, folder: Path) -> None:
    """Fill a folder under another name, so that a kill can't leave half of one."""
    staging = Path(tempfile.mkdtemp(".part", folder.name, folder.parent))
    try:
        extras = view_of(result.job).extras(result)
        tables = extras.tables | {"rows": result.rows}
        if result.lines is not None:
            tables["lines"] = result.lines.to_frame()
        for name, frame in tables.items():
            frame.write_parquet(staging / f"{name}.parquet", compression="lz4", statistics=False)
        model = getattr(result, "model", None)
        Facts(
            kind=result.job,
            summary=result.summary,
            metrics=result.metrics,
            notes=result.notes,
            model_notes=[] if model is None else write_model(model, staging / MODEL),
            n_input=result.rows.width - extras.n_added,
            details=extras.details,
        ).write(staging)
        patiently(staging.rename, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
