"""The timeline of a series, with its episodes."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from rarebird.findings.finding import Finding
from rarebird.findings.series.timeline import Timeline
from rarebird.reports.charts import BLUE, GREY, ORANGE, chart, data
from rarebird.reports.page import Chart

_MOST_SERIES = 6
_TIME_FORMATS = {
    "month": "%b %Y",
    "week": "%-d %b",
    "date": "%-d %b",
    "hours": "%-d %b %H:%M",
    "minutes": "%H:%M",
}


def timeline_charts(findings: Sequence[Finding]) -> list[Chart]:
    """Draw each series that has episodes, which are numbered by their place in `findings`."""
    series: dict[tuple[str, str, float], dict[int, Timeline]] = {}
    for number, each in enumerate(findings, 1):
        if isinstance(line := each.detail, Timeline):
            series.setdefault((line.column, line.whose, line.whole["time"][0]), {})[number] = line
    charts = []
    for numbered in list(series.values())[:_MOST_SERIES]:
        line = next(iter(numbered.values()))
        spans = {str(number): each.span for number, each in numbered.items()}
        title = f"{line.column} of {line.whose}" if line.whose else line.column
        caption = "Episodes are shaded, and numbered as in the findings."
        charts.append(chart(title, _drawn(line, line.whole, spans), caption, wide=True, height=200))
    return charts


def episode_chart(line: Timeline) -> Chart:
    """Draw one episode among the rows around it, with the usual pattern if there is one."""
    caption = "The dashed line is the usual pattern." if line.near["expected"].count() else ""
    return chart("", _drawn(line, line.near, {"": line.span}), caption, wide=True, height=160)


def _drawn(line: Timeline, points: pl.DataFrame, spans: dict[str, tuple[float, float]]) -> Any:
    # The times are local already, so the browser must not move them to its own zone.
    x = alt.X("time:T", title=None, scale={"type": "utc"}, axis={"format": _TIME_FORMATS})
    if not line.is_calendar:
        scale = {"zero": False, "nice": False}
        x = alt.X("time:Q", title=line.time_name, scale=scale, axis={"format": "~f"})
    y = alt.Y("value:Q", title=line.column, scale={"zero": False})
    marks = [(label, *span) for label, span in spans.items()]
    bands = alt.Chart(data(pl.DataFrame(marks, ["label", "time", "end"], orient="row")))
    # The stroke keeps a single row's band visible.
    shade = bands.mark_rect(color=ORANGE, stroke=ORANGE, strokeWidth=4, opacity=0.25)
    labels = bands.mark_text(color=ORANGE, fontWeight=600, dy=-9)
    curve = alt.Chart(data(points))
    layers = [
        shade.encode(x, x2=alt.X2("end:Q")),
        labels.encode(x, y=alt.value(0), text="label:N"),
    ]
    if points["expected"].count():
        usual = curve.mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1.5)
        layers.append(usual.encode(x, alt.Y("expected:Q", title=line.column)))
    return alt.layer(*layers, curve.mark_line(color=BLUE, strokeWidth=1).encode(x, y))
