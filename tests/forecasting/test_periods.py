from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from rarebird import InputError
from tests.outbreaks import months, noted, read, weeks

MONTHS, WEEKS = months(30).tolist(), weeks(120).tolist()


def dated(**time):
    """Return the periods and counts read from one area whose counts are 5, 6, 7, ..."""
    size = len(next(iter(time.values())))
    result = read(pl.DataFrame(time | {"cases": range(5, size + 5)}))
    return result.history["period"].to_list(), result.history["count"].to_list()


@pytest.mark.parametrize("form", ["%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%B %Y", "%YM%m", "%Y-%m-15"])
def test_months_in_any_form(form):
    assert dated(period=[day.strftime(form) for day in MONTHS]) == (MONTHS, list(range(5, 35)))


@pytest.mark.parametrize(
    "form", ["%G-W%V", "%GW%V", "%G-%V", "%G%V", "W%V %G", "%Y%m%d", "%d/%m/%Y"]
)
def test_weeks_in_any_form(form):
    assert dated(period=[day.strftime(form) for day in WEEKS]) == (WEEKS, list(range(5, 125)))


@pytest.mark.parametrize(
    "form",
    [
        "{0}/{1}",
        "{0} to {1}",
        "{0:%d/%m/%Y} - {1:%d/%m/%Y}",
        "{0:%d.%m.%Y}-{1:%d.%m.%Y}",
        "{0}–{1}",
    ],
)
def test_a_range_is_dated_by_its_first_day(form):
    assert dated(span=[form.format(day, day + timedelta(6)) for day in WEEKS])[0] == WEEKS


@pytest.mark.parametrize("month", [lambda day: day.month, lambda day: f"{day:%B}"])
def test_year_and_month_columns(month):
    assert dated(Month=[*map(month, MONTHS)], Year=[day.year for day in MONTHS])[0] == MONTHS


def test_month_ends_quarters_and_week_endings():
    assert dated(date=months(30, "2015-02") - 1)[0] == MONTHS
    quarters = months(60)[::3].tolist()
    assert dated(period=[f"{d.year}-Q{d.month // 3 + 1}" for d in quarters])[0] == quarters
    assert dated(week_ending=weeks(120) + 6)[0] == (weeks(120) + 6).tolist()


def test_iso_week_53_is_one_period():
    year, week, _ = zip(*(day.isocalendar() for day in WEEKS), strict=True)
    assert 53 in week
    assert dated(year=year, week=week) == (WEEKS, list(range(5, 125)))


def test_years_of_52_weeks_have_no_invented_gap():
    periods, counts = dated(year=np.repeat([2019, 2020, 2021], 52), week=[*range(1, 53)] * 3)
    assert counts == list(range(5, 161))
    assert periods[104] == date(2021, 1, 4)


def test_a_week_53_that_iso_lacks_is_not_doubled():
    periods, counts = dated(year=[2014] * 53 + [2015] * 9, week=[*range(1, 54), *range(1, 10)])
    assert counts == list(range(5, 67))
    assert set(np.diff(periods)) == {timedelta(7)}


def test_iso_numbers_beside_calendar_years_keep_their_order():
    days = [date(y, 1, 1) + timedelta(weeks=w) for y in range(1992, 1997) for w in range(52)]
    numbered = dated(year=[day.year for day in days], week=[day.isocalendar()[1] for day in days])
    assert numbered == dated(date=days) == (days, list(range(5, 265)))


def test_a_weekly_date_moved_by_a_holiday_stays_in_its_week():
    days = weeks(120)
    days[[10, 50]] += [1, -1]
    assert dated(date=days)[0] == WEEKS


def test_a_missing_period_is_a_gap_and_not_a_shift():
    periods, counts = dated(date=MONTHS[:10] + MONTHS[12:])
    assert periods == MONTHS
    assert counts[9:13] == [14, None, None, 15]


def test_days_are_summed_into_whole_weeks():
    days = np.datetime64("2019-01-04") + np.arange(3 + 7 * 20 + 2)
    result = read(pl.DataFrame({"date": days, "cases": np.full(len(days), 2)}))
    assert result.history["count"].to_list() == [14] * 20
    assert noted(result, "stop partway")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*(f"2020-W{n:02}" for n in range(1, 20)), "2020-W54"], "2020-w54.* numbered 1 to 53"),
        ([*(f"2020-W{n:02}" for n in range(1, 20)), "Later"], '"later" is no period'),
        ([*MONTHS, date(2107, 1, 1)], "2107-01-01.* years from any other"),
        (list(range(20)), "is no period"),
    ],
)
def test_bad_periods_are_named(cells, message):
    with pytest.raises(InputError, match=message):
        dated(period=cells)


def test_a_zoned_midnight_stays_on_its_own_day():
    zoned = pl.Series(MONTHS).cast(pl.Datetime).dt.replace_time_zone("Asia/Bangkok")
    assert dated(date=zoned)[0] == dated(date=[f"{day}T00:00+07:00" for day in MONTHS])[0] == MONTHS
