"""The day-of-week pattern of daily counts. Row t of a result depends only on rows up to t."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.forecasting.panel import fill_nan, ratio
from rarebird.forecasting.smoothing import lagged, smoothed

_HALF_LIFE_WEEKS = 8
# How many weeks of an area's own counts weigh as much as the pattern of all areas.
_PRIOR_WEEKS = 3
_PRIOR_CASES = 5


def weekday_factors(counts: Floats) -> Floats:
    """Return each day's usual multiple of its week's mean, shrunk towards that of all areas."""
    weekly = week_means(counts)
    # Square-root weights keep one large outbreak from setting the pattern.
    weights = np.where(np.isfinite(counts), 1 / np.sqrt(weekly + 1), 0)
    weights[:6] = 0
    seen, expected = (_same_weekday_sums(fill_nan(each * weights)) for each in (counts, weekly))
    overall = (seen.sum(axis=1) + _PRIOR_CASES / 5) / (expected.sum(axis=1) + _PRIOR_CASES / 5)
    prior = _PRIOR_CASES + _PRIOR_WEEKS * np.sqrt(fill_nan(smoothed(counts, 7 * _HALF_LIFE_WEEKS)))
    factors = (seen + prior * overall[:, None]) / (expected + prior)
    # A trailing mean lags a rise, which would lift the factors of all seven days.
    normalised: Floats = factors / week_means(factors)
    return normalised


def without_weekdays(counts: Floats, factors: Floats) -> Floats:
    """Scale busy days down. Top quiet ones up instead: a closed day's zero says nothing."""
    return counts / np.maximum(factors, 1) + np.maximum(1 - factors, 0) * week_means(counts)


def week_means(values: Floats) -> Floats:
    """Average the last seven days, passing over NaN."""
    days = [lagged(values, lag) for lag in range(7)]
    known = sum((np.isfinite(day) for day in days), np.zeros(values.shape))
    return ratio(sum(map(fill_nan, days), np.zeros(values.shape)), known)


def _same_weekday_sums(values: Floats) -> Floats:
    sums = values.copy()
    for day in range(7, len(sums)):
        sums[day] += 0.5 ** (1 / _HALF_LIFE_WEEKS) * sums[day - 7]
    return sums
