"""Public case tables, from their raw files."""

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from benchmarks.panels import RAW_PANELS, n_origins, raw_options, tidy_panels
from tests.support import shared

# Areas, periods and cases.
SIZES = {
    "hanoi_dengue": (30, 276, 125_504),
    "haiti_cholera": (10, 430, 807_541),
    "germany_flu": (140, 416, 21_921),
    "ebola_sierra_leone": (14, 70, 11_903),
}


@pytest.mark.parametrize("name", RAW_PANELS)
def test_every_case_table_runs_from_its_raw_files(name):
    result = rb.forecast(**raw_options(shared("data"), name), horizon=1, backtest=0)
    assert result.rows["q0.5"].is_finite().all()
    if name in SIZES:
        assert (*result.panel.counts.T.shape, result.history["count"].sum()) == SIZES[name]


def test_the_default_meets_its_accuracy_and_coverage_targets():
    reference = pl.read_csv(shared("expected/forecast.csv")).filter(model="persistence")
    found = []
    for name, panel, pairs in tidy_panels(shared("data")):
        own = rb.forecast(panel, neighbours=pairs, backtest=n_origins(panel)).metrics
        base = reference.filter(panel=name).row(0, named=True)
        assert own["forecasts"] == base["n_forecasts"]
        assert own["baselines"]["persistence"]["wis"] == pytest.approx(base["wis"], rel=0.03)
        assert own["cover80"] >= 0.78 and own["cover95"] >= 0.92
        found.append([own[score] / base[score] for score in ("wis", "log_wis")])
    assert np.all(np.exp(np.log(found).mean(axis=0)) <= [0.62, 0.63])
