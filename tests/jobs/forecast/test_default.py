import json
import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.core.threads import thread_limit
from tests.outbreaks import EXAMPLE, QUANTILES, chain, months, noted, panel, weeks
from tests.support import run_cli

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TABLE = panel(months(96), list("abcdefgh"))


@pytest.fixture(scope="module")
def outlook():
    return rb.forecast(TABLE, neighbours=chain(list("abcdefgh")), backtest=24)


def assert_sound(rows):
    quantiles = rows.select(QUANTILES).to_numpy()
    assert np.isfinite(quantiles).all() and (quantiles >= 0).all()
    assert (np.diff(quantiles) >= 0).all()
    assert rows["p_outbreak"].is_between(0, 1).all()


def test_rows_and_backtest_have_their_stated_shape(outlook):
    assert outlook.rows.columns[:13] == [
        "origin",
        "area",
        "horizon",
        "period",
        *QUANTILES,
        "p_outbreak",
        "level",
    ]
    assert outlook.rows.row(2)[:4] == (date(2022, 12, 1), "a", 3, date(2023, 3, 1))
    backtest = outlook.backtest
    assert backtest.select("origin", "area", "horizon").n_unique() == len(backtest) == 24 * 8 * 3
    assert backtest["period"].max() == date(2022, 12, 1)
    assert (
        backtest.join(TABLE, ["period", "area"])
        .select(pl.col("observed") == pl.col("cases"))
        .to_series()
        .all()
    )
    assert_sound(backtest)


def test_it_beats_the_baselines_with_honest_intervals_and_finds_the_rain(outlook):
    metrics = outlook.metrics
    assert all(metrics["wis"] < other["wis"] for other in metrics["baselines"].values())
    assert 0.76 < metrics["cover80"] < 0.92 and metrics["cover95"] > 0.92
    assert outlook.backtest.filter(horizon=1)["drivers"].str.contains("rain").mean() > 0.5


def test_the_chance_of_an_outbreak_agrees_with_the_quantiles():
    rows = rb.forecast(TABLE, threshold=15, backtest=24).backtest
    for name in QUANTILES:
        beyond = 1 - float(name[1:])
        assert (rows.filter(pl.col(name) > 15)["p_outbreak"] >= beyond - 1e-4).all()
        assert (rows.filter(pl.col(name) <= 15)["p_outbreak"] <= beyond + 1e-4).all()
    assert rows["p_outbreak"].mean() == pytest.approx((rows["observed"] > 15).mean(), abs=0.05)
    assert set(rows.filter(pl.col("p_outbreak") >= 0.5)["level"]) == {"high"}


def test_the_endemic_channel_is_the_areas_own_for_the_season():
    outlook = rb.forecast(TABLE, alarm="endemic-channel", backtest=0)
    month = pl.col("period").dt.month()
    past = TABLE.filter(month.is_in([2, 3, 4]), pl.col("period").dt.year() >= 2018, area="c")[
        "cases"
    ]
    threshold = outlook.rows.filter(area="c", horizon=3)["threshold"].item()
    assert threshold == int(past.mean() + 2 * past.std())


def test_an_outbreak_under_way_is_ranked_first():
    surge = pl.col("period").replace_strict(
        dict(zip(months(3, "2022-10").tolist(), (3, 8, 20), strict=True)), default=1
    )
    table = TABLE.with_columns(pl.col("cases") * pl.when(area="e").then(surge).otherwise(1))
    result = rb.forecast(table, backtest=0)
    assert result.preview().select("area", "level").row(0) == ("e", "high")


