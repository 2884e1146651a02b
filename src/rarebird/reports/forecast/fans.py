"""Fan charts: an area's recent counts, and the range of what may follow."""

from typing import Any

import altair as alt
import polars as pl

from rarebird.jobs.forecast.result import by_risk
from rarebird.reports.charts import BLUE, ORANGE, chart, data
from rarebird.reports.forecast.tables import chance
from rarebird.reports.page import Chart

INK = "#1f2933"
_BANDS = (("q0.025", "q0.975", 0.14), ("q0.1", "q0.9", 0.2), ("q0.25", "q0.75", 0.28))


def period_axis(*, daily: bool) -> alt.X:
    axis = alt.Axis(
        format="%-d %b" if daily else "%b %Y", grid=False, tickCount=5, labelOverlap=True
    )
    return alt.X("period:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def fan_chart(
    history: pl.DataFrame, rows: pl.DataFrame, area: object, *, title: str = "", wide: bool = False
) -> Chart:
    """Draw one area from a result's `history` and `rows`. `area` may be given as text."""
    mine = pl.col("area").cast(pl.String) == str(area)
    ahead = rows.filter(mine).sort("horizon")
    weekly = (ahead["period"][0] - ahead["origin"][0]).days < 28
    past = history.filter(mine).sort("period").tail(max(60 if weekly else 26, 3 * ahead.height))
    past = past.select("period", "count")
    x = period_axis(daily=(ahead["period"][0] - ahead["origin"][0]).days == 1)
    when = alt.Tooltip("period:T", title="Period", format="%d %b %Y", formatType="utc")
    y = alt.Y("count:Q", title="Cases", axis=alt.Axis(tickMinStep=1, tickCount=5))
    counts = alt.Chart(data(past)).encode(
        x, y, tooltip=[when, alt.Tooltip("count:Q", title="Cases")]
    )
    limits = alt.Chart(data(ahead.select("period", count="threshold"))).encode(
        x, y, tooltip=[when, alt.Tooltip("count:Q", title="Threshold")]
    )
    layers = [
        *([] if ahead["q0.5"].has_nulls() else _fan(past, ahead, x, y, when)),
        counts.mark_line(color=INK, strokeWidth=1.4),
        counts.mark_circle(color=INK, size=14, opacity=1),
        limits.mark_tick(color=ORANGE, orient="horizontal", size=8 if weekly else 14, thickness=2),
    ]
    return chart(title or str(area), alt.layer(*layers), _caption(ahead), wide=wide, height=210)


def _fan(past: pl.DataFrame, ahead: pl.DataFrame, x: Any, y: Any, when: Any) -> list[Any]:
    names = {name: name.replace(".", "_") for name in ahead.columns if name.startswith("q0.")}
    future = ahead.select("period", *names).rename(names)
    start = past.tail(1).drop_nulls().select("period", **dict.fromkeys(names.values(), "count"))
    fan = pl.concat([start, future], how="vertical_relaxed").with_columns(count="q0_5")
    base = alt.Chart(data(fan)).encode(x)
    bands = [
        base.mark_area(color=BLUE, opacity=opacity).encode(
            alt.Y(f"{names[low]}:Q", title="Cases"), alt.Y2(f"{names[high]}:Q")
        )
        for low, high, opacity in _BANDS
    ]
    tips = {"q0_5:Q": "Median", "q0_1:Q": "80% from", "q0_9:Q": "80% to"}
    tooltip = [when, *(alt.Tooltip(field, title=title) for field, title in tips.items())]
    median = base.encode(y, tooltip=tooltip)
    return [
        *bands,
        median.mark_line(color=BLUE),
        median.mark_circle(color=BLUE, size=24, opacity=1),
    ]


def _caption(ahead: pl.DataFrame) -> str:
    worst = by_risk(ahead).with_columns(chance()).row(0, named=True)
    told = f"Chance of an outbreak: up to {worst['p_outbreak']}%, level {worst['level']}."
    return f"{told} {worst['drivers']}." if "drivers" in worst else told
