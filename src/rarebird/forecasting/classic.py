"""The classic study: counts or outbreak levels from a few lags, by area, pooled or jointly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.forecasting.lagged import Lagged, correlations, shifted
from rarebird.forecasting.learners import Fitted, LevelClassifier
from rarebird.forecasting.panel import Panel, known_mean, otherwise
from rarebird.forecasting.prediction import Prediction
from rarebird.forecasting.quantiles import GRID, HIGHEST, sample_quantiles
from rarebird.forecasting.schedule import Refit

SCOPES = ("local", "pooled", "joint")
LEVEL_NAMES = {2: ("none", "some"), 3: ("none", "low", "high")}
MAX_JOINT_AREAS = 100
SELECTION_P = 0.09

# An area with fewer known outcomes than this takes the pooled model.
_LEAST_ROWS = 8


class Problem(NamedTuple):
    """One model's training rows and new rows, and the area of each.

    `served` is where the new rows go among the refit's (origin, area) rows.
    """

    known: Floats
    target: Floats
    known_areas: Ints
    new: Floats
    served: Ints


@dataclass(frozen=True)
class Design:
    """How lags are turned into models. With `log`, all counts become log(1 + count)."""

    panel: Panel
    lagged: Lagged
    scope: str
    select: bool
    log: bool = False

    def problems(self, refit: Refit) -> Iterator[Problem]:
        values, n_areas = self.lagged.values, self.panel.n_areas
        target = shifted(self.panel.counts[: refit.cutoff + 1], -refit.horizon)
        known, new = values[: refit.cutoff + 1], values[refit.origins]
        if self.log:
            target, known, new = np.log1p(target), self._logged(known), self._logged(new)
        usable = np.isfinite(target) & np.isfinite(self.panel.counts[: refit.cutoff + 1])
        rows = np.arange(len(new) * n_areas).reshape(-1, n_areas)
        alone = (usable.sum(axis=0) >= _LEAST_ROWS) & (self.scope != "pooled")
        if not alone.all():
            areas, shared = np.nonzero(usable)[1], new[:, ~alone].reshape(-1, new.shape[2])
            served = rows[:, ~alone].ravel()
            yield self._prepared(Problem(known[usable], target[usable], areas, shared, served))
        joint = self._joined(known, new, usable) if self.scope == "joint" else None
        for area in np.flatnonzero(alone):
            own, own_new = joint or (known[:, area], new[:, area])
            kept = usable[:, area]
            areas = np.full(kept.sum(), area)
            yield self._prepared(
                Problem(own[kept], target[kept, area], areas, own_new, rows[:, area])
            )

    def _logged(self, values: Floats) -> Floats:
        logged = values.copy()
        logged[..., self.lagged.is_count] = np.log1p(values[..., self.lagged.is_count])
        return logged

    def _joined(self, known: Floats, new: Floats, usable: Bools) -> tuple[Floats, Floats]:
        """Put all areas' lags side by side. A station that serves several appears once."""
        own = self.lagged.is_own if any(self.lagged.is_own) else slice(None)
        known, new = (
            values[:, usable.any(axis=0)][..., own].reshape(len(values), -1)
            for values in (known, new)
        )
        distinct = sorted({column.tobytes(): at for at, column in enumerate(known.T)}.values())
        return known[:, distinct], new[:, distinct]

    def _prepared(self, problem: Problem) -> Problem:
        """Select features and fill blanks, going by the training rows alone."""
        known = problem.known
        lowest, highest = (end.reduce(known, initial=np.nan) for end in (np.fmin, np.fmax))
        kept = highest - lowest > 1e-12 * np.abs(highest)
        if self.select:
            kept &= correlations(known, problem.target)[1] <= SELECTION_P
        means = known_mean(known[:, kept], axis=0)
        return problem._replace(
            known=otherwise(known[:, kept], means), new=otherwise(problem.new[:, kept], means)
        )


@dataclass(frozen=True)
class CountStudy:
    """Intervals come from the errors made on each area's training rows when they were left out."""

    design: Design
    regress: Callable[[Floats, Floats, Floats], Fitted]

    @property
    def panel(self) -> Panel:
        return self.design.panel

    def predict(self, refit: Refit) -> Prediction:
        points = np.zeros(len(refit.origins) * self.panel.n_areas)
        spread = np.zeros((len(points), len(GRID)))
        for problem in self.design.problems(refit):
            if problem.known.size:
                fit = self.regress(problem.known, problem.target, problem.new)
            else:
                mean = float(problem.target.mean()) if len(problem.target) else 0.0
                fit = Fitted(np.full(len(problem.new), mean), np.append(problem.target - mean, 0))
            points[problem.served] = fit.predicted
            spread[problem.served] = self._error_quantiles(problem, fit.errors)
        ends = np.maximum(np.column_stack([points, points[:, None] + spread]), 0)
        logs = np.minimum(ends if self.design.log else np.log1p(ends), HIGHEST)
        return Prediction(curves=logs[:, 1:], points=np.expm1(logs[:, 0]))

    def _error_quantiles(self, problem: Problem, errors: Floats) -> Floats:
        quantiles = np.tile(sample_quantiles(errors), (self.panel.n_areas, 1))
        order = np.argsort(problem.known_areas, kind="stable")
        areas, starts = np.unique(problem.known_areas[order], return_index=True)
        for area, own in zip(areas, np.split(errors[order], starts[1:]), strict=False):
            if len(own) >= _LEAST_ROWS:
                quantiles[area] = sample_quantiles(own)
        return quantiles[problem.served % self.panel.n_areas]


@dataclass(frozen=True)
class LevelStudy:
    """`cut` is the largest count that is "low"; None takes the median positive count."""

    design: Design
    classify: LevelClassifier
    n_levels: int
    cut: float | None

    @property
    def panel(self) -> Panel:
        return self.design.panel

    def predict(self, refit: Refit) -> Prediction:
        cut = self._cut(refit)
        probabilities = np.zeros((len(refit.origins) * self.panel.n_areas, self.n_levels))
        for problem in self.design.problems(refit):
            levels = count_levels(problem.target, cut, self.n_levels)
            sizes = np.bincount(levels if len(levels) else [0], minlength=self.n_levels)
            probabilities[problem.served] = (
                self.classify(problem.known, levels, self.n_levels, problem.new)
                if problem.known.size and np.count_nonzero(sizes) > 1
                else sizes / sizes.sum()
            )
        return Prediction(probabilities=probabilities, cut=cut)

    def _cut(self, refit: Refit) -> float:
        if self.n_levels == 2:
            return 0.0
        if self.cut is not None:
            return self.cut
        window = self.panel.counts[: refit.cutoff + 1]
        return float(np.median(window[window > 0])) if (window > 0).any() else 1.0


def count_levels(counts: Floats, cut: Floats | float, n_levels: int) -> Ints:
    """Return each count's position in `LEVEL_NAMES`."""
    return np.where(counts > cut, n_levels - 1, counts > 0).astype(np.int64)
