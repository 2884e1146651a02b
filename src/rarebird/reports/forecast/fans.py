"""Fan charts: recent counts inside their channel, and the range of what may follow."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.forecast.excess import SILENT
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.reports.charts import BLUE, ORANGE, chart, data
from rarebird.reports.forecast.tables import chance, has_quantiles
from rarebird.reports.page import Chart

INK = "#1f2933"
_BANDS = (("q0.025", "q0.975", 0.14), ("q0.1", "q0.9", 0.2), ("q0.25", "q0.75", 0.28))
_WHEN = alt.Tooltip("period:T", title="Period", format="%d %b %Y", formatType="utc")
# Axes are plain dicts here: an `alt.Axis` has some eighty fields, copied for each of many layers.
_Y = alt.Y("count:Q", title="Cases", axis={"tickMinStep": 1, "tickCount": 4, "format": ",d"})


def period_axis(periods: pl.Series) -> alt.X:
    """Label years, months or days, so that no two ticks read the same."""
    days = np.unique(periods.to_numpy()).astype(np.int64)
    span, gap = days[-1] - days[0], np.diff(days).min(initial=366)
    if gap >= 365 or span > 6 * 365:
        shown, ticks = "%Y", {"interval": "year", "step": int(span // 2500 + 1)}
    elif gap >= 28 or span > 150:
        months = next(step for step in (1, 2, 3, 6, 12) if span <= 200 * step)
        shown, ticks = "%b %Y", {"interval": "month", "step": months}
    else:
        shown, ticks = "%-d %b", {"interval": "week" if span > 20 else "day", "step": 1}
    axis = alt.Axis(format=shown, grid=False, tickCount=ticks, labelOverlap=True, labelSeparation=6)
    plain = axis.to_dict(validate=False)
    return alt.X("period:T", title=None, scale={"type": "utc"}, axis=plain)


def fan_chart(
    history: pl.DataFrame,
    rows: pl.DataFrame,
    area: object,
    *,
    title: str = "",
    wide: bool = False,
    height: int = 210,
) -> Chart:
    """Draw one area from a result's `channel()` or `history`, and `rows`. `area` may be text."""
    mine = pl.col("area").cast(pl.String) == str(area)
    ahead = rows.filter(mine).sort("horizon")
    past = _recent(history.filter(mine).sort("period"), ahead)
    if "threshold" not in past.columns:
        past = past.with_columns(threshold=pl.lit(None, pl.Float64))
    x = period_axis(pl.concat([past["period"], ahead["period"]]))
    tops = pl.concat(part.select("period", count="threshold") for part in (past, ahead))
    channel = alt.Chart(data(tops)).encode(
        x, _Y, tooltip=[_WHEN, alt.Tooltip("count:Q", title="Threshold")]
    )
    excess = past.filter(pl.col("count") > pl.col("threshold")).select("period", "count")
    layers = [
        channel.mark_area(color=ORANGE, opacity=0.08),
        channel.mark_line(color=ORANGE, strokeWidth=1.2, strokeDash=[4, 2]),
        *_counts_and_fan(past, ahead, x),
        alt.Chart(data(excess)).mark_circle(color=ORANGE, size=36, opacity=1).encode(x, _Y),
    ]
    drawn = _capped(layers, past["count"], tops["count"], ahead=ahead)
    return chart(title or str(area), drawn, _caption(past, ahead), wide=wide, height=height)


def total_chart(result: Outlook) -> Chart:
    panel = result.panel
    counts = panel.observed()[:, panel.in_total]
    reported = np.isfinite(counts)
    columns = {
        "period": panel.calendar.dates[: panel.n_periods],
        "count": np.where(reported.any(axis=1), np.nansum(counts, axis=1), np.nan),
        "partial": ~reported.all(axis=1),
    }
    past = _recent(pl.DataFrame(columns, nan_to_null=True), result.total)
    x = period_axis(pl.concat([past["period"], result.total["period"]]))
    partial = past.filter("partial").drop_nulls()
    hollow = alt.Chart(data(partial)).mark_point(color=INK, fill="white", size=22, opacity=1)
    layers = [*_counts_and_fan(past, result.total, x), hollow.encode(x, _Y)]
    drawn = _capped(layers, past["count"], ahead=result.total)
    caption = "Blue: the forecast and its 50%, 80% and 95% ranges." * has_quantiles(result)
    caption += " Hollow: not every area reported." * bool(len(partial))
    return chart("Cases in all areas", drawn, caption.strip(), height=190)


