from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import rarebird as rb
from rarebird.core.progress import silent
from rarebird.forecasting.lags.base import LagForecaster
from rarebird.forecasting.schedule import Refit
from tests.outbreaks import chain, months, panel, read

TABLE = panel(months(72))
ONE_FIT = {"neighbours": chain(), "horizon": 1, "split": "2019-01-01"}


def test_the_lagged_table_follows_the_calendar(tmp_path):
    gappy = TABLE.filter(pl.col("period") != date(2016, 2, 1))
    rb.forecast(gappy, neighbours=chain(), features_out=tmp_path / "lags.parquet")
    row = pl.read_parquet(tmp_path / "lags.parquet").filter(origin=date(2016, 3, 1), area="b")
    march, april = (TABLE.filter(period=date(2016, month, 1)) for month in (3, 4))
    assert row.select("cases_lag1", "cases_lag2", "target_h1").row(0) == (
        march["cases"][1],
        None,
        april["cases"][1],
    )
    assert row["neighbour_cases_lag1"].item() == march["cases"][[0, 2]].mean()
    assert row["neighbour_rain_lag1"].item() == pytest.approx(march["rain"][[0, 2]].mean())


@pytest.mark.parametrize("scope", ["local", "pooled", "joint"])
@pytest.mark.parametrize("method", ["linear", "log-linear"])
def test_each_scope_matches_scikit_learn(scope, method):
    options = ONE_FIT | {"method": method, "scope": scope, "lags": 1, "features": "cases,climate"}
    found = rb.forecast(TABLE, **options).backtest.filter(area="b")["predicted"]
    into, back = (np.log1p, np.expm1) if method == "log-linear" else (np.array, np.array)
    values = np.stack([into(TABLE["cases"].to_numpy()), TABLE["rain"]], axis=1).reshape(72, 4, 2)
    own = values.reshape(72, 8) if scope == "joint" else values[:, 1]
    known, target = own[:47], values[1:48, 1, 0]
    if scope == "pooled":
        known, target = values[:47].reshape(-1, 2), values[1:48, :, 0].ravel()
    expected = back(LinearRegression().fit(known, target).predict(own[47:71]))
    np.testing.assert_allclose(found, np.maximum(expected, 0), rtol=1e-6)


def test_selection_goes_by_the_training_window_alone():
    # The signal is useless in the first three years, and gives the answer away afterwards.
    answer = pl.col("cases").shift(-1).over("area")
    table = TABLE.with_columns(
        rain=pl.when(pl.row_index() >= 144)
        .then(answer)
        .otherwise((pl.row_index() // 4 % 2).cast(int))
    )
    model = LagForecaster(features=["cases", "climate"], lags=[1], select=0.09)
    model.prepare(read(table).panel, 1, silent)
    widths = [next(model.datasets(Refit(at, np.array([at]), 1))).train.shape[1] for at in (35, 70)]
    assert widths == [1, 2]


def test_a_forest_forecasts_counts_and_is_judged_by_point_scores():
    metrics = rb.forecast(TABLE, method="forest", params={"n_estimators": 30}, **ONE_FIT).metrics
    assert metrics["mae"] < metrics["baselines"]["persistence"]["mae"]
    assert metrics["rmse"] ** 2 == pytest.approx(metrics["mse"])
    assert 0 < metrics["nse"] <= metrics["r2"] < 1


@pytest.mark.parametrize("method", ["naive-bayes", "svm", "forest", "c45", "vote"])
def test_each_classifier_predicts_three_levels_cut_at_the_training_median(method):
    table = TABLE.with_columns((pl.col("cases") - 6).clip(0))
    result = rb.forecast(table, method=method, classes=3, **ONE_FIT)
    trained = table.filter(pl.col("period") < date(2019, 1, 1), pl.col("cases") > 0)
    assert set(result.backtest["threshold"]) == {trained["cases"].median()}
    assert set(result.backtest["level"]) == {"none", "low", "high"}
    assert result.metrics["f1"] > 0.5


def test_rebalancing_finds_more_of_a_rare_level():
    table = TABLE.with_columns((pl.col("cases") - 45).clip(0))
    plain, balanced = (
        rb.forecast(table, method="svm", classes=2, balance=balance, **ONE_FIT)
        .backtest["p_outbreak"]
        .mean()
        for balance in ("none", "smote")
    )
    assert balanced > plain


def test_a_joint_model_has_a_limit():
    with pytest.raises(rb.InputError, match="up to 100 areas"):
        read(panel(months(12), [f"a{number}" for number in range(101)]), scope="joint")


def test_compare_varies_what_was_not_set_and_agrees_with_single_runs(tmp_path):
    result = rb.forecast(TABLE, method="linear", compare=True, out=tmp_path / "all.csv", **ONE_FIT)
    table = pl.read_csv(tmp_path / "all.csv", schema_overrides={"lags": pl.String})
    assert set(table["method"]) == {"auto", "linear", "persistence", "seasonal"}
    assert table["mae"].is_sorted() and len(table) == len(result.comparison) == 13 * 2 * 2 + 3
    single = rb.forecast(TABLE, method="linear", scope="local", features="cases", lags=1, **ONE_FIT)
    row = table.filter(scope="local", features="cases", lags="1", select=False)
    assert row["mae"].item() == pytest.approx(single.metrics["mae"])
