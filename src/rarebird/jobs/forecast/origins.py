"""The origins of a backtest, from the options that ask for one."""

from datetime import date
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.words import counted
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import cutoffs, history_needed


class Origins(NamedTuple):
    """Periods to forecast from, and the last period that each one's model may learn from."""

    periods: Ints
    fitted_at: Ints


def with_latest(panel: Panel, past: Origins) -> Origins:
    latest = np.array([panel.n_periods - 1])
    fitted_at = cutoffs(panel.calendar, latest)
    return Origins(np.append(past.periods, latest), np.append(past.fitted_at, fitted_at))


def past_origins(
    name: str, panel: Panel, horizon: int, backtest: int | None, split: str | date | None
) -> Origins:
    """Without either option, take a year of origins, or up to a third of a short history."""
    noun, needed = panel.calendar.step.noun, history_needed(horizon)
    have = f"{name} covers {counted(panel.n_periods, noun)}"
    if panel.n_periods < needed:
        raise InputError(
            f"{have}, too short a history: forecasting {horizon} ahead needs at least {needed}."
        )
    first, stop = needed - 1, panel.n_periods - horizon
    most = max(stop - first, 0)
    if split is not None:
        if backtest is not None:
            raise InputError(f"Give {option('backtest')} or {option('split')}, not both.")
        periods = np.arange(_before(panel, split, first, stop), stop)
        return Origins(periods, np.full_like(periods, periods[0]))
    if backtest is None:
        backtest = min(round(panel.calendar.step.per_year), panel.n_periods // 3, most)
    if backtest > most:
        raise InputError(
            f"{have}, too short a history for a backtest of {counted(backtest, 'origin')}, which "
            f"needs at least {first + backtest + horizon}. The most is {option('backtest', most)}."
        )
    periods = np.arange(stop - backtest, stop)
    return Origins(periods, cutoffs(panel.calendar, periods))


def _before(panel: Panel, split: str | date, first: int, stop: int) -> int:
    """Return the last period that ends before the split date."""
    try:
        day = np.array([split], "M8[D]")
    except (ValueError, TypeError) as error:
        raise InputError(
            f'{option("split")} takes a date such as 2015-01-01, not "{split}".'
        ) from error
    origin = int(panel.calendar.locate(day)[0]) - 1
    if not first <= origin < stop:
        earliest, latest = panel.calendar.starts[[first + 1, stop]]
        room = f"from {earliest} to {latest}" if first < stop else "in a longer history"
        raise InputError(
            f"{option('split', str(split))} leaves too little on one side. Choose a date {room}."
        )
    return origin
