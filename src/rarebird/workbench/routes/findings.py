"""The findings of a run, a page at a time. One is open, and shows its rows."""

from typing import Any

import numpy as np
import polars as pl
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from rarebird.core.words import listed
from rarebird.findings.naming import NAMED_ROWS
from rarebird.tables.text import as_text
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.findings import stored_timeline
from rarebird.workbench.records import Run
from rarebird.workbench.results import Results
from rarebird.workbench.routes.table import TableQuery, grid
from rarebird.workbench.rows import RowPage

router = APIRouter()

_PAGE_FINDINGS, _PAGE_ROWS = 10, 8


@router.get("/runs/{run_id}/findings")
def show_findings(bench: Bench, run: DoneRun, query: TableQuery) -> HTMLResponse:
    return render("findings.html", run=run, **_findings_values(run, bench.results(run), query))


def _findings_values(run: Run, results: Results, query: TableQuery) -> dict[str, Any]:
    """`findings` is None if the job has none, or the release that made the run had none."""
    if (everything := results.findings) is None:
        return {"findings": None}
    kinds = dict(everything.group_by("kind", maintain_order=True).len().iter_rows())
    kind = query.kind if query.kind in kinds else ""
    kept = np.flatnonzero(everything["kind"] == kind) if kind else np.arange(everything.height)
    page = RowPage.of(kept, query.findings_page, _PAGE_FINDINGS)
    shown, marks = everything[page.positions].to_dicts(), run.marks
    for each in shown:
        verdicts = set(map(marks.get, each["rows"]))
        each["mark"] = verdicts.pop() if len(verdicts) == 1 else None
        each["text"] = results.with_lines(each["text"], run)
        each["where"] = _where(results, each["rows"])
    # When the open finding has gone, the one that took its place opens.
    ids = [each["id"] for each in shown]
    place = ids.index(query.finding) if query.finding in ids else min(query.place, len(ids) - 1)
    is_open = bool(shown) and query.finding != "none"
    return {
        "findings": shown,
        "findings_page": page,
        "kinds": kinds,
        "kind": kind,
        "opened": _opened(results, shown[place], query.finding_page) if is_open else None,
    }


def _opened(results: Results, finding: dict[str, Any], number: int) -> dict[str, Any]:
    page = RowPage.of(np.array(finding["rows"], np.int64) - 1, number, _PAGE_ROWS)
    opened = {"id": finding["id"], "page": page, "chart": None, "grid": None}
    if page.total:
        parts = results.model.schema.structure.parts.values()
        suspects = results.suspects(page.positions)["column"]
        first = [*finding["columns"], *suspects, *(name for part in parts for name in part)]
        own = range(len(results.rows.added), len(results.rows.columns))
        order = [*results.naming_columns, *results.indexes(first), *own]
        opened["grid"] = grid(results, page.positions, order)
    if finding["timeline"]:
        from rarebird.reports.detect.timeline import episode_chart

        opened["chart"] = episode_chart(stored_timeline(finding["timeline"]))
    return opened


def _where(results: Results, rows: list[int]) -> str:
    """Name rows as the table beneath does: by keys that tell them apart, or else by line."""
    if not rows:
        return ""
    first = pl.Series(rows[:NAMED_ROWS]) - 1
    more = [f"{len(rows) - len(first):,} more"] * (len(rows) > len(first))
    if (keys := results.keys) is not None:
        texts = as_text(keys.alias("").gather(first)).drop_nulls().unique(maintain_order=True)
        if len(texts) == len(first):
            return f"{keys.name} {listed([*texts, *more])}"
    lines = map(str, results.lines.gather(first))
    return f"{results.lines.name.capitalize()}{'s' * (len(rows) > 1)} {listed([*lines, *more])}"
