"""Lag regression: least squares on counts or their logs, and a random forest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError, unknown_name
from rarebird.forecasting.base import Prediction
from rarebird.forecasting.lags.base import MIN_AREA_ROWS, LagDataset, LagForecaster
from rarebird.forecasting.quantiles import GRID, HIGHEST, sample_quantiles
from rarebird.forecasting.schedule import Refit

_FOREST = {"n_estimators": 50, "min_samples_leaf": 3, "max_features": 1 / 3}
_FOREST_ROWS = 5_000


class RegressionFit(NamedTuple):
    """Predictions, and each training row's leave-one-out or out-of-bag error."""

    predicted: Floats
    errors: Floats


class LagRegression(LagForecaster):
    """Least squares, unless `regress` is overridden. Intervals come from held-out errors."""

    def regress(self, train: Floats, target: Floats, test: Floats) -> RegressionFit:
        line, errors = _least_squares(train, target)
        return RegressionFit(line[0] + test @ line[1:], errors)

    def coefficients(self, dataset: LagDataset) -> Floats | None:
        if type(self).regress is not LagRegression.regress:
            return None
        if not dataset.train.size:
            return np.array([dataset.target.mean()])
        return _least_squares(dataset.train, dataset.target)[0]

    def predict(self, refit: Refit) -> Prediction:
        points = np.zeros(len(refit.origins) * self.panel.n_areas)
        spread = np.zeros((len(points), len(GRID)))
        for dataset in self.datasets(refit):
            if dataset.train.size:
                fit = self.regress(dataset.train, dataset.target, dataset.test)
            else:
                mean = float(dataset.target.mean()) if len(dataset.target) else 0.0
                fit = RegressionFit(
                    np.full(len(dataset.test), mean), np.append(dataset.target - mean, 0)
                )
            points[dataset.positions] = fit.predicted
            spread[dataset.positions] = self._error_quantiles(dataset, fit.errors)
        ends = np.maximum(np.column_stack([points, points[:, None] + spread]), 0)
        logs = np.minimum(ends if self.log_counts else np.log1p(ends), HIGHEST)
        return Prediction(curves=logs[:, 1:], points=np.expm1(logs[:, 0]))

    def _error_quantiles(self, dataset: LagDataset, errors: Floats) -> Floats:
        quantiles = np.tile(sample_quantiles(errors), (self.panel.n_areas, 1))
        order = np.argsort(dataset.train_areas, kind="stable")
        areas, starts = np.unique(dataset.train_areas[order], return_index=True)
        for area, own in zip(areas, np.split(errors[order], starts[1:]), strict=False):
            if len(own) >= MIN_AREA_ROWS:
                quantiles[area] = sample_quantiles(own)
        return quantiles[dataset.positions % self.panel.n_areas]


def _least_squares(train: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Return the intercept and slopes, and the leave-one-out errors.

    With under five rows a feature, take the ridge penalty that cross-validates best.
    """
    centre, scale = train.mean(axis=0), train.std(axis=0)
    left, singular, right = np.linalg.svd((train - centre) / scale, full_matrices=False)
    projected = left.T @ (target - target.mean())
    few_rows = len(train) < 5 * train.shape[1]
    fits = []
    for penalty in len(train) * (np.logspace(-2, 3, 11) if few_rows else np.array([1e-12])):
        shrinkage = singular**2 / (singular**2 + penalty)
        leverage = np.minimum(left**2 @ shrinkage + 1 / len(train), 0.99)
        errors = (target - target.mean() - left @ (shrinkage * projected)) / (1 - leverage)
        slopes = right.T @ (singular / (singular**2 + penalty) * projected) / scale
        fits.append((np.append(target.mean() - centre @ slopes, slopes), errors))
    return min(fits, key=lambda fit: float(fit[1] @ fit[1]))


class LogLagRegression(LagRegression):
    log_counts = True


@dataclass(kw_only=True)
class LagForest(LagRegression):
    params: Mapping[str, Any] | None = None
    seed: int = 0

    def regress(self, train: Floats, target: Floats, test: Floats) -> RegressionFit:
        from sklearn.ensemble import RandomForestRegressor

        drawn = min(len(train), _FOREST_ROWS)
        forest = RandomForestRegressor(random_state=self.seed, max_samples=drawn, **_FOREST)
        params = self.params or {}
        for name in params.keys() - forest.get_params().keys():
            raise unknown_name("forest parameter", name, forest.get_params())
        try:
            forest.set_params(**params, oob_score=True).fit(train, target)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        return RegressionFit(forest.predict(test), target - forest.oob_prediction_)
