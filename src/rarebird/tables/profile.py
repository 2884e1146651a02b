"""What one column holds: its blanks, its range or commonest values, and a histogram."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.words import percent
from rarebird.tables.categories import ranked_counts
from rarebird.tables.durations import quantity_text
from rarebird.tables.numbers import EXACT_FLOAT
from rarebird.tables.schema import Column, DurationForm, Role
from rarebird.tables.text import as_text, without_nulls

_BINS, _CATEGORIES_DRAWN, _VALUES_NAMED = 24, 10, 3
_EXAMPLE_LENGTH = 28
# Halving keeps the distance between the largest floats finite.
_LARGEST = np.finfo(np.float64).max / 2


class ClassCodes(NamedTuple):
    """Groups of rows to count apart. `codes` holds each row's position in `names`."""

    names: tuple[str, ...]
    codes: Ints

    def split(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """Return each class's cells."""
        if len(self.names) == 1:
            return [cells]
        return [cells[self.codes == code] for code in range(len(self.names))]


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
    is_quantity = column.role in (Role.NUMBER, Role.DATE)
    cells = cells.alias("") if is_quantity else as_text(cells)
    filled = without_nulls(cells)
    profile = partial(ColumnProfile, column.name, column.role, column.ignored, cells.null_count())
    if filled.is_empty():
        return profile(0)
    if not is_quantity and column.role not in (Role.CATEGORY, Role.CODE):
        return profile(filled.n_unique(), f"such as {_short(filled[0])}")
    if cells.has_nulls() and len(classes.names) > 1:
        classes = classes._replace(codes=classes.codes[cells.is_not_null().to_numpy()])
    if is_quantity:
        return profile(*_quantities(column.duration, filled, classes))
    return profile(*_categories(filled, classes))


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _EXAMPLE_LENGTH else text[: _EXAMPLE_LENGTH - 3] + "..."


def _categories(text: pl.Series, classes: ClassCodes) -> tuple[int, str, Histogram]:
    ranked = list(ranked_counts(text).items())
    named = [f"{_short(name)} {_percent(n / len(text))}" for name, n in ranked[:_VALUES_NAMED]]
    drawn = [name for name, _ in ranked[:_CATEGORIES_DRAWN]]
    bins = text.cast(pl.Enum(drawn), strict=False).to_physical().fill_null(len(drawn)).to_numpy()
    n_others = len(ranked) - len(drawn)
    labels = (*drawn, f"({n_others:,} more)") if n_others else tuple(drawn)
    words = ", ".join(named) + (", ..." if len(ranked) > _VALUES_NAMED else "")
    counts = [np.bincount(each, minlength=len(labels)) for each in classes.split(bins)]
    return len(ranked), words, Histogram(np.array(counts), labels)


def _percent(share: float) -> str:
    return percent(share, 0 if 0.01 <= share <= 0.99 or share == 1 else 2)


def _quantities(
    form: DurationForm, filled: pl.Series, classes: ClassCodes
) -> tuple[int, str, Histogram | None]:
    words = f"{quantity_text(filled.min(), form)} to {quantity_text(filled.max(), form)}"
    dated = filled.dtype in (pl.Date, pl.Datetime)
    if filled.dtype.is_numeric():
        numbers = filled.cast(pl.Float64).to_numpy()
    elif dated:
        numbers = filled.dt.epoch("ms").to_numpy().astype(np.float64)
    else:
        numbers = filled.to_physical().to_numpy() / 3.6e12
    # One quick sort makes the distinct count, the quantiles and the bins cheap.
    ordered = np.sort(numbers)
    if filled.dtype.is_numeric():
        low, high = ordered[[(len(ordered) - 1) // 2, len(ordered) // 2]].tolist()
        words += f", median {quantity_text(low if low == high else low + (high - low) / 2, form)}"
    is_exact = filled.dtype.is_numeric() and max(-ordered[0], ordered[-1]) < EXACT_FLOAT
    n_steps = int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    n_distinct = 1 + n_steps if is_exact else filled.n_unique()
    drawable = ordered[ordered.searchsorted(-_LARGEST, "right") : ordered.searchsorted(_LARGEST)]
    if not len(drawable):
        return n_distinct, words, None
    edges = _edges(drawable, 86_400_000 if filled.dtype == pl.Date else 1)
    groups = [ordered] if len(classes.names) == 1 else map(np.sort, classes.split(numbers))
    below = np.array([[0, *each.searchsorted(edges[1:-1]).tolist(), len(each)] for each in groups])
    within = ordered.searchsorted(edges[-1], "right") - ordered.searchsorted(edges[0])
    beyond = len(ordered) - int(within)
    return n_distinct, words, Histogram(np.diff(below), (), edges, beyond, dated)


def _edges(numbers: Floats, unit: int) -> Floats:
    """Choose bins for sorted numbers."""
    places = [round(share * (len(numbers) - 1)) for share in (0, 0.01, 0.99, 1)]
    low, inner_low, inner_high, high = numbers[places]
    if reach := inner_high - inner_low:
        low = low if inner_low - low < reach / 2 else inner_low
        high = high if high - inner_high < reach / 2 else inner_high
    if low != high and not (_are_multiples(numbers[-100:], unit) and _are_multiples(numbers, unit)):
        return np.linspace(low, high, _BINS + 1)
    # Each bin spans as many whole numbers as the next, or the bars would show false peaks.
    n_values = (high - low) / unit + 1
    step = np.ceil(n_values / _BINS)
    edges: Floats = low + unit * (np.arange(np.ceil(n_values / step) + 1) * step - 0.5)
    return edges


def _are_multiples(numbers: Floats, unit: int) -> bool:
    return bool((np.floor(numbers / unit) * unit == numbers).all())
