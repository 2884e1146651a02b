import numpy as np
import polars as pl
import pytest

import rarebird

PATTERN = np.array([1.8, 1.3, 1.2, 1.1, 1.0, 0.6, 0.0])


def daily(size=200):
    """Four areas that report most on Mondays and nothing on Sundays."""
    rng = np.random.default_rng(0)
    levels = np.array([5, 20, 60, 200]) * np.exp(rng.normal(0, 0.02, (200, 4)).cumsum(axis=0))
    counts = rng.poisson(levels * PATTERN[np.arange(200) % 7, None])
    days = np.repeat(np.datetime64("2021-01-04") + np.arange(200), 4)
    table = pl.DataFrame({"date": days, "area": list("abcd") * 200, "cases": counts.ravel()})
    return table.head(4 * size)


@pytest.fixture(scope="module")
def result():
    return rarebird.forecast(daily(), period="day", horizon=7, backtest=60)


def test_the_model_beats_the_same_weekday_of_the_week_before(result):
    earlier = result.history.with_columns(pl.col("period").dt.offset_by("7d"))
    rows = result.backtest.join(earlier, on=["area", "period"])
    model, naive = ((rows[name] - rows["observed"]).abs().mean() for name in ("q0.5", "count"))
    assert model < naive
    assert rows.filter(pl.col("period").dt.weekday() == 7)["q0.5"].max() == 0
    assert "On 22 Jul 2021" in result.summary and "next 7 days" in result.summary


def test_a_busy_weekday_is_no_outbreak(result):
    mondays = result.backtest.filter(pl.col("period").dt.weekday() == 1)
    assert (mondays["observed"] > mondays["threshold"]).mean() < 0.2


def test_a_backtest_of_days_sees_nothing_after_its_origin(result):
    then = rarebird.forecast(daily(170), period="day", horizon=7, backtest=0).rows
    repeated = result.backtest.filter(origin=then["origin"][0])
    assert repeated.select("q0.5", "threshold").equals(then.select("q0.5", "threshold"))


def test_lag_models_see_a_whole_week():
    rows = rarebird.forecast(daily(), period="day", method="linear", horizon=4, backtest=0).rows
    friday, _, sunday, monday = rows.filter(area="d")["q0.5"]
    assert sunday < friday / 3 < friday < monday
