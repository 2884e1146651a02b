"""Which origins are forecast, and when the model behind them is fitted."""

from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Ints
from rarebird.forecasting.calendar import Calendar

MIN_HISTORY = 8


class Refit(NamedTuple):
    """One fit, on the periods up to and including `cutoff`, and the origins that it serves."""

    cutoff: int
    origins: Ints
    horizon: int


def history_needed(horizon: int) -> int:
    """Return how many periods must be known at an origin."""
    return MIN_HISTORY + horizon


def cutoffs(calendar: Calendar, origins: Ints) -> Ints:
    """Return the latest refit at or before each origin.

    Refits fall at the start of each quarter, or each half-year for monthly counts, whichever
    origins are asked for, so a backtest repeats exactly what would have been forecast at the time.
    While the history is short, and each period adds much, every period has its own.
    """
    blocks = calendar.starts.astype("M8[M]").astype(np.int64) // (6 if calendar.step.months else 3)
    due = np.diff(blocks, prepend=-1) != 0
    due[:36] = True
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
