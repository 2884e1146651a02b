"""A damped trend that needs no training (Gardner and McKenzie 1985), shared across the map.

Each area's log count is the whole map's growth plus a path of its own. Both are filtered, and
carried forward with their slopes dying away. Nothing at a period depends on a later one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.calendar import WEEK, Step
from rarebird.forecasting.ensemble.kalman import filtered
from rarebird.forecasting.panel import Panel, fill_nan
from rarebird.forecasting.smoothing import discounted, lagged, last_known, smoothed

# A row for each filter: weekly standard deviations of the level's steps, the slope's, and noise.
_SHARED_FILTERS = np.array(
    [
        (0.03, 0.12, 0.03),
        (0.03, 0.08, 0.08),
        (0.03, 0.06, 0.03),
        (0.03, 0.04, 0.06),
        (0.12, 0.04, 0.03),
        (0.05, 0.04, 0.2),
        (0.15, 0.015, 0.15),
    ]
)
_OWN_FILTERS = np.array(
    [
        (0.05, 0.08, 0.04),
        (0.05, 0.04, 0.09),
        (0.15, 0.04, 0.06),
        (0.1, 0.025, 0.25),
        (0.08, 0.1, 0.15),
        (0.3, 0.06, 0.15),
    ]
)
_FILTER_HALF_LIFE = 26
_DAMPING, _MONTHLY_DAMPING = 0.82, 0.35
# The map's filtered slope lags its growth, while an area's is partly noise.
_SHARED_GAIN, _OWN_GAIN = 1.15, 0.8
# The share of a log count's excess over its usual level that is lost each week.
_SHARED_PULL, _OWN_PULL = 0.05, 0.09
_SATURATION, _BRAKING = 0.008, 0.07
_STEEPEST_RISE, _STEEPEST_FALL = 0.3, 0.4


class Pace(NamedTuple):
    """How the weekly settings carry over to other periods.

    Days are sevenths of a week. Longer periods count as one step each, but are `rougher`.
    """

    weeks: float
    rougher: float
    damping: float

    @classmethod
    def of(cls, step: Step) -> Self:
        weeks = WEEK.per_year / step.per_year
        if weeks > 3:
            return cls(1.0, 2.0, _MONTHLY_DAMPING)
        return cls(min(weeks, 1.0), max(weeks, 1.0) ** 0.5, _DAMPING**weeks)


@dataclass(frozen=True)
class DampedTrend:
    """Arrays are (period, area). The shifts are from `level`, the recent log(1 + count)."""

    pace: Pace
    level: Floats
    own_shift: Floats
    own_slope: Floats
    shared_shift: Floats
    shared_slope: Floats
    reversion: Floats

    def terms(self, at: tuple[Ints, Ints] | slice, horizon: int) -> list[Floats]:
        """Return what the area's trend, the map's and the pull of the usual level each add."""
        weeks, _, damping = self.pace
        reach = damping * (1 - damping**horizon) / (1 - damping)
        return [
            self.own_shift[at] + reach * self.own_slope[at],
            self.shared_shift[at] + reach * self.shared_slope[at],
            self.reversion[at] * horizon * weeks / (1 + horizon * weeks / 12),
        ]

    def centre(self, at: tuple[Ints, Ints] | slice, horizon: int) -> Floats:
        return np.maximum(sum(self.terms(at, horizon), self.level[at]), 0)

    def prior_error(self, centre: Floats, horizon: int) -> Floats:
        """Return the mean absolute error to expect of a log count: chance, and drift."""
        weeks = horizon * self.pace.weeks * self.pace.rougher
        inverse = np.exp(-centre)
        chance = 0.64 * (1 + 0.3 * weeks) * inverse * (1 - 0.9 * inverse)
        error: Floats = np.sqrt(chance + (0.16 * weeks**0.6) ** 2)
        return error


@dataclass(frozen=True)
class TrendErrors:
    """The trend's past errors over those expected: by (horizon, period), and by (period, area)."""

    overall: Floats
    relative: Floats

    @classmethod
    def of(cls, trend: DampedTrend, counts: Floats, horizons: int) -> Self:
        logs, pace = np.log1p(counts), trend.pace
        overall, relative = np.ones((horizons, len(logs))), np.ones(logs.shape)
        sizes = _shares(np.expm1(trend.level), counts)
        for horizon in range(1, min(horizons, len(logs) - 1) + 1):
            centre = trend.centre(slice(-horizon), horizon)
            errors = np.abs(logs[horizon:] - centre) / trend.prior_error(centre, horizon)
            weights = sizes[:-horizon] * np.isfinite(errors)
            errors = np.fmin(errors, 6)
            sums = np.column_stack([(weights * errors).sum(axis=1), weights.sum(axis=1)])
            usual, lately = (discounted(sums, life) for life in (52, 5 / np.sqrt(pace.weeks)))
            factor = (usual[:, 0] + 6) / (usual[:, 1] + 6)
            factor = (lately[:, 0] + 6 * factor) / (lately[:, 1] + 6)
            overall[horizon - 1, horizon:] = factor
            if horizon == 1:
                active = (weights > 0) * (1 - np.exp(-trend.level[:-1])) / factor[:, None]
                typical = (sums[:, 0] / (sums[:, 1] + 1e-9))[:, None]
                own, others = (discounted(active * each, 13) + 12 for each in (errors, typical))
                relative[1:] = own / others
        return cls(overall, relative)

    def factor(self, periods: Ints, areas: Ints, horizon: int) -> Floats:
        """An area's noise matters less the further ahead, where the errors are shared."""
        own = self.relative[periods, areas] ** horizon**-0.5
        factor: Floats = self.overall[horizon - 1, periods] * own
        return factor


