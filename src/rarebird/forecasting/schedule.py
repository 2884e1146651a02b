"""Which origins are forecast, and when the model behind them is fitted."""

from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Ints
from rarebird.forecasting.calendar import DAY, Calendar

MIN_HISTORY = 8
_SHORT_HISTORY = 36


class Refit(NamedTuple):
    """One fit, on the periods up to and including `cutoff`, and the origins that it serves."""

    cutoff: int
    origins: Ints
    horizon: int

    def cells(self, n_areas: int) -> tuple[Ints, Ints]:
        """Return the origin and the area of each forecast: every area of each origin in turn."""
        return np.repeat(self.origins, n_areas), np.tile(np.arange(n_areas), len(self.origins))


def history_needed(horizon: int) -> int:
    """Return how many periods must be known at an origin."""
    return MIN_HISTORY + horizon


def cutoffs(calendar: Calendar, origins: Ints) -> Ints:
    """Return the latest refit at or before each origin.

    Refits fall on the calendar, whichever origins are asked for, so a backtest repeats exactly
    what would have been forecast at the time. They grow rarer as the history
    lengthens: every period at first, then each quarter, each half-year and each January. Days
    are refitted every week as well.
    """
    months = calendar.starts.astype("M8[M]").astype(np.int64)
    years = (months - months[0]) / 12
    every = np.select([years < 5, years < 10], [3, 6], 12)
    due = np.append(True, months[1:] // every[1:] != months[:-1] // every[1:])
    if calendar.step == DAY:
        due[::7] = True
    due[:_SHORT_HISTORY] = True
    latest: Ints = np.maximum.accumulate(np.where(due, np.arange(len(due)), 0))
    return latest[origins]


def refits(origins: Ints, fitted_at: Ints, horizons: range) -> list[Refit]:
    """Group the origins by their cutoff, for each horizon."""
    return [
        # A long horizon may have nothing to learn from at the last refit.
        Refit(int(cutoff), origins[usable == cutoff], horizon)
        for horizon in horizons
        for usable in [np.where(fitted_at < history_needed(horizon) - 1, origins, fitted_at)]
        for cutoff in np.unique(usable)
    ]
