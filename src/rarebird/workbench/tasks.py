"""What a worker process does: call a job, and leave its results on disk for the server."""

import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from rarebird.core.files import atomic_write
from rarebird.core.progress import Progress
from rarebird.jobs.detect.in_memory import review
from rarebird.model.file import write_model
from rarebird.reports.html import render_report, render_sections
from rarebird.reports.page import page_for
from rarebird.runner import JOBS, run_job
from rarebird.tables.write import write_table
from rarebird.workbench.records import Run
from rarebird.workbench.results import FACTS, MODEL, REPORT, SECTIONS, Facts
from rarebird.workbench.views import view_of
from rarebird.workbench.workspace import without_paths, write_json


@dataclass(frozen=True)
class Order:
    """A run with its files' paths, and the `folder` under `root` that its results go to."""

    run: Run
    source: Path
    files: dict[str, Any]
    root: Path
    folder: Path
    with_report: bool


# The latest detection, by run and then by revision, so that a verdict needs no new fit. None keys
# the result as the job gave it.
_remembered: dict[str, dict[int | None, Any]] = {}


def produce(order: Order, progress: Progress) -> str:
    """Write whatever the run's latest revision lacks, and return its summary."""
    run = order.run
    result = _reviewed(order, progress) if run.job == "detect" else _call_job(order, progress)
    result = replace(result, notes=[without_paths(note, order.root) for note in result.notes])
    if not order.folder.exists():
        progress("Saving the results", 0)
        _store(result, order.folder)
    if order.with_report:
        progress("Drawing the charts", 0)
        page = page_for(result)
        beneath = replace(page, sections=view_of(result.job).sections(result, page), notes=[])
        for name, markup in ((SECTIONS, render_sections(beneath)), (REPORT, render_report(page))):
            with atomic_write(order.folder / name) as temporary:
                temporary.write_text(markup, encoding="utf-8")
    return str(result.summary)


def convert(stored: Path, target: Path, progress: Progress) -> None:
    """Write a stored table as `--out` would."""
    write_table(pl.read_parquet(stored, glob=False), target)


def export(stored: Path, target: Path, progress: Progress) -> None:
    """Write a stored model's tree in the format that `target` is named after."""
    to = "rules" if target.suffix == ".txt" else target.suffix.removeprefix(".")
    run_job(JOBS["export"].of({"to": to, "out": target, "progress": progress}), stored)


def _call_job(order: Order, progress: Progress) -> Any:
    run, files = order.run, dict(order.files)
    sources = [files.pop("model"), order.source] if run.job == "apply" else [order.source]
    # The table pages through every row, so none may be left behind on disk.
    whole: dict[str, Any] = {"stream": False} if run.job in ("detect", "apply") else {}
    return run_job(JOBS[run.job].of(run.options | files | whole | {"progress": progress}), *sources)


def _reviewed(order: Order, progress: Progress) -> Any:
    run = order.run
    if run.id not in _remembered:
        _remembered.clear()
        _remembered[run.id] = {None: _call_job(order, progress)}
    known = _remembered[run.id]
    found = known[None]
    verdicts = run.marks if found.model.estimator.learns_from_verdicts else {}
    if not verdicts and run.threshold is None:
        return found
    if run.revision not in known:
        known = {None: found, run.revision: review(found, verdicts, run.threshold, progress)}
        _remembered[run.id] = known
    return known[run.revision]


def _store(result: Any, folder: Path) -> None:
    """Fill a folder under another name, so that a kill can't leave half of one."""
    staging = Path(tempfile.mkdtemp(".part", folder.name, folder.parent))
    try:
        kept = view_of(result.job).keep(result)
        for name, frame in (kept.tables | {"rows": result.rows}).items():
            frame.write_parquet(staging / f"{name}.parquet", compression="lz4", statistics=False)
        model = getattr(result, "model", None)
        facts = Facts(
            kind=result.job,
            summary=result.summary,
            metrics=result.metrics,
            notes=result.notes,
            model_notes=[] if model is None else write_model(model, staging / MODEL),
            n_input=result.rows.width - kept.n_added,
            details=kept.details,
        )
        write_json(staging / FACTS, asdict(facts))
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
