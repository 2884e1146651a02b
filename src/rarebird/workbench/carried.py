"""What a new run takes over from the earlier one whose settings were changed."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from rarebird.core.progress import Progress
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.table import Table
from rarebird.workbench.context import Workbench
from rarebird.workbench.records import Run, Upload
from rarebird.workbench.results import ROWS

# A threshold that was moved on a run's page replaced whichever of these had set it.
_THRESHOLD_RULES = ("contamination", "false_alarms", "tune", "recall")


def carried_choices(earlier: Run) -> dict[str, str]:
    choices = dict(earlier.choices)
    if earlier.state == "done":
        # An uploaded file's verdicts are among the run's own by now, and may have been changed.
        choices.pop("verdicts", None)
    if earlier.threshold is None:
        return choices
    kept = {name: text for name, text in choices.items() if name not in _THRESHOLD_RULES}
    return kept | {"threshold": repr(earlier.threshold)}


def with_verdicts(bench: Workbench, run: Run, earlier: Run) -> Run:
    """Give each verdict to the row on the same line of the file, if that is still read."""
    if not earlier.verdicts or earlier.file != run.file:
        return run
    path = bench.workspace.path(bench.workspace.get(Upload, run.file))
    stored = bench.workspace.results(earlier) / ROWS
    moved = bench.workers.call(_moved, path, earlier, run, stored)
    return replace(run, verdicts=moved, n_left=len(earlier.verdicts) - len(moved))


def _moved(path: Path, earlier: Run, run: Run, stored: Path, progress: Progress) -> dict[str, bool]:
    old = _read(path, earlier)
    new = old if _reading(run) == _reading(earlier) else _read(path, run)
    n_marked = pl.read_parquet(stored, columns=[0], glob=False).height if stored.exists() else None
    if n_marked not in (None, len(old.lines)):
        # Release 0.1 took subtotals for rows. If it differed otherwise, the lines are unknown.
        old = load_table(path, replace(_reading(earlier), keep_totals=True))
    if old.schema.layout.sheet != new.schema.layout.sheet or n_marked not in (None, len(old.lines)):
        return {}
    lines = {int(old.lines[row - 1]): mark for row, mark in earlier.marks.items()}
    places = {line: int(new.lines.searchsorted(line)) for line in lines}
    return {str(at + 1): lines[line] for line, at in places.items() if line in new.lines[at:][:1]}


def _reading(run: Run) -> ReadOptions:
    return ReadOptions.of({n: run.options[n] for n in vars(ReadOptions()) if n in run.options})


def _read(path: Path, run: Run) -> Table:
    return load_table(path, _reading(run))
