"""The report's first two printed pages, which are meant to be sent on as they are."""

from dataclasses import replace
from html import escape

import numpy as np
import polars as pl

from rarebird.core.cached import once_each
from rarebird.core.words import counted, listed
from rarebird.jobs.forecast.excess import SILENT
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.reports.forecast import now, tables
from rarebird.reports.forecast.fans import fan_chart, total_chart
from rarebird.reports.forecast.maps import excess_bars, excess_map
from rarebird.reports.forecast.watch import what_to_watch
from rarebird.reports.page import Block, Drawing, Grid, Section, Text

LISTED, _LEAST_LISTED = 10, 8
_AT_RISK, _LEAST_CHANCE = 5, 0.05
_RECENT = 4
CHARTED = 4


@once_each
def bulletin(result: Outlook) -> list[Section]:
    front: list[Block] = [now.headline_figures(result)]
    total = [now.total_table(result)] if tables.has_quantiles(result) else []
    if result.panel.n_areas > 1:
        listing = now.excess_table(result, LISTED, least=_LEAST_LISTED)
        front += [listing, excess_map(result) or excess_bars(result)]
        front += [replace(total_chart(result), wide=not total), *total]
    else:
        front += [now.excess_table(result, 1, least=1), *total]
        front += area_charts(result, result.panel.areas)
    rule = result.excess_rule
    if result.outbreak_rule != rule:
        rule += f" The forecast has a rule of its own. {result.outbreak_rule}"
    front.append(Text(f"{rule} Source: {result.source_name}."))
    points = "".join(
        f"<li><strong>{heading}:</strong> {escape(text)}</li>"
        for heading, text in what_to_watch(result)
    )
    watch: list[Block] = [Drawing("", f'<ul class="points">{points}</ul>')]
    if result.panel.n_areas > 1:
        if len(at_risk := _at_risk(result)):
            watch.append(tables.ranking(result, min(len(at_risk), _AT_RISK), brief=True))
        watch += area_charts(result, areas_to_chart(result).head(CHARTED))
    return [Section("", front), Section("What to watch", watch)]


def areas_to_chart(result: Outlook) -> pl.Series:
    """Order the areas: those in excess, those most at risk, then those with most cases."""
    largest = np.argsort(-np.nansum(result.panel.observed()[-_RECENT:], axis=0), kind="stable")
    ranked = [result.now.in_excess["area"], _at_risk(result), result.panel.areas.gather(largest)]
    return pl.concat(ranked).unique(maintain_order=True)


def _at_risk(result: Outlook) -> pl.Series:
    rows = by_risk(result.rows)
    return rows.filter(pl.col("p_outbreak") >= _LEAST_CHANCE, pl.col("level") != SILENT)["area"]


def area_charts(result: Outlook, areas: pl.Series) -> list[Block]:
    if areas.is_empty():
        return []
    history = result.channel().filter(pl.col("area").is_in(areas.to_list()))
    key = "Black: reported cases, orange where in excess. Shaded: the channel up to the threshold."
    if tables.has_quantiles(result):
        key += " Blue: the forecast and its 50%, 80% and 95% ranges."
    wide = result.panel.n_areas == 1
    charts = [
        fan_chart(history, result.rows, area, title=label, wide=wide, height=230 if wide else 165)
        for area, label in zip(areas, result.panel.labelled(areas), strict=True)
    ]
    return [*charts, Text(key)]


def overview_text(result: Outlook) -> str:
    found = [
        f"{value} ({counted(n_areas, 'area')} {part.now.when})"
        for value, part in result.parts.items()
        if (n_areas := len(part.now.in_excess))
    ]
    return f"In excess: {listed(found)}." if found else "No area is in excess."


def overview(result: Outlook) -> Grid:
    """Give a line to each disease, or other value of `by`."""
    rows = [
        {
            str(result.by): value,
            "Latest period": now.period_title(part).split(",")[0],
            "Cases": round(part.now.cases),
            "Change": now.change_text(part),
            "Areas reporting": f"{part.now.n_reporting:,} of {part.panel.n_areas:,}",
            "Areas in excess": len(part.now.in_excess),
            "Next period": part.total["q0.5"].cast(pl.Int64)[0],
        }
        for value, part in result.parts.items()
    ]
    marked = tuple(at for at, row in enumerate(rows) if row["Areas in excess"])
    return Grid(pl.DataFrame(rows), marked=marked, grouped=True)
