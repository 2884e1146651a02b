"""The default forecaster: two regressions, pooled over areas, whose quantiles are averaged.

A negative-binomial regression on every feature does most of the work. A robust regression of log
growth on a few basic ones steadies it where the features reach values rare in training.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.progress import Progress
from rarebird.forecasting.base import Forecaster, Prediction
from rarebird.forecasting.ensemble.drivers import describe_drivers
from rarebird.forecasting.ensemble.features import SIZE, WEEKDAY, FeatureSpec, build_features
from rarebird.forecasting.ensemble.regression import (
    DesignMatrix,
    LogGrowthRegression,
    NegativeBinomialRegression,
    TrainingCounts,
)
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import LOWEST, MEDIAN, NORMAL
from rarebird.forecasting.schedule import Refit

TRAINING_ROWS = 8_000
_BATCH_ROWS = 10_000
_HALF_LIFE_YEARS = 15
_WEEKDAY = FeatureSpec(WEEKDAY, basic=True, interacts=False)
_CONSTANT = FeatureSpec(SIZE, basic=True, penalty=10)


class _FittedMembers(NamedTuple):
    """`ranges` holds each feature's lowest and highest training value."""

    negbin: NegativeBinomialRegression
    growth: LogGrowthRegression
    ranges: Floats
    n_trained: int


