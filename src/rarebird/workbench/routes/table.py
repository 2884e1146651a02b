"""The table of a run's rows."""

from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from rarebird.core.arrays import Bools
from rarebird.core.words import column_texts
from rarebird.model.detector import FLAG
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.records import Run
from rarebird.workbench.results import Results
from rarebird.workbench.workspace import Missing

router = APIRouter()

_MOST_COLUMNS = 200


class _TableQuery(BaseModel):
    page: int = 1
    sort: int | None = Field(None, ge=0)
    descending: bool = False
    search: str = ""
    column: int | None = Field(None, ge=0)
    show: Literal["all", "flagged", "unmarked", "anomaly", "fine"] = "all"


TableQuery = Annotated[_TableQuery, Query()]


@router.get("/runs/{run_id}/table")
def show_table(bench: Bench, run: DoneRun, query: TableQuery) -> HTMLResponse:
    return render("table.html", **table_values(run, bench.results(run), query))


def table_values(run: Run, results: Results, query: TableQuery) -> dict[str, Any]:
    cells = [column.cells for column in results.rows.columns]
    if max(query.sort or 0, query.column or 0) >= len(cells):
        raise Missing
    is_ranked = results.facts.kind == "detect"
    among = _shown(run, results, query.show) if is_ranked else None
    kept = results.rows.matching(query.search, query.column, among)
    page = results.rows.page(kept, query.page, query.sort, descending=query.descending)
    shown = cells[:_MOST_COLUMNS]
    texts = (column_texts(column.alias("").gather(page.positions).to_list()) for column in shown)
    return {
        "run": run,
        "results": results,
        "query": query,
        "page": page,
        "columns": shown,
        "n_hidden": len(cells) - len(shown),
        "lines": list(zip((page.positions + 1).tolist(), zip(*texts, strict=True), strict=True)),
        "flags": results.frame[FLAG].gather(page.positions).to_list() if is_ranked else None,
    }


def _shown(run: Run, results: Results, show: str) -> Bools | None:
    if show == "all":
        return None
    if show == "flagged":
        return results.frame[FLAG].to_numpy()
    wanted = {"anomaly": [True], "fine": [False], "unmarked": [True, False]}[show]
    marked = np.zeros(results.frame.height, np.bool_)
    marked[[row - 1 for row, is_anomaly in run.marks.items() if is_anomaly in wanted]] = True
    return ~marked if show == "unmarked" else marked
