"""Numbered weeks as dates, so that no week is lost, invented or doubled."""

from calendar import MONDAY, SUNDAY
from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.calendar import WEEK, Calendar, Dates
from rarebird.forecasting.reading.week_systems import WeekSystem

Week = tuple[int, int]  # (year, number)


def date_weeks(weeks: list[Week], system: WeekSystem, notes: list[Note]) -> tuple[Dates, Calendar]:
    """Date distinct weeks, which are given in the order that the file first has them."""
    weeks, from_january = _undo_new_year_labels(weeks, notes)
    long_years = {year for year, number in weeks if number == 53}
    fitting = [day for day in (MONDAY, SUNDAY) if _fits(long_years, day)]
    if system.firm and not _fits(long_years, system.weekday):
        year = min(year for year in long_years if not _fits([year], system.weekday))
        raise InputError(
            f"{year} has a week 53 in the table, but none in {system.name}. "
            f"Correct it, or leave out {option('weeks')}."
        )
    if not system.firm and (from_january or not fitting):
        text = "Weeks are counted from 1 January, since their numbers are not ISO weeks."
        notes.append(Note("weeks-from-january", text, options=["weeks"]))
        starts = [date(year, 1, 1) + timedelta(weeks=number - 1) for year, number in weeks]
        days = np.array(starts, "M8[D]")
        return days, january_calendar(days)
    if long_years and len(fitting) > 1:
        # A table that has one week 53 would have the others too.
        present = set(weeks)
        short = {y for y, n in weeks if n == 52 and (y + 1, 1) in present} - long_years
        fitting = [day for day in fitting if not any(_fits([year], day) for year in short)]
    if len(fitting) == 1 and not system.firm:
        system = WeekSystem(fitting[0], "the years with a week 53 are theirs")
    notes.append(system.note())
    weekday = system.weekday
    days = np.array([_start(week, weekday) for week in weeks], "M8[D]")
    calendar = Calendar.regular(days, WEEK, days[0])
    # Until a file has shown a week 53, a year without one is taken to be numbered 1 to 52.
    years = range(min(weeks)[0], min(long_years, default=max(weeks)[0]))
    skipped = [_start((year, 53), weekday) for year in years if _fits([year], weekday)]
    if skipped:
        text = "Years are numbered with 52 weeks, so week 1 follows week 52 with no gap."
        notes.append(Note("52-week-years", text))
    kept = ~np.isin(calendar.starts, np.array(skipped, "M8[D]"))
    return days, Calendar(calendar.starts[kept], WEEK)


def january_calendar(days: Dates) -> Calendar:
    """Cover `days` with weeks that start afresh each 1 January. Week 52 takes the spare days."""
    first, last = days.min(), days.max()
    new_years = np.arange(first.astype("M8[Y]"), last.astype("M8[Y]") + 3).astype("M8[D]")
    starts = np.union1d(new_years[:, None] + np.arange(52) * np.timedelta64(7, "D"), days)
    return Calendar(starts[starts >= first], WEEK)


def _start(week: Week, weekday: int) -> date:
    """Week 1 is the one that holds 4 January, in both the ISO and the MMWR calendar."""
    fourth = date(week[0], 1, 4)
    return fourth + timedelta(days=-((fourth.weekday() - weekday) % 7), weeks=week[1] - 1)


def _fits(long_years: Iterable[int], weekday: int) -> bool:
    return all(_start((year, 53), weekday) < _start((year + 1, 1), weekday) for year in long_years)


def _undo_new_year_labels(weeks: list[Week], notes: list[Note]) -> tuple[list[Week], bool]:
    """Correct years that run 52 (or 53), 1, 2, ...: an ISO week number beside a calendar year.

    Also tell whether the weeks now count from 1 January.
    """
    numbers: dict[int, list[int]] = {}
    for year, number in weeks:
        numbers.setdefault(year, []).append(number)
    early = {
        (year, seen[0])
        for year, seen in numbers.items()
        if len(seen) > 1 and seen[0] >= 52 and seen[1:] == list(range(1, len(seen)))
    }
    if not early:
        return weeks, False
    text = "A week 52 or 53 that comes just before week 1 of its year is read as New Year's."
    notes.append(Note("new-year-week", text))
    if any(len(seen) > 52 for seen in numbers.values()):
        return [(week[0] - (week in early), week[1]) for week in weeks], False
    shifted = {year for year, _ in early}
    return [
        (year, numbers[year].index(number) + 1 if year in shifted else number)
        for year, number in weeks
    ], True
