"""Which day a table's weeks start on: ISO weeks on Monday, and MMWR weeks on Sunday."""

import re
from calendar import MONDAY, SUNDAY
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.tables import vocabulary
from rarebird.tables.encode import WEEKDAYS
from rarebird.tables.periods import WEEKDAY_MARKS
from rarebird.tables.table import Table

_SAMPLE_ROWS = 5_000
# The Americas' epidemiological week is the MMWR week.
_MMWR_TIME = re.compile(r"\b(?:cdc|epi ?week|ew|se|sem\w* epi\w*)\b")
_MMWR_COLUMNS = ("mmwr", "mmwrweek", "mmwryear", "ilitotal", "wili")
_US_STATES = (
    "alabama,alaska,arizona,arkansas,california,colorado,connecticut,delaware,florida,georgia,"
    "hawaii,idaho,illinois,indiana,iowa,kansas,kentucky,louisiana,maine,maryland,massachusetts,"
    "michigan,minnesota,mississippi,missouri,montana,nebraska,nevada,new hampshire,new jersey,"
    "new mexico,new york,north carolina,north dakota,ohio,oklahoma,oregon,pennsylvania,"
    "rhode island,south carolina,south dakota,tennessee,texas,utah,vermont,virginia,washington,"
    "west virginia,wisconsin,wyoming"
)


class WeekSystem(NamedTuple):
    """`weekday` counts from Monday as 0.

    A `firm` system stands whichever years have a week 53. A `declared` one is named by the user or
    the table, so days are summed into its weeks too.
    """

    weekday: int = MONDAY
    reason: str = ""
    firm: bool = False
    declared: bool = False

    @property
    def name(self) -> str:
        return {MONDAY: "ISO weeks", SUNDAY: "MMWR weeks"}.get(self.weekday, "numbered weeks")

    def note(self) -> Note:
        text = f"Weeks are {self.name}, which start on {WEEKDAYS[self.weekday]}"
        if self.reason:
            text += f", since {self.reason}."
        else:
            text += (
                "." if self.firm else f". For weeks from Sunday, pass {option('weeks', 'mmwr')}."
            )
        return Note(
            "mmwr-weeks" if self.weekday == SUNDAY else "iso-weeks", text, options=["weeks"]
        )


def week_system(table: Table, time: Sequence[str], given: str | None) -> WeekSystem:
    """Go by the option, then by the cells, then by the headings."""
    if given:
        return WeekSystem(SUNDAY if given == "mmwr" else MONDAY, firm=True, declared=True)
    label = "".join(table.rows[time[-1]].drop_nulls().head(1).cast(pl.String)).lower()
    for mark, weekday in WEEKDAY_MARKS.items():
        if mark in label:
            return WeekSystem(weekday, "their labels say so", firm=True)
    sample = table.values.gather_every(table.values.height // _SAMPLE_ROWS + 1)
    for dates in (column for column in sample if column.dtype == pl.Date):
        iso, mmwr = _agreement(sample, dates)
        if max(iso, mmwr) > 0.95 and abs(iso - mmwr) > 0.05:
            weekday = MONDAY if iso > mmwr else SUNDAY
            return WeekSystem(weekday, f'their numbers match "{dates.name}"', declared=True)
        if min(iso, mmwr) > 0.95 and (dates.dt.weekday() == 6).all():
            return WeekSystem(SUNDAY, f'"{dates.name}" ends them on Saturday')
    for name in time:
        if vocabulary.is_named(name, ("iso", "isoweek", "isoyear")):
            return WeekSystem(MONDAY, f'a heading is "{name}"')
    for name in sample.columns:
        words = " ".join(vocabulary.heading_words(name))
        if vocabulary.is_named(name, _MMWR_COLUMNS) or (name in time and _MMWR_TIME.search(words)):
            return WeekSystem(SUNDAY, f'a heading is "{name}"', declared=True)
    if _MMWR_TIME.search(" ".join(vocabulary.heading_words(label))):
        return WeekSystem(SUNDAY, "they are labelled as epidemiological weeks")
    for column in (column for column in sample if column.dtype == pl.String):
        states = column.drop_nulls().unique().str.to_lowercase().is_in(_US_STATES.split(","))
        if states.sum() > max(1, len(states) / 2):
            return WeekSystem(SUNDAY, f'"{column.name}" holds states of the US')
    return WeekSystem()


def ends_iso_weeks(table: Table, dates: pl.Series) -> bool:
    """Tell whether Sundays stand beside the numbers of the ISO weeks that they end."""
    if dates.dtype != pl.Date or not (dates.dt.weekday() == 7).all():
        return False
    iso, mmwr = _agreement(table.values, dates)
    return iso > 0.95 > mmwr


def _agreement(frame: pl.DataFrame, dates: pl.Series) -> tuple[float, float]:
    """Return the shares of rows in which a week column has the date's ISO and MMWR number."""
    for column in frame:
        if column.dtype.is_numeric() and vocabulary.is_only(column.name, vocabulary.WEEKS):
            wednesdays = (dates.to_physical() + 3 - dates.dt.weekday() % 7).cast(pl.Date)
            numbers = dates.dt.week(), (wednesdays.dt.ordinal_day() + 6) // 7
            same = [(column % 100 == each).drop_nulls() for each in numbers]
            iso, mmwr = (int(each.sum()) / max(len(each), 1) for each in same)
            return iso, mmwr
    return 0, 0
