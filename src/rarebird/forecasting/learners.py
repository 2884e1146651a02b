"""The classic study's regressions. Each takes a matrix without blanks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError, unknown_name

REGRESSIONS = ("linear", "log-linear", "forest")

_FOREST = {"n_estimators": 50, "min_samples_leaf": 3, "max_features": 1 / 3}
_FOREST_ROWS = 5_000


class Fitted(NamedTuple):
    """Predictions for the new rows, and each training row's error when it was left out."""

    predicted: Floats
    errors: Floats


class LevelClassifier(Protocol):
    """What the job layer supplies for outbreak levels. It must pickle."""

    def __call__(self, known: Floats, levels: Ints, n_levels: int, new: Floats) -> Floats:
        """Learn `levels`, of which two or more occur; return (new row, level) probabilities."""


def least_squares(known: Floats, target: Floats, new: Floats) -> Fitted:
    """Fit least squares; with under five rows a feature, the ridge that cross-validates best."""
    centre, scale = known.mean(axis=0), known.std(axis=0)
    left, singular, right = np.linalg.svd((known - centre) / scale, full_matrices=False)
    projected = left.T @ (target - target.mean())
    crowded = len(known) < 5 * known.shape[1]
    fits = []
    for penalty in len(known) * (np.logspace(-2, 3, 11) if crowded else np.array([1e-12])):
        kept = singular**2 / (singular**2 + penalty)
        leverage = np.minimum(left**2 @ kept + 1 / len(known), 0.99)
        errors = (target - target.mean() - left @ (kept * projected)) / (1 - leverage)
        coefficients = right.T @ (singular / (singular**2 + penalty) * projected)
        fits.append(Fitted(target.mean() + (new - centre) / scale @ coefficients, errors))
    return min(fits, key=lambda fit: float(fit.errors @ fit.errors))


@dataclass(frozen=True)
class RandomForest:
    seed: int
    params: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, known: Floats, target: Floats, new: Floats) -> Fitted:
        from sklearn.ensemble import RandomForestRegressor

        drawn = min(len(known), _FOREST_ROWS)
        forest = RandomForestRegressor(random_state=self.seed, max_samples=drawn, **_FOREST)
        for name in self.params.keys() - forest.get_params().keys():
            raise unknown_name("forest parameter", name, forest.get_params())
        try:
            forest.set_params(**self.params, oob_score=True).fit(known, target)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        return Fitted(forest.predict(new), target - forest.oob_prediction_)
