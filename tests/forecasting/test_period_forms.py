"""A clean table, written as publishers write it, gives the clean table's counts."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from rarebird import InputError
from tests.outbreaks import months, read
from tests.support import shared

AREAS = ["Alder", "Birch", "Cedar"]
SPANISH = "Enero Febrero Marzo Abril Mayo Junio Julio Agosto Septiembre Octubre Noviembre Diciembre"
MONTH_WORDS = [
    SPANISH,
    "Jan Fev Mar Abr Mai Jun Jul Ago Set Out Nov Dez",
    "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    "Январь Февраль Март Апрель Май Июнь Июль Август Сентябрь Октябрь Ноябрь Декабрь",
    "ม.ค. ก.พ. มี.ค. เม.ย. พ.ค. มิ.ย. ก.ค. ส.ค. ก.ย. ต.ค. พ.ย. ธ.ค.",
    " ".join(f"{n}月" for n in range(1, 13)),
]


def every(days, first, size):
    return [first + timedelta(days * step) for step in range(size)]


def clean(days):
    counts = np.random.default_rng(len(days)).poisson(20, len(days) * len(AREAS))
    rows = [(area, day) for area in AREAS for day in days]
    return pl.DataFrame(rows, ["area", "period"], orient="row").with_columns(cases=counts)


def written(table, **columns):
    cells = {name: [*map(write, table["period"])] for name, write in columns.items()}
    return pl.DataFrame(cells).hstack(table.drop("period"))


@pytest.fixture
def same(tmp_path):
    def check(awkward, table, **options):
        awkward.write_csv(tmp_path / "cases.csv")
        result = read(tmp_path / "cases.csv", **options)
        assert result.history.rows() == table.rows()
        return {note.kind: note for note in result.notes}

    return check


def mmwr(day):
    wednesday = day + timedelta(3)
    return wednesday.year, (wednesday.timetuple().tm_yday + 6) // 7


def seasonal(table, start, form):
    def season(day):
        year, week, _ = day.isocalendar()
        year -= week < start
        return form.format(year, year + 1, (year + 1) % 100)

    return written(table, Saison=season, week=lambda day: day.isocalendar()[1])


@pytest.mark.parametrize("form", ["{0}-{2:02}", "{0}/{2:02}", "{0}-{1}", "Temporada {0}/{1}"])
@pytest.mark.parametrize(("year", "start", "size"), [(2019, 40, 157), (2009, 27, 70)])
def test_a_season_starts_where_its_rows_do(same, form, year, start, size):
    table = clean(every(7, date.fromisocalendar(year, start, 1), size))
    assert "seasons" in same(seasonal(table, start, form), table)
    same(seasonal(table, start, form).reverse(), table, time=["week", "Saison"])


def test_seasons_out_of_order_are_placed_by_an_unfinished_one_or_refused(same):
    table = clean(every(7, date.fromisocalendar(2021, 36, 1), 130))
    awkward = seasonal(table, 36, "{0}/{1}")
    same(awkward.sample(fraction=1, shuffle=True, seed=0), table)
    same(awkward.sort("area", "Saison", "week"), table)
    with pytest.raises(InputError, match="holds seasons"):
        read(awkward.filter(pl.col("Saison") < "2023").sort("area", "Saison", "week"))


def test_months_of_a_financial_year(same):
    table = clean(months(36, "2019-04").tolist())
    year = lambda day: f"{day.year - (day.month < 4)}-{day.year - (day.month < 4) - 1999}"  # noqa: E731
    awkward = written(table, year=year, month=lambda day: f"{day:%b}")
    same(awkward, table)
    same(awkward.pivot("month", values="cases"), table)


@pytest.mark.parametrize(
    ("first", "year", "week", "options"),
    [
        (date(2013, 12, 29), "year", "week", {}),
        (date(2015, 1, 4), "iso_year", "week", {}),
        (date(2019, 12, 29), "mmwr_year", "mmwr_week", {}),
        (date(2019, 12, 29), "año", "SE", {}),
        (date(2019, 12, 29), "year", "week", {"weeks": "mmwr"}),
    ],
)
def test_mmwr_weeks_start_on_sunday(same, first, year, week, options):
    table = clean(every(7, first, 330 if first.year == 2015 else 110))
    awkward = written(table, **{year: lambda d: mmwr(d)[0], week: lambda d: mmwr(d)[1]})
    assert "mmwr-weeks" in same(awkward, table, **options)


def test_the_option_overrules_a_heading_but_not_a_week_53(same):
    table = clean(every(7, date(2015, 1, 5), 80))
    awkward = written(table, year=lambda d: d.isocalendar()[0], epiweek=lambda d: int(f"{d:%V}"))
    assert "iso-weeks" in same(awkward, table)
    same(awkward.filter(year=2016), table.filter(pl.col("period") > date(2016, 1, 1)), weeks="iso")
    with pytest.raises(InputError, match="2015 has a week 53"):
        read(awkward, weeks="mmwr")


def test_a_date_column_tells_the_week_system(same):
    table = clean(every(7, date(2021, 1, 3), 60))
    awkward = written(table, year=lambda d: mmwr(d)[0], week=lambda d: mmwr(d)[1], on=lambda d: d)
    same(awkward, table, time=["year", "week"])


def test_saturdays_end_their_weeks():
    result = read(clean(every(7, date(2021, 1, 9), 20)), horizon=1)
    assert result.rows["period"][0] == result.hubverse()["target_end_date"][0] == date(2021, 5, 29)
    assert "week ending 22 May 2021" in result.summary
    assert result.panel.calendar.week_label(0) == "2021-W01"


def test_days_are_summed_into_mmwr_weeks_on_request():
    history = read(clean(every(1, date(2021, 1, 1), 150)), weeks="mmwr").history
    assert history["period"][0] == date(2021, 1, 3)


@pytest.mark.parametrize("size", [24, 60])
@pytest.mark.parametrize("words", MONTH_WORDS)
def test_month_names_beside_years_under_any_headings(same, words, size):
    table = clean(months(size, "2019-01").tolist())
    awkward = written(table, rok=lambda d: d.year, okres=lambda d: words.split()[d.month - 1])
    same(awkward, table)
    same(awkward.pivot("okres", values="cases"), table)


@pytest.mark.parametrize(
    ("days", "label"),
    [
        (every(7, date(2020, 1, 20), 30), lambda d: f"{d.month}/{d.day}/{d:%y}"),
        (every(7, date(2020, 1, 20), 30), lambda d: f"{d:%d-%b-%y}"),
        (every(7, date(2023, 1, 1), 60), lambda d: "{}SunW{}".format(*mmwr(d))),
        (every(7, date(2023, 1, 1), 60), lambda d: "{}-SE{:02}".format(*mmwr(d))),
        (every(7, date(2023, 1, 2), 60), lambda d: f"KW {d:%V/%G}"),
        (every(7, date(2023, 1, 2), 60), lambda d: f"{d:%G年第%V周}"),
        (every(7, date(2023, 1, 2), 60), lambda d: f"{d:%G%V}"),
        (months(30).tolist(), lambda d: f"{d:%Y%m}"),
        (months(30).tolist(), lambda d: f"{d.year} {d.month}"),
        (months(30).tolist(), lambda d: f"{d:%b-%y}"),
        (months(30).tolist(), lambda d: f"Tháng {d.month}/{d.year}"),
        (months(30).tolist(), lambda d: f"{d.year} {SPANISH.split()[d.month - 1]}"),
        (months(30).tolist(), lambda d: f"{d.year + 543}-{d:%m}"),
        (months(30).tolist(), lambda d: f"15/{d:%m}/{d.year + 543}"),
        (months(180)[::12].tolist(), lambda d: str(d.year)),
    ],
)
def test_periods_as_cells_and_as_headings(same, days, label):
    table = clean(days)
    awkward = written(table, okres=label)
    same(awkward, table)
    same(awkward.pivot("okres", values="cases"), table)


@pytest.mark.parametrize("form", ["KW {}", "Semaine {}", "W{:02}", "{}"])
def test_numbered_weeks_beside_a_year_column(same, form):
    table = clean(every(7, date(2022, 1, 3), 104))
    awkward = written(table, Jahr=lambda d: d.year, Zeit=lambda d: form.format(int(f"{d:%V}")))
    same(awkward, table)
    same(awkward.pivot("Zeit", values="cases"), table)


def test_weeks_within_months_are_refused():
    table = clean(every(7, date(2021, 1, 4), 110))
    parts = {"year": lambda d: d.year, "month": lambda d: d.month, "week": lambda d: d.day // 7 + 1}
    with pytest.raises(InputError, match="within each month"):
        read(written(table, **parts))


def test_headings_from_r_and_thai_dates(same):
    table = clean(every(7, date(2024, 1, 4), 30))
    same(written(table, x=lambda d: f"X{d.month}.{d.day}.{d:%y}").pivot("x", values="cases"), table)
    same(written(table, x=lambda d: f"{d.day} {MONTH_WORDS[4].split()[d.month - 1]} 2567"), table)


def test_weeks_of_no_year_are_refused():
    wide = pl.DataFrame({"area": AREAS} | {f"KW {n}": [3, 9, 4] for n in range(1, 30)})
    with pytest.raises(InputError, match="weeks of no year"):
        read(wide)


def test_buddhist_year_columns_keep_29_february(same):
    table = clean(every(1, date(2024, 1, 1), 90))
    parts = {"year": lambda d: d.year + 543, "month": lambda d: d.month, "day": lambda d: d.day}
    assert "buddhist-years" in same(written(table, **parts), table, period="day")
    dates = written(table, date=lambda d: f"{d:%d/%m}/{d.year + 543}")
    assert "buddhist-years" in same(dates, table, period="day")


@pytest.mark.parametrize("marked_by", ["end", "column", "label"])
def test_one_grain_is_kept(same, marked_by):
    firsts = months(24, "2021-01").tolist()
    tables = {
        "year": clean(firsts[::12]),
        "month": clean(firsts),
        "week": clean(every(7, date(2021, 1, 4), 104)),
    }

    def marked(grain):
        table = tables[grain]
        if marked_by == "label":
            form = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V"}[grain]
            return written(table, period=lambda day: day.strftime(form))
        if marked_by == "column":
            return table.with_columns(res=pl.lit(f"{grain}ly"))
        length = {"year": "1y", "month": "1mo", "week": "1w"}[grain]
        end = pl.col("period").dt.offset_by(length).dt.offset_by("-1d")
        return table.with_columns(end=end).rename({"period": "start"})

    mixed = pl.concat(map(marked, tables))
    assert "72 rows by month" in same(mixed, tables["week"])["mixed-periods"]
    same(mixed, tables["month"], period="month")


def test_a_series_that_turns_weekly_is_not_weekly_throughout(same):
    weekly = clean(every(7, date(2021, 1, 4), 60))
    assert "mixed-periods" in same(
        pl.concat([clean(months(24, "2019-01").tolist()), weekly]), weekly
    )


def test_numbered_areas_are_not_periods():
    years = np.repeat(np.arange(2000, 2020), 12)
    table = pl.DataFrame({"year": years, "distretto": [*range(1, 13)] * 20, "cases": years % 7})
    assert read(table, area=["distretto"]).metrics["period"] == "year"
    codes = {str(201001 + n): np.arange(30) % (n + 3) for n in range(8)}
    assert read(pl.DataFrame({"date": months(30)} | codes)).metrics["areas"] == 8


def test_one_column_of_week_and_month_numbers_is_refused():
    numbers = {"week": [*range(1, 53), *range(1, 13)], "kind": ["weekly"] * 52 + ["monthly"] * 12}
    table = pl.DataFrame(numbers).with_columns(year=2022, cases=pl.col("week") % 5 + 3)
    with pytest.raises(InputError, match="kind=weekly"):
        read(table)


def test_numbered_climate_weeks_follow_those_of_the_cases():
    table = clean(every(7, date(2022, 1, 2), 60))
    numbered = written(table, year=lambda d: mmwr(d)[0], week=lambda d: mmwr(d)[1])
    panel = read(numbered, weeks="mmwr", climate=numbered.rename({"cases": "rain"})).panel
    assert panel.climate["rain"].tolist() == panel.counts.tolist()


@pytest.mark.parametrize(
    ("path", "size", "following"),
    [
        ("02-season-column-read-as-week/cases.csv", 156, date(2024, 9, 30)),
        ("14-excel-swapped-day-and-month/patients.xlsx", 17, date(2024, 4, 29)),
        ("19-period-headings-refused/short_years.csv", 14, date(2021, 4, 12)),
        ("19-period-headings-refused/spanish_months.csv", 24, date(2025, 1, 1)),
        ("19-period-headings-refused/sunday_weeks.csv", 40, date(2023, 10, 8)),
        ("19-period-headings-refused/years_over_months.xlsx", 24, date(2025, 1, 1)),
        ("20-mmwr-weeks-dated-as-iso/cases.csv", 73, date(2021, 5, 23)),
        ("21-buddhist-years/dates.csv", 24, date(2025, 1, 1)),
        ("21-buddhist-years/year_month.csv", 24, date(2025, 1, 1)),
    ],
)
def test_files_that_were_misdated(path, size, following):
    result = read(shared(f"cases/{path}"))
    assert (result.metrics["periods"], result.rows["period"][0]) == (size, following)


def test_the_published_flu_report_has_sunday_weeks():
    result = read(shared("data/outbreak/as_published/ILINet.csv"), count="ILITOTAL", area="REGION")
    assert result.history["period"][0] == date(2020, 9, 27)
