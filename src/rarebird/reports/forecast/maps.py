"""Choropleths, drawn from the user's own polygons."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.cached import once_each
from rarebird.core.words import listed
from rarebird.forecasting.panel import Panel
from rarebird.jobs.forecast.excess import SILENT
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.reports.charts import chart, data, either, inline
from rarebird.reports.forecast.fans import INK
from rarebird.reports.forecast.outlines import GRID, Outlines, outlines_of
from rarebird.reports.forecast.tables import chance, period_text
from rarebird.reports.page import Chart

# ColorBrewer's OrRd, which stays ordered in greyscale and under colour blindness.
_RISK_COLOURS = ["#fef7ec", "#fee8c8", "#fdbb84", "#fc8d59", "#d7301f", "#8c0d0a"]
_RISK_EDGES = [10, 20, 35, 50, 75]
_SILENT_COLOUR = "#9aa5b1"
_STATES = {
    "Twice the threshold": "#a81810",
    "In excess": "#ef6548",
    "Above expected": "#fdd49e",
    "Not above expected": "#d5e3ee",
    "Too few counts": "#ffffff",
    "Silent": _SILENT_COLOUR,
}
_HEIGHT = 420
_MOST_NAMED = 5


@once_each
def choropleths(result: Outlook) -> list[Chart]:
    """Map each horizon, if the forecast has a map. Each shape's datum has its `area`, as text."""
    if result.map is None:
        return []
    outlines = outlines_of(result.map)
    return [_draw(result, horizon, outlines) for horizon in range(1, result.horizon + 1)]


def _draw(result: Outlook, horizon: int, outlines: Outlines) -> Chart:
    panel = result.panel
    rows = pl.DataFrame({"area": panel.areas}).join(
        result.rows.filter(horizon=horizon), "area", maintain_order="left"
    )
    facts = rows.select(
        chance=pl.when(pl.col("level") != SILENT).then(chance()).otherwise(-1),
        level="level",
        forecast="q0.5",
        threshold="threshold",
    ).with_columns(rank=pl.when(level=result.levels[-1]).then(-pl.col("chance")))
    legend = alt.Legend(title="Chance of an outbreak, %", orient="bottom", gradientLength=220)
    colour = alt.Color("chance:Q", scale=_risk_scale(), legend=legend)
    tips = {"level:N": "Level", "chance:Q": "Chance, %"}
    tips |= {"forecast:Q": "Forecast cases", "threshold:Q": "Threshold"}
    shade = alt.condition("datum.chance >= 0", colour, alt.value(_SILENT_COLOUR))
    drawn = _shaded(panel, facts, outlines, shade, tips)
    title = panel.calendar.label(panel.n_periods - 1 + horizon).removeprefix("the ")
    tally = rows["level"].to_list()
    caption = ", ".join(f"{level} {tally.count(level):,}" for level in result.levels[::-1])
    caption = f'Areas by level: {caption}. Those at "{result.levels[-1]}" are outlined.'
    caption += " Silent areas are grey." * (SILENT in tally) + _unmapped(panel, outlines)
    return replace(chart(title[0].upper() + title[1:], drawn, caption, height=_HEIGHT), role="map")


def excess_map(result: Outlook) -> Chart | None:
    """Map each area's latest count beside what was expected, if the forecast has a map."""
    if result.map is None:
        return None
    panel, outlines = result.panel, outlines_of(result.map)
    ranked = result.now.areas.with_columns(rank=pl.when("alarm").then(pl.row_index()))
    facts = (
        pl.DataFrame({"area": panel.areas})
        .join(ranked, "area", maintain_order="left")
        .select("observed", "expected", "threshold", "rank", state=_state())
    )
    tips = {"observed:Q": "Cases", "expected:Q": "Expected", "threshold:Q": "Threshold"}
    drawn = _shaded(panel, facts, outlines, _state_colour(facts["state"]), tips)
    title = f"Cases {result.now.when}"
    return chart(title, drawn, _unmapped(panel, outlines).strip(), height=310)


def excess_bars(result: Outlook, most: int = 10) -> Chart:
    """Stand in for the map: the areas with most cases, each beside its threshold."""
    rows = result.now.areas.drop_nulls("observed")
    rows = rows.sort("observed", "threshold", descending=True, maintain_order=True).head(most)
    rows = rows.head(max(1, int((rows["observed"] > 0).sum())))
    rows = rows.select("label", "observed", "threshold", state=_state())
    base = alt.Chart(data(rows)).encode(
        alt.Y("label:N", title=None, sort=rows["label"].to_list(), axis=alt.Axis(labelLimit=130))
    )
    axis = alt.Axis(tickMinStep=1, tickCount=5, format=",d")
    bars = base.mark_bar(opacity=0.75).encode(
        alt.X("observed:Q", title="Cases", axis=axis), _state_colour(rows["state"])
    )
    ticks = base.mark_tick(color=INK, thickness=2, opacity=1).encode(alt.X("threshold:Q"))
    title = f"Most cases {result.now.when}"
    return chart(title, bars + ticks, "Black: the threshold.", height=22 * len(rows))


