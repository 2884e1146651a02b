import polars as pl
import pytest

from tests.outbreaks import months, panel, read

TABLE = panel(months(36))
GERMAN = ["Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September"]
GERMAN += ["Oktober", "November", "Dezember"]


@pytest.mark.parametrize("pivoted", [False, True])
def test_month_names_are_periods_in_the_languages_that_dates_are(pivoted, tmp_path):
    names = [f"{GERMAN[day.month - 1]} {day.year}" for day in TABLE["period"]]
    table = TABLE.drop("rain").with_columns(period=pl.Series(names))
    (table.pivot("period", index="area") if pivoted else table).write_csv(tmp_path / "cases.csv")
    assert read(tmp_path / "cases.csv").history.equals(read(TABLE).history)


def test_only_gaps_in_the_latest_period_are_a_warning():
    (late,) = [note for note in read(TABLE.head(-3)).notes if note.is_warning]
    assert late.startswith("Only 1 of 4 areas reported for December 2017.")
    old = read(TABLE.filter(pl.row_index() != 9)).notes
    assert [note.level for note in old if note.kind == late.kind] == ["info"]


def test_notes_on_roles_that_forecasts_do_not_use_are_dropped():
    table = TABLE.with_columns(id=pl.format("R{}", pl.row_index()))
    assert {note.kind for note in read(table).notes} == {"columns-guessed", "covariates"}
