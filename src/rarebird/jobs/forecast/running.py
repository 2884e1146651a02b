"""Running a forecaster over its refits, into the rows that users get."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.forecast_scores import ALARM_PROBABILITY, QUANTILE_COLUMNS
from rarebird.forecasting.baselines import BASELINES, History, as_levels
from rarebird.forecasting.classic import LEVEL_NAMES, count_levels
from rarebird.forecasting.prediction import Forecaster, Prediction
from rarebird.forecasting.quantiles import exceedance, reported
from rarebird.forecasting.schedule import Refit, refits
from rarebird.jobs.forecast.methods import RISK_LEVELS
from rarebird.jobs.forecast.origins import Origins

MEDIUM_PROBABILITY = 0.2


@dataclass(frozen=True)
class Run:
    """What each refit needs. `threshold` is a fixed count, or None for each area's own."""

    name: str
    forecaster: Forecaster
    history: History
    threshold: float | None
    with_baselines: bool = True

    def frames(
        self, origins: Origins, horizons: range, executor: Executor, progress: Progress
    ) -> dict[str, pl.DataFrame]:
        """Return the rows of the model and of each baseline, by origin, area and horizon."""
        tasks = refits(origins.periods, origins.fitted_at, horizons)
        # The matrices are narrow, so one refit a core beats all cores on each product.
        with threadpool_limits(1, "blas"):
            parts = list(executor.map(refit_frames, self, tasks, progress, "Forecasting"))
        return {name: joined([part[name] for part in parts]) for name in parts[0]}


def joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames).sort("origin", "area", "horizon")


def refit_frames(run: Run, refit: Refit) -> dict[str, pl.DataFrame]:
    panel = run.history.panel
    origins = np.repeat(refit.origins, panel.n_areas)
    areas = np.tile(np.arange(panel.n_areas), len(refit.origins))
    targets = origins + refit.horizon
    inside = targets < panel.n_periods
    observed = np.where(inside, run.history.observed[targets * inside, areas], np.nan)
    keys = {
        "origin": panel.calendar.starts[origins],
        "area": panel.areas.gather(areas),
        "horizon": np.full(len(areas), refit.horizon),
        "period": panel.calendar.starts[targets],
    }
    own = run.forecaster.predict(refit)
    others = {
        n: predict(run.history, refit) for n, predict in BASELINES.items() if run.with_baselines
    }
    columns: Callable[[Prediction], dict[str, Any]]
    if own.probabilities is None:
        fixed = None if run.threshold is None else np.full(len(areas), float(run.threshold))
        columns = partial(_count_columns, run.history.thresholds(refit) if fixed is None else fixed)
    else:
        n_levels = own.probabilities.shape[1]
        others = {name: as_levels(other, own.cut, n_levels) for name, other in others.items()}
        columns = partial(_level_columns, observed)
    return {
        name: pl.DataFrame(keys | columns(prediction) | {"observed": observed}, nan_to_null=True)
        for name, prediction in ({run.name: own} | others).items()
    }


def _count_columns(thresholds: Any, prediction: Prediction) -> dict[str, Any]:
    assert prediction.curves is not None
    chance = exceedance(prediction.curves, thresholds).round(4)
    level = np.searchsorted([MEDIUM_PROBABILITY, ALARM_PROBABILITY], chance, side="right")
    columns: dict[str, Any] = dict(
        zip(QUANTILE_COLUMNS, reported(prediction.curves).T, strict=True)
    )
    columns |= {"p_outbreak": chance, "level": pl.Series(RISK_LEVELS).gather(level)}
    columns |= {
        "threshold": thresholds,
        "predicted": prediction.points,
        "drivers": prediction.drivers,
    }
    return {name: values for name, values in columns.items() if values is not None}


def _level_columns(observed: Any, prediction: Prediction) -> dict[str, Any]:
    """A classifier has no quantiles, and its outbreak is the highest class."""
    assert prediction.probabilities is not None
    n_levels = prediction.probabilities.shape[1]
    names = pl.Series(LEVEL_NAMES[n_levels])
    seen = names.gather(count_levels(observed, prediction.cut, n_levels))
    return {
        **dict.fromkeys(QUANTILE_COLUMNS, np.full(len(observed), np.nan)),
        "p_outbreak": prediction.probabilities[:, -1],
        "level": names.gather(prediction.probabilities.argmax(axis=1)),
        "threshold": np.full(len(observed), prediction.cut),
        **{f"probability_{n}": p for n, p in zip(names, prediction.probabilities.T, strict=True)},
        "observed_level": seen.set(pl.Series(np.isnan(observed)), None),
    }
