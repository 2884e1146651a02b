"""Reading a table's time columns: dates, `1998-01`, `2020-W53`, ranges, or a year and a number."""

import re
from calendar import SATURDAY, SUNDAY
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.calendar import DAY, MONTH, STEPS, WEEK, Calendar, Dates, Step
from rarebird.forecasting.reading.seasons import calendar_years, holds_seasons
from rarebird.forecasting.reading.week_systems import WeekSystem, ends_iso_weeks, week_system
from rarebird.forecasting.reading.weeks import date_weeks, january_calendar
from rarebird.tables.options import ReadOptions
from rarebird.tables.periods import (
    ANY_YEAR,
    BUDDHIST_OFFSET,
    BUDDHIST_YEAR,
    common_era,
    parse_part,
    parse_period,
    parse_season,
)
from rarebird.tables.read import load_table
from rarebird.tables.table import Table
from rarebird.tables.text import MISSING_QUANTITY
from rarebird.tables.vocabulary import END, MONTHS, QUARTERS, START, WEEK_INITIALS, WEEKS, is_named

_RANGE = re.compile(r"(.{6,}?)(?:\s+(?:-|to)\s+|\s*(?:–|—|--|\.\.|~)\s*)(.{6,})")
_TIGHT_RANGE = re.compile(r"(.{8,10})[-/_](.{8,10})")
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?([-/.])\d\d?\1(?:\d\d){1,2}")
_NAMED_DAY = re.compile(r"(?:(\d\d?)[- ])?([^\W\d]{3,10})\.?[- ](?:\d\d?, )?(?:\d\d){1,2}")
_BUDDHIST = Note("buddhist-years", f"Years are Buddhist, so {BUDDHIST_OFFSET} is taken off each.")
_FORMS = "Use dates, 1998-01, 2020-W53, a range of dates, or a year and a month or week column."


@dataclass(frozen=True)
class Periods:
    """The table's own calendar, and each row's place in it: -1 where the time is blank."""

    calendar: Calendar
    index: Ints

    @property
    def dated(self) -> Bools:
        return self.index >= 0


@dataclass(frozen=True)
class _TimeColumn:
    """The distinct values of the time columns, in order of first appearance."""

    table: str
    name: str
    values: pl.Series
    date_order: str | None
    system: WeekSystem
    ending: bool

    def refuse(self, value: object, problem: str) -> NoReturn:
        raise InputError(f'{self.table}, column "{self.name}": "{value}" {problem}')


def read_periods(
    table: Table,
    time: Sequence[str],
    date_order: str | None,
    notes: list[Note],
    weeks: str | None = None,
    beside: Calendar | None = None,
) -> Periods:
    """Read one time column, or year and week, year and quarter, or year, month and perhaps day.

    Weeks that give no sign of their own system follow the calendar `beside`.
    """
    cells = _time_cells(table, time, notes)
    distinct = cells.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        raise InputError(
            f'{table.name}, column "{time[0]}" is empty. Name another with {option("time")}.'
        )
    name, system = '" and "'.join(time), week_system(table, time, weeks)
    sundays = beside and beside.step == WEEK and beside.starts[0].item().weekday() == SUNDAY
    if system == WeekSystem() and sundays:
        system = WeekSystem(SUNDAY, "the cases' weeks do")
    ending = is_named(name, END) or ends_iso_weeks(table, cells)
    column = _TimeColumn(table.name, name, distinct, date_order, system, ending)
    days, calendar = _read_distinct(column, notes)
    if calendar.step == DAY and system.declared:
        calendar = replace(calendar, week_start=system.weekday)
    _refuse_outlying_dates(column, days)
    index = cells.replace_strict(distinct, pl.Series(calendar.locate(days)), default=-1)
    return Periods(calendar, index.to_numpy().astype(np.int64))


def reads_as_periods(cells: pl.Series) -> bool:
    """Tell whether a column holds dates, or text in one of the forms of a period."""
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    sample = cells.drop_nulls().head(20).str.strip_chars().str.to_lowercase().to_list()
    # Yearly rows may be mixed in, but years alone are left for a month or week column to complete.
    dated = [text for text in sample if not re.fullmatch(ANY_YEAR, text)]
    if sample and not dated:
        dated = cells.filter(~cells.str.contains(r"^\s*\d*\s*$")).head(20).to_list()
    return bool(dated) and all(map(is_period, dated))


def is_period(text: str) -> bool:
    """Tell whether text is a day, a range of days or a numbered period. Digits alone are not."""
    named = _NAMED_DAY.fullmatch(text)
    if _DAY.fullmatch(text) or (named and parse_part(named[2])):
        return True
    return bool(re.search(r"\d{4}\D|\D\d{4}", text) and (parse_period(text) or _ends(text)))


