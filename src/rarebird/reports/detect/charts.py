"""The charts of a detection."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.jobs.detect.result import DetectResult
from rarebird.model.detector import FLAG
from rarebird.reports.charts import BLUE, GREY, ORANGE, chart, data, either
from rarebird.reports.page import Chart

_BINS = 50
_MOST_CATEGORIES = 15
_MOST_FLAGGED = 2_000


def score_chart(result: DetectResult) -> Chart:
    """Draw how many rows have each score, and the threshold."""
    tally, threshold = result.score_summary.tally, result.model.threshold
    stretched = _has_long_tail(result.score_summary.sample.scores, tally.scores)
    forward, back = (_symlog, _symexp) if stretched else (np.asarray, np.asarray)
    scores, cut = forward(tally.scores), float(forward(threshold))
    width = float(np.ptp(scores)) / _BINS or 1 / _BINS
    cut_shown = scores[-1] - _BINS * width <= cut <= scores[0] + _BINS * width
    # Bins start at the threshold, so that none is partly flagged.
    origin = cut if cut_shown else scores[-1]
    bins, where = np.unique(np.ceil((scores - origin) / width), return_inverse=True)
    bars = pl.DataFrame(
        {
            "from": back(origin + (bins - 1) * width),
            "to": back(origin + bins * width),
            "rows": np.bincount(where, tally.rows),
            "kind": np.where(origin + (bins - 0.5) * width > cut, "Flagged", "Not flagged"),
        }
    )
    x_scale, x_axis = _scale_and_axis(tally.scores, stretched)
    decades = [10**power for power in range(len(str(int(tally.rows.sum()))) + 1)]
    drawn: Any = (
        alt.Chart(data(bars))
        .mark_rect(stroke="white", strokeWidth=0.5)
        .encode(
            alt.X("from:Q", title="Anomaly score", scale=x_scale, axis=x_axis),
            alt.X2("to:Q"),
            alt.Y("rows:Q", title="Rows", scale={"type": "symlog"}, axis={"values": decades}),
            alt.Y2(datum=0),
            _colour({"Not flagged": BLUE, "Flagged": ORANGE}),
            tooltip=[alt.Tooltip("rows:Q", format=","), alt.Tooltip("from:Q", format=".4g")],
        )
    )
    if cut_shown:
        line = alt.Chart(data(pl.DataFrame({"from": [threshold]})))
        drawn += line.mark_rule(color=ORANGE, strokeDash=[4, 3]).encode(alt.X("from:Q"))
    caption = f"Higher is stranger; the threshold is {threshold:.4g}. Counts are on a log scale."
    return chart("How the scores are spread", drawn, caption, height=320)


def scatter_chart(result: DetectResult, x_column: str, y_column: str | None) -> Chart:
    """Draw the top rows among a sample of the rest, by two columns or by one and the score."""
    summary = result.score_summary
    count = max(result.top, min(summary.n_flagged, _MOST_FLAGGED))
    top = (result.scored or summary.top).top(count)
    rest = summary.sample[np.flatnonzero(~np.isin(summary.sample.positions, top.positions))]
    shown = rest + top
    unflagged = ["Other rows"] * len(rest) + ["Top rows"] * len(top)
    kinds = np.where(shown.added[FLAG].to_numpy(), "Flagged", unflagged)
    columns = {
        "x": shown.features[x_column],
        "y": shown.features[y_column] if y_column else pl.Series("Anomaly score", shown.scores),
    }
    points = pl.DataFrame({"row": shown.positions + 1, "kind": kinds, "edge": False})
    channels: dict[str, Any] = {}
    rng = np.random.default_rng(0)
    for axis, column in columns.items():
        values, channels[axis] = _scatter_axis(axis, column, len(rest))
        if column.dtype.is_numeric():
            values, is_moved = _on_the_axis(values)
            points = points.with_columns(edge=pl.col("edge") | is_moved)
        points = points.with_columns(values.alias(axis))
        if not column.dtype.is_numeric():
            points = points.with_columns(pl.Series(f"{axis}j", rng.random(len(column)).round(2)))
            channels[f"{axis}Offset"] = {"field": f"{axis}j", "type": "quantitative"}
    colours = {"Other rows": GREY, "Top rows": BLUE, "Flagged": ORANGE}
    ordinary = "datum.kind == 'Other rows'"
    points = points.filter(~pl.col("edge") | (pl.col("kind") != "Other rows"))
    drawn = (
        alt.Chart(data(points))
        .mark_point(filled=True)
        .encode(
            shape=either(alt.ShapeValue, "datum.edge", "triangle", "circle"),
            color=_colour({kind: colour for kind, colour in colours.items() if kind in kinds}),
            size=either(alt.SizeValue, ordinary, 14, 55),
            opacity=either(alt.OpacityValue, ordinary, 0.45, 0.85),
            tooltip=["row:Q"],
            **channels,
        )
    )
    sampled = len(shown) < summary.n_rows
    caption = f"The top {len(top):,} rows among {'a sample of ' * sampled}the rest."
    if points["edge"].any():
        caption += " A triangle at the edge is a blank or infinite value."
    return chart("The most telling columns", drawn, caption, height=320)


def _on_the_axis(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Move blanks and infinities, which can't be drawn, to the ends of the range. Say which."""
    values = column.alias("").cast(pl.Float64).to_numpy()
    finite = np.isfinite(values)
    low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0, 0)
    return pl.Series(np.nan_to_num(values, nan=low, neginf=low, posinf=high)), pl.Series(~finite)


