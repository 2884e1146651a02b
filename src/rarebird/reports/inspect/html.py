"""The inspect report: a line and a histogram for each column."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.inspect.job import Inspection
from rarebird.reports.charts import PALETTE, chart, data
from rarebird.reports.inspect.brief import column_grid
from rarebird.reports.page import Block, Chart, Figures, Grid, Page, Section, Text
from rarebird.tables.profile import ColumnProfile, Histogram
from rarebird.tables.text import quoted

_MOST_CHARTS = 60


def page(result: Inspection) -> Page:
    size = {"Rows": f"{result.metrics['n_rows']:,}", "Columns": f"{len(result.profiles):,}"}
    by_class = f" by {result.label}" if result.label else ""
    sections = [
        Section("How it was read", [Figures(size | result.facts)]),
        Section("What it holds", [Grid(pl.DataFrame(result.account)), column_grid(result)]),
        Section(f"Histograms{by_class}", _histograms(result)),
        Section("First rows", [Grid(result.first_rows)]),
    ]
    title = f"Columns of {result.source_name}"
    return Page(title, result.summary, [part for part in sections if part.blocks], result.notes)


def _histograms(result: Inspection) -> list[Block]:
    drawn = [
        # Split by class, the label's own chart would only say that each class is itself.
        (profile, profile.histogram, () if profile.name == result.label else result.classes)
        for profile in result.profiles
        if profile.histogram is not None
    ]
    drawn.sort(key=lambda item: item[0].name != result.label)
    blocks: list[Block] = []
    if result.label:
        label = quoted(result.label)
        blocks.append(Text(f"Heights are shares of each class of {label}, so a rare one shows."))
    if len(drawn) > _MOST_CHARTS:
        blocks.append(Text(f"These are the first {_MOST_CHARTS} of {len(drawn):,} histograms."))
    return [*blocks, *(histogram_chart(*item) for item in drawn[:_MOST_CHARTS])]


def histogram_chart(
    profile: ColumnProfile, histogram: Histogram, classes: tuple[str, ...]
) -> Chart:
    """Draw a column's histogram: as counts, or with several `classes` as shares of each."""
    split = len(classes) > 1
    counts = histogram.counts if split else histogram.counts.sum(axis=0, keepdims=True)
    heights = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) if split else counts
    bars = pl.DataFrame(
        {
            "group": np.repeat(classes if split else [""], counts.shape[1]),
            "bin": np.tile(np.arange(counts.shape[1]), len(counts)),
            "rows": counts.ravel(),
            "height": heights.ravel(),
        }
    )
    axis: dict[str, Any] = {"title": "Share of the class" if split else "Rows", "stack": None}
    axis["axis"] = alt.Axis(format="%" if split else ",d", tickCount=4)
    draw = _labelled if histogram.edges is None else _binned
    drawn = draw(bars, histogram, axis, classes if split else ())
    if split:
        scale = alt.Scale(domain=list(classes), range=PALETTE)
        drawn = drawn.encode(color=alt.Color("group:N", scale=scale, title=None))
    asides = [
        f"{counted(profile.blanks, 'blank')}." * (profile.blanks > 0),
        f"The end bars include {counted(histogram.beyond, 'value')} further out; the range is "
        f"{profile.values}." * (histogram.beyond > 0),
    ]
    height = max(190, len(histogram.labels) * (8 * len(counts) + 10))
    return chart(profile.name, drawn, " ".join(filter(None, asides)), height=height)


def _labelled(
    bars: pl.DataFrame, histogram: Histogram, axis: dict[str, Any], classes: tuple[str, ...]
) -> Any:
    labels = list(histogram.labels)
    bars = bars.with_columns(value=pl.Series(labels).gather(bars["bin"]))
    names = alt.Y("value:N", sort=labels, title=None, axis=alt.Axis(labelLimit=140))
    drawn = alt.Chart(data(bars)).mark_bar()
    drawn = drawn.encode(alt.X("height:Q", **axis), names, tooltip=["value:N", "rows:Q"])
    return drawn.encode(yOffset=alt.YOffset("group:N", sort=list(classes))) if classes else drawn


def _binned(
    bars: pl.DataFrame, histogram: Histogram, axis: dict[str, Any], classes: tuple[str, ...]
) -> Any:
    edges = pl.Series(histogram.edges)
    start, width = edges.gather(bars["bin"]), edges[1] - edges[0]
    # Classes stand side by side within a bin, with a gap before the next bin.
    slot = 0.9 * width / max(len(classes), 1)
    start += 0.05 * width + slot * pl.Series(np.arange(len(bars)) // (len(edges) - 1))
    bars = bars.with_columns(start=start, end=start + slot, zero=0)
    scale = alt.Scale(type="utc") if histogram.dated else alt.Scale(nice=False, zero=False)
    ticks = alt.Axis(tickCount=6, grid=False, labelOverlap=True)
    x = alt.X("start:T" if histogram.dated else "start:Q", title=None, scale=scale, axis=ticks)
    drawn = alt.Chart(data(bars)).mark_rect()
    # Altair takes milliseconds to look up the class of an `x2` or `y2` that is given as text.
    ends = alt.X2("end:Q"), alt.Y2("zero:Q")
    return drawn.encode(x, alt.Y("height:Q", **axis), *ends, tooltip=["rows:Q"])
