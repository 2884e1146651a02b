"""Summaries of each area's past. Row t of a result depends only on rows up to t of the input."""

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import kernel
from rarebird.forecasting.calendar import Calendar

_SEASONS = 12
_SEASON_DECAY = 0.85


def lagged(values: Floats, lag: int = 1) -> Floats:
    """Shift down by `lag` periods, repeating the first."""
    return values[np.maximum(np.arange(len(values)) - lag, 0)]


def last_known(values: Floats) -> tuple[Floats, Ints]:
    """Return the latest value that is not NaN, and how many periods old it is."""
    periods = np.arange(len(values))[:, None]
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, periods), axis=0)
    return np.take_along_axis(values, latest, axis=0), periods - latest


def smoothed(values: Floats, half_life: float) -> Floats:
    """Return the exponentially weighted moving average, passing over NaN."""
    means = np.empty(values.shape)
    _smooth(np.ascontiguousarray(values), 0.5 ** (1 / half_life), means, np.zeros(values.shape[1]))
    return means


def discounted(values: Floats, half_life: float) -> Floats:
    """Return the exponentially weighted running sum of values that have no NaN."""
    weights = np.cumsum(0.5 ** (np.arange(len(values)) / half_life))
    return smoothed(values, half_life) * weights[:, None]


def seasonal(
    values: Floats, calendar: Calendar, width: int, ahead: int = 0
) -> tuple[Floats, Floats]:
    """Average the same season, give or take `width` periods, of earlier years.

    Returns the means, for `ahead` periods past the data too, and the years' worth of data behind
    each. Row t depends only on rows up to t + `width` less a year.
    """
    offsets = np.arange(-width, width + 1)
    lags = calendar.years_back(_SEASONS)[:, None] + offsets
    taper = (width + 1 - np.abs(offsets)) / (width + 1) ** 2
    weights = _SEASON_DECAY ** np.arange(_SEASONS)[:, None] * taper
    sums, years = np.zeros((2, len(values) + ahead, values.shape[1]))
    _add_lags(np.ascontiguousarray(values), lags.ravel(), weights.ravel(), sums, years)
    return sums / np.where(years > 0, years, np.nan), years


@kernel
def _smooth(values: Floats, decay: float, means: Floats, weights: Floats) -> None:
    for period in range(values.shape[0]):
        for area in range(values.shape[1]):
            value = values[period, area]
            mean = means[period - 1, area] if period else np.nan
            weights[area] *= decay
            if value == value:
                weights[area] += 1.0
                mean = mean + (value - mean) / weights[area] if mean == mean else value
            means[period, area] = mean


@kernel
def _add_lags(values: Floats, lags: Ints, weights: Floats, sums: Floats, totals: Floats) -> None:
    for period in range(sums.shape[0]):
        for term in range(len(lags)):
            source = period - lags[term]
            if 0 <= source < values.shape[0]:
                for area in range(values.shape[1]):
                    value = values[source, area]
                    sums[period, area] += weights[term] * value if value == value else 0.0
                    totals[period, area] += weights[term] if value == value else 0.0
