from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rarebird import InputError
from tests.outbreaks import months, noted, panel, read, weeks

LONG = panel(months(30)).drop("rain")
EXPECTED = LONG.select("area", "period", count=pl.col("cases").cast(float)).sort("area", "period")


def patients(counts):
    rows = counts.select(pl.all().repeat_by("cases").explode()).drop_nulls().with_row_index("id")
    return rows.select(
        "id",
        date_of_onset=pl.col("period") + pl.duration(days=pl.col("id") % 28),
        date_of_sample=pl.col("period") + pl.duration(days=40 + pl.col("id") % 5),
        district="area",
        age=pl.col("id") % 90,
        sex=pl.when(pl.col("id") % 3 == 0).then(pl.lit("F")).otherwise(pl.lit("M")),
    )


def test_long_wide_and_line_list_give_one_panel():
    wide = LONG.pivot("area", index="period").with_columns(Total=pl.sum_horizontal("a", "b"))
    assert_frame_equal(read(LONG.sample(fraction=1, shuffle=True, seed=0)).history, EXPECTED)
    assert_frame_equal(read(wide).history, EXPECTED)
    assert_frame_equal(read(patients(LONG), period="month").history, EXPECTED)


def test_unfamiliar_headings_are_guessed_when_there_is_no_doubt():
    assert_frame_equal(
        read(LONG.rename({"period": "t", "area": "u", "cases": "v"})).history, EXPECTED
    )


