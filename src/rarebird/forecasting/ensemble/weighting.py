"""Weighing the members by their errors on periods that they had not seen, and combining them.

`members` is (member, row, level): the negative-binomial regression, the log-growth regression and
the damped trend, in that order.
"""

from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.forecasting.ensemble.regression import HeldOut, TrainingCounts
from rarebird.forecasting.quantiles import MEDIAN, NORMAL

_HALF_LIFE_YEARS = 2.0
# The regressions' odds against the trend grow with the history, and move with their error ratio
# to the power of `_SHARPNESS`, or half of that when `_PRIOR_PERIODS` have been held out.
_FIRST_ODDS = 0.35
_PRIOR_PERIODS = 10.0
_SHARPNESS = 8.0
_OPTIMISM_POWER = 0.25
_NOVEL = 1.3
_HEAVY_TAILS = 0.12
# Below about this count, continuous distributions fit poorly and give way to the negative binomial.
_FEW_CASES = 3.0


class Evidence(NamedTuple):
    """The weight that the regressions have earned against the trend, and their spread's factors.

    Errors on the rows that were fitted understate errors on new ones: by `few_rows` for a small
    sample, and by `optimism` as the held-out periods showed.
    """

    weight: float
    few_rows: float
    optimism: float
    years: float

    @classmethod
    def of(cls, held_out: HeldOut, training: TrainingCounts, ages: Floats, horizon: int) -> Self:
        """`ages` gives each training row's age in years."""
        years = ages.max(initial=0)
        odds = _FIRST_ODDS + 0.6 * years**2
        few_rows = np.sqrt(1.02 + 150 / (len(ages) + 150))
        if not len(held_out.fitted):
            return cls(odds / (1 + odds), few_rows, 1.0, years)
        later = slice(-len(held_out.fitted), None)
        logs, trend = np.log1p(training.counts[later]), training.rows.level[later]
        weights = training.weights[later] * 0.5 ** (ages[later] / _HALF_LIFE_YEARS)
        weights *= np.sqrt(np.expm1(np.maximum(trend, (trend + logs) / 2))) + 1e-12
        of_trend, unseen, seen = (
            np.average(np.minimum(np.abs(logs - centre), 2), weights=weights) + 1e-3
            for centre in (trend, held_out.predicted, held_out.fitted)
        )
        by_period = np.add.reduceat(weights, np.flatnonzero(np.diff(ages[later], prepend=-1)))
        # Kish's effective sample size. Errors overlap for as long as the horizon.
        n_periods = by_period.sum() ** 2 / (by_period @ by_period) / horizon
        odds *= (of_trend / unseen) ** (_SHARPNESS * n_periods / (n_periods + _PRIOR_PERIODS))
        return cls(
            odds / (1 + odds), few_rows, np.clip(unseen / seen, 1, 2) ** _OPTIMISM_POWER, years
        )


def member_weights(members: Floats, anomaly: Floats, novelty: Floats, evidence: Evidence) -> Floats:
    """Return (member, row) weights. Log growth counts for more during an outbreak.

    `novelty` is the distance from a row's features to the range seen in training.
    Regressions that have seen only quiet years would call a first outbreak a blip.
    """
    negbin, _, trend = members[:, :, MEDIAN]
    of_trend = (1 - evidence.weight / (1 + (novelty / _NOVEL) ** 2)) * _plenty(trend)
    of_growth = np.clip(0.08 + 0.1 * anomaly, 0.05, 0.4) * np.clip(negbin / 1.5, 0, 1)
    return np.array([(1 - of_trend) * (1 - of_growth), (1 - of_trend) * of_growth, of_trend])


def combined(members: Floats, weights: Floats, variance: Floats, evidence: Evidence) -> Floats:
    """Average the quantiles (Vincentisation), and add `variance` and that between the members."""
    medians = members[:, :, MEDIAN]
    centre = (weights * medians).sum(axis=0)
    variance = variance + (weights * (medians - centre) ** 2).sum(axis=0)
    factors = weights.copy()
    # The trend's spread already comes from errors on periods that it had not seen.
    factors[:2] *= evidence.few_rows * evidence.optimism ** _plenty(centre)
    spread = (factors[..., None] * (members - medians[..., None])).sum(axis=0)
    widened = np.sqrt(spread**2 + variance[:, None] * NORMAL**2)
    # A short history has not shown the worst surprises, so its tails are heavier.
    unseen = _HEAVY_TAILS / (1 + (evidence.years / 4) ** 2) * _plenty(centre)[:, None]
    widened *= 1 + unseen * np.minimum(NORMAL**2 / 4, 1)
    curves: Floats = centre[:, None] + np.sign(NORMAL) * widened
    return curves


def _plenty(logs: Floats) -> Floats:
    counts = np.expm1(np.maximum(logs, 0))
    return counts / (counts + _FEW_CASES)