def _scatter_axis(axis: str, column: pl.Series, n_ordinary: int) -> tuple[pl.Series, Any]:
    channel = alt.X if axis == "x" else alt.Y
    if not column.dtype.is_numeric():
        text = column.alias("value").cast(pl.String).fill_null("(blank)")
        common = text.value_counts().sort("count", "value", descending=True)["value"]
        # The top rows keep their own categories, however rare, as far as there is room.
        own = text[n_ordinary:].unique(maintain_order=True).head(_MOST_CATEGORIES // 2)
        kept = pl.concat([own, common]).unique(maintain_order=True).head(_MOST_CATEGORIES).implode()
        return text.set(~text.is_in(kept), "(other)"), channel(f"{axis}:N", title=column.name)
    values = column.cast(pl.Float64).to_numpy()
    stretched = _has_long_tail(values[:n_ordinary], values)
    scale, ticks = _scale_and_axis(values, stretched)
    title = f"{column.name} (log scale)" if stretched else column.name
    return column, channel(f"{axis}:Q", title=title, scale=scale, axis=ticks)


def _has_long_tail(typical: Floats, everything: Floats) -> bool:
    """Tell whether a few values would squeeze the typical ones into a corner of a linear axis."""
    typical, everything = (values[np.isfinite(values)] for values in (typical, everything))
    if not len(typical) or np.abs(everything).max() < 20:
        return False
    low, high = np.quantile(typical, [0.05, 0.95])
    return bool(np.ptp(everything) > 12 * (high - low) and np.ptp(everything) > 5 * abs(low))


def _scale_and_axis(values: Floats, stretched: bool) -> tuple[alt.Scale, alt.Axis]:
    if not stretched:
        return alt.Scale(zero=False, nice=False, padding=10), alt.Axis(tickCount=7)
    finite = values[np.isfinite(values)]
    ends = _symlog(np.array([finite.min(), finite.max()]))
    domain = _symexp(ends + np.array([-0.03, 0.03]) * np.ptp(ends))
    decades = int(np.log10(np.abs(finite).max()))
    powers = [10.0**power for power in range(0, decades + 1, decades // 7 + 1)]
    ticks = sorted([0, *powers, *(-power for power in powers)])
    return alt.Scale(type="symlog", domain=domain.tolist(), nice=False), alt.Axis(
        values=ticks, format=",.10~g"
    )


def _colour(colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color("kind:N", title=None, scale=scale)


def _symlog(values: Floats | float) -> Floats:
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def _symexp(values: Floats) -> Floats:
    return np.asarray(np.sign(values) * np.expm1(np.minimum(np.abs(values), 700)))