def _time_cells(table: Table, time: Sequence[str], notes: list[Note]) -> pl.Series:
    typed = table.values[time[0]]
    if len(time) == 1 and typed.dtype in (pl.Date, pl.Datetime):
        # As a date, 2020-05 can only be May, but in a column that goes on to 2020-52 it is a week.
        first = table.rows[time[0]][typed.is_not_null().arg_max() or 0]
        if not (isinstance(first, str) and parse_period(first)):
            return _local_days(table.rows[time[0]], typed)
    texts = [as_typed(table.rows[name]) for name in time]
    if len(time) == 1:
        return texts[0]
    labels = texts[1].drop_nulls().unique().to_list()
    parts = {label: part for label in labels if (part := parse_part(label))}
    numbers = texts[1].replace_strict(
        {label: part[0] for label, part in parts.items()}, default=None, return_dtype=pl.Int64
    )
    if holds_seasons(texts[0]):
        texts[0] = calendar_years(table.name, time, texts[0], numbers, notes).cast(pl.String)
    if len(time) == 3:
        years = {
            y: str(common_era(int(y))) for y in texts[0].drop_nulls().unique() if y.isdecimal()
        }
        if any(year != common for year, common in years.items()):
            notes.append(_BUDDHIST)
        month = numbers.cast(pl.String).fill_null(texts[1]).str.zfill(2)
        return texts[0].replace(years) + "-" + month + "-" + texts[2].str.zfill(2)
    unit = _unit(time[1], max((number for number, _ in parts.values()), default=0))
    bare = [label for label in labels if label not in parts or parts[label][1] is None]
    spelled = {label: re.sub(r"^\D*(\d+)$", unit + r"\1", label) for label in bare}
    return texts[0] + " " + texts[1].replace(spelled)


def _unit(heading: str, highest: int) -> str:
    for unit, words in (("w", (*WEEKS, *WEEK_INITIALS)), ("q", QUARTERS), ("m", MONTHS)):
        if is_named(heading, words):
            return unit
    return "w" if highest > 13 else "m"


def _local_days(shown: pl.Series, typed: pl.Series) -> pl.Series:
    """Take the day that the table shows: in UTC, midnight on 1 May in Hanoi is still April."""
    if shown.dtype == pl.Datetime:
        return shown.dt.date()
    if shown.dtype == pl.String and typed.dtype == pl.Datetime:
        local = shown.str.strip_chars().str.head(10).str.to_date("%Y-%m-%d", strict=False)
        return local.zip_with((local.dt.year() < 2400).fill_null(False), typed.cast(pl.Date))
    return typed.cast(pl.Date)


def as_typed(cells: pl.Series) -> pl.Series:
    text = cells.alias("").cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.str.strip_suffix(".0").set(text.is_in(MISSING_QUANTITY).fill_null(False), None)


def _read_distinct(column: _TimeColumn, notes: list[Note]) -> tuple[Dates, Calendar]:
    if column.values.dtype == pl.Date:
        dates = column.values
        if (dates.dt.year() >= 2400).all():
            notes.append(_BUDDHIST)
            dates = dates.dt.offset_by(f"-{BUDDHIST_OFFSET}y")
        days = dates.to_numpy()
    else:
        noted = any(note.kind == _BUDDHIST.kind for note in notes)
        if not noted and column.values.str.contains(rf"^{BUDDHIST_YEAR}|\D{BUDDHIST_YEAR}$").all():
            notes.append(_BUDDHIST)
        if parse_period(column.values[0]):
            return _read_numbered(column, notes)
        days = _read_dates(column)
    days, calendar = _calendar_of(days)
    ranges = column.values.dtype == pl.String and _ends(column.values[0])
    if calendar.step.days <= 1 or ranges or not _are_last_days(column, days, calendar):
        return days, calendar
    text = f'"{column.name}" is read as each {calendar.step.noun}\'s last day.'
    notes.append(Note("period-end-dates", text))
    days, calendar = _calendar_of(days - np.timedelta64(calendar.step.days - 1, "D"))
    return days, replace(calendar, dated_by_end=True)


def _are_last_days(column: _TimeColumn, days: Dates, calendar: Calendar) -> bool:
    """Saturday ends an MMWR week and Sunday an ISO week, whatever the heading leaves unsaid."""
    if column.ending or calendar.step != WEEK or is_named(column.name, START):
        return column.ending
    weekdays = set(((days.astype(np.int64) + 3) % 7).tolist())
    iso = column.system.firm and column.system.weekday != SUNDAY
    return weekdays == {SUNDAY if iso else SATURDAY}


