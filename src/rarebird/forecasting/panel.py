"""Counts by period and area, with all that may help to forecast them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.forecasting.calendar import Calendar


@dataclass(frozen=True)
class Panel:
    """Each array is (period, area), with NaN for what is unknown.

    `areas` keeps the type that the table gave it, `names` is the same as text, and `labels` is
    what a reader would call each area. `borders` is (pair, 2), each pair once.

    An area enters a line list with its first patient. Its zeros before that are known only in
    hindsight, so they are NaN in `counts` and marked in `unlisted`.

    `revision_variance` is the variance of each log count that late reports may still change.
    `composite` names the areas whose counts are the sums of other areas'.
    """

    calendar: Calendar
    areas: pl.Series
    names: list[str]
    labels: list[str]
    counts: Floats
    unlisted: Bools
    population: Floats | None = None
    climate: dict[str, Floats] = field(default_factory=dict)
    borders: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    revision_variance: Floats | None = None
    composite: frozenset[str] = frozenset()

    @property
    def n_periods(self) -> int:
        return len(self.counts)

    @property
    def n_areas(self) -> int:
        return len(self.names)

    @property
    def in_total(self) -> Bools:
        """Mark the areas to add up, so that no case is counted twice."""
        return np.array([name not in self.composite for name in self.names])

    def observed(self) -> Floats:
        """Return the counts with `unlisted` zeros filled in, which forecasts are scored against."""
        return np.where(self.unlisted, 0.0, self.counts)

    def entry_mask(self) -> Floats:
        """Return NaN until each area's first count, then 0: add it to keep an area out of means."""
        return np.where(np.logical_or.accumulate(np.isfinite(self.counts)), 0.0, np.nan)

    def labelled(self, areas: pl.Series) -> pl.Series:
        return areas.replace_strict(self.areas, self.labels, return_dtype=pl.String)

    def neighbour_mean(self, values: Floats) -> Floats:
        """Average each area's neighbours, passing over NaN; NaN where none has a value."""
        known = np.isfinite(values.T)
        sums = self._links @ np.where(known, values.T, 0)
        return ratio(sums, self._links @ known.astype(np.float64)).T

    @cached_property
    def _links(self) -> csr_array:
        ends = np.concatenate([self.borders, self.borders[:, ::-1]]).T
        return csr_array((np.ones(ends.shape[1]), tuple(ends)), (self.n_areas, self.n_areas))


def ratio(above: Floats, below: Floats) -> Floats:
    """Divide, giving NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def nan_mean(values: Floats, axis: int) -> Floats:
    """Average what is not NaN. Unlike `np.nanmean`, this does not warn when nothing is."""
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis))


def mean_and_variance(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and sample variance of the last axis, passing over NaN."""
    mean = nan_mean(values, axis=-1)
    squares = fill_nan((values - mean[..., None]) ** 2).sum(axis=-1)
    return mean, fill_nan(ratio(squares, np.isfinite(values).sum(axis=-1) - 1.0))


def fill_nan(values: Floats, fallback: Floats | float = 0.0) -> Floats:
    """Replace NaN by `fallback`."""
    return np.where(np.isnan(values), fallback, values)
