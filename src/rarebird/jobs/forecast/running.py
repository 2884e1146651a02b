"""Running a forecaster over its refits, into the rows that users get."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.forecast_scores import ALARM_PROBABILITY, QUANTILE_COLUMNS
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.base import (
    LEVEL_NAMES,
    THRESHOLD_LEVELS,
    Forecaster,
    Prediction,
    count_levels,
)
from rarebird.forecasting.baselines import BASELINES, History, as_levels
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import exceedance, reported
from rarebird.forecasting.schedule import Refit, refits
from rarebird.jobs.forecast.methods import predicts_levels
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.forecast.origins import Origins

MEDIUM_PROBABILITY = 0.2
RISK_LEVELS = ("low", "medium", "high")

# `origin` and `area` are positions in the panel.
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class RollingForecast:
    """Rolling-origin forecasts. `rule` gives the thresholds that make an outbreak.

    `outcomes` are the counts to score against, where they are later than `history`.
    """

    name: str
    forecaster: Forecaster
    history: History
    rule: AlarmRule
    with_baselines: bool = True
    outcomes: Floats | None = None

    def __post_init__(self) -> None:
        self.forecaster.follow(self.rule)

    def frames(
        self, origins: Origins, horizons: range, executor: Executor, progress: Progress
    ) -> dict[str, pl.DataFrame]:
        """Return the rows of the model and of each baseline, by origin, area and horizon."""
        tasks = refits(origins.periods, origins.fitted_at, horizons)
        # The matrices are narrow, so one refit a core beats all cores on each product.
        with one_blas_thread():
            parts = list(executor.map(run_refit, self, tasks, progress, "Forecasting"))
        panel = self.history.panel
        return {name: as_frame(panel, [part[name] for part in parts]) for name in parts[0]}


def level_names(options: ForecastOptions) -> tuple[str, ...]:
    if options.classes:
        return LEVEL_NAMES[options.classes]
    return THRESHOLD_LEVELS if predicts_levels(options) else RISK_LEVELS


def run_refit(run: RollingForecast, refit: Refit) -> dict[str, Columns]:
    panel = run.history.panel
    origins, areas = refit.cells(panel.n_areas)
    targets = origins + refit.horizon
    outcomes = run.history.observed if run.outcomes is None else run.outcomes
    inside = targets < len(outcomes)
    observed = np.where(inside, outcomes[targets * inside, areas], np.nan)
    keys = {"origin": origins, "area": areas, "horizon": targets - origins}
    own = run.forecaster.predict(refit)
    baselines = BASELINES if run.with_baselines else {}
    others = {name: predict(run.history, refit) for name, predict in baselines.items()}
    if own.probabilities is not None:
        n_levels = own.probabilities.shape[1]
        others = {name: as_levels(other, own.cut, n_levels) for name, other in others.items()}
        columns = partial(_level_columns, observed)
    else:
        limits = run.rule.ahead(refit.origins, refit.horizon)
        columns = partial(_count_columns, limits.thresholds.ravel())
    found = {
        name: keys | columns(prediction) | {"observed": observed}
        for name, prediction in ({run.name: own} | others).items()
    }
    if own.curves is not None:
        found[run.name]["curve"] = own.curves
    return found


def as_frame(panel: Panel, parts: list[Columns]) -> pl.DataFrame:
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort([columns[name] for name in ("horizon", "area", "origin")])
    origins, areas, horizons = (columns.pop(name)[order] for name in ("origin", "area", "horizon"))
    named = panel.labels != panel.names
    keys = {
        "origin": panel.calendar.dates[origins],
        "area": panel.areas.gather(areas),
        **({"area_name": pl.Series(panel.labels).gather(areas)} if named else {}),
        "horizon": horizons,
        "period": panel.calendar.dates[origins + horizons],
    }
    return pl.DataFrame(keys).hstack([_series(name, each[order]) for name, each in columns.items()])


def _series(name: str, values: NDArray[Any]) -> pl.Series:
    if values.dtype == object:
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values, nan_to_null=values.ndim == 1)


def _count_columns(thresholds: Floats, prediction: Prediction) -> Columns:
    assert prediction.curves is not None
    chance = exceedance(prediction.curves, thresholds).round(4)
    level = np.searchsorted([MEDIUM_PROBABILITY, ALARM_PROBABILITY], chance, side="right")
    columns = {
        **dict(zip(QUANTILE_COLUMNS, reported(prediction.curves).T, strict=True)),
        "p_outbreak": chance,
        "level": np.array(RISK_LEVELS, object)[level],
        "threshold": thresholds,
        "predicted": prediction.points,
        "drivers": prediction.drivers,
    }
    return {name: values for name, values in columns.items() if values is not None}


def _level_columns(observed: Floats, prediction: Prediction) -> Columns:
    """A classifier has no quantiles, and its outbreak is the highest class."""
    assert prediction.probabilities is not None
    n_levels = prediction.probabilities.shape[1]
    likeliest = prediction.probabilities.argmax(axis=1)
    names = np.array([*prediction.level_names, None], object)
    seen = np.where(np.isnan(observed), n_levels, count_levels(observed, prediction.cut, n_levels))
    return {
        **dict.fromkeys(QUANTILE_COLUMNS, np.full(len(observed), np.nan)),
        "p_outbreak": prediction.probabilities[:, -1],
        "level": names[likeliest if prediction.levels is None else prediction.levels],
        "threshold": np.full(len(observed), prediction.cut),
        **{f"probability_{names[at]}": prediction.probabilities[:, at] for at in range(n_levels)},
        "observed_level": names[seen],
    }