@pytest.mark.parametrize(
    "cases",
    [
        pl.lit(0),
        pl.lit(7),
        pl.col("cases") * 10**7,
        pl.col("cases") / 100,
        (pl.row_index() == 300).cast(int) * 10**9 + pl.col("cases"),
        pl.when(pl.row_index() // 8 % 2 == 1).then("cases"),
    ],
    ids=["zeros", "constant", "huge", "fractions", "a typo", "every other period"],
)
def test_odd_counts_give_sound_forecasts_near_the_data(cases):
    table = TABLE.with_columns(cases=cases)
    result = rb.forecast(table, backtest=3)
    assert_sound(result.rows)
    assert result.rows["q0.5"].max() <= 3 * table["cases"].quantile(0.99) + 1
    assert result.rows["q0.5"].mean() >= table["cases"].median() // 3


def test_areas_with_no_cases_no_data_or_no_neighbour_take_the_pooled_model():
    cases = pl.when(area="g").then(0).when(pl.col("area") != "h").then("cases")
    result = rb.forecast(TABLE.with_columns(cases=cases), neighbours=chain(list("abcdegh")))
    assert_sound(result.rows)
    first = result.rows.filter(horizon=1)
    assert first.filter(area="g").select("q0.5", "level").row(0) == (0, "low")
    assert 0 < first.filter(area="h")["q0.5"].item() < first["q0.9"].head(6).max()
    assert noted(result, '"h" is forecast from other areas')
    assert result.backtest.filter(area="h")["observed"].is_null().all()


@pytest.mark.parametrize("areas", [["alone"], list("abc")])
def test_the_shortest_history_is_forecast_and_a_shorter_one_refused(areas):
    assert_sound(rb.forecast(panel(weeks(11), areas)).rows)
    with pytest.raises(rb.InputError, match=r"10 weeks, too short .* at least 11"):
        rb.forecast(panel(weeks(10), areas))


def test_it_says_so_when_a_baseline_wins():
    repeating = TABLE.with_columns(cases=pl.col("area").rank("dense") * 100)
    assert "A baseline wins: persistence" in rb.forecast(repeating).summary


def test_results_repeat_on_one_thread_and_survive_pickle_and_json(outlook):
    with thread_limit(1):
        again = rb.forecast(TABLE.reverse(), neighbours=chain(list("abcdefgh")), backtest=24)
    assert_frame_equal(
        pickle.loads(pickle.dumps(outlook)).backtest, again.backtest, check_exact=True
    )
    json.dumps(outlook.metrics, allow_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backtest": 90}, "most is backtest=83"),
        ({"backtest": 3, "split": "2020-01-01"}, "not both"),
        ({"split": "2030-01-01"}, "Choose a date from 2015-12-01 to 2022-10-01"),
        ({"split": "soon"}, "takes a date"),
        ({"horizon": 0}, "`horizon` must be"),
        ({"method": "liner"}, 'Did you mean "linear"'),
        ({"scope": "local"}, "does not take `scope`"),
        ({"method": "linear", "classes": 2}, "classes need"),
        ({"method": "linear", "features": "neighbour-cases"}, "`map` or `neighbours`"),
        ({"method": "linear", "lags": "1,x"}, "Each lag must be"),
        ({"method": "forest", "params": {"trees": 3}}, "no forest parameter"),
        ({"method": "c45", "classes": 3, "threshold": 5}, "`cut`"),
        ({"area": "area", "count": "period"}, "should hold counts"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.forecast(TABLE, **options)


def test_the_command_writes_the_hubs_table(tmp_path):
    out = tmp_path / "hub.csv"
    status, shown, _ = run_cli(
        "forecast", EXAMPLE / "cases.csv", "--format", "hubverse", "--out", out
    )
    assert status == 0 and "Riverside" in shown and "persistence" in shown
    hub, result = pl.read_csv(out), rb.forecast(EXAMPLE / "cases.csv")
    rows = result.rows
    assert hub.shape == result.hubverse().shape
    assert hub.row(11) == (
        "2025-07-31",
        "inc case",
        1,
        "2025-08-31",
        "Alder Bay",
        "quantile",
        0.5,
        rows["q0.5"][0],
    )
    usual = hub.filter(pl.format("q{}", "output_type_id").is_in(QUANTILES))
    assert usual["value"].to_list() == rows.select(QUANTILES).to_numpy().ravel().tolist()