def fit_trend(panel: Panel, level: Floats) -> DampedTrend:
    counts, pace = panel.counts, Pace.of(panel.calendar.step)
    logs, recent = np.log1p(counts), fill_nan(smoothed(counts, 1 / pace.weeks))
    # An area with no cases lately does not follow the map's growth.
    active, shares = recent / (recent + 0.5), _shares(recent, counts)

    index, cases = _growth_index(counts)
    # A nowcast's variance is left out of the noise: it would keep the filters from seeing a turn.
    noise = 1 / (cases + 1)
    smooth, shared = _smooth(index, noise, np.minimum(cases / 50, 1), _SHARED_FILTERS, pace, 1.0)
    followed = np.cumsum(active * (index - lagged(index)), axis=0)
    noise = 1 / (recent + 2)
    path, own = _smooth(logs - followed, noise, shares, _OWN_FILTERS, pace, 2.0)

    # The longer an area has been silent, the more its imputed level is the better guide.
    fresh = 0.85 ** last_known(logs)[1]
    own_shift = fill_nan(path + followed - level) * fresh
    own_slope = _OWN_GAIN * fill_nan(own) * active * fresh
    shared_shift, shared_slope = active * (smooth - index), _SHARED_GAIN * active * shared
    now, weekly_growth = level + own_shift + shared_shift, (own_slope + shared_slope) / pace.weeks
    reversion = -pace.rougher * active * _pull(panel, now, weekly_growth, shares)
    # The growth of a map with one area is that area's own.
    alone = np.isfinite(panel.entry_mask()).sum(axis=1) < 2
    for mine, everyones in ((own_shift, shared_shift), (own_slope, shared_slope)):
        mine[alone] += everyones[alone]
        everyones[alone] = 0
    return DampedTrend(pace, level, own_shift, own_slope, shared_shift, shared_slope, reversion)


def _pull(panel: Panel, logs: Floats, growth: Floats, shares: Floats) -> Floats:
    """Return how much of each log count is lost each week to the pull of its usual level."""
    year = panel.calendar.step.per_year
    excess = fill_nan(logs - np.log1p(smoothed(panel.counts, year)))
    everywhere = (shares * excess).sum(axis=1, keepdims=True)
    # The further and faster a wave has climbed, the likelier it is to turn.
    climbed = np.maximum(fill_nan(logs - smoothed(np.log1p(panel.counts), year)), 0)
    pull: Floats = (
        _OWN_PULL * (excess - everywhere)
        + _SHARED_PULL * np.maximum(everywhere, 0)
        + _SATURATION * np.minimum(climbed, 5) ** 2
        + _BRAKING * np.maximum(growth, 0) * np.minimum(climbed, 3)
    )
    return pull


def _shares(recent: Floats, counts: Floats) -> Floats:
    """Weigh the areas that reported by the square root of their size. A quiet map weighs little."""
    roots = np.sqrt(recent) * np.isfinite(counts)
    shares: Floats = roots / (roots.sum(axis=1, keepdims=True) + 1)
    return shares


def _growth_index(counts: Floats) -> tuple[Floats, Floats]:
    """Chain the log growth of the areas that reported, and give the cases behind each link.

    Averaging square roots keeps the largest area from speaking for all.
    """
    roots = np.sqrt(counts + 1) - 1
    before = lagged(last_known(roots)[0])
    paired = np.isfinite(roots + before)
    n_paired = np.maximum(paired.sum(axis=1, keepdims=True), 1)
    now, then = (
        n_paired * ((1 + np.where(paired, each, 0).sum(axis=1, keepdims=True) / n_paired) ** 2 - 1)
        for each in (roots, before)
    )
    return np.cumsum(np.log1p(now) - np.log1p(then), axis=0), now


def _smooth(
    values: Floats, noise: Floats, weights: Floats, filters: Floats, pace: Pace, sharpness: float
) -> tuple[Floats, Floats]:
    """Return levels, and slopes held below the fastest growth that epidemics keep up."""
    weeks, rougher, damping = pace
    variances = (filters * rougher * weeks ** np.array([0.5, 1.5, 0])) ** 2
    decay = 0.5 ** (weeks / _FILTER_HALF_LIFE)
    levels, slopes = filtered(values, noise, weights, variances, damping, decay, sharpness * weeks)
    steepest = np.where(slopes > 0, _STEEPEST_RISE, _STEEPEST_FALL) * weeks * rougher
    return levels, steepest * np.tanh(slopes / steepest)