def _state() -> pl.Expr:
    twice, excess, above, usual, unjudged, silent = map(pl.lit, _STATES)
    count = pl.col("observed")
    return (
        pl.when(count.is_null())
        .then(silent)
        .when(pl.col("threshold").is_null())
        .then(unjudged)
        .when(pl.col("alarm") & (count >= 2 * pl.col("threshold")))
        .then(twice)
        .when("alarm")
        .then(excess)
        .when(count > pl.col("expected").round())
        .then(above)
        .otherwise(usual)
    )


def _state_colour(states: pl.Series) -> alt.Color:
    shown = [state for at, state in enumerate(_STATES) if 0 < at < 4 or state in states]
    scale = alt.Scale(domain=shown, range=[_STATES[state] for state in shown])
    legend = alt.Legend(title=None, orient="bottom", columns=2, symbolType="square")
    return alt.Color("state:N", scale=scale, legend=legend)


def _shaded(
    panel: Panel, table: pl.DataFrame, outlines: Outlines, colour: Any, tips: dict[str, str]
) -> Any:
    """Draw a row of `table` for each area. Those with a `rank` are outlined, the lowest named."""
    named = table.with_columns(area=pl.Series(panel.names), label=pl.Series(panel.labels))
    facts = named.filter(outlines.on_map).to_dicts()
    features = [shape | fact for shape, fact in zip(outlines.areas, facts, strict=True)]
    features.sort(key=lambda feature: feature["rank"] is not None)
    is_top = "isValid(datum.rank)"
    tips = {"label:N": "Area"} | tips
    layers = [
        alt.Chart(inline(outlines.context)).mark_geoshape(
            fill="#eef1f4", stroke="white", strokeWidth=0.5
        ),
        alt.Chart(inline(features))
        .mark_geoshape(strokeJoin="round")
        .encode(
            color=colour,
            stroke=either(alt.StrokeValue, is_top, INK, "#9aa5b1"),
            strokeWidth=either(alt.StrokeWidthValue, is_top, 1.1, min(0.6, 60 / len(facts))),
            tooltip=[alt.Tooltip(field, title=title) for field, title in tips.items()],
        ),
        *_names(facts, outlines.inner_points),
    ]
    # A plane projection takes rings wound either way; a spherical one would flood the page.
    return alt.layer(*layers[not outlines.context :]).project("identity", reflectY=True)


def _unmapped(panel: Panel, outlines: Outlines) -> str:
    absent = [panel.labels[area] for area in np.flatnonzero(~outlines.on_map)]
    moved = [panel.labels[area] for area in outlines.insets]
    told = f" Moved closer, and not to scale: {listed(moved)}." if moved else ""
    return told + (f" Not on the map: {listed(absent, 4)}." if absent else "")


def risk_grid(result: Outlook, most: int = 15) -> Chart:
    """Show the riskiest areas' chances at every horizon, which needs no map."""
    areas = by_risk(result.rows).filter(pl.col("level") != SILENT)["area"].head(most)
    rows = result.rows.filter(pl.col("area").is_in(areas.to_list()))
    cells = rows.select(
        label=result.panel.labelled(rows["area"]), when=period_text(result), chance=chance()
    )
    base = alt.Chart(data(cells)).encode(
        alt.X(
            "when:O",
            title=None,
            sort=None,
            axis=alt.Axis(orient="top", labelAngle=0, labelOverlap=True),
        ),
        alt.Y("label:N", title=None, sort=result.panel.labelled(areas).to_list()),
    )
    fill = base.mark_rect(stroke="white").encode(
        alt.Color("chance:Q", scale=_risk_scale(), legend=None)
    )
    ink = either(alt.ColorValue, "datum.chance >= 50", "white", INK)
    drawn = fill + base.mark_text().encode(text="chance:Q", color=ink)
    wide = result.map is None or result.horizon % 2 == 0
    height = (24 if wide else 30) * len(areas)
    return chart("Chance of an outbreak, %", drawn, wide=wide, height=height)


def _risk_scale() -> Any:
    return alt.Scale(type="threshold", domain=_RISK_EDGES, range=_RISK_COLOURS)


def _names(facts: list[dict[str, Any]], points: Floats) -> list[Any]:
    """Name the areas of lowest rank, passing over any whose name would cover an earlier one."""
    named: list[dict[str, Any]] = []
    ranked = [pair for pair in zip(facts, points, strict=True) if pair[0]["rank"] is not None]
    for fact, (x, y) in sorted(ranked, key=lambda pair: pair[0]["rank"]):
        clear = all(abs(x - n["x"]) > GRID / 5 or abs(y - n["y"]) > GRID / 25 for n in named)
        if clear and len(named) < _MOST_NAMED:
            named.append({"area": fact["area"], "label": fact["label"], "x": x, "y": y})
    base = alt.Chart(inline(named)).encode(longitude="x:Q", latitude="y:Q", text="label:N")
    style: dict[str, Any] = {"fontSize": 11, "fontWeight": 600, "limit": 110}
    halo = base.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", **style)
    return [halo, base.mark_text(color=INK, **style)] if named else []
