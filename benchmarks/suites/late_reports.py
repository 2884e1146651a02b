"""Forecasts from each origin's own version of the counts, with and without the nowcast."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench
from rarebird.compute.blas import one_blas_thread
from rarebird.core.progress import silent
from rarebird.evaluation.forecast_scores import LEVELS
from rarebird.forecasting.ensemble.forecaster import EnsembleForecaster
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import reported
from rarebird.forecasting.revisions import nowcast
from rarebird.forecasting.schedule import cutoffs, refits
from rarebird.jobs.forecast.inputs import read_case_table, read_inputs
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.forecast.vintages import Vintages, read_vintages

_HORIZON = 3


def run(bench: Bench) -> None:
    if bench.data is None:
        return
    with one_blas_thread():
        for name, panel, vintages, origins in _replays(bench.data / "outbreak"):
            known = [vintages.known(origin) for origin in origins]
            completed = [nowcast(then, vintages.tails) for then in known]
            own, plain = (_scores(panel, known, each) for each in (completed, known))
            ratios = own[:3] / plain[:3]
            told = "last count's error {:.2f}, log-WIS {:.2f}".format(*ratios[:2])
            covered = f"95% range where under 70% was reported: {plain[3]:.0%} to {own[3]:.0%}"
            bench.row("late reports", name, told, covered, f"{ratios[2]:.2f}")


def _replays(folder: Path) -> Iterator[tuple[str, Panel, Vintages, list[int]]]:
    panel, vintages = _read(folder / "flusight/versions.parquet", None)
    for year in (2023, 2024, 2025):
        first, stop = np.datetime64(f"{year}-10"), np.datetime64(f"{year + 1}-06")
        origins = [at for at in vintages.tails if first <= panel.calendar.dates[at] < stop]
        yield f"FluSight, {year}-{year % 100 + 1}", panel, vintages, origins
    panel, vintages = _read(folder / "linelists/ebola_sierra_leone_2014.csv", "district")
    yield "Ebola", panel, vintages, list(range(14, 60, 2))
    panel, vintages = _read(folder / "linelists/dengue_taiwan_1998_2024.csv.gz", "County_living")
    yield "Taiwan dengue", panel, vintages, list(range(panel.n_periods)[-66:-8:3])


def _read(path: Path, area: str | None) -> tuple[Panel, Vintages]:
    options = ForecastOptions(area=area)
    cases = read_case_table(path, options, [])
    panel = read_inputs(cases, options, [], silent).panel
    vintages = read_vintages(cases, panel, panel.n_periods - 150)
    assert vintages is not None
    return panel, vintages


def _scores(panel: Panel, known: list[Panel], given: list[Panel]) -> np.ndarray:
    """Return the last count's error, log-WIS, WIS, and coverage where that count was far short."""
    settled, origins = panel.observed(), np.array([then.n_periods - 1 for then in known])
    first, used = (np.stack([then.observed()[-1] for then in each]) for each in (known, given))
    actual = settled[origins[:, None] + np.arange(1, _HORIZON + 1), :, None]
    quantiles = np.stack([_forecast(then) for then in given])
    losses = [
        np.nanmean(errors * (np.array(LEVELS) - (errors < 0)))
        for errors in (np.log1p(actual) - np.log1p(quantiles), actual - quantiles)
    ]
    inside = (quantiles[..., :1] <= actual) & (actual <= quantiles[..., -1:])
    short = (first < 0.7 * settled[origins]) & (settled[origins] >= 10)
    error = np.nanmean(np.abs(used - settled[origins]))
    return np.array([error, *losses, inside.mean(axis=(1, 3))[short].mean()])


def _forecast(panel: Panel) -> np.ndarray:
    model, origin = EnsembleForecaster(), np.array([panel.n_periods - 1])
    model.prepare(panel, _HORIZON, silent)
    tasks = refits(origin, cutoffs(panel.calendar, origin), range(1, _HORIZON + 1))
    return np.stack([reported(model.predict(refit).curves) for refit in tasks])
