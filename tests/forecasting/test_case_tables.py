"""A clean table of counts, written as publishers write one, gives the clean result."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rarebird import InputError
from rarebird.forecasting.reading.sums import find_sums
from tests.outbreaks import months, read, weeks

MONDAY = date(2023, 1, 2)


def days(count):
    return np.datetime64(MONDAY) + np.arange(count)


def long(periods, counts, names=None):
    names = names or [f"area {at:02}" for at in range(counts.shape[1])]
    columns = {"date": np.repeat(periods, len(names)), "district": names * len(periods)}
    return pl.DataFrame(columns | {"cases": counts.ravel()})


def draw(rng, n_periods, *shape, mean=20):
    season = np.exp(0.7 * np.sin(np.arange(n_periods) / 5)).reshape(-1, *[1] * len(shape))
    return rng.poisson(mean * season * rng.uniform(0.5, 2, shape))


def counts_of(source, **options):
    return read(source, **options).panel.observed()


def kinds(result):
    return {note.kind: note.level for note in result.notes}


def stratified(periods, strata, heading):
    return pl.concat(
        long(periods, counts).with_columns(pl.lit(label).alias(heading))
        for label, counts in strata.items()
    )


@pytest.mark.parametrize("unknown", [0, 0.06])
@pytest.mark.parametrize(
    ("heading", "total", "n_periods", "n_areas"),
    [("Gruppe", "Insgesamt", 14, 3), ("grupo", "Ambos", 60, 2), ("x", "_T", 200, 30)],
)
def test_a_total_stratum_is_found_under_any_name(heading, total, n_periods, n_areas, unknown):
    rng = np.random.default_rng(n_periods)
    parts = draw(rng, n_periods, n_areas, 3)
    whole = parts.sum(axis=2) + rng.poisson(unknown * parts.sum(axis=2))
    strata = {total: whole} | {label: parts[..., at] for at, label in enumerate("pqr")}
    table = stratified(weeks(n_periods), strata, heading).sample(fraction=1, shuffle=True, seed=0)
    assert np.array_equal(counts_of(table), whole)


def test_totals_by_age_sex_and_area_at_once():
    parts = draw(np.random.default_rng(0), 30, 4, 2, 4)
    cube = np.concatenate([parts, parts.sum(axis=1, keepdims=True)], axis=1)
    ages = {"00-04": [0], "05-14": [1], "15-59": [2], "60+": [3], "00-14": [0, 1], "Alle": range(4)}
    table = pl.concat(
        long(weeks(30), cube[:, :, sexes][..., list(bands)].sum(axis=(2, 3)), [*"abcd", "Bund"])
        .with_columns(Gruppe=pl.lit(age), G=pl.lit(sex))
        .rename({"district": "Bundesland", "cases": "Fallzahl"})
        for age, bands in ages.items()
        for sex, sexes in {"m": [0], "w": [1], "zusammen": [0, 1]}.items()
    )
    assert np.array_equal(counts_of(table), parts.sum(axis=(2, 3)))


def test_nested_bands_count_once_and_crossing_bands_are_refused():
    a, b, c = draw(np.random.default_rng(1), 30, 3, 3).transpose(2, 0, 1)
    nested = {"0-14": a + b, "0-4": a, "15+": c}
    assert np.array_equal(counts_of(stratified(weeks(30), nested, "edad")), a + b + c)
    crossing = stratified(weeks(30), {"0-17": a + b, "15+": b + c}, "edad")
    with pytest.raises(InputError, match=r'"0-17" and "15\+".*overlap'):
        read(crossing)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("n_periods", "n_regions"), [(16, 2), (40, 4), (150, 10)])
def test_regions_and_a_nation_beside_their_states(n_periods, n_regions, wide):
    rng = np.random.default_rng(n_regions)
    states = draw(rng, n_periods, 4 * n_regions)
    regions = states.reshape(n_periods, n_regions, 4).sum(axis=2)
    counts = np.column_stack([states, regions, states.sum(axis=1)])
    order = rng.permutation(counts.shape[1])
    table = long(weeks(n_periods), counts[:, order], [f"area {at:02}" for at in order])
    assert np.array_equal(
        counts_of(table.pivot("district", index="date") if wide else table), states
    )


@pytest.mark.parametrize("running", [False, True])
def test_a_capital_as_large_as_the_rest_is_no_total(running):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        season = np.exp(np.sin(np.arange(rng.integers(8, 80)) / 4))[:, None]
        counts = rng.poisson(rng.choice([0.5, 5, 200]) * season * [1, 2, 3, 6.2]).astype(float)
        assert not find_sums(counts.cumsum(axis=0) if running else counts)


def test_the_column_that_sums_the_others_is_the_count():
    parts = draw(np.random.default_rng(0), 30, 3, 2)
    table = long(weeks(30), parts.sum(axis=2)).rename({"cases": "ensemble"})
    table = table.with_columns(hommes=parts[..., 0].ravel(), femmes=parts[..., 1].ravel())
    assert np.array_equal(counts_of(table), parts.sum(axis=2))


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("n_weeks", "n_areas", "mean"), [(14, 2, 3), (40, 5, 0.3), (90, 12, 400)])
@pytest.mark.parametrize("daily", [False, True])
def test_running_totals_are_differenced(daily, n_weeks, n_areas, mean, wide):
    new = draw(np.random.default_rng(n_weeks), 7 * n_weeks, n_areas, mean=mean)
    totals = new.cumsum(axis=0) + 50
    totals[23, 0] = totals[22, 0] - 1
    table = long(days(len(new)), totals) if daily else long(weeks(n_weeks), totals[6::7])
    found = counts_of(table.pivot("district", index="date") if wide else table)
    expected = new.reshape(n_weeks, 7, -1).sum(axis=1)[1:]
    known = np.isfinite(found)
    assert np.array_equal(found[known], expected[known]) and (~known).sum() <= 1


@pytest.mark.parametrize(("periods", "first"), [(months(40), 0), (weeks(130), 0), (weeks(130), 39)])
def test_totals_may_restart_each_year_or_season(periods, first):
    new = draw(np.random.default_rng(0), len(periods), 3)
    year = (periods - 7 * first).astype("M8[Y]").astype(int)
    table = long(periods, new).with_columns(
        pl.col("cases").cum_sum().over("district", pl.Series(year.repeat(3)))
    )
    assert np.array_equal(counts_of(table), new[1:])


def test_running_totals_of_weekdays_only():
    new = draw(np.random.default_rng(0), 140, 3) * (np.arange(140) % 7 < 5)[:, None]
    table = long(days(140), new.cumsum(axis=0)).filter(pl.col("date").dt.weekday() < 6)
    assert np.array_equal(counts_of(table), new.reshape(20, 7, 3).sum(axis=1)[1:])


@pytest.mark.parametrize("seed", range(12))
def test_a_young_epidemic_is_never_differenced_unasked(seed):
    rng = np.random.default_rng(seed)
    n_weeks = rng.integers(12, 30)
    new = rng.poisson(rng.uniform(2, 40, 3) * rng.uniform(1.1, 1.4) ** np.arange(n_weeks)[:, None])
    table = long(weeks(n_weeks), new)
    try:
        found = counts_of(table)
    except InputError as error:
        assert "cumulative=False" in str(error)
        found = counts_of(table, cumulative=False)
    assert np.array_equal(found, new)
    assert np.array_equal(counts_of(long(weeks(n_weeks), new.cumsum(0)), cumulative=True), new[1:])


def test_a_heading_that_the_cells_contradict_is_asked_about():
    table = long(weeks(40), draw(np.random.default_rng(0), 40, 3)).rename({"cases": "cum_cases"})
    with pytest.raises(InputError, match="cumulative=False"):
        read(table)


@pytest.mark.parametrize(("label", "below"), [("<5", 5), ("≤ 4", 5), ("<10", 10), ("0-4", 5)])
@pytest.mark.parametrize("mean", [0.9, 3])
def test_suppressed_counts_stay_in_their_range(tmp_path, label, below, mean):
    true = np.random.default_rng(0).poisson(mean * below, (200, 3))
    table = long(weeks(200), np.where(true < below, label, true.astype(str)))
    table.write_csv(tmp_path / "t.csv")
    found = counts_of(tmp_path / "t.csv")
    assert np.array_equal(found[true >= below], true[true >= below])
    assert (found[true < below] < below).all()
    assert found.mean() == pytest.approx(true.mean(), rel=0.08)


def test_absent_days_are_unknown_unless_the_user_says_otherwise():
    table = long(days(98), draw(np.random.default_rng(0), 98, 3, mean=40))
    late = (pl.col("district") == "area 00") & (pl.col("date") > MONDAY + timedelta(91))
    result = read(table.filter(~late))
    assert_frame_equal(result.rows, read(table.with_columns(pl.when(~late).then("cases"))).rows)
    assert kinds(result)["unknown-counts"] == "warning"
    assert counts_of(table.filter(~late), absent="zero")[-1, 0] == table["cases"][91 * 3]


@pytest.mark.parametrize("periods", [days(140), weeks(60), months(30)])
def test_without_any_zero_an_absent_row_is_zero(periods):
    counts = draw(np.random.default_rng(0), len(periods), 4, mean=1.5)
    counts[[0, -1], 0] = 2
    table = long(periods, counts)
    assert np.array_equal(counts_of(table.filter(pl.col("cases") > 0)), counts_of(table))
    if len(periods) < 100:
        unknown = counts_of(table.filter(pl.col("cases") > 0), absent="unknown")
        assert np.array_equal(np.isnan(unknown), counts == 0)


@pytest.mark.parametrize(
    ("heading", "labels"),
    [("disease", ["A", "B"]), ("x", ["Masern", "Mumps"]), ("疾病", ["麻疹", "百日咳"])],
)
def test_diseases_are_asked_about_then_forecast_apart_or_summed(heading, labels, tmp_path):
    both = draw(np.random.default_rng(0), 40, 3, 2)
    table = stratified(weeks(40), {labels[0]: both[..., 0], labels[1]: both[..., 1]}, heading)
    with pytest.raises(InputError, match=f'by="{heading}"'):
        read(table)
    assert np.array_equal(counts_of(table, sum_rows=True), both.sum(axis=2))
    result = read(table, by=heading, backtest=3, out=tmp_path / "hub.csv", format="hubverse")
    for at, label in enumerate(labels):
        alone = read(long(weeks(40), both[..., at]), backtest=3)
        for name in ("rows", "backtest", "history"):
            own = getattr(result, name).filter(pl.col(heading) == label).drop(heading)
            assert_frame_equal(own, getattr(alone, name))
    targets = pl.read_csv(tmp_path / "hub.csv")["target"]
    assert set(targets) == {f"inc case {label}" for label in labels}


def test_unlabelled_repeats_are_summed_on_request():
    both = draw(np.random.default_rng(0), 40, 3, 2)
    table = pl.concat(long(weeks(40), both[..., at]) for at in range(2))
    with pytest.raises(InputError, match="sum_rows=True"):
        read(table)
    assert np.array_equal(counts_of(table, sum_rows=True), both.sum(axis=2))


@pytest.mark.parametrize(
    "column",
    [
        (pl.col("cases") / 7).alias("Wert"),
        pl.col("cases").alias("cases_per_100k"),
        (pl.col("district").rank("dense") * 1000).alias("Einwohner"),
    ],
)
def test_a_rate_or_population_is_not_the_count(column):
    table = long(weeks(40), draw(np.random.default_rng(0), 40, 3)).with_columns(column)
    with pytest.raises(InputError, match="no evident count"):
        read(table.drop("cases"))
    renamed = table.rename({"cases": "Anzahl"})
    assert counts_of(renamed).sum() == table["cases"].sum()


def line_list(n_rows, places, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "ref": [f"p{number:x}" for number in rng.permutation(n_rows) + 4096],
            "onset": days(140)[rng.integers(140, size=n_rows)],
            "clinic": rng.choice(places, n_rows),
            "age": rng.integers(90, size=n_rows),
        }
    )


@pytest.mark.parametrize("n_rows", [150, 5000])
def test_a_key_with_repeats_is_not_the_area(n_rows):
    rows = line_list(n_rows, ["Harbour", "North", "South"])
    assert read(pl.concat([rows, rows.head(2)])).panel.names == ["Harbour", "North", "South"]


@pytest.mark.parametrize("shift", [365, 170, -365])
@pytest.mark.parametrize("n_rows", [150, 3000])
def test_a_mistyped_onset_does_not_move_the_origin(n_rows, shift):
    rows = line_list(n_rows, ["a", "b", "c"])
    stray = rows.sort("onset")[n_rows // 2].with_columns(
        pl.col("onset") + timedelta(shift), ref=pl.lit("q")
    )
    result = read(pl.concat([rows, stray]))
    assert_frame_equal(result.rows, read(rows).rows)
    assert kinds(result)["stray-dates"] == "warning"
    assert counts_of(pl.concat([rows, stray]), absent="zero").sum() == n_rows + 1


def test_a_disease_with_no_recent_patient_has_zeros_up_to_the_end():
    rows = line_list(900, ["a", "b"])
    early = (pl.col("onset") < MONDAY + timedelta(70)) & (pl.col("age") < 30)
    rows = rows.with_columns(dx=pl.when(early).then(pl.lit("measles")).otherwise(pl.lit("dengue")))
    with pytest.raises(InputError, match='by="dx"'):
        read(rows)
    result = read(rows, by="dx")
    assert result.rows["origin"].n_unique() == 1
    assert not result.parts["measles"].panel.counts[-10:].any()


def test_one_name_in_two_cities_is_two_areas():
    places = ["X/East", "X/Port", "X/Hill", "Y/East", "Y/Lake"]
    parts = pl.col("clinic").str.split("/").list
    rows = line_list(600, places).with_columns(city=parts.first(), district=parts.last())
    expected = ["East (X)", "East (Y)", "Hill", "Lake", "Port"]
    for area in ("district", ["city", "district"], "district,city"):
        assert read(rows.drop("clinic"), area=area).panel.names == expected
    table = rows.group_by("city", "district", date=pl.col("onset").dt.truncate("1w")).len("cases")
    assert read(table, area=["city", "district"]).panel.names == expected


def test_states_are_found_among_a_thousand_counties():
    counties = draw(np.random.default_rng(0), 30, 1000)
    counts = np.column_stack([counties, counties.reshape(30, 20, 50).sum(2), counties.sum(1)])
    table = long(weeks(30), counts, [f"a{at:04}" for at in range(1021)])
    assert np.array_equal(counts_of(table.sample(fraction=1, shuffle=True, seed=0)), counties)


def test_a_lone_area_that_includes_two_others_keeps_its_forecast():
    counts = draw(np.random.default_rng(0), 60, 12)
    result = read(long(weeks(60), np.column_stack([counts, counts[:, :2].sum(axis=1)])))
    assert (result.panel.n_areas, kinds(result)["overlapping-areas"]) == (13, "warning")


def test_daily_counts_by_age_are_not_patients():
    counts = draw(np.random.default_rng(0), 84, 3, 2)
    table = stratified(days(84), {"0-14": counts[..., 0], "15+": counts[..., 1]}, "age_group")
    expected = counts.reshape(12, 7, 3, 2).sum(axis=(1, 3))
    assert np.array_equal(counts_of(table.rename({"cases": "Anzahl"})), expected)


def test_suppressed_counts_may_be_wide_or_pivoted():
    true = draw(np.random.default_rng(0), 40, 3, mean=8)
    table = long(weeks(40), np.where(true < 5, "<5", true.astype(str)))
    for shaped in (table.pivot("district", index="date"), table.pivot("date", index="district")):
        result = read(shaped)
        assert np.array_equal(result.panel.counts, counts_of(table))
        assert "stray-cells" not in kinds(result)


@pytest.mark.parametrize("nothing", ["", "-"])
@pytest.mark.parametrize("across", ["date", "district", None])
def test_a_pivot_tables_blanks_are_zeros(tmp_path, across, nothing):
    counts = draw(np.random.default_rng(0), 40, 3, mean=1)
    counts[[0, -1], 0], counts[7] = 1, 0
    table = long(weeks(40), counts).with_columns(pl.col("cases").cast(str).replace("0", nothing))
    (table.pivot(across, values="cases") if across else table).write_csv(tmp_path / "t.csv")
    assert np.array_equal(counts_of(tmp_path / "t.csv"), counts)
    assert np.isnan(counts_of(tmp_path / "t.csv", absent="unknown")[counts == 0]).all()


def test_names_are_shown_under_any_heading():
    table = long(weeks(30), draw(np.random.default_rng(0), 30, 3), ["1", "2", "3"])
    named = table.with_columns(denominazione=pl.Series(["Nord", "Sud", "Est"] * 30))
    assert read(named).panel.labels == ["Nord", "Sud", "Est"]


def test_an_area_that_reports_only_by_month_is_named():
    rows = [(f"2023v{week:02}", area, 20 + week % 7) for week in range(1, 53) for area in "ab"]
    rows += [(f"2023-M{month:02}", "Ovest", 80) for month in range(1, 13)]
    result = read(pl.DataFrame(rows, ["period", "district", "cases"], orient="row"))
    assert '"Ovest"' in next(note for note in result.notes if note.kind == "mixed-periods")
