"""The forecast's map at one horizon, and one area's fan chart."""

from typing import Annotated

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
def show_map(results: Outlook, horizon: int) -> HTMLResponse:
    """Draw the map or, for a forecast that has none, list the areas most at risk."""
    details = results.facts.details
    if not 1 <= horizon <= len(details["periods"]):
        raise Missing
    if details["maps"]:
        return _drawn(Chart(**details["maps"][horizon - 1]))
    rows = results.frame.filter(pl.col("horizon") == horizon)
    riskiest = rows.sort("p_outbreak", descending=True, maintain_order=True).head(_LISTED_AREAS)
    period = details["periods"][horizon - 1]
    return render("areas.html", rows=riskiest.to_dicts(), labels=details["areas"], period=period)


@router.get("/fan")
def show_fan(results: Outlook, area: str) -> HTMLResponse:
    from rarebird.reports.forecast.fans import fan_chart

    labels = results.facts.details["areas"]
    if area not in labels:
        raise Missing
    return _drawn(fan_chart(results.table("history"), results.frame, area, title=labels[area]))


def _drawn(chart: Chart) -> HTMLResponse:
    return HTMLResponse(render_sections(Page("", "", [Section("", [chart])])))
