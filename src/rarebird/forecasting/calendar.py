"""The periods that a panel is counted in."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Ints
from rarebird.core.limits import MAX_HORIZON

Dates = NDArray[np.datetime64]

YEAR_DAYS = 365.2425
MONDAY = np.datetime64("1970-01-05")


class Step(NamedTuple):
    """The length of a period, in days or in calendar months."""

    days: int = 0
    months: int = 0

    @property
    def per_year(self) -> float:
        return 12 / self.months if self.months else YEAR_DAYS / self.days

    @property
    def noun(self) -> str:
        return _NOUNS.get(self, "period")

    def spanning(self, days: float) -> int:
        """Return how many whole periods fit in `days`."""
        return int(days * self.per_year / YEAR_DAYS)


DAY, WEEK, MONTH = Step(days=1), Step(days=7), Step(months=1)
QUARTER, YEAR = Step(months=3), Step(months=12)
_NOUNS = {DAY: "day", WEEK: "week", Step(14): "fortnight", MONTH: "month"}
_NOUNS |= {QUARTER: "quarter", YEAR: "year"}
STEPS = {noun: step for step, noun in _NOUNS.items()}


@dataclass(frozen=True)
class Calendar:
    """`starts` holds each period's first day, and runs on past the data by the longest horizon.

    `dated_by_end` says that the table dates a period by its last day. `week_start` is the weekday
    on which days are to be summed into weeks; Monday is 0.
    """

    starts: Dates
    step: Step
    dated_by_end: bool = False
    week_start: int = 0

    @property
    def dates(self) -> Dates:
        """Return the day that stands for each period in outputs, as it does in the table."""
        return self.last_days() if self.dated_by_end else self.starts

    @classmethod
    def regular(cls, days: Dates, step: Step, anchor: np.datetime64 = MONDAY) -> Self:
        """Cover `days` with periods of equal length. Periods of days line up with `anchor`."""
        if step.months:
            unit, length, phase = "M", step.months, 0
        else:
            unit, length, phase = "D", step.days, int(anchor.astype(np.int64))
        first, last = np.array([days.min(), days.max()], f"M8[{unit}]").astype(np.int64)
        first -= (first - phase) % length
        ordinals = np.arange(first, last + (MAX_HORIZON + 2) * length, length)
        return cls(ordinals.astype(f"M8[{unit}]").astype("M8[D]"), step)

    def locate(self, days: Dates) -> Ints:
        """Return the period that holds each day, or -1 for a day before the first."""
        return np.searchsorted(self.starts, days, side="right") - 1

    def last_days(self) -> Dates:
        """Return the last day of each period but the final one."""
        return self.starts[1:] - np.timedelta64(1, "D")

    def since(self, period: int) -> "Calendar":
        return replace(self, starts=self.starts[period:])

    def label(self, period: int) -> str:
        """Name a period in a sentence: "May 2021", or "the week of 3 May 2021"."""
        start = self.starts[period].item()
        if self.step == MONTH:
            return f"{start:%B %Y}"
        if self.step == YEAR:
            return str(start.year)
        if self.step == QUARTER:
            return f"Q{(start.month + 2) // 3} {start.year}"
        day = self.dates[period].item()
        text = f"{day.day} {day:%b %Y}"
        if self.step == DAY:
            return text
        return f"the {self.step.noun} {'ending' if self.dated_by_end else 'of'} {text}"

    def during(self, period: int) -> str:
        """Return "in May 2021", or "on 3 May 2021"."""
        return f"{'on' if self.step == DAY else 'in'} {self.label(period)}"

    def week_label(self, period: int) -> str:
        """Number a week, as in "2021-W05". In ISO and MMWR alike, its fourth day sets the year."""
        fourth = (self.starts[period] + np.timedelta64(3, "D")).item()
        return f"{fourth.year}-W{(fourth.timetuple().tm_yday + 6) // 7:02}"

    def years_back(self, years: int) -> Ints:
        """Return the lags, in periods, of the same season 1 to `years` years earlier."""
        return np.array([round(year * self.step.per_year) for year in range(1, years + 1)])
