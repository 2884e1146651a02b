"""How an upload was read: the inspect job's result, kept so that its page opens at once."""

import hashlib
import json
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import cell_text, listed
from rarebird.runner import JOBS, run_job
from rarebird.tables.formats.workbook import sheet_names
from rarebird.workbench.answers import suggested_by
from rarebird.workbench.messages import error_text, shown_notes
from rarebird.workbench.records import Upload
from rarebird.workbench.workers import Workers
from rarebird.workbench.workspace import VERSION, Workspace, read_json, write_json

_HEAD_ROWS, _HEAD_COLUMNS, _CELL_LENGTH = 6, 60, 60
_SKIPPED = {"preamble": "titles", "header": "further headings"}
# By job: the option that names a column, and the most distinct values that it would have, by role.
_NEEDED_COLUMNS = {
    "classify": ("target", {"category": 100, "number": 10}),
    "sweep": ("label", {"category": 2, "number": 2}),
}


@dataclass(frozen=True)
class UploadSummary:
    """Either an `error`, or the rest. `head` is the column names and the first rows, as text.

    `answers` are those that the error or a warning suggests, by its text.
    """

    error: str = ""
    summary: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    columns: list[dict[str, Any]] = field(default_factory=list)
    head: list[list[str]] = field(default_factory=list)
    answers: dict[str, list[str]] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [column["name"] for column in self.columns]


def inspected(workspace: Workspace, workers: Workers, upload: Upload) -> UploadSummary:
    """Read an upload with its corrections, unless this release has already."""
    inputs = json.dumps([version("rarebird"), VERSION, [*vars(UploadSummary())], upload.reading])
    key = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    kept = workspace.folder(upload) / f"reading-{key}.json"
    if not kept.exists():
        try:
            reading = workers.call(_inspect, workspace.path(upload), upload.reading, workspace.root)
        except InputError as error:
            return UploadSummary(error_text(error, "inspect", workspace.root))
        if reading.error:
            return reading
        write_json(kept, vars(reading) | {"notes": [note.record() for note in reading.notes]})
    stored = read_json(kept)
    return UploadSummary(**stored | {"notes": [Note(**record) for record in stored["notes"]]})


def likely_choices(job: str, reading: UploadSummary) -> dict[str, str]:
    """Fill in the column that a job can't do without. By custom a table's label comes last."""
    if job not in _NEEDED_COLUMNS:
        return {}
    option, most = _NEEDED_COLUMNS[job]
    names = [
        column["name"]
        for column in reading.columns
        if 2 <= column["distinct"] <= most.get(column["role"], 0)
    ]
    return {option: names[-1]} if names else {}


def _inspect(path: Path, options: dict[str, Any], root: Path, progress: Progress) -> UploadSummary:
    sheets = sheet_names(path)
    try:
        result = run_job(JOBS["inspect"].of(options | {"progress": progress}), path)
    except InputError as error:
        text = error_text(error, "inspect", root)
        return UploadSummary(text, answers={text: suggested_by(error.template)}, sheets=sheets)
    columns = [
        {
            "name": profile.name,
            "role": str(profile.role),
            "blanks": profile.blanks,
            "distinct": profile.distinct,
            "values": profile.values,
            "bars": profile.histogram.counts.sum(axis=0).tolist() if profile.histogram else [],
        }
        for profile in result.profiles
    ]
    first = result.rows.head(_HEAD_ROWS).get_columns()[:_HEAD_COLUMNS]
    lines = [[cells.name for cells in first], *zip(*first, strict=True)]
    head = [[cell_text(cell)[:_CELL_LENGTH] for cell in line] for line in lines]
    shown = shown_notes(result.notes, "inspect", root)
    answers = {str(note): suggested_by(note.template) for note in shown if note.is_warning}
    # On its way from the worker, a note that still had its template would be spelled for Python.
    notes = [Note(**note.record()) for note in shown]
    facts = result.facts | result.account | _skipped(result.metrics["skipped_rows"])
    return UploadSummary("", result.summary, facts, notes, columns, head, answers, sheets)


def _skipped(places: dict[str, list[int]]) -> dict[str, str]:
    """Say where the skipped rows are, by the file's own numbers."""
    kinds = [
        f"{_SKIPPED.get(kind, kind)} at {listed([f'{line:,}' for line in lines], 6)}"
        for kind, lines in places.items()
        if lines
    ]
    return {"Rows skipped": "; ".join(kinds) or "none"}
