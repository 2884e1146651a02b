"""Rows of a table as (period, place) matrices, and matrices in longer periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.forecasting.calendar import YEAR_DAYS, Calendar
from rarebird.forecasting.geography.names import as_names
from rarebird.forecasting.panel import ratio
from rarebird.forecasting.reading.periods import Periods
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class PanelIndex:
    """`flat` is each row's place in a (period, place) matrix, or -1 if either is blank."""

    calendar: Calendar
    places: pl.Series
    flat: Ints
    shape: tuple[int, int]

    @classmethod
    def of(cls, table: Table, periods: Periods, place: str | None, n_periods: int = 0) -> Self:
        """Places are sorted by name, so that neither row order nor later rows affect theirs."""
        if place is None:
            places, codes = pl.Series(["all"]), np.zeros(len(periods.index), np.int64)
        else:
            typed = place_cells(table, place)
            places = typed.filter(periods.dated).drop_nulls().unique()
            places = places.gather(as_names(places).arg_sort())
            if places.is_empty():
                raise InputError(f'{table.name}, column "{place}" is empty.')
            codes = typed.replace_strict(places, range(len(places)), default=-1).to_numpy()
        shape = max(int(periods.index.max()) + 1, n_periods), len(places)
        if shape[0] * shape[1] > MAX_CELLS:
            raise InputError(
                f"{table.name} has {shape[1]:,} places and spans {shape[0]:,} "
                f"{periods.calendar.step.noun}s; the limit is {MAX_CELLS:,} of their product."
            )
        flat = np.where(periods.dated & (codes >= 0), periods.index * shape[1] + codes, -1)
        return cls(periods.calendar, places, flat, shape)

    @property
    def names(self) -> list[str]:
        return as_names(self.places).to_list()

    def only(self, kept: Bools) -> "PanelIndex":
        """Return the index of the `kept` places alone."""
        period, place = np.divmod(self.flat, self.shape[1])
        width = int(kept.sum())
        flat = np.where(
            (self.flat >= 0) & kept[place], period * width + kept.cumsum()[place] - 1, -1
        )
        return PanelIndex(self.calendar, self.places.filter(kept), flat, (self.shape[0], width))

    def total(self, values: Floats | None = None) -> Floats:
        """Add up each cell's rows, or without `values` count them. NaN spreads to its cell."""
        size = self.shape[0] * self.shape[1]
        sums = np.bincount(self.flat + 1, values, size + 1)[1:]
        return sums.astype(np.float64, copy=False).reshape(self.shape)

    def mean(self, values: Floats) -> Floats:
        """Average each cell's rows, passing over NaN."""
        known = np.isfinite(values)
        return ratio(self.total(np.where(known, values, 0)), self.total(known.astype(np.float64)))


def place_cells(table: Table, name: str) -> pl.Series:
    """Return a column of places with one spelling each. Codes such as 2A or 007 stay as typed."""
    shown, read = table.rows[name].alias(""), table.values[name].alias("")
    cells = read if read.dtype == shown.dtype else shown
    return cells if cells.dtype.is_numeric() else as_names(cells)


def only_rows(table: Table, kept: Bools) -> Table:
    lines = table.lines[kept] if len(table.lines) == len(kept) else table.lines[:0]
    return replace(
        table, rows=table.rows.filter(kept), values=table.values.filter(kept), lines=lines
    )


def group_numbers(keys: Sequence[pl.Series]) -> Ints:
    """Number the distinct combinations of `keys` from 0, in sorted order."""
    found = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        ranks = key.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        found = np.unique(found * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    return found


def numbers(table: Table, name: str) -> Floats:
    return table.values[name].cast(pl.Float64).to_numpy()


def add_up(values: Floats, into: Ints, n_periods: int) -> Floats:
    """Sum the rows of `values` by their new period, dropping those outside the range."""
    sums = np.zeros((n_periods, values.shape[1]))
    inside = (into >= 0) & (into < n_periods)
    np.add.at(sums, into[inside], values[inside])
    return sums


def is_summed(variable: str) -> bool:
    return vocabulary.is_named(variable, vocabulary.SUMMED) and not vocabulary.is_named(
        variable, ("mean", "avg", "average", "max", "min", "rate")
    )


def in_periods(
    values: Floats, source: Calendar, target: Calendar, n_periods: int, *, summed: bool = False
) -> Floats:
    """Sum or average readings into the target's periods; a period needs half of its readings.

    A reading belongs to the period that holds its last day, since it is not known before then.
    One that covers several periods stands until the next is due.
    """
    ends = source.last_days()[: len(values)]
    if source.step.per_year < target.step.per_year:
        closing = target.last_days()[:n_periods]
        latest = np.searchsorted(source.last_days(), closing, side="right") - 1
        known = (latest >= 0) & (latest < len(values))
        return np.where(known[:, None], values[latest * known], np.nan)
    into, finite = target.locate(ends), np.isfinite(values)
    found = add_up(finite.astype(np.float64), into, n_periods)
    means = ratio(add_up(np.where(finite, values, 0), into, n_periods), found)
    if source.step == target.step:
        return means
    days = np.diff(target.starts)[:n_periods, None].astype(np.int64)
    expected = days / (source.step.days or YEAR_DAYS / source.step.per_year)
    return np.where(found >= expected / 2, means * expected if summed else means, np.nan)