def _read_numbered(column: _TimeColumn, notes: list[Note]) -> tuple[Dates, Calendar]:
    texts = column.values.to_list()
    found = [parse_period(text) or column.refuse(text, f"is no period. {_FORMS}") for text in texts]
    years, numbers = [each.year for each in found], [each.number for each in found]
    for text, each in zip(texts, found, strict=True):
        if each.unit and found[0].unit and each.unit != found[0].unit:
            column.refuse(text, f'is a {each.unit}, but "{texts[0]}" is a {found[0].unit}.')
    if all(parse_season(text) for text in texts) and len(texts) > 1:
        column.refuse(texts[0], f"is a season. Name its week or month too, with {option('time')}.")
    step = STEPS.get(found[0].unit or "")
    if step is None:
        weekly = is_named(column.name, WEEKS) or sum(number > 12 for number in numbers) > 2
        step = WEEK if weekly and not is_named(column.name, MONTHS) else MONTH
    most = 53 if step == WEEK else int(step.per_year)
    for text, number in zip(texts, numbers, strict=True):
        if not 1 <= number <= most:
            column.refuse(text, f"is no {step.noun}: they are numbered 1 to {most}.")
    if step == WEEK:
        if max(numbers) <= 2 < len(numbers):
            column.refuse(texts[0], f"may be half a year. {_FORMS}")
        return date_weeks(list(zip(years, numbers, strict=True)), column.system, notes)
    months = (np.array(years) - 1970) * 12 + (np.array(numbers) - 1) * step.months
    days = months.astype("M8[M]").astype("M8[D]")
    return _calendar_of(days) if step == MONTH else (days, Calendar.regular(days, step))


def _ends(text: str) -> tuple[str, ...] | None:
    if found := _RANGE.fullmatch(text):
        return found.groups()
    middle = len(text) // 2
    tight = _TIGHT_RANGE.fullmatch(text) and text[middle] in "-/_"
    return (text[:middle], text[middle + 1 :]) if tight else None


def _read_dates(column: _TimeColumn) -> Dates:
    """Read dates and ranges. Both ends are read together, since either may settle day and month."""
    texts = column.values.to_list()
    ends = [_ends(text) or (text, text) for text in texts]
    cells = pl.Series(column.name, [end[side] for side in (0, 1) for end in ends])
    cells = cells.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    typed = load_table(
        cells.to_frame(), ReadOptions(keep_totals=True, date_order=column.date_order)
    ).values.to_series()
    if typed.dtype not in (pl.Date, pl.Datetime):
        typed = cells.str.to_date("%Y-%m-%d", strict=False)
    days = typed.cast(pl.Date).head(len(texts))
    if days.has_nulls():
        column.refuse(texts[days.is_null().arg_true()[0]], f"is no period. {_FORMS}")
    return days.to_numpy()


def _calendar_of(days: Dates) -> tuple[Dates, Calendar]:
    """Find the step that the dates keep to, and return a day inside each one's period."""
    ordered = np.unique(days)
    gaps = np.diff(ordered).astype(np.int64)
    usual = int(np.bincount(gaps).argmax()) if len(gaps) else 1
    months = ordered.astype("M8[M]").astype(np.int64)
    if usual >= 28 and (gaps % 7).any() and np.diff(months).all():
        length = int(np.gcd.reduce([12, *np.diff(months)]))
        return days, Calendar.regular(days, Step(months=length))
    if usual == 7 and (gaps % 7).any():
        if not ((ordered - ordered.astype("M8[Y]")).astype(np.int64) % 7).any():
            return days, january_calendar(days)
        if gaps.min() >= 4:
            return _snapped_to_weeks(days)
    length = int(np.gcd.reduce(gaps)) if len(gaps) else 1
    return days, Calendar.regular(days, Step(days=length) if length >= 7 else DAY, ordered[0])


def _snapped_to_weeks(days: Dates) -> tuple[Dates, Calendar]:
    """Move weekly dates that a holiday shifted to the nearest usual weekday."""
    ordinals = days.astype(np.int64)
    weekday = np.bincount(ordinals % 7).argmax()
    snapped = (ordinals - ((ordinals - weekday + 3) % 7 - 3)).astype("M8[D]")
    return snapped, Calendar.regular(snapped, WEEK, snapped[0])


def _refuse_outlying_dates(column: _TimeColumn, days: Dates) -> None:
    """One mistyped year would otherwise become the forecast's origin, or decades of zeros."""
    ordered = np.unique(days)
    gaps = np.diff(ordered).astype(np.int64)
    if len(gaps) < 12:
        return
    for end in (0, -1):
        if gaps[end] > max(3 * 365, 5 * np.sort(gaps)[-3]):
            stray = column.values[int(np.flatnonzero(days == ordered[end])[0])]
            years = gaps[end] // 365
            column.refuse(stray, f"is {years} years from any other date. Correct or remove it.")