@pytest.mark.parametrize(
    ("table", "option"),
    [
        (LONG.rename({"cases": "dengue"}).with_columns(zika=pl.col("dengue") // 2), "`count`"),
        (patients(LONG).with_columns(county=pl.format("c{}", pl.col("id") % 2)), "`area`"),
        (patients(LONG).rename({"date_of_onset": "admitted"}), "`time`"),
    ],
)
def test_a_doubtful_column_is_asked_for(table, option):
    with pytest.raises(InputError, match=option):
        read(table)


def test_a_blank_is_unknown_but_a_period_without_patients_is_zero():
    gap = (pl.col("period") == date(2016, 1, 1)) & (pl.col("area") == "b")
    blank = LONG.with_columns(cases=pl.when(~gap).then("cases"))
    assert read(blank).history.filter(gap)["count"].to_list() == [None]
    assert read(LONG.filter(~gap)).history.filter(gap)["count"].to_list() == [None]
    listed = read(patients(LONG.filter(~gap)), period="month")
    assert listed.history.filter(gap)["count"].to_list() == [0]


def test_patients_are_counted_by_age_and_sex():
    rows = patients(LONG)
    table = read(rows, period="month").patients
    assert table["cases"].sum() == rows.height
    teenage_girls = rows.filter(pl.col("age").is_between(10, 19), sex="F").height
    assert table.filter(age="10-19", sex="F")["cases"].item() == teenage_girls


def test_a_line_list_cut_off_in_mid_month_does_not_end_on_a_false_low():
    rows = patients(LONG).filter(pl.col("date_of_onset") < date(2017, 6, 8))
    result = read(rows, period="month")
    assert result.rows["origin"][0] == date(2017, 5, 1)
    assert noted(result, "partway through June 2017")


def test_weeks_can_be_summed_into_months_but_not_the_reverse():
    weekly = panel(weeks(80), ["a"]).with_columns(cases=10)
    assert set(read(weekly, period="month").history["count"]) == {40, 50}
    with pytest.raises(InputError, match="cannot be split"):
        read(LONG, period="week")


def test_strata_are_summed_with_a_note():
    strata = pl.concat(
        LONG.with_columns(sex=pl.lit(sex), population=people)
        for sex, people in (("F", 600), ("M", 400))
    )
    result = read(strata)
    assert result.history["count"].to_list() == (2 * EXPECTED["count"]).to_list()
    assert np.all(result.panel.population == 1000)
    assert noted(result, 'differ by "sex", are summed')


@pytest.mark.parametrize("numbered", [False, True])
def test_true_repeats_are_shown(numbered):
    table = pl.concat([LONG, LONG[5].with_columns(pl.col("cases") + 1)])
    with pytest.raises(InputError, match=r"row 6 \(.*2015-02-01, b.*row 121"):
        read(table.with_row_index("id") if numbered else table)


def test_two_places_with_one_name_are_not_summed():
    north = LONG.with_columns(province=pl.lit("North"))
    table = pl.concat([north, north.filter(area="a").with_columns(province=pl.lit("South"))])
    with pytest.raises(InputError, match='"a" in "area" names more than one place'):
        read(table, area="area")


def test_accents_keep_areas_apart():
    assert read(panel(months(30), ["Thanh Trì", "Thạnh Trị"])).panel.n_areas == 2


def test_a_negative_count_is_located():
    with pytest.raises(InputError, match=r"1 negative count.*-3, in row 8 \(2015-02-01, d"):
        read(LONG.with_columns(LONG["cases"].clone().scatter(7, -3)))


def test_only_numbers_that_vary_in_time_are_covariates():
    table = panel(months(30)).with_columns(
        population=1000 + pl.col("period").dt.year(),
        year=pl.col("period").dt.year(),
        size=pl.col("area").rank("dense") * 0.1,
    )
    assert list(read(table).panel.climate) == ["rain"]
    assert not read(table, ignore=["rain"]).panel.climate


def test_rows_of_future_weather_do_not_move_the_origin():
    table = panel(months(30)).with_columns(
        cases=pl.when(pl.col("period") < date(2017, 4, 1)).then("cases")
    )
    assert read(table).rows["origin"][0] == date(2017, 3, 1)


def test_a_wide_table_may_have_any_names():
    names = {"a": "North District", "b": "Ho Chi Minh City", "c": "Long An", "d": "^x$"}
    result = read(LONG.pivot("area", index="period").rename(names))
    assert result.rows["area"].to_list() == sorted(names.values())


@pytest.mark.parametrize("sexes", [["F", "M", "Total"], ["F", "M", "Both sexes"], ["F", "M"]])
@pytest.mark.parametrize("ages", [["0-14", "15+", "All ages"], ["0-14", "15+"]])
def test_totals_among_strata_are_not_counted_twice(sexes, ages):
    strata = pl.concat(
        LONG.with_columns(
            pl.col("cases") * (1 + (s == 2)) * (1 + (a == 2)), sex=pl.lit(sex), age=pl.lit(age)
        )
        for s, sex in enumerate(sexes)
        for a, age in enumerate(ages)
    )
    assert_frame_equal(read(strata).history, EXPECTED.with_columns(pl.col("count") * 4))


def test_an_area_that_totals_the_others_is_left_out():
    total = LONG.group_by("period").agg(pl.col("cases").sum(), area=pl.lit("Total"))
    assert_frame_equal(read(pl.concat([LONG, total], how="diagonal")).history, EXPECTED)


def test_running_totals_become_new_cases():
    running = LONG.sort("period").with_columns(pl.col("cases").cum_sum().over("area"))
    assert noted(read(running), "running totals")
    assert not noted(read(LONG), "running totals")
    history = read(running.rename({"cases": "cumulative_cases"})).history
    assert_frame_equal(history, EXPECTED.filter(pl.col("period") > pl.col("period").min()))


def test_names_that_differ_by_missing_accents_are_noted():
    result = read(panel(months(30), ["Ba Dinh", "Ba Đình"]))
    assert noted(result, '"Ba Dinh" and "Ba Đình" are two areas')


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%Y-%m-%d", "%Y-%m-%d 00:00:00"])
def test_periods_may_run_across_the_top(tmp_path, form):
    across = LONG.with_columns(pl.col("period").dt.strftime(form)).pivot("period", index="area")
    across.with_columns(Total=999).write_csv(tmp_path / "t.csv")
    assert_frame_equal(read(tmp_path / "t.csv").history, EXPECTED)


def test_months_across_the_top_are_not_areas():
    day = pl.col("period").dt
    parts = LONG.select("area", "cases", year=day.year(), month=day.strftime("%b"))
    across = parts.pivot("month", values="cases")
    assert_frame_equal(read(across).history, EXPECTED)
    assert read(across.filter(area="a").drop("area")).history["area"].unique().to_list() == ["all"]


def test_population_and_rain_in_a_wide_table_are_not_areas():
    wide = LONG.pivot("area", index="period").with_columns(population=900, rainfall=pl.col("a") / 7)
    assert_frame_equal(read(wide).history, EXPECTED)


def test_a_pandas_index_may_hold_the_time_and_area():
    frame = pd.DataFrame(LONG.to_dict(as_series=False)).set_index(["period", "area"])
    assert_frame_equal(read(frame).history, EXPECTED)
    assert_frame_equal(read(frame["cases"].unstack().rename_axis(None)).history, EXPECTED)


def test_rows_are_not_taken_for_patients_without_a_sign_of_them():
    orders = patients(LONG).select("district", date="date_of_onset", quantity="age")
    with pytest.raises(InputError, match=r'"quantity".*`count`.*period='):
        read(orders)
    assert_frame_equal(read(orders, period="month").history, EXPECTED)
