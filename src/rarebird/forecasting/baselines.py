"""The persistence and seasonal baselines."""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.base import Prediction, count_levels
from rarebird.forecasting.calendar import DAY, WEEK
from rarebird.forecasting.panel import Panel, fill_nan, nan_mean
from rarebird.forecasting.quantiles import MEDIAN, sample_quantiles
from rarebird.forecasting.schedule import Refit
from rarebird.forecasting.smoothing import last_known

SEASONS = 5
_RECENT_WEEKS = 8


@dataclass(frozen=True)
class History:
    """`latest` is each area's last known count, or the mean of the others' if it has none."""

    panel: Panel
    observed: Floats
    latest: Floats

    @classmethod
    def of(cls, panel: Panel) -> "History":
        typical = fill_nan(nan_mean(last_known(panel.counts)[0], axis=1))[:, None]
        observed = panel.observed()
        return cls(panel, observed, fill_nan(last_known(observed)[0], typical))

    def same_season(self, refit: Refit) -> Floats:
        """Return (row, sample) counts at the target's time of year, in the last five years.

        The season is two weeks or one month either side. Where no such count is known, the latest
        periods stand in. A day is compared only with days on the same weekday.
        """
        step = self.panel.calendar.step
        if step == DAY:
            return self._same_weekday(refit)
        width = step.spanning(31 if step.months else 15)
        lags = self.panel.calendar.years_back(SEASONS)[:, None] + np.arange(-width, width + 1)
        samples = self._before(refit, lags.ravel() - refit.horizon)
        lacking = np.isfinite(samples).sum(axis=1) < 3
        if lacking.any():
            samples[lacking] = self._before(refit, np.arange(lags.size))[lacking]
            samples[lacking, 0] = self.latest[refit.origins].ravel()[lacking]
        return samples

    def _same_weekday(self, refit: Refit) -> Floats:
        weeks = np.rint(np.arange(1, SEASONS + 1) * WEEK.per_year).astype(np.int64)
        lags = 7 * (weeks[:, None] + np.arange(-2, 3)).ravel() - refit.horizon
        samples = self._before(refit, lags)
        lacking = np.isfinite(samples).sum(axis=1) < 3
        samples[lacking] = np.nan
        recent = self._before(refit, 7 * np.arange(_RECENT_WEEKS) + -refit.horizon % 7)
        samples[lacking, :_RECENT_WEEKS] = recent[lacking]
        empty = np.isnan(samples).all(axis=1)
        samples[empty, 0] = self.latest[refit.origins].ravel()[empty]
        return samples

    def _before(self, refit: Refit, lags: Ints) -> Floats:
        periods = refit.origins[:, None] - lags
        known = (periods >= 0) & (lags >= 0)
        counts = np.where(known[..., None], self.observed[periods * known], np.nan)
        return counts.transpose(0, 2, 1).reshape(-1, len(lags))


def persistence(history: History, refit: Refit) -> Prediction:
    """The last count, give or take the area's past changes over the same horizon."""
    past = history.observed[: refit.cutoff + 1].T
    changes = past[:, refit.horizon :] - past[:, : -refit.horizon]
    spread = fill_nan(sample_quantiles(np.hstack([changes, -changes])))
    counts = history.latest[refit.origins, :, None] + spread
    return Prediction(curves=np.log1p(np.maximum(counts, 0)).reshape(-1, spread.shape[1]))


def seasonal(history: History, refit: Refit) -> Prediction:
    """The counts of the same season in past years."""
    return Prediction(curves=np.log1p(sample_quantiles(history.same_season(refit))))


def as_levels(prediction: Prediction, cut: Floats | float, n_levels: int) -> Prediction:
    """Turn a forecast of counts into the level that its median falls in."""
    assert prediction.curves is not None
    medians = np.rint(np.expm1(prediction.curves[:, MEDIAN]))
    return Prediction(probabilities=np.eye(n_levels)[count_levels(medians, cut, n_levels)], cut=cut)


BASELINES = {"persistence": persistence, "seasonal": seasonal}
