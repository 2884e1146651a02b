"""The table of a run's rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from fastapi import APIRouter, Body, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from rarebird.core.arrays import Bools, Ints
from rarebird.core.errors import InputError
from rarebird.core.words import column_texts
from rarebird.model.detector import FLAG, REASON_BREAK, REASONS
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.records import Run
from rarebird.workbench.results import Results
from rarebird.workbench.rows import PAGE_ROWS
from rarebird.workbench.workspace import Missing

router = APIRouter()

_MOST_COLUMNS = 200
# A ranked table's first columns. The reasons get a line of their own, beneath the cells.
_RANK, _SCORE, _WHY = 0, 2, 3


class _TableQuery(BaseModel):
    """What a run's address remembers: of the table, and then of the findings.

    `finding` is the id of the open one, or "none", and `place` its position on its page.
    """

    page: int = 1
    sort: int | None = Field(None, ge=0)
    descending: bool = False
    search: str = ""
    column: int | None = Field(None, ge=0)
    show: Literal["all", "flagged", "unmarked", "anomaly", "fine"] = "all"

    kind: str = ""
    findings_page: int = 1
    finding: str = ""
    place: int = Field(0, ge=0)
    finding_page: int = 1


TableQuery = Annotated[_TableQuery, Query()]


@dataclass(frozen=True)
class ShownRows:
    """The `texts` of some `rows`, from 1, in `columns` that are keyed by their indexes.

    `suspects` has the lines of a result's `cells`, by row and index.
    """

    columns: dict[int, pl.Series]
    rows: list[int]
    names: list[str]
    texts: list[dict[int, str]]
    suspects: dict[tuple[int, int], dict[str, Any]]


@router.get("/runs/{run_id}/table")
def show_table(bench: Bench, run: DoneRun, query: TableQuery) -> HTMLResponse:
    return render("table.html", **table_values(run, bench.results(run), query))


@router.post("/runs/{run_id}/table/next")
def next_unmarked(
    bench: Bench, run: DoneRun, query: TableQuery, passed: Annotated[list[int], Body(embed=True)]
) -> dict[str, int]:
    """Find the most unusual row that is shown, and is neither marked nor `passed` over."""
    kept, _ = _kept(run, bench.results(run), query)
    due = np.flatnonzero(~np.isin(kept + 1, [*run.marks, *passed]))
    return {"row": int(kept[due[0]]) + 1, "page": int(due[0]) // PAGE_ROWS + 1} if len(due) else {}


def table_values(run: Run, results: Results, query: TableQuery) -> dict[str, Any]:
    kept, fault = _kept(run, results, query)
    page = results.rows.page(kept, query.page, query.sort, descending=query.descending)
    columns = [column.cells for column in results.rows.columns]
    order = [*results.naming_columns, *range(len(columns))]
    flags = reasons = None
    if results.is_ranked:
        order = [_RANK, _SCORE, *(index for index in order if index != _WHY)]
        flags = results.frame[FLAG].gather(page.positions).to_list()
        reasons = [
            results.with_lines(each or "", run) for each in _reasons(results, page.positions)
        ]
    return {
        "run": run,
        "results": results,
        "query": query,
        "page": page,
        "fault": fault,
        "columns": columns[:_MOST_COLUMNS],
        "n_hidden": max(len(set(order)) - _MOST_COLUMNS, 0),
        "grid": grid(results, page.positions, order),
        "flags": flags,
        "reasons": reasons,
    }


def grid(results: Results, positions: Ints, order: Iterable[int]) -> ShownRows:
    """Show rows in the columns of these indexes. One that is listed again keeps its first place."""
    everything = results.rows.columns
    columns = {at: everything[at].cells for at in list(dict.fromkeys(order))[:_MOST_COLUMNS]}
    texts = (column_texts(each.alias("").gather(positions).to_list()) for each in columns.values())
    rows = (positions + 1).tolist()
    return ShownRows(
        columns,
        rows,
        [results.row_name(row) for row in rows] if results.is_ranked else [],
        [dict(zip(columns, line, strict=True)) for line in zip(*texts, strict=True)],
        {
            (cell["row"], index): cell
            for cell in results.suspects(positions).iter_rows(named=True)
            for index in results.indexes([cell["column"]])
        },
    )


def _reasons(results: Results, positions: Ints) -> list[str]:
    """Results hold reasons for the flagged and top rows alone. The others are worked out now."""
    reasons = results.frame[REASONS].gather(positions).to_list()
    lacking = [at for at, reason in enumerate(reasons) if reason is None]
    if lacking:
        lines = results.detector.explain(results.table("features")[positions[lacking]])
        for (row,), own in lines.group_by("row"):
            reasons[lacking[row]] = REASON_BREAK.join(own["reason"])
    return reasons


def _kept(run: Run, results: Results, query: TableQuery) -> tuple[Ints, str]:
    """Return the rows that pass the filter, or none and what is wrong with it."""
    if max(query.sort or 0, query.column or 0) >= len(results.rows.columns):
        raise Missing
    among = _shown(run, results, query.show) if results.is_ranked else None
    try:
        return results.rows.matching(query.search, query.column, among), ""
    except InputError as error:
        return np.empty(0, np.int64), str(error)


def _shown(run: Run, results: Results, show: str) -> Bools | None:
    if show == "all":
        return None
    if show == "flagged":
        return results.frame[FLAG].to_numpy()
    wanted = {"anomaly": [True], "fine": [False], "unmarked": [True, False]}[show]
    marked = np.zeros(results.frame.height, np.bool_)
    marked[[row - 1 for row, is_anomaly in run.marks.items() if is_anomaly in wanted]] = True
    return ~marked if show == "unmarked" else marked
