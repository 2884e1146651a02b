"""Choropleths, drawn from the user's own polygons."""

from dataclasses import replace
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import polars as pl
import shapely

from rarebird.core.arrays import Bools, Floats
from rarebird.core.words import listed
from rarebird.forecasting.geography.maps import AreaMap, Shapes
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.reports.charts import chart, data
from rarebird.reports.forecast.fans import INK
from rarebird.reports.forecast.tables import chance, period_text
from rarebird.reports.page import Chart

# ColorBrewer's OrRd, which stays ordered in greyscale and under colour blindness.
_RISK_COLOURS = ["#fef7ec", "#fee8c8", "#fdbb84", "#fc8d59", "#d7301f", "#8c0d0a"]
_RISK_EDGES = [10, 20, 35, 50, 75]
_HEIGHT = 420
_MOST_NAMED = 5
# Shapes are snapped to a grid this wide, a little finer than the screen.
_GRID = 1500


class _Outlines(NamedTuple):
    """GeoJSON features for the areas, and for the map's other shapes around them."""

    areas: list[dict[str, Any]]
    context: list[dict[str, Any]]
    inner_points: Floats
    on_map: Bools


def choropleths(result: Outlook) -> list[Chart]:
    """Map each horizon, if the forecast has a map. Each shape's datum has its `area`, as text."""
    if result.map is None:
        return []
    outlines = _outlines(result.map)
    return [_draw(result, horizon, outlines) for horizon in range(1, result.horizon + 1)]


def _draw(result: Outlook, horizon: int, outlines: _Outlines) -> Chart:
    panel = result.panel
    rows = pl.DataFrame({"area": panel.areas}).join(
        result.rows.filter(horizon=horizon), "area", maintain_order="left"
    )
    facts = rows.select(
        area=pl.Series(panel.names),
        label=pl.Series(panel.labels),
        chance=chance(),
        level="level",
        forecast="q0.5",
        threshold="threshold",
    ).to_dicts()
    facts = [fact for fact, drawn in zip(facts, outlines.on_map, strict=True) if drawn]
    features = [shape | fact for shape, fact in zip(outlines.areas, facts, strict=True)]
    features.sort(key=lambda feature: feature["level"] == result.levels[-1])
    legend = alt.Legend(title="Chance of an outbreak, %", orient="bottom", gradientLength=220)
    colour = alt.Color("chance:Q", scale=_risk_scale(), legend=legend)
    tips = {"label:N": "Area", "level:N": "Level", "chance:Q": "Chance, %"}
    tips |= {"forecast:Q": "Forecast cases", "threshold:Q": "Threshold"}
    is_top = f"datum.level === '{result.levels[-1]}'"
    layers = [
        alt.Chart({"values": outlines.context}).mark_geoshape(
            fill="#eef1f4", stroke="white", strokeWidth=0.5
        ),
        alt.Chart({"values": features})
        .mark_geoshape(strokeJoin="round")
        .encode(
            color=colour,
            stroke=alt.condition(is_top, alt.value(INK), alt.value("#9aa5b1")),
            strokeWidth=alt.condition(is_top, alt.value(1.6), alt.value(min(0.6, 60 / len(facts)))),
            tooltip=[alt.Tooltip(field, title=title) for field, title in tips.items()],
        ),
        *_names(facts, outlines.inner_points, result.levels[-1]),
    ]
    # A plane projection takes rings wound either way; a spherical one would flood the page.
    drawn = alt.layer(*layers[not outlines.context :]).project("identity", reflectY=True)
    title = panel.calendar.label(panel.n_periods - 1 + horizon).removeprefix("the ")
    tally = rows["level"].to_list()
    caption = ", ".join(f"{level} {tally.count(level):,}" for level in result.levels[::-1])
    caption = f'Areas by level: {caption}. Those at "{result.levels[-1]}" are outlined.'
    if absent := [panel.labels[area] for area in np.flatnonzero(~outlines.on_map)]:
        caption += f" Not on the map: {listed(absent, 4)}."
    return replace(chart(title[0].upper() + title[1:], drawn, caption, height=_HEIGHT), role="map")


def risk_grid(result: Outlook, most: int = 15) -> Chart:
    """Show the riskiest areas' chances at every horizon, which needs no map."""
    areas = by_risk(result.rows)["area"].head(most)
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
    ink = alt.condition("datum.chance >= 50", alt.value("white"), alt.value(INK))
    drawn = fill + base.mark_text().encode(text="chance:Q", color=ink)
    wide = result.map is None or result.horizon % 2 == 0
    height = (24 if wide else 30) * len(areas)
    return chart("Chance of an outbreak, %", drawn, wide=wide, height=height)


def _risk_scale() -> Any:
    return alt.Scale(type="threshold", domain=_RISK_EDGES, range=_RISK_COLOURS)


def _names(facts: list[dict[str, Any]], points: Floats, top: str) -> list[Any]:
    """Name the riskiest areas, passing over any whose name would cover an earlier one."""
    named: list[dict[str, Any]] = []
    for fact, (x, y) in sorted(zip(facts, points, strict=True), key=lambda f: -f[0]["chance"]):
        clear = all(abs(x - n["x"]) > _GRID / 5 or abs(y - n["y"]) > _GRID / 25 for n in named)
        if fact["level"] == top and clear and len(named) < _MOST_NAMED:
            named.append({"area": fact["area"], "label": fact["label"], "x": x, "y": y})
    base = alt.Chart({"values": named}).encode(longitude="x:Q", latitude="y:Q", text="label:N")
    style: dict[str, Any] = {"fontSize": 11, "fontWeight": 600, "limit": 110}
    halo = base.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", **style)
    return [halo, base.mark_text(color=INK, **style)] if named else []


def _outlines(area_map: AreaMap) -> _Outlines:
    """Project the areas, and what else the map has close around them, onto whole numbers."""
    west, south, east, north = shapely.total_bounds(area_map.shapes)
    squeeze = np.cos(np.radians((south + north) / 2)) if area_map.in_degrees else 1.0
    scale = np.array([squeeze, 1]) * _GRID / max((east - west) * squeeze, north - south)
    context = shapely.clip_by_rect(area_map.others, west, south, east, north)

    def projected(shapes: Shapes) -> Shapes:
        plane = shapely.transform(shapes, lambda xy: (xy - (west, south)) * scale)
        # Holes must wind against their outer ring to be drawn as holes.
        oriented: Shapes = shapely.orient_polygons(shapely.simplify(plane, 1.0))
        return oriented

    on_map = area_map.on_map
    areas = projected(area_map.shapes[on_map])
    others = projected(context[~shapely.is_empty(context)])
    points = shapely.get_coordinates(shapely.point_on_surface(areas)).round()
    return _Outlines([*map(_feature, areas)], [*map(_feature, others)], points, on_map)


def _feature(shape: Any) -> dict[str, Any]:
    """Leave out islets too small to see, but never an area's largest part."""
    parts = shapely.get_parts(shape)
    sizes = shapely.area(parts)
    polygons = [
        [
            np.rint(shapely.get_coordinates(ring)).astype(int).tolist()
            for ring in shapely.get_rings(part)
        ]
        for part in parts[sizes >= min(4, sizes.max())]
    ]
    return {"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": polygons}}
