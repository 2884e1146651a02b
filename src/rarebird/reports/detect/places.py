"""Where one row's cells lie among their columns' values, as small drawings.

These are plain SVG rather than charts: a page holds dozens, and they must flow with its width.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from markupsafe import Markup

from rarebird.core.arrays import Floats
from rarebird.jobs.result import unnamed
from rarebird.tables.durations import quantity_text
from rarebird.tables.schema import DurationForm

_BINS, _BAR, _HEIGHT = 32, 7, 44
_CATEGORIES_SHOWN = 4


def places(
    row: pl.DataFrame,
    population: pl.DataFrame,
    columns: Sequence[str],
    durations: Mapping[str, DurationForm],
) -> Markup:
    """Draw the one row of `row` against each of `columns` in `population`."""
    panels = Markup().join(
        _panel(name, unnamed(row[name]), unnamed(population[name]), durations.get(name, ""))
        for name in columns
    )
    return Markup('<div class="places">{}</div>').format(panels)


def _panel(name: str, cell: pl.Series, column: pl.Series, form: DurationForm) -> Markup:
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        body, remark = _histogram(cell, column, form)
    else:
        body, remark = _shares(cell.cast(pl.String)[0], column.cast(pl.String))
    shown = quantity_text(cell[0], form)
    if not shown:
        blanks = column.fill_nan(None) if column.dtype.is_float() else column
        shown, remark = "blank", f"blank in {_percent(blanks.null_count() / len(column))} of rows"
    template = '<div class="place"><p>{} <strong>{}</strong></p>{}<small>{}</small></div>'
    return Markup(template).format(name, shown, body, remark)


def _histogram(cell: pl.Series, column: pl.Series, form: DurationForm) -> tuple[Markup, str]:
    value, numbers = _numbers(cell)[0], _numbers(column)
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return Markup(), ""
    low, high = np.quantile(known, [0.002, 0.998], method="nearest")
    # Stretch the axis to reach the value, unless that would squeeze the rest into a sliver.
    if low - 3 * (high - low) <= value <= high + 3 * (high - low):
        low, high = min(low, value), max(high, value)

    def position(values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            shares = (values - low) / (high - low) if high > low else np.sign(values - low) + 0.5
        return np.asarray(np.clip(shares, 0, 1 - 1e-9) * _BINS)

    counts = np.bincount(position(known).astype(np.int64), minlength=_BINS)
    heights = np.ceil(_HEIGHT * np.sqrt(counts / counts.max()))
    bars = "".join(
        f"M{i * _BAR} {_HEIGHT}v-{height:.0f}h{_BAR - 1}v{height:.0f}z"
        for i, height in enumerate(heights)
    )
    marker = ""
    if not np.isnan(value):
        x = float(position(np.asarray(value))) * _BAR
        marker = f"M{x:.1f} 0V{_HEIGHT}"
    svg = Markup(
        '<svg viewBox="-2 0 {} {}" preserveAspectRatio="none" aria-hidden="true">'
        '<path class="bars" d="{}"/><path class="marker" d="{}"/></svg>'
        '<p class="ends"><span>{}</span><span>{}</span></p>'
    )
    ends = (_end_label(end, column.dtype, form) for end in (low, high))
    return svg.format(_BINS * _BAR + 4, _HEIGHT, bars, marker, *ends), _percentile_text(
        value, known, column.dtype.is_temporal()
    )


def _numbers(column: pl.Series) -> Floats:
    return np.asarray(column.to_physical().cast(pl.Float64).to_numpy())


def _end_label(end: float, dtype: pl.DataType, form: DurationForm) -> str:
    return quantity_text(
        pl.Series([int(end)]).cast(dtype)[0] if dtype.is_temporal() else float(end), form
    )


def _percentile_text(value: float, known: Floats, is_time: bool) -> str:
    below, above = float(np.mean(known < value)), float(np.mean(known > value))
    if 1 - below - above > 0.5:
        return f"the same as in {_percent(1 - below - above)} of rows"
    more, less = ("later", "earlier") if is_time else ("higher", "lower")
    side, share = (more, below) if below >= above else (less, above)
    return f"{side} than in {_percent(share)} of rows"


def _shares(value: str | None, column: pl.Series) -> tuple[Markup, str]:
    counts = column.drop_nulls().alias("value").value_counts()
    shares = {name: count / len(column) for name, count in sorted(counts.iter_rows())}
    shown = sorted(shares, key=shares.__getitem__, reverse=True)[:_CATEGORIES_SHOWN]
    if value is not None and value not in shown:
        shown = [*shown[: _CATEGORIES_SHOWN - 1], value]
    widest = max(shares.values(), default=1)
    line = Markup('<p class="share{}"><span>{}</span><i style="width:{:.0f}%"></i></p>')
    body = Markup().join(
        line.format(" own" * (name == value), name, 50 * shares.get(name, 0) / widest)
        for name in shown
    )
    return body, f"in {_percent(shares.get(value, 0))} of rows"


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"
