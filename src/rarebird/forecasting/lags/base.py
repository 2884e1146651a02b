"""What the lag models share: training sets that are local, pooled or joint over the areas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.progress import Progress
from rarebird.forecasting.base import Forecaster
from rarebird.forecasting.lags.features import LagFeatures, correlations, shifted
from rarebird.forecasting.panel import Panel, fill_nan, nan_mean
from rarebird.forecasting.schedule import Refit

MAX_JOINT_AREAS = 100
SELECTION_P = 0.09
# An area with fewer known outcomes than this takes the pooled model.
MIN_AREA_ROWS = 8


class LagDataset(NamedTuple):
    """One model's training rows, the area of each, and the rows to predict.

    `positions` says where the test rows go among the refit's (origin, area) rows. `names` are the
    features', and `unfilled` is `train` with its blanks. A pooled model has no `area`.
    """

    train: Floats
    target: Floats
    train_areas: Ints
    test: Floats
    positions: Ints
    names: list[str]
    unfilled: Floats
    area: int | None


@dataclass(kw_only=True)
class LagForecaster(Forecaster):
    """With `log_counts`, all counts become log(1 + count). No `scope` means pooled.

    `select` is the highest p-value of a feature that is kept.
    """

    log_counts: ClassVar[bool] = False

    lags: Sequence[int] | None = None
    features: Sequence[str] | None = None
    scope: str | None = None
    select: float | None = None

    def prepare(self, panel: Panel, horizon: int, progress: Progress) -> None:
        if self.scope == "joint" and panel.n_areas > MAX_JOINT_AREAS:
            raise InputError(
                f"{option('scope', 'joint')} takes up to {MAX_JOINT_AREAS} areas, and there are "
                f"{panel.n_areas:,}. Use {option('scope', 'pooled')}."
            )
        super().prepare(panel, horizon, progress)
        self.lagged = LagFeatures.of(panel, self.features, self.lags)

    def coefficients(self, dataset: LagDataset) -> Floats | None:
        """Return a linear model's intercept, and then its slopes."""
        return None

    def tree(self, dataset: LagDataset, refit: Refit) -> tuple[str, pl.DataFrame] | None:
        """Return a decision tree's text and its rules."""
        return None

    def examples(self, refit: Refit) -> tuple[LagFeatures, Floats]:
        """Return the features, and the (origin, area) targets that are known at the cutoff."""
        return self.lagged, shifted(self.panel.counts[: refit.cutoff + 1], -refit.horizon)

    def datasets(self, refit: Refit) -> Iterator[LagDataset]:
        (lagged, target), n_areas = self.examples(refit), self.panel.n_areas
        train, test = lagged.values[: refit.cutoff + 1], lagged.values[refit.origins]
        if self.log_counts:
            target, train, test = np.log1p(target), self._logged(train), self._logged(test)
        usable = np.isfinite(target) & np.isfinite(self.panel.counts[: refit.cutoff + 1])
        rows = np.arange(len(test) * n_areas).reshape(-1, n_areas)
        local = (usable.sum(axis=0) >= MIN_AREA_ROWS) & (self.scope in ("local", "joint"))
        if not local.all():
            areas, shared = np.nonzero(usable)[1], test[:, ~local].reshape(-1, test.shape[2])
            positions = rows[:, ~local].ravel()
            pooled = train[usable]
            yield self._preprocessed(
                LagDataset(
                    pooled, target[usable], areas, shared, positions, lagged.names, pooled, None
                )
            )
        joint = self._joined(lagged, train, test, usable) if self.scope == "joint" else None
        for area in np.flatnonzero(local).tolist():
            own, own_test, names = joint or (train[:, area], test[:, area], lagged.names)
            kept = usable[:, area]
            areas, own = np.full(kept.sum(), area), own[kept]
            yield self._preprocessed(
                LagDataset(
                    own, target[kept, area], areas, own_test, rows[:, area], names, own, area
                )
            )

    def _logged(self, values: Floats) -> Floats:
        logged = values.copy()
        logged[..., self.lagged.is_count] = np.log1p(values[..., self.lagged.is_count])
        return logged

    def _joined(
        self, lagged: LagFeatures, train: Floats, test: Floats, usable: Bools
    ) -> tuple[Floats, Floats, list[str]]:
        """Put all areas' lags side by side. A station that serves several appears once."""
        own = lagged.is_own if any(lagged.is_own) else slice(None)
        names = [
            f"{self.panel.labels[area]}: {name}"
            for area in np.flatnonzero(usable.any(axis=0))
            for name in np.array(lagged.names)[own]
        ]
        train, test = (
            values[:, usable.any(axis=0)][..., own].reshape(len(values), -1)
            for values in (train, test)
        )
        distinct = sorted({column.tobytes(): at for at, column in enumerate(train.T)}.values())
        return train[:, distinct], test[:, distinct], [names[at] for at in distinct]

    def _preprocessed(self, dataset: LagDataset) -> LagDataset:
        """Select features and fill blanks, going by the training rows alone."""
        train = dataset.train
        lowest, highest = (end.reduce(train, initial=np.nan) for end in (np.fmin, np.fmax))
        kept = highest - lowest > 1e-12 * np.abs(highest)
        if self.select:
            kept &= correlations(train, dataset.target)[1] <= self.select
        means = nan_mean(train[:, kept], axis=0)
        return dataset._replace(
            train=fill_nan(train[:, kept], means),
            test=fill_nan(dataset.test[:, kept], means),
            names=[dataset.names[at] for at in np.flatnonzero(kept)],
            unfilled=train[:, kept],
        )
