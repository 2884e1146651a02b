"""Classifying the outbreak level from lags."""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.base import Prediction, count_levels
from rarebird.forecasting.lags.base import LagForecaster
from rarebird.forecasting.schedule import Refit


@dataclass(kw_only=True)
class LagClassifier(LagForecaster):
    """`cut` is the largest count that is "low"; None takes the median positive count."""

    predicts_counts = False
    predicts_classes = True

    classes: int = 2
    cut: float | None = None

    def classify(self, train: Floats, levels: Ints, test: Floats) -> Floats:
        """Learn `levels`, of which two or more occur; return (test row, level) probabilities.

        The training rows are in order of time.
        """
        raise NotImplementedError

    def preference(self, sizes: Ints) -> Floats:
        """Return what to multiply each level's probability by, in choosing the predicted one."""
        return np.ones(len(sizes))

    def predict(self, refit: Refit) -> Prediction:
        cut = self._cut(refit)
        probabilities = np.zeros((len(refit.origins) * self.panel.n_areas, self.classes))
        preferences = np.ones_like(probabilities)
        for dataset in self.datasets(refit):
            levels = count_levels(dataset.target, cut, self.classes)
            sizes = np.bincount(levels if len(levels) else [0], minlength=self.classes)
            probabilities[dataset.positions] = (
                self.classify(dataset.train, levels, dataset.test)
                if dataset.train.size and np.count_nonzero(sizes) > 1
                else sizes / sizes.sum()
            )
            if dataset.train.size:
                preferences[dataset.positions] = self.preference(sizes)
        predicted = (probabilities * preferences).argmax(axis=1)
        return Prediction(probabilities=probabilities, cut=cut, levels=predicted)

    def _cut(self, refit: Refit) -> float:
        if self.classes == 2:
            return 0.0
        window = self.panel.counts[: refit.cutoff + 1]
        return self.cut or (float(np.median(window[window > 0])) if (window > 0).any() else 1.0)
