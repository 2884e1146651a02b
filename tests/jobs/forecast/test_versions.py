"""Versions of counts, report dates, and the hubs' output."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.forecasting.ensemble.features import build_features
from rarebird.reports.page import page_for
from tests.jobs.forecast.test_leakage import assert_same_forecast
from tests.outbreaks import panel, read, weeks

SETTLED = panel(weeks(30)).select("period", "area", pl.col("cases") * 10)
DAYS = (weeks(30)[12:] + 10).tolist()


def version(day):
    """The newest week is half reported, and the one before it nine tenths."""
    age = (day - pl.col("period")).dt.total_days()
    share = age.replace_strict({10: 0.5, 17: 0.9}, default=1.0)
    rows = SETTLED.filter(age >= 10)
    return rows.with_columns((pl.col("cases") * share).round().cast(int), as_of=day)


VERSIONS = pl.concat(map(version, DAYS))


def kinds(result):
    return {note.kind for note in result.notes}


@pytest.mark.parametrize("method", ["auto", "linear", "naive-bayes"])
def test_a_backtest_and_its_alarms_see_only_the_versions_of_their_time(method):
    options = {"method": method, "horizon": 2}
    then = rb.forecast(VERSIONS.filter(pl.col("as_of") <= DAYS[-4]), backtest=0, **options)
    wild = pl.when(pl.col("as_of") > DAYS[-4]).then(pl.col("cases") * 7).otherwise("cases")
    later = rb.forecast(VERSIONS.with_columns(cases=wild), backtest=4, **options)
    assert_same_forecast(then, later)
    scored = later.backtest.join(version(DAYS[-1]), ["period", "area"])
    assert len(scored) == 32 and (scored["observed"] == 7 * scored["cases"]).all()


def test_a_steady_shortfall_is_learnt():
    persistence = {"method": "linear", "lags": 1, "horizon": 1, "backtest": 0}
    found, settled = (rb.forecast(t, **persistence).rows["predicted"] for t in (VERSIONS, SETTLED))
    np.testing.assert_allclose(found, settled, rtol=0.03)


def test_a_nowcasts_error_widens_the_forecast_but_does_not_hide_a_turn():
    counts = read(SETTLED).panel
    sure, unsure = (
        build_features(replace(counts, revision_variance=np.full(counts.counts.shape, each)), 1)
        for each in (0.0, 0.2)
    )
    assert np.array_equal(sure.trend.centre(slice(None), 1), unsure.trend.centre(slice(None), 1))
    assert (unsure.imputation_variance > sure.imputation_variance).all()


def test_changes_alone_say_as_much_as_whole_versions():
    changed = pl.col("cases").ne_missing(pl.col("cases").shift().over("period", "area"))
    status = pl.when(pl.col("as_of") == DAYS[-1]).then(pl.lit("final")).otherwise(pl.lit("draft"))
    changes = VERSIONS.filter(changed).with_columns(status=status).rename({"as_of": "issued"})
    whole, found = read(VERSIONS, backtest=3), read(changes, as_of="issued", backtest=3)
    assert_frame_equal(found.backtest, whole.backtest)


def test_each_disease_has_its_own_versions():
    both = pl.concat(
        VERSIONS.with_columns(pl.col("cases") * times, disease=pl.lit(name))
        for name, times in (("flu", 1), ("rsv", 3))
    )
    found = read(both, by="disease", backtest=3).parts["flu"]
    assert_frame_equal(found.backtest, read(VERSIONS, backtest=3).backtest)


def test_the_report_claims_real_time_only_with_versions():
    gappy = read(VERSIONS.filter(pl.col("as_of") != DAYS[-3]), backtest=3)
    assert gappy.backtest["origin"].n_unique() == 2 and "origins-without-version" in kinds(gappy)
    lone = read(VERSIONS.filter(pl.col("as_of").is_in([DAYS[0], DAYS[-1]])), backtest=3)
    assert "no-past-versions" in kinds(lone)
    claims = [
        "reported by then" in repr(page_for(r)) for r in (gappy, lone, read(SETTLED, backtest=3))
    ]
    assert claims == [True, False, False]


def test_as_of_may_be_the_time_itself_or_a_stamp():
    plain = read(SETTLED).rows
    assert read(SETTLED.rename({"period": "as_of"})).rows.equals(plain)
    assert read(SETTLED.with_columns(as_of=DAYS[-1])).rows.equals(plain)
    with pytest.raises(rb.InputError, match="does not hold dates"):
        read(SETTLED.with_columns(issue=1), as_of="issue")


def test_a_line_lists_backtest_does_not_see_later_reports():
    rows = (
        panel(weeks(30)).select(pl.col("period", "area").repeat_by("cases").explode()).drop_nulls()
    )
    onset = pl.col("period") + pl.duration(days=pl.row_index() % 7)
    rows = rows.select("area", onset_date=onset).with_columns(
        report_date=pl.col("onset_date") + pl.duration(days=pl.row_index() % 5 * 2)
    )
    then, later = (
        rb.forecast(rows.filter(pl.col("report_date") <= day.item()), horizon=1, backtest=n)
        for day, n in ((weeks(30)[25] + 6, 0), (weeks(30)[28] + 6, 4))
    )
    assert later.as_of == "report_date"
    assert_same_forecast(then, later)


def test_a_last_period_that_looks_incomplete_is_warned_of():
    table = SETTLED.with_columns(cases=200 + pl.row_index() * 7 % 23)
    cut = pl.when(pl.col("period") == pl.col("period").max()).then(90).otherwise("cases")
    assert "last-period-incomplete" in kinds(read(table.with_columns(cases=cut)))
    assert "last-period-incomplete" not in kinds(read(table))


def test_a_hubs_file_is_answered_in_its_own_terms(tmp_path):
    states = panel(weeks(40, "2023-02-11"), ["01", "02", "04", "05"])
    states = states.select(date="period", location="area", value="cases")
    nation = states.group_by("date").agg(location=pl.lit("US"), value=pl.col("value").sum())
    source, out = tmp_path / "target-hospital-admissions.csv", tmp_path / "out.csv"
    pl.concat([states, nation]).write_csv(source)
    read(source, horizon=4, format="hubverse", out=out)
    assert out.read_bytes().startswith(b"reference_date,")
    hub = pl.read_csv(out, try_parse_dates=True, schema_overrides={"location": pl.String})
    assert hub.shape == (5 * 4 * 23, 8) and set(hub["target"]) == {"wk inc flu hosp"}
    assert set(hub["location"]) == {"01", "02", "04", "05", "US"}
    # FluSight's own example: counts to 11 November make the round of the 18th.
    assert set(hub["reference_date", "horizon", "target_end_date"].rows()) == {
        (date(2023, 11, 18), ahead, date(2023, 11, 18) + timedelta(7 * ahead)) for ahead in range(4)
    }
    levels = [0.01, 0.025, *np.arange(0.05, 0.96, 0.05).round(2), 0.975, 0.99]
    for _, own in hub.group_by("location", "horizon"):
        assert own["output_type_id"].to_list() == levels and own["value"].is_sorted()
    assert "hub-target-unknown" in kinds(read(states, format="hubverse", out=out))
    for named in (read(states.with_columns(target=pl.lit("rsv"))), read(states, hub_target="rsv")):
        assert set(named.hubverse()["target"]) == {"rsv"}
    series = states.rename({"value": "observation"})
    with pytest.raises(rb.InputError, match="has the targets"):
        read(pl.concat(series.with_columns(target=pl.lit(name)) for name in ("flu", "rsv")))
