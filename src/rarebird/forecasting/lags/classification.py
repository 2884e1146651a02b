"""Classifying the outbreak level from lags."""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.base import LEVEL_NAMES, THRESHOLD_LEVELS, Prediction, count_levels
from rarebird.forecasting.lags.base import LagDataset, LagForecaster
from rarebird.forecasting.lags.features import LagFeatures
from rarebird.forecasting.schedule import Refit


@dataclass(kw_only=True)
class LagClassifier(LagForecaster):
    """`cut` is the largest count that is "low"; None takes the median positive count.

    With no `classes`, the two levels are either side of each area's outbreak threshold.
    """

    predicts_counts = False
    predicts_classes = True

    classes: int | None = None
    cut: float | None = None

    @property
    def level_names(self) -> tuple[str, ...]:
        return LEVEL_NAMES[self.classes] if self.classes else THRESHOLD_LEVELS

    def classify(self, train: Floats, levels: Ints, test: Floats) -> Floats:
        """Learn `levels`, of which two or more occur; return (test row, level) probabilities.

        The training rows are in order of time.
        """
        raise NotImplementedError

    def choose(self, probabilities: Floats, sizes: Ints) -> Ints:
        """Return the predicted levels. `sizes` counts each level's training rows."""
        chosen: Ints = probabilities.argmax(axis=1)
        return chosen

    def examples(self, refit: Refit) -> tuple[LagFeatures, Floats]:
        lagged, counts = super().examples(refit)
        if self.classes:
            return lagged, counts
        origins = np.arange(refit.origins.max() + 1)
        thresholds = self.rule.ahead(origins, refit.horizon).thresholds
        passed = np.where(np.isnan(counts), np.nan, counts > thresholds[: len(counts)])
        if self.features and "cases" not in self.features:
            return lagged, passed
        # A count means little until it is set beside its own area's threshold.
        standing = np.log1p(self.panel.observed()[origins]) - np.log1p(thresholds)
        values = np.dstack([lagged.values[origins], standing.round(3)])
        names = [*lagged.names, "log_cases_over_threshold"]
        return LagFeatures(names, [*lagged.is_count, False], [*lagged.is_own, True], values), passed

    def levels(self, dataset: LagDataset, refit: Refit) -> Ints:
        return count_levels(dataset.target, self._cut(refit), len(self.level_names))

    def predict(self, refit: Refit) -> Prediction:
        probabilities = np.zeros((len(refit.origins) * self.panel.n_areas, len(self.level_names)))
        predicted = np.zeros(len(probabilities), np.int64)
        for dataset in self.datasets(refit):
            levels, at = self.levels(dataset, refit), dataset.positions
            sizes = np.bincount(levels if len(levels) else [0], minlength=probabilities.shape[1])
            if dataset.train.size and np.count_nonzero(sizes) > 1:
                probabilities[at] = self.classify(dataset.train, levels, dataset.test)
                predicted[at] = self.choose(probabilities[at], sizes)
            else:
                probabilities[at] = sizes / sizes.sum()
                # With nothing to tell rows apart, favouring a rare level would flag them all.
                predicted[at] = self.choose(probabilities[at], np.ones_like(sizes))
        if self.classes:
            return Prediction(probabilities=probabilities, cut=self._cut(refit), levels=predicted)
        thresholds = self.rule.ahead(refit.origins, refit.horizon).thresholds.ravel()
        return Prediction(probabilities=probabilities, cut=thresholds, levels=predicted)

    def _cut(self, refit: Refit) -> float:
        if self.classes != 3:
            return 0.0
        window = self.panel.counts[: refit.cutoff + 1]
        return self.cut or (float(np.median(window[window > 0])) if (window > 0).any() else 1.0)