def _capped(layers: list[Any], *series: pl.Series, ahead: pl.DataFrame) -> Any:
    """Let the widest ranges run off the top, where they would flatten all else."""
    needed = max(float(each.fill_null(0).to_numpy().max()) for each in (*series, ahead["q0.75"]))
    top = min(max(needed, ahead["q0.975"].fill_null(0).to_numpy().max()), 1.3 * needed)
    scale = alt.Scale(domain=[0, max(float(top), 3)], nice=True)
    # Layers share the scale, so one that draws nothing can set it.
    frame = alt.Chart({"values": []}).mark_point().encode(_Y.scale(scale))
    return alt.layer(*layers, frame)


def _recent(past: pl.DataFrame, ahead: pl.DataFrame) -> pl.DataFrame:
    is_short = (ahead["period"][0] - ahead["origin"][0]).days < 28
    return past.tail(max(60 if is_short else 26, 3 * ahead.height))


def _counts_and_fan(past: pl.DataFrame, ahead: pl.DataFrame, x: Any) -> list[Any]:
    counts = alt.Chart(data(past.select("period", "count"))).encode(
        x, _Y, tooltip=[_WHEN, alt.Tooltip("count:Q", title="Cases")]
    )
    return [
        *([] if ahead["q0.5"].has_nulls() else _fan(past, ahead, x)),
        counts.mark_line(color=INK, strokeWidth=1.4),
        counts.mark_circle(color=INK, size=12, opacity=1),
    ]


def _fan(past: pl.DataFrame, ahead: pl.DataFrame, x: Any) -> list[Any]:
    names = {name: name.replace(".", "_") for name in ahead.columns if name.startswith("q0.")}
    future = ahead.select("period", *names).rename(names)
    last = past.tail(1)
    if last["count"].has_nulls():
        # With no count to open from, the first period's ranges need a width of their own.
        start = future.head(1).with_columns(last["period"])
    else:
        start = last.select("period", **dict.fromkeys(names.values(), "count"))
    fan = pl.concat([start, future], how="vertical_relaxed").with_columns(count="q0_5")
    bands = [
        alt.Chart(data(fan))
        .mark_area(color=BLUE, opacity=opacity, clip=True)
        .encode(x, alt.Y(f"{names[low]}:Q", title="Cases"), alt.Y2(f"{names[high]}:Q"))
        for low, high, opacity in _BANDS
    ]
    tips = {"q0_5:Q": "Median", "q0_1:Q": "80% from", "q0_9:Q": "80% to"}
    tooltip = [_WHEN, *(alt.Tooltip(field, title=title) for field, title in tips.items())]
    line, dots = (alt.Chart(data(part)).encode(x, _Y, tooltip=tooltip) for part in (fan, fan[1:]))
    return [*bands, line.mark_line(color=BLUE), dots.mark_circle(color=BLUE, size=24, opacity=1)]


def _caption(past: pl.DataFrame, ahead: pl.DataFrame) -> str:
    worst = by_risk(ahead).with_columns(chance()).row(0, named=True)
    if worst["level"] == SILENT:
        return "Silent: the forecast rests on older counts and on other areas."
    count, threshold = past.select("count", "threshold").row(-1)
    told = f"Chance of an outbreak ahead: {worst['p_outbreak'] or 'under 1'}%."
    if count is None or threshold is None:
        return told
    return f"{counted(round(count), 'case')} against a threshold of {int(threshold):,}. {told}"
