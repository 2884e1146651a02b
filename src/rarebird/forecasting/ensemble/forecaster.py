"""The default forecaster: a damped trend, and two regressions that learn where it goes wrong.

A negative-binomial regression on every feature does most of the learning. A robust regression of
log growth on a few basic ones steadies it. Both are pooled over areas and shrunk towards the trend,
which is also a member itself, so that with little history the forecast is the trend's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.progress import Progress
from rarebird.forecasting.base import Forecaster, Prediction
from rarebird.forecasting.calendar import WEEK
from rarebird.forecasting.ensemble.drivers import describe_drivers
from rarebird.forecasting.ensemble.features import (
    EVERYWHERE,
    SIZE,
    TREND,
    USUAL,
    WEEKDAY,
    FeatureSpec,
    build_features,
)
from rarebird.forecasting.ensemble.regression import (
    LOGISTIC_ERRORS,
    DesignMatrix,
    LogGrowthRegression,
    NegativeBinomialRegression,
    TrainingCounts,
)
from rarebird.forecasting.ensemble.ridge import PeriodFolds
from rarebird.forecasting.ensemble.weighting import Evidence, combined, member_weights
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import LOWEST
from rarebird.forecasting.schedule import Refit

# The areas of a period share much of their error, so a few dozen of them tell nearly all.
_ROWS_PER_PERIOD = 25
_FEWEST_ROWS, _MOST_ROWS = 4_500, 10_000
_BATCH_ROWS = 10_000
_HALF_LIFE_YEARS = 15
_SIZE_POWER = 0.3
_SHORTFALL = 0.08
_SHARED_VARIANCE, _ONE_WAVE = 0.006, 7
_WEEKDAY = FeatureSpec(WEEKDAY, basic=True, interacts=False)
_TREND_TERMS = [
    FeatureSpec(each, penalty=8, basic=True, interacts=False) for each in (TREND, EVERYWHERE, USUAL)
]
_CONSTANT = FeatureSpec(SIZE, basic=True, penalty=10)


class _FittedMembers(NamedTuple):
    """`ranges` holds each feature's lowest and highest training value."""

    negbin: NegativeBinomialRegression
    growth: LogGrowthRegression
    ranges: Floats
    evidence: Evidence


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
        # The same relative error matters more where there are more cases.
        sizes = np.exp(_SIZE_POWER * rows.level)
        weights = weights * sizes * len(sizes) / max(sizes.sum(), 1)
        year = self.panel.calendar.step.per_year
        # Under a year may hold a single wave, whose rise says nothing of its fall.
        caution = 1 + _ONE_WAVE * 0.2 ** (refit.cutoff / year)
        penalties *= caution
        # Shared errors run on from period to period, and so add up over the horizon.
        folds = _folds(periods, year, _SHARED_VARIANCE * refit.horizon * caution**1.3)
        training = TrainingCounts(rows, counts, weights, folds, penalties)
        basic_rows = rows.only(basic)
        growth = LogGrowthRegression.fit(
            training._replace(rows=basic_rows, penalties=penalties[basic])
        )
        negbin = NegativeBinomialRegression.fit(
            training, growth.centre(basic_rows), growth.mean_error
        )
        ranges = np.column_stack(
            [end(rows.features, axis=1, initial=0) for end in (np.min, np.max)]
        )
        evidence = Evidence.of(
            negbin.held_out, training, (refit.cutoff - periods) / year, refit.horizon
        )
        return _FittedMembers(negbin, growth, ranges.astype(np.float64), evidence)

    def _forecast(
        self, members: _FittedMembers, periods: Ints, areas: Ints, horizon: int
    ) -> tuple[Floats, NDArray[np.object_]]:
        specs, features = self._specs(), self.features
        rows = self._rows(periods, areas, horizon, np.float64)
        # Clip features to their training range: a log-linear mean extrapolates explosively.
        clipped = np.clip(rows.features, *np.hsplit(members.ranges, 2))
        # Monthly features swing further, and a trend says less of the months ahead.
        novelty = np.linalg.norm(rows.features - clipped, axis=0) / features.trend.pace.rougher**2
        rows = rows._replace(features=clipped)
        growth = members.growth.curves(rows.only([feature.basic for feature in specs]))
        error = features.trend.prior_error(rows.level, horizon)
        error *= features.trend_errors.factor(periods, areas, horizon)
        late = np.minimum(self._shortfall(), error / 2)
        trend = (rows.level + late)[:, None] + error[:, None] * LOGISTIC_ERRORS
        each = np.maximum([members.negbin.curves(rows), growth, trend], LOWEST)
        shares = member_weights(each, features.anomaly[periods, areas], novelty, members.evidence)
        curves = combined(
            each, shares, features.imputation_variance[periods, areas], members.evidence
        )

        effects = rows.features.T * members.negbin.coefficients * (1 - shares[2])[:, None]
        if features.weekdays is not None:
            effects[:, specs.index(_WEEKDAY)] += rows.level - features.trend.centre(
                (periods, areas), horizon
            )
        effects = np.column_stack([effects, *features.trend.terms((periods, areas), horizon)])
        return curves, describe_drivers(effects, [spec.driver for spec in (*specs, *_TREND_TERMS)])

    def _shortfall(self) -> float:
        """Return how far short the trend takes the newest count to be, unless revisions are known.

        A week's count is rarely complete when it is first used, and no table of settled counts can
        teach that.
        """
        is_unknown = self.panel.calendar.step == WEEK and self.panel.revision_variance is None
        return _SHORTFALL if is_unknown else 0.0

    def _training_cells(self, refit: Refit) -> tuple[Ints, Ints, Floats]:
        """Choose (origin, area) pairs whose outcome is known at the cutoff, and weigh them."""
        known = np.isfinite(self.panel.counts[: refit.cutoff + 1])
        cells = np.flatnonzero(known[: -refit.horizon] & known[refit.horizon :])
        periods = cells // self.panel.n_areas
        year, every = self.panel.calendar.step.per_year, np.arange(refit.cutoff + 1)
        # The first periods' features rest on very little history.
        burn_in = np.minimum((every + 1) / min(2 * year, refit.cutoff / 2), 1)
        weights = (burn_in * 0.5 ** ((refit.cutoff - every) / year / _HALF_LIFE_YEARS))[periods]
        budget = float(np.clip(_ROWS_PER_PERIOD * refit.cutoff, _FEWEST_ROWS, _MOST_ROWS))
        budget *= max(1, len(cells) / 100_000) ** 0.5
        if len(cells) > budget:
            level = self.features.level.take(cells)
            overall = np.bincount(periods, level) / np.maximum(np.bincount(periods), 1)
            importance = weights * np.clip(level + overall[periods], 0.05, 2)
            importance *= np.exp(_SIZE_POWER * level)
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
        return [*own, *interactions, *_TREND_TERMS, _CONSTANT]

    def _rows(
        self, periods: Ints, areas: Ints, horizon: int, dtype: type[np.floating]
    ) -> DesignMatrix:
        """Fitting takes single precision, for speed; forecasts take double, to be repeatable."""
        level = self.features.trend.centre((periods, areas), horizon)
        values, volatility = self.features.at(periods, areas, horizon)
        if (factor := self.features.weekday_factor(periods, areas, horizon)) is not None:
            level = np.log1p(np.expm1(level) * factor)
            # Near zero, log(1 + count) hides most of the factor, so the rest is learnt.
            values.append((np.log(factor + 0.02) * np.exp(-level)).astype(np.float32))
        low_count = (2 * np.exp(-level / 2) - 0.8).astype(np.float32)
        specs = zip(self.features.specs, values, strict=False)
        interacting = [value for feature, value in specs if feature.interacts]
        terms = self.features.trend.terms((periods, areas), horizon)
        features = np.array([*values, *interacting, *terms, np.ones_like(low_count)], dtype)
        features[len(values) : len(values) + len(interacting)] *= low_count
        return DesignMatrix(features, np.array(volatility, dtype), level)


def _folds(periods: Ints, year: float, shared_variance: float) -> PeriodFolds:
    """Hold out the last three quarters of the periods, or the last three years, in three folds."""
    starts = np.append(np.flatnonzero(np.diff(periods, prepend=-1)), len(periods))
    n_periods = len(starts) - 1
    size = min(n_periods // 4, max(round(year), 4))
    return PeriodFolds(
        starts, np.append(0, n_periods - size * np.arange(3, -1, -1)), shared_variance
    )
