"""The improved Farrington method (Noufaily et al. 2013, Statistics in Medicine 32, 1206-1222).

A quasi-Poisson regression on a linear trend and a seasonal factor is fitted to the last five years,
less the latest half-year. It is fitted again with past outbreaks weighted down, and the threshold
is a quantile of the negative binomial with the fitted mean and dispersion.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import inner, kernel
from rarebird.forecasting.calendar import DAY, WEEK, YEAR, Calendar, Step
from rarebird.forecasting.quantiles import negative_binomial, reported

YEARS, LEAST_YEARS = 5, 3
QUANTILE = 0.99
# Five yearly counts are too few for a dispersion, and even ten for a trend.
_YEARS_IF_YEARLY = 10
_OUTBREAK_RESIDUAL = 2.58
_MOST_STEPS = 25


class BaselineDesign(NamedTuple):
    """The baseline's periods, as `lags` before the period judged, oldest first.

    `seasons` is each one's level of the seasonal factor, 0 being that of the period judged.
    `years` numbers the windows of level 0 from 1, and is 0 elsewhere.
    """

    lags: Ints
    seasons: Ints
    years: Ints


def most_years(step: Step) -> int:
    return _YEARS_IF_YEARLY if step == YEAR else YEARS


def left_out(step: Step) -> int:
    """Return how many of the latest periods are no part of the baseline: half a year of them."""
    return 26 * 7 if step == DAY else int(step.per_year / 2)


def design(calendar: Calendar, period: int) -> BaselineDesign:
    """Lay out a period's baseline. A day's is that of a week, on its own weekday."""
    step = calendar.step
    if step.months:
        return _design(step, tuple(calendar.years_back(most_years(step)).tolist()))
    day = calendar.starts[period]
    month = day.astype("M8[M]")
    anniversaries = (month - 12 * np.arange(1, YEARS + 1)).astype("M8[D]") + (day - month)
    unit = WEEK if step == DAY else step
    lags = np.rint((day - anniversaries).astype(np.int64) / unit.days).astype(np.int64)
    found = _design(unit, tuple(lags.tolist()))
    return found._replace(lags=found.lags * 7) if step == DAY else found


@lru_cache(64)
def _design(step: Step, anniversaries: tuple[int, ...]) -> BaselineDesign:
    """Put a window round each anniversary, and cut the time between windows into equal seasons."""
    width = step.spanning(31 if step.months else 22)
    n_between = 3 if step.months else 9
    seasons, years = np.zeros((2, anniversaries[-1] + width + 1), np.int64)
    for year, (newer, older) in enumerate(zip((0, *anniversaries), anniversaries, strict=False)):
        years[older - width : older + width + 1] = year + 1
        between = np.arange(older - width - 1, newer + width, -1)
        for season, lags in enumerate(np.array_split(between, n_between)):
            seasons[lags] = season + 1
    lags = np.arange(len(seasons) - 1, left_out(step), -1)
    return BaselineDesign(lags, seasons[lags], years[lags])


def farrington(
    counts: Floats, calendar: Calendar, periods: Ints, known: Ints
) -> tuple[Floats, Floats]:
    """Return the (period, area) expected counts and thresholds, NaN without three past years.

    `counts` is (period, area). Each of `periods` is judged from counts up to its `known`.
    """
    means, dispersions = np.full((2, len(periods), counts.shape[1]), np.nan)
    has_trend = calendar.step != YEAR
    by_area = np.ascontiguousarray(counts.T)
    for at, (period, last) in enumerate(zip(periods.tolist(), known.tolist(), strict=True)):
        lags, seasons, years = design(calendar, period)
        kept = (lags <= period) & (lags >= period - last)
        _fit_areas(
            by_area,
            period,
            lags[kept],
            seasons[kept],
            years[kept],
            has_trend,
            means[at],
            dispersions[at],
        )
    thresholds, fitted = means.copy(), means > 0
    # A dispersion of 1 is the Poisson limit of the negative binomial.
    excess = np.clip(dispersions[fitted] - 1, 1e-6, 1e9) / means[fitted]
    thresholds[fitted] = reported(negative_binomial(means[fitted], excess), [QUANTILE])[:, 0]
    return means, thresholds


@kernel
def _fit_areas(
    counts: Floats,
    period: int,
    lags: Ints,
    seasons: Ints,
    years: Ints,
    has_trend: bool,
    means: Floats,
    dispersions: Floats,
) -> None:
    """Fit each row of (area, period) `counts`. Unchecked: lags fall, and seasons are below 10."""
    values, weights, growth = np.empty(len(lags)), np.empty(len(lags)), np.empty(len(lags))
    own_lags, own_seasons = np.empty_like(lags), np.empty_like(lags)
    sums = np.empty((10, 5))
    for area in range(len(counts)):
        n, n_years, year, oldest, largest = 0, 0, 0, 0, 0.0
        for at in range(len(lags)):
            value = counts[area, period - lags[at]]
            if value >= 0:
                values[n], own_lags[n], own_seasons[n] = value, lags[at], seasons[at]
                n += 1
                largest = max(largest, value)
                if years[at] > 0 and years[at] != year:
                    n_years, year, oldest = n_years + 1, years[at], max(oldest, years[at])
        if n_years < LEAST_YEARS:
            continue
        # Over fewer years one epidemic makes the trend, and the threshold then hides its repeat.
        for with_trend in range(int(has_trend and oldest >= YEARS), -1, -1):
            mean, dispersion = _reweighted_fit(
                values[:n], own_lags, own_seasons, with_trend, weights, growth, sums
            )
            means[area], dispersions[area] = mean, dispersion
            # The trend is kept unless it predicts more than was ever seen, or has no estimate.
            if mean <= largest:
                break


@inner
def _reweighted_fit(
    values: Floats,
    lags: Ints,
    seasons: Ints,
    with_trend: int,
    weights: Floats,
    growth: Floats,
    sums: Floats,
) -> tuple[float, float]:
    """Return the mean at lag 0 and the dispersion, or NaN if the trend has no finite estimate.

    Given the slope, each season's rate has a closed form, so Newton's method runs on the slope
    alone. A season's `sums` are its weighted count, its weighted growth times 1, lag and lag
    squared, and its rate.
    """
    n, slope, dispersion = len(values), 0.0, 1.0
    for at in range(n):
        weights[at] = 1.0
    for is_refit in range(2):
        for season in range(len(sums)):
            sums[season, 0] = 0.0
        moment = 0.0
        for at in range(n):
            sums[seasons[at], 0] += weights[at] * values[at]
            moment += weights[at] * values[at] * lags[at]
        information, n_terms, converged = 0.0, 0, False
        for _ in range(_MOST_STEPS):
            for season in range(len(sums)):
                sums[season, 1] = sums[season, 2] = sums[season, 3] = sums[season, 4] = 0.0
            factor, gap, ratio = 1.0, 0, 1.0
            for at in range(n):
                apart = lags[at] - (lags[at - 1] if at else 0)
                if apart != gap:
                    gap, ratio = apart, np.exp(slope * apart)
                factor *= ratio
                growth[at] = factor
                term, season = weights[at] * factor, seasons[at]
                sums[season, 1] += term
                sums[season, 2] += term * lags[at]
                sums[season, 3] += term * lags[at] * lags[at]
            score, information, n_terms = moment, 0.0, with_trend
            for season in range(len(sums)):
                if sums[season, 1] > 0:
                    centre = sums[season, 2] / sums[season, 1]
                    spread = sums[season, 3] / sums[season, 1] - centre * centre
                    sums[season, 4] = sums[season, 0] / sums[season, 1]
                    score -= sums[season, 0] * centre
                    information += sums[season, 0] * spread
                    n_terms += 1
            if not with_trend:
                converged = True
                break
            if not information > 1e-9:
                break
            # In units of the log growth over the whole baseline; a long step could overshoot.
            change = score / information * lags[0]
            if abs(change) < 1e-5:
                converged = True
                break
            slope += min(max(change, -4.0), 4.0) / lags[0]
        if not converged or (with_trend and n - n_terms < 2):
            return np.nan, np.nan
        pearson = 0.0
        for at in range(n):
            mean = sums[seasons[at], 4] * growth[at]
            if mean > 0:
                pearson += weights[at] * (values[at] - mean) ** 2 / mean
        dispersion = max(pearson / (n - n_terms), 1.0)
        if is_refit:
            break
        total = 0.0
        for at in range(n):
            season, value = seasons[at], values[at]
            mean = sums[season, 4] * growth[at]
            if value > mean:
                leverage = growth[at] / sums[season, 1]
                if with_trend:
                    offset = lags[at] - sums[season, 2] / sums[season, 1]
                    leverage += mean * offset * offset / information
                variance = dispersion * (1 - leverage)
                # Above the mean Anscombe's residual is below Pearson's, which is cheaper.
                if (value - mean) ** 2 > _OUTBREAK_RESIDUAL**2 * variance * mean > 1e-12:
                    anscombe = 1.5 * ((value / mean) ** (2 / 3) - 1) * np.sqrt(mean / variance)
                    if anscombe > _OUTBREAK_RESIDUAL:
                        weights[at] = 1 / (anscombe * anscombe)
            total += weights[at]
        if total == n:
            break
        for at in range(n):
            weights[at] *= n / total
    return sums[0, 4], dispersion
