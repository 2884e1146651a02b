"""What one column holds: its blanks, its range or commonest values, and a histogram."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.words import percent
from rarebird.tables.categories import ranked_counts
from rarebird.tables.durations import quantity_text
from rarebird.tables.schema import Column, DurationForm, Role
from rarebird.tables.text import as_text

_BINS, _CATEGORIES_DRAWN, _VALUES_NAMED = 24, 10, 3
_EXAMPLE_LENGTH = 28


class ClassCodes(NamedTuple):
    """Groups of rows to count apart. `codes` holds each row's position in `names`."""

    names: tuple[str, ...]
    codes: Ints

    def count_by_bin(self, bins: Ints, n_bins: int) -> Ints:
        flat = np.bincount(self.codes * n_bins + bins, minlength=len(self.names) * n_bins)
        return flat.reshape(-1, n_bins)


@dataclass(frozen=True)
class Histogram:
    """Counts by class and bin. Bins have `labels`, or lie between `edges`.

    Edges of dates are in milliseconds since 1970, and of times in hours. The end bins also count
    the values `beyond` the edges, which would otherwise squeeze all the rest into one bin.
    """

    counts: Ints
    labels: tuple[str, ...] = ()
    edges: Floats | None = None
    beyond: int = 0
    dated: bool = False


@dataclass(frozen=True)
class ColumnProfile:
    """`values` gives the range, the commonest values or an example, in words."""

    name: str
    role: Role
    ignored: bool
    blanks: int
    distinct: int
    values: str = ""
    histogram: Histogram | None = None


def profile_column(column: Column, cells: pl.Series, classes: ClassCodes) -> ColumnProfile:
    """Describe a column of a table's `values`."""
    cells = cells.alias("") if column.role in (Role.NUMBER, Role.DATE) else as_text(cells)
    filled = cells.drop_nulls()
    if len(classes.names) == 1 and filled.dtype in (pl.Float64, pl.Int64):
        # One quick sort makes the distinct count, the quantiles and the bins cheap.
        filled = pl.Series(np.sort(filled.to_numpy())).set_sorted()
    profile = ColumnProfile(
        column.name, column.role, column.ignored, cells.null_count(), filled.n_unique()
    )
    if filled.is_empty():
        return profile
    if column.role not in (Role.NUMBER, Role.DATE, Role.CATEGORY, Role.CODE):
        return replace(profile, values=f"such as {_short(filled[0])}")
    if profile.blanks:
        classes = classes._replace(codes=classes.codes[cells.is_not_null().to_numpy()])
    describe = (
        partial(_quantities, column.duration)
        if column.role in (Role.NUMBER, Role.DATE)
        else _categories
    )
    values, histogram = describe(filled, classes)
    return replace(profile, values=values, histogram=histogram)


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _EXAMPLE_LENGTH else text[: _EXAMPLE_LENGTH - 3] + "..."


def _categories(text: pl.Series, classes: ClassCodes) -> tuple[str, Histogram]:
    ranked = list(ranked_counts(text).items())
    named = [f"{_short(name)} {_percent(n / len(text))}" for name, n in ranked[:_VALUES_NAMED]]
    drawn = [name for name, _ in ranked[:_CATEGORIES_DRAWN]]
    bins = text.cast(pl.Enum(drawn), strict=False).to_physical().fill_null(len(drawn)).to_numpy()
    n_others = len(ranked) - len(drawn)
    labels = (*drawn, f"({n_others:,} more)") if n_others else tuple(drawn)
    words = ", ".join(named) + (", ..." if len(ranked) > _VALUES_NAMED else "")
    return words, Histogram(classes.count_by_bin(bins.astype(np.int64), len(labels)), labels)


def _percent(share: float) -> str:
    return percent(share, 0 if 0.01 <= share <= 0.99 or share == 1 else 2)


def _quantities(
    form: DurationForm, filled: pl.Series, classes: ClassCodes
) -> tuple[str, Histogram | None]:
    words = f"{quantity_text(filled.min(), form)} to {quantity_text(filled.max(), form)}"
    dated = filled.dtype in (pl.Date, pl.Datetime)
    if filled.dtype.is_numeric():
        words += f", median {quantity_text(filled.median(), form)}"
        numbers = filled.cast(pl.Float64).to_numpy()
    elif dated:
        numbers = filled.dt.epoch("ms").to_numpy().astype(np.float64)
    else:
        numbers = filled.to_physical().to_numpy() / 3.6e12
    # Halving keeps the distance between the largest floats finite.
    drawable = numbers[np.abs(numbers) < np.finfo(np.float64).max / 2]
    if not len(drawable):
        return words, None
    edges = _edges(drawable, 86_400_000 if filled.dtype == pl.Date else 1)
    bins = np.clip(np.searchsorted(edges, numbers, side="right") - 1, 0, len(edges) - 2)
    beyond = int(np.count_nonzero((numbers < edges[0]) | (numbers > edges[-1])))
    return words, Histogram(classes.count_by_bin(bins, len(edges) - 1), (), edges, beyond, dated)


def _edges(numbers: Floats, unit: int) -> Floats:
    low, inner_low, inner_high, high = np.quantile(numbers, [0, 0.01, 0.99, 1], method="nearest")
    if reach := inner_high - inner_low:
        low = low if inner_low - low < reach / 2 else inner_low
        high = high if high - inner_high < reach / 2 else inner_high
    if low != high and ((numbers[:100] % unit).any() or (numbers % unit).any()):
        return np.linspace(low, high, _BINS + 1)
    # Each bin spans as many whole numbers as the next, or the bars would show false peaks.
    n_values = (high - low) / unit + 1
    step = np.ceil(n_values / _BINS)
    edges: Floats = low + unit * (np.arange(np.ceil(n_values / step) + 1) * step - 0.5)
    return edges
