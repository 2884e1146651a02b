"""A forecast's bulletin, its map at one horizon, an area's fan chart, and pairing names."""

from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse

from rarebird.core.errors import InputError
from rarebird.reports.html import render_sections
from rarebird.reports.page import Chart, Page, Section
from rarebird.tables.text import quoted
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.fields import SEPARATOR
from rarebird.workbench.records import Run
from rarebird.workbench.results import Results
from rarebird.workbench.workspace import Missing

router = APIRouter(prefix="/runs/{run_id}")

_LISTED_AREAS = 12


def _outlook(bench: Bench, run: DoneRun) -> Results:
    if run.job != "forecast":
        raise Missing
    return bench.results(run)


Outlook = Annotated[Results, Depends(_outlook)]


@router.get("/bulletin/{half}")
def show_bulletin(results: Outlook, half: Literal["now", "watch"], part: str = "") -> HTMLResponse:
    """A run of format 1 has no bulletin."""
    return HTMLResponse(_part(results, part)[0].get(half, ""))


@router.post("/pair")
def pair_names(
    bench: Bench, run: DoneRun, results: Outlook, shapes: dict[str, str]
) -> dict[str, str]:
    """Run again with the `shapes` that were chosen, which are keyed by their areas' positions."""
    if not (unmatched := results.facts.details.get("unmatched")):
        raise Missing
    owners: dict[str, str] = {}
    for position, area in enumerate(unmatched["areas"]):
        if (shape := shapes.get(str(position), "")) not in unmatched["shapes"]:
            continue
        if owners.setdefault(shape, area) != area:
            one, other = (quoted(unmatched["areas"][each]) for each in (owners[shape], area))
            name = quoted(unmatched["shapes"][shape])
            raise InputError(f"{one} and {other} can't both be {name}. Choose it for one of them.")
    if not owners:
        raise InputError("Choose a name on the map for at least one area.")
    renames = [*run.options.get("rename_area", ()), *(f"{a}={s}" for s, a in owners.items())]
    again = Run(
        job=run.job,
        file=run.file,
        file_name=run.file_name,
        choices=run.choices | {"rename_area": f"{SEPARATOR} ".join(renames)},
        options=run.options | {"rename_area": renames},
        attached=run.attached,
    )
    bench.runner.start(again)
    return {"location": f"/runs/{again.id}"}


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
