"""Who is in excess now, and the thresholds that the forecast shares with that."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.core.errors import InputError
from tests.naive.farrington import expected_and_threshold
from tests.outbreaks import months, noted, panel, read, weeks
from tests.support import shared

DAYS = np.datetime64("2018-01-01") + np.arange(1200)


def table_of(periods, **areas):
    wide = pl.DataFrame({"period": periods, **areas}, nan_to_null=True)
    return wide.unpivot(index="period", variable_name="area", value_name="cases")


def steady(count, mean=20, seed=0):
    return np.random.default_rng(seed).poisson(mean, count).astype(float)


@pytest.mark.parametrize("name", ["germany_flu", "hungary_chickenpox", "thailand_dengue"])
def test_farrington_agrees_with_r(name):
    path = shared(f"expected/farrington/{name}.csv")
    theirs = pl.read_csv(path, try_parse_dates=True, null_values=["NA", ""])
    source = shared(f"data/outbreak/tidy/{name}/panel.csv")
    ours = read(source, alarm="farrington", backtest=theirs["period"].n_unique()).alarms
    as_text = pl.col("area").cast(pl.String)
    both = theirs.with_columns(as_text).join(ours.with_columns(as_text), ["area", "period"])
    assert len(both) == len(theirs) == len(ours)
    both = both.drop_nulls("threshold")
    gaps = (both["threshold"] - both["threshold_right"]).abs().to_numpy()
    assert (gaps <= np.maximum(1, 0.03 * both["threshold"].to_numpy())).mean() >= 0.995
    assert (both["alarm"] == both["alarm_right"]).mean() >= 0.999


def test_farrington_matches_its_naive_twin_with_blanks_trends_and_outbreaks():
    rng = np.random.default_rng(0)
    means = np.exp(
        3 + np.sin(np.arange(70) * np.pi / 6) + np.outer([0, 0.02, -0.02, 0.04], range(70))
    )
    counts = rng.poisson(means * rng.choice([1, 1, 1, 1, 1, 1, 1, 4], means.shape)).astype(float)
    counts[:, :60][rng.random((4, 60)) < 0.1] = np.nan
    table = table_of(months(70), **dict(zip("abcd", counts, strict=True)))
    alarms = read(table, alarm="farrington", backtest=4).alarms
    naive = np.array([expected_and_threshold(own[:at]) for at in range(66, 70) for own in counts])
    np.testing.assert_allclose(alarms["expected"], naive[:, 0], rtol=1e-3)
    np.testing.assert_allclose(alarms["threshold"], naive[:, 1], rtol=0.01)


def test_ears_is_the_mean_plus_three_deviations_of_seven_periods_after_a_guard_band():
    counts = steady(30)
    alarms = read(table_of(weeks(30), a=counts), alarm="ears", backtest=10).alarms
    baselines = [counts[at - 9 : at - 2] for at in range(20, 30)]
    assert alarms["threshold"].to_list() == [int(b.mean() + 3 * b.std(ddof=1)) for b in baselines]


@pytest.mark.parametrize(
    ("periods", "method"),
    [
        (weeks(12), "ears"),
        (weeks(150), "ears"),
        (weeks(156), "farrington"),
        (months(35), "ears"),
        (months(36), "farrington"),
        (months(60)[::3], "farrington"),
        (months(180)[::12], "farrington"),
        (DAYS[:60], "ears"),
        (DAYS, "farrington"),
    ],
)
def test_auto_finds_a_surge_says_how_and_passes_over_one_case(periods, method):
    surge, lone = steady(len(periods)), np.zeros(len(periods))
    surge[-1], lone[-1] = 90, 1
    table = table_of(periods, calm=np.full(len(periods), 20.0), lone=lone, surge=surge)
    result = read(table, **({"period": "day"} if periods[1] == DAYS[1] else {}))
    assert result.alarms["alarm"].to_list() == [False, False, True]
    assert set(result.alarms["method"]) == {method}
    assert method in result.summary.lower() and method in result.outbreak_rule.lower()
    assert "1 of 3 areas is in excess" in result.summary.split(". ")[0]
    assert json.loads(json.dumps(result.metrics))["in_excess"][0]["area"] == "surge"


def test_a_day_is_judged_against_its_own_weekday():
    counts = np.where(np.arange(1200) % 7 == 0, steady(1200, 100), steady(1200, 5))
    alarms = read(table_of(DAYS, a=counts), period="day", backtest=14).alarms
    mondays = alarms["period"].dt.weekday() == 1
    assert alarms.filter(mondays)["threshold"].min() > 100
    assert alarms.filter(~mondays)["threshold"].max() < 20


@pytest.mark.parametrize("alarm", ["auto", "farrington", "ears"])
def test_the_forecasts_threshold_is_the_one_that_its_period_is_later_judged_by(alarm):
    result = read(panel(months(70)), alarm=alarm, backtest=12, horizon=3)
    both = result.backtest.join(result.alarms, ["area", "period"])
    assert len(both) > 100 and (both["threshold"] == both["threshold_right"]).all()


def test_a_past_epidemic_does_not_hide_its_repeat():
    counts = steady(300)
    counts[-107:-102], counts[-1] = 200, 150
    table = table_of(weeks(300), a=counts)
    assert read(table).alarms["alarm"].item()
    assert not read(table, alarm="endemic-channel").alarms["alarm"].item()


def test_a_repeat_of_the_influenza_peak_of_2025_is_flagged_in_nearly_every_state():
    path = shared("data/outbreak/flusight/target-hospital-admissions.csv")
    table = pl.read_csv(path, infer_schema=False).select(
        pl.col("date").str.to_date(), "location", "value"
    )
    season = table.filter(pl.col("date").is_between(date(2024, 10, 6), date(2025, 2, 8)))
    again = season.with_columns(pl.col("date").dt.offset_by("52w"))
    result = read(pl.concat([table.filter(pl.col("date") <= date(2025, 10, 4)), again]))
    assert result.alarms["alarm"].sum() >= 45


def test_drivers_begin_with_the_count_and_its_threshold():
    table = table_of(
        weeks(30), a=np.full(30, 1234.0), b=np.arange(30) % 2 * 1.0, c=[*[5.0] * 29, np.nan]
    )
    drivers = rb.forecast(table, threshold=1000, horizon=1, backtest=0).rows["drivers"]
    assert [text.split(". ")[0] for text in drivers] == [
        "1,234 cases against a threshold of 1,000",
        "1 case against a threshold of 1,000",
        "No report",
    ]


def test_the_rule_is_described_by_the_history_that_there_is():
    assert "last 4 years" in read(panel(months(52))).outbreak_rule
    assert "last 2 years" in read(panel(months(30)), alarm="endemic-channel").outbreak_rule
    assert "year" not in read(panel(weeks(12)), alarm="endemic-channel").outbreak_rule
    with pytest.raises(InputError, match="3 past years"):
        read(panel(weeks(100)), alarm="farrington")


def test_an_area_that_stopped_reporting_is_silent_not_high():
    stopped = steady(60)
    stopped[-6:-3], stopped[-3:] = 500, np.nan
    result = rb.forecast(table_of(weeks(60), a=np.full(60, 7.0), b=stopped), backtest=0)
    assert set(result.rows.filter(area="b")["level"]) == {"silent"}
    assert not result.alarms["alarm"].any()
    assert "1 of 2 areas reported, with 7 cases; b is silent" in result.summary
    assert "no area is at high risk" in result.summary
    assert result.metrics["silent"][0]["last_period"] == str(weeks(60)[-4])


def test_a_threshold_may_be_a_rate():
    table = panel(months(30)).with_columns(population=pl.col("area").rank("dense") * 50_000)
    result = read(table, threshold="10 per 100,000")
    assert result.alarms["threshold"].to_list() == result.rows["threshold"].to_list()
    assert result.rows["threshold"].to_list() == [5, 10, 15, 20]
    with pytest.raises(InputError, match="population"):
        read(panel(months(30)), threshold="10/100000")


def test_a_threshold_may_be_a_column_which_is_then_no_covariate():
    seasonal = pl.when(area="a").then(pl.col("period").dt.month()).when(area="b").then(40)
    result = read(panel(months(30)).with_columns(limit=seasonal), threshold="limit", horizon=2)
    assert result.alarms["threshold"][:2].to_list() == [6, 40]
    assert result.rows["threshold"][:4].to_list() == [7, 8, 40, 40]
    assert list(result.panel.climate) == ["rain"] and noted(result, "No threshold is given for c")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threshold": "lmit"}, "no column"),
        ({"threshold": "area"}, "numbers"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": 5, "alarm": "ears"}, "not both"),
    ],
)
def test_a_bad_threshold_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        read(panel(months(30)), area="area", **options)


def test_alarms_are_stacked_by_disease_and_written(tmp_path):
    table = pl.concat(panel(months(30)).with_columns(disease=pl.lit(name)) for name in "xy")
    result = read(table, by="disease", backtest=2, alarms_out=tmp_path / "alarms.parquet")
    assert result.alarms.columns[0] == "disease" and len(result.alarms) == 16
    assert pl.read_parquet(tmp_path / "alarms.parquet").equals(result.alarms)


def test_an_area_that_is_the_sum_of_others_is_not_counted_twice():
    areas = {f"p{at:02}": steady(60, 30, at) for at in range(20)}
    city = areas["p00"] + areas["p01"] + areas["p02"]
    plain, result = (read(table_of(weeks(60), **areas, **more)) for more in ({}, {"city": city}))
    assert "city" in result.rows["area"]
    assert result.metrics["cases"] == plain.metrics["cases"] == sum(c[-1] for c in areas.values())
    assert result.total["q0.5"][0] == pytest.approx(plain.total["q0.5"][0], rel=0.04)
