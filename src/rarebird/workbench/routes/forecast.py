"""The forecast's map at one horizon, and one area's fan chart."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse

from rarebird.reports.html import render_sections
from rarebird.reports.page import Chart, Page, Section
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.results import Results
from rarebird.workbench.workspace import Missing

router = APIRouter(prefix="/runs/{run_id}")

_LISTED_AREAS = 12


def _outlook(bench: Bench, run: DoneRun) -> Results:
    if run.job != "forecast":
        raise Missing
    return bench.results(run)


Outlook = Annotated[Results, Depends(_outlook)]


@router.get("/map")
def show_map(results: Outlook, horizon: int, part: str = "") -> HTMLResponse:
    """Draw the map or, for a forecast that has none, list the areas most at risk."""
    from rarebird.jobs.forecast.result import by_risk

    details, is_own = _part(results, part)
    if not 1 <= horizon <= len(details["periods"]):
        raise Missing
    if details["maps"]:
        return _drawn(Chart(**details["maps"][horizon - 1]))
    rows = results.frame.filter(is_own, pl.col("horizon") == horizon)
    riskiest = by_risk(rows).head(_LISTED_AREAS)
    period = details["periods"][horizon - 1]
    return render("areas.html", rows=riskiest.to_dicts(), labels=details["areas"], period=period)


@router.get("/fan")
def show_fan(results: Outlook, area: str, part: str = "") -> HTMLResponse:
    from rarebird.reports.forecast.fans import fan_chart

    details, is_own = _part(results, part)
    labels = details["areas"]
    if area not in labels:
        raise Missing
    history, rows = results.table("history").filter(is_own), results.frame.filter(is_own)
    return _drawn(fan_chart(history, rows, area, title=labels[area]))


def _part(results: Results, value: str) -> tuple[dict[str, Any], pl.Expr]:
    """Return the details of one disease, if several were forecast, and a filter for its rows."""
    details = results.facts.details
    if "parts" not in details:
        return details, pl.lit(True)
    if value not in details["parts"]:
        raise Missing
    return details["parts"][value], pl.selectors.by_name(details["by"]).as_expr() == value


def _drawn(chart: Chart) -> HTMLResponse:
    return HTMLResponse(render_sections(Page("", "", [Section("", [chart])])))
