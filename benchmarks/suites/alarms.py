"""The Farrington method's time for each area and period, and its agreement with R's."""

from functools import partial

import numpy as np
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, best_time, times_x
from benchmarks.panels import n_origins, tidy_panels
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.baselines import History
from rarebird.jobs.forecast.excess import alarm_rows

# The least that surveillance 1.26.1's farringtonFlexible was recorded to take; R is not run here.
R_SECONDS = 0.005


def alarms(history: History, n_periods: int) -> pl.DataFrame:
    return alarm_rows(AlarmRule(history, "farrington"), n_periods)


def agreement(ours: pl.DataFrame, theirs: pl.DataFrame) -> str:
    area = pl.col("area").cast(pl.String)
    both = theirs.with_columns(area).join(ours.with_columns(area), ["area", "period"])
    both = both.drop_nulls("threshold")
    gaps = (both["threshold"] - both["threshold_right"]).abs().to_numpy()
    close = (gaps <= np.maximum(1, 0.03 * both["threshold"].to_numpy())).mean()
    equal = (both["alarm"] == both["alarm_right"]).to_numpy().mean()
    return f"{close:.1%} of thresholds close, {equal:.1%} of alarms equal"


def run(bench: Bench) -> None:
    for name, panel, _ in tidy_panels(bench.data):
        history = rb.forecast(panel, method="linear", horizon=1, backtest=0).rule.history
        task = partial(alarms, history, n_origins(panel))
        ours = task()
        each = best_time(task) / len(ours)
        ratio = times_x(R_SECONDS / each)
        bench.row("farrington", name, f"{each * 1e6:.1f} µs", "R, as recorded: 5 ms", ratio)
        path = bench.data and bench.data.parent / "expected" / "farrington" / f"{name}.csv"
        if path and path.exists():
            theirs = pl.read_csv(path, try_parse_dates=True, null_values=["NA", ""])
            bench.row("farrington", name, agreement(ours, theirs))
