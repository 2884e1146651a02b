"""Nothing after an origin may change that origin's forecast."""

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import rarebird as rb
from tests.outbreaks import months, panel, row_of_squares, weeks

MAP = row_of_squares(["a", "b", "b2", "c", "d"])
STATIONS = pl.DataFrame({"station": list("xyz"), "lon": [100.0, 102.5, 104.0], "lat": [10.0] * 3})


def assert_same_forecast(then, later):
    """The forecast made at the time must be the one that a later backtest shows."""
    again = later.backtest.join(then.rows, ["origin", "area"], "semi")
    expected, found = (
        rows.select(then.rows.columns).sort("area", "horizon") for rows in (then.rows, again)
    )
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-9)
    judged = later.alarms.join(then.alarms, ["period", "area"], "semi")
    earlier = then.alarms.join(judged, ["period", "area"], "semi")
    assert_frame_equal(judged, earlier, check_row_order=False)


def blanked(table, name, rng):
    return table.with_columns(pl.when(pl.Series(rng.random(table.height) > 0.1)).then(name))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "log-linear", "scope": "local", "select": True},
        {"method": "linear", "scope": "joint"},
        {"method": "naive-bayes", "classes": 3},
    ],
    ids=lambda options: options.get("method", "auto"),
)
@settings(max_examples=4, phases=[Phase.generate])
@given(seed=st.integers(0, 99), weekly=st.booleans(), known=st.integers(14, 130))
def test_changing_anything_after_an_origin_leaves_its_forecast(options, seed, weekly, known):
    rng, periods = np.random.default_rng(seed), (weeks if weekly else months)(known + 7)
    is_past = pl.col("period") <= periods[known - 1].item()
    cases = blanked(panel(periods, seed=seed), "cases", rng).filter(is_past)
    cases = cases.with_columns(population=pl.col("area").rank("dense") * 1000, spraying=0.1)
    readings = panel(periods, list("xyz"), seed).select("period", station="area", heat="rain")
    weather = blanked(readings, "heat", rng).filter(is_past, pl.col("station") != "y")
    # Later: more periods, wild counts, a new area, a covariate that wakes, and a nearer station.
    future = panel(periods, ["a", "b", "b2", "c", "d"], seed + 1).filter(~is_past)
    future = future.with_columns(pl.col("cases") * 50, population=7, spraying=pl.col("rain"))
    options = options | {"map": MAP, "stations": STATIONS}
    then = rb.forecast(cases, climate=weather, backtest=0, **options)
    later = rb.forecast(
        pl.concat([cases, future], how="vertical_relaxed"),
        climate=pl.concat([weather, readings.filter(~is_past)]),
        backtest=5,
        **options,
    )
    assert_same_forecast(then, later)


@pytest.mark.parametrize("alarm", ["auto", "farrington", "ears", "endemic-channel"])
@pytest.mark.parametrize("periods", [months(110), weeks(300)], ids=["months", "weeks"])
def test_an_alarm_is_judged_from_earlier_periods_alone(alarm, periods):
    cases, cut = blanked(panel(periods), "cases", np.random.default_rng(0)), periods[-33].item()
    wild = pl.when(pl.col("period") > cut).then(pl.col("cases") * 50 + 1).otherwise("cases")
    # Far enough ahead to reach Farrington's baseline, and for months the channel's last season.
    horizon = 14 if len(periods) == 110 else 30 if alarm == "farrington" else 4
    options = {"alarm": alarm, "method": "linear", "horizon": horizon, "backtest": 35}
    before, after = (rb.forecast(t, **options) for t in (cases, cases.with_columns(cases=wild)))
    # The first wild count must not move its own threshold either.
    early = pl.col("period") <= periods[-32].item()
    limits = [run.alarms.filter(early).drop("observed", "alarm") for run in (before, after)]
    assert len(limits[0]) == 16 and limits[0].equals(limits[1])
    ahead = [run.backtest.filter(pl.col("origin") <= cut)["threshold"] for run in (before, after)]
    assert len(ahead[0]) and ahead[0].equals(ahead[1])


def test_an_area_that_enters_a_line_list_later_changes_nothing():
    counts = panel(months(50), ["a", "b", "b2", "c"])
    cut = months(50)[44].item()
    counts = counts.filter((pl.col("area") != "b2") | (pl.col("period") > cut))
    rows = counts.select(pl.col("period", "area").repeat_by("cases").explode()).drop_nulls()
    rows = rows.with_columns(
        date=pl.col("period").dt.month_end() - pl.duration(days=pl.row_index() % 20)
    )
    options = {"period": "month", "time": "date", "map": MAP}
    then = rb.forecast(rows.filter(pl.col("period") <= cut), **options)
    later = rb.forecast(rows, **options)
    assert set(then.rows["area"]) == set(later.rows["area"]) == {"a", "b", "b2", "c", "d"}
    assert_same_forecast(then, later)


def test_long_horizons_and_sampled_training_rows_do_not_look_ahead():
    table = panel(months(90), [f"area {number}" for number in range(160)])
    then = rb.forecast(table.head(160 * 74), horizon=14, backtest=0)
    assert_same_forecast(then, rb.forecast(table, horizon=14, backtest=3))


def test_a_split_fits_once_on_what_came_before_it():
    table = panel(months(60))
    options = {"method": "linear", "features": "cases", "lags": 1, "horizon": 1}
    backtest = rb.forecast(table, split="2018-01-01", **options).backtest
    before = table.with_columns(next=pl.col("cases").shift(-1).over("area")).head(35 * 4)
    line = np.polyfit(before["cases"], before["next"], 1)
    assert backtest["period"][0] == months(60)[36].item()
    np.testing.assert_allclose(backtest["predicted"], np.polyval(line, table["cases"][35 * 4 : -4]))