class EnsembleForecaster(Forecaster):
    def prepare(self, panel: Panel, horizon: int, progress: Progress) -> None:
        super().prepare(panel, horizon, progress)
        self.features = build_features(panel, horizon, progress)

    def predict(self, refit: Refit) -> Prediction:
        members = self._fit(refit)
        cells = np.array(refit.cells(self.panel.n_areas))
        batches = np.array_split(cells, -(-cells.shape[1] // _BATCH_ROWS), axis=1)
        parts = [self._forecast(members, batch[0], batch[1], refit.horizon) for batch in batches]
        curves, drivers = (np.concatenate(each) for each in zip(*parts, strict=True))
        return Prediction(curves=curves, drivers=drivers)

    def _fit(self, refit: Refit) -> _FittedMembers:
        basic = [feature.basic for feature in self._specs()]
        penalties = np.array([feature.penalty for feature in self._specs()], np.float64)
        periods, areas, weights = self._training_cells(refit)
        counts = self.panel.counts[periods + refit.horizon, areas]
        rows = self._rows(periods, areas, refit.horizon, np.float32)
        basic_rows = rows.only(basic)
        growth = LogGrowthRegression.fit(
            TrainingCounts(basic_rows, counts, weights, penalties[basic])
        )
        training = TrainingCounts(rows, counts, weights, penalties)
        negbin = NegativeBinomialRegression.fit(
            training, growth.centre(basic_rows), growth.mean_error
        )
        ranges = np.column_stack(
            [end(rows.features, axis=1, initial=0) for end in (np.min, np.max)]
        )
        return _FittedMembers(negbin, growth, ranges.astype(np.float64), len(counts))

    def _forecast(
        self, members: _FittedMembers, periods: Ints, areas: Ints, horizon: int
    ) -> tuple[Floats, NDArray[np.object_]]:
        specs = self._specs()
        rows = self._rows(periods, areas, horizon, np.float64)
        growth = members.growth.curves(rows.only([feature.basic for feature in specs]))
        # Clip features to their training range: a log-linear mean extrapolates explosively.
        rows = rows._replace(features=np.clip(rows.features, *np.hsplit(members.ranges, 2)))
        both = np.maximum([members.negbin.curves(rows), growth], LOWEST)
        curves = _quantile_average(both, self.features.anomaly[periods, areas])
        imputed = self.features.imputation_variance[periods, areas]
        curves = _widened(curves, both, imputed, members.n_trained)
        effects = rows.features.T * members.negbin.coefficients
        if self.features.weekdays is not None:
            effects[:, specs.index(_WEEKDAY)] += rows.level - self.features.level[periods, areas]
        return curves, describe_drivers(effects, [feature.driver for feature in specs])

    def _training_cells(self, refit: Refit) -> tuple[Ints, Ints, Floats]:
        """Choose (origin, area) pairs whose outcome is known at the cutoff, and weigh them."""
        known = np.isfinite(self.panel.counts[: refit.cutoff + 1])
        cells = np.flatnonzero(known[: -refit.horizon] & known[refit.horizon :])
        periods = cells // self.panel.n_areas
        year, every = self.panel.calendar.step.per_year, np.arange(refit.cutoff + 1)
        # The first periods' features rest on very little history.
        burn_in = np.minimum((every + 1) / min(2 * year, refit.cutoff / 2), 1)
        weights = (burn_in * 0.5 ** ((refit.cutoff - every) / year / _HALF_LIFE_YEARS))[periods]
        if len(cells) > TRAINING_ROWS:
            level = self.features.level.take(cells)
            overall = np.bincount(periods, level) / np.maximum(np.bincount(periods), 1)
            importance = weights * np.clip(level + overall[periods], 0.05, 2)
            budget = TRAINING_ROWS * max(1, len(cells) / 100_000) ** 0.5
            inclusion = np.minimum(importance * (budget / importance.sum()), 1)
            # A systematic sample, which favours recent and active cells and needs no seed.
            taken = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion)), prepend=0))
            cells, weights = cells[taken], weights[taken] / inclusion[taken]
        return cells // self.panel.n_areas, cells % self.panel.n_areas, weights

    def _specs(self) -> list[FeatureSpec]:
        """Describe the features that `_rows` makes."""
        own = self.features.specs
        if self.features.weekdays is not None:
            own = [*own, _WEEKDAY]
        interactions = [spec._replace(basic=False) for spec in own if spec.interacts]
        return [*own, *interactions, _CONSTANT]

    def _rows(
        self, periods: Ints, areas: Ints, horizon: int, dtype: type[np.floating]
    ) -> DesignMatrix:
        """Fitting takes single precision, for speed; forecasts take double, to be repeatable."""
        level = self.features.level[periods, areas]
        values, volatility = self.features.at(periods, areas, horizon)
        if (factor := self.features.weekday_factor(periods, areas, horizon)) is not None:
            level = np.log1p(np.expm1(level) * factor)
            # Near zero, log(1 + count) hides most of the factor, so the rest is learnt.
            values.append((np.log(factor + 0.02) * np.exp(-level)).astype(np.float32))
        low_count = (2 * np.exp(-level / 2) - 0.8).astype(np.float32)
        specs = zip(self.features.specs, values, strict=False)
        interactions = [value * low_count for feature, value in specs if feature.interacts]
        features = np.array([*values, *interactions, np.ones_like(low_count)], dtype)
        return DesignMatrix(features, np.array(volatility, dtype), level)


def _quantile_average(members: Floats, anomaly: Floats) -> Floats:
    """Average the quantiles (Vincentisation), weighting log growth more during an outbreak.

    It is a continuous model, so it gets less weight near zero.
    """
    negbin, growth = members
    weight = np.clip(0.15 + 0.1 * anomaly, 0.1, 0.4) * np.clip(negbin[:, MEDIAN] / 1.5, 0, 1)
    pooled: Floats = negbin + weight[:, None] * (growth - negbin)
    return pooled


def _widened(
    curves: Floats, members: Floats, imputation_variance: Floats, n_trained: int
) -> Floats:
    """Add the variance between the members, and that of imputed counts, to each curve's own."""
    centre = curves[:, MEDIAN]
    variance = np.abs(np.prod(members[:, :, MEDIAN] - centre, axis=0)) + imputation_variance
    # Errors on the rows that were fitted understate errors on new ones, the more so with few rows.
    optimism = 1.02 + 150 / (n_trained + 150)
    squared = optimism * (curves - centre[:, None]) ** 2 + variance[:, None] * NORMAL**2
    widened: Floats = centre[:, None] + np.sign(NORMAL) * np.sqrt(squared)
    return widened
