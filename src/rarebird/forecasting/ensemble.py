"""The default forecaster: three regressions, pooled over areas, whose quantiles are averaged."""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.drivers import describe_drivers
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.prediction import Prediction
from rarebird.forecasting.quantiles import LOWEST, MEDIAN, NORMAL
from rarebird.forecasting.regression import LogGrowth, NegativeBinomial, Rows
from rarebird.forecasting.schedule import Refit
from rarebird.forecasting.signals import SIZE, Signal, Signals

TRAINING_ROWS = 12_000
_HALF_LIFE_YEARS = 6


@dataclass(frozen=True)
class Ensemble:
    panel: Panel
    signals: Signals

    def predict(self, refit: Refit) -> Prediction:
        periods, areas, weights = self._training_cells(refit)
        counts = self.panel.counts[periods + refit.horizon, areas]
        known = self._rows(periods, areas, refit.horizon)
        growth = LogGrowth.fit(known, counts, weights)
        binomial = NegativeBinomial.fit(known, counts, weights, growth)
        plain = LogGrowth.fit(self._basic(known), counts, weights)

        periods = np.repeat(refit.origins, self.panel.n_areas)
        areas = np.tile(np.arange(self.panel.n_areas), len(refit.origins))
        new = self._rows(periods, areas, refit.horizon)
        members = [binomial.curves(new), growth.curves(new), plain.curves(self._basic(new))]
        curves = _pooled(members, self.signals.doubt[periods, areas], len(counts))
        curves = _damped(curves, self.signals.record[periods, areas])
        effects = new.signals * binomial.coefficients
        drivers = describe_drivers(effects, [signal.driver for signal in self._described()])
        return Prediction(curves=curves, drivers=drivers)

    def _training_cells(self, refit: Refit) -> tuple[Ints, Ints, Floats]:
        """Choose (origin, area) pairs whose outcome is known at the cutoff, and weigh them."""
        known = np.isfinite(self.panel.counts[: refit.cutoff + 1])
        periods, areas = np.nonzero(known[: -refit.horizon] & known[refit.horizon :])
        year = self.panel.calendar.step.per_year
        # The first periods' signals rest on next to no history.
        settled = np.minimum((periods + 1) / min(2 * year, refit.cutoff / 2), 1)
        weights = settled * 0.5 ** ((refit.cutoff - periods) / year / _HALF_LIFE_YEARS)
        if len(periods) <= TRAINING_ROWS:
            return periods, areas, weights
        level = self.signals.level[periods, areas]
        overall = np.bincount(periods, level) / np.maximum(np.bincount(periods), 1)
        interest = weights * np.clip(level + overall[periods], 0.05, 2)
        budget = TRAINING_ROWS * max(1, len(periods) / 100_000) ** 0.5
        chance = np.minimum(interest * budget / interest.sum(), 1)
        # A systematic sample, which favours recent and active cells and needs no seed.
        taken = np.diff(np.floor(np.cumsum(chance)), prepend=0) > 0
        return periods[taken], areas[taken], (weights / chance)[taken]

    def _described(self) -> list[Signal]:
        """Describe the columns that `_rows` makes."""
        own = [*self.signals.described, *self.signals.season_described]
        faded = [Signal(signal.driver) for signal in own if signal.fades]
        return [*own, *faded, Signal(SIZE, basic=True)]

    def _rows(self, periods: Ints, areas: Ints, horizon: int) -> Rows:
        values, unrest = self.signals.at(periods, areas, horizon)
        level = self.signals.level[periods, areas]
        fading = [signal.fades for signal in self._described()[: values.shape[1]]]
        faded = values[:, fading] * (2 * np.exp(-level / 2) - 0.8)[:, None]
        return Rows(np.column_stack([values, faded, np.ones(len(level))]), unrest, level)

    def _basic(self, rows: Rows) -> Rows:
        basic = [signal.basic for signal in self._described()]
        return rows._replace(signals=rows.signals[:, basic])


def _pooled(members: list[Floats], doubt: Floats, n_trained: int) -> Floats:
    """Average the members' quantiles, and widen them by as much as the members disagree."""
    curves = np.maximum(members, LOWEST)
    # The log regressions know nothing of whole numbers, so they count for less near zero.
    say = 0.25 * np.clip(curves[0, :, MEDIAN] / 1.5, 0, 1)
    weights = np.array([1 - 2 * say, say, say])
    pooled = np.einsum("mr,mrq->rq", weights, curves)
    centre = pooled[:, MEDIAN]
    variance = (weights * (curves[:, :, MEDIAN] - centre) ** 2).sum(axis=0) + doubt
    # Errors on the rows that were fitted understate errors on new ones, the more so with few rows.
    optimism = 1 + 30 / (n_trained + 30)
    squared = optimism * (pooled - centre[:, None]) ** 2 + variance[:, None] * NORMAL**2
    widened: Floats = centre[:, None] + np.sign(NORMAL) * np.sqrt(squared)
    return widened


def _damped(curves: Floats, record: Floats) -> Floats:
    """Slow the growth beyond an area's record: epidemics saturate, and regressions do not."""
    excess = np.maximum(curves[:, MEDIAN] - np.maximum(record, 2), 0)
    damped: Floats = curves - (excess - np.log1p(excess))[:, None]
    return damped
