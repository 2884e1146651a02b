"""A whole backtest beside mlforecast with LightGBM."""

from functools import partial

import numpy as np
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.panels import is_monthly, n_origins, tidy_panels


def peer_backtest(panel: pl.DataFrame) -> None:
    """The peer at its lightest: one default model on lags, with no intervals or baselines."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast

    monthly = is_monthly(panel)
    series = panel.select(
        unique_id="area", ds="period", y=pl.col("cases").fill_null(0).log1p().cast(pl.Float64)
    )
    forecaster = MLForecast(
        LGBMRegressor(verbose=-1),
        freq="1mo" if monthly else "1w",
        lags=[1, 2, 3, 4, 12 if monthly else 52],
        date_features=["month" if monthly else "week"],
    )
    found = forecaster.cross_validation(series, n_origins(panel), h=3, step_size=1, refit=6)
    assert np.isfinite(found["LGBMRegressor"].to_numpy()).all()


def run(bench: Bench) -> None:
    for name, panel, pairs in tidy_panels(bench.data):
        ours = partial(rb.forecast, panel, neighbours=pairs, backtest=n_origins(panel))
        peers = {"mlforecast + LightGBM": partial(peer_backtest, panel)}
        bench.compare("forecast backtest", name, ours, peers)
