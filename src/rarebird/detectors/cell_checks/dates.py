"""Dates far from their column's others, and dates in the wrong order."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import permutations
from typing import Self

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA

from rarebird.core.arrays import Bools, Floats
from rarebird.core.checks import require
from rarebird.core.words import cell_text
from rarebird.detectors.cell_checks.constants import DateConstants
from rarebird.detectors.cell_checks.suspect import Suspect
from rarebird.tables.text import words
from rarebird.tables.vocabulary import END, START

_YEAR = 365.25
_LEAST_ROWS = 10
_MOST_ORDERED = 12
_EPOCH = date(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = np.array([date.min, date.max], "M8[D]").astype(np.int64)
# The first or last day of some system's calendar, which it writes for no date at all.
_PLACEHOLDERS = [
    (date.fromisoformat(text) - _EPOCH).days
    for text in (
        *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"),
        *("1901-01-01", "1904-01-01", "1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01"),
        *("9999-09-09", "9999-12-31"),
    )
]


@dataclass(frozen=True)
class Dates:
    """A column's cells, and each as days since 1970: NaN for a blank."""

    cells: pl.Series
    days: Floats

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        clock = cells if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
        days = clock.dt.epoch("ms").cast(pl.Float64).to_numpy() / 86_400_000
        return cls(clock, days)

    def text(self, row: int) -> str:
        # Python has no dates beyond the years 1 to 9999, and Polars does.
        is_held = _FIRST_DAY <= self.days[row] < _LAST_DAY + 1
        return cell_text(self.cells[row]) if is_held else self.cells[[row]].cast(pl.String)[0]


@dataclass(frozen=True)
class DateRange:
    """The days from `first` to `last` hold a column's dates, less those cut off by a long gap.

    A date is suspect beyond `earliest` or `latest`, unless it is one of the `conventions` that
    many rows have, such as 9999-12-31 for "still open".
    """

    column: str
    first: float
    last: float
    earliest: float
    latest: float
    conventions: tuple[float, ...]
    constants: DateConstants

    @classmethod
    def fit(cls, column: str, dates: Dates) -> Self | None:
        days = np.floor(dates.days[~np.isnan(dates.days)])
        distinct, counts = np.unique(days, return_counts=True)
        is_filler = np.isin(distinct, _PLACEHOLDERS)
        conventions = distinct[is_filler & (counts > max(0.05 * len(days), 2))]
        days = np.repeat(distinct, counts * ~is_filler)
        days = days[(days >= _FIRST_DAY) & (days <= _LAST_DAY)]
        if len(days) < _LEAST_ROWS:
            return None
        low, high = len(days) // 10, len(days) - 1 - len(days) // 10
        longest = max((days[high] - days[low]) / 2, 2 * _YEAR)
        gaps = np.flatnonzero(np.diff(days) > longest)
        first = float(days[gaps[gaps < low].max(initial=-1) + 1])
        last = float(days[gaps[gaps >= high].min(initial=len(days) - 1)])
        # A model is applied for years after it was fitted, so the future has the wider margin.
        earliest = first - max((last - first) / 2, 4 * _YEAR)
        latest = last + max((last - first) / 2, 10 * _YEAR)
        return cls(
            column, first, last, earliest, latest, tuple(conventions.tolist()), DateConstants()
        )

    def outside(self, dates: Dates) -> Bools:
        days, margin = np.floor(dates.days), self.constants.placeholder_margin
        is_beyond = (days < self.first - margin) | (days > self.last + margin)
        outside = (days < self.earliest) | (days > self.latest)
        if is_beyond.any():
            outside[is_beyond] |= np.isin(days[is_beyond], _PLACEHOLDERS)
        return np.asarray(outside)

    def suspects(self, dates: Dates) -> Iterator[Suspect]:
        tuned = self.constants
        span = f"other dates run from {_date(self.first)} to {_date(self.last)}"
        for row in np.flatnonzero(self.outside(dates)).tolist():
            day, value = math.floor(dates.days[row]), dates.text(row)
            if day in self.conventions:
                continue
            if day in _PLACEHOLDERS:
                reason = f"{self.column} is {value}, which looks like a placeholder; {span}"
                yield Suspect(
                    row, self.column, "placeholder", value, None, reason, tuned.placeholder_strength
                )
                continue
            edge, limit = (
                (self.last, self.latest) if day > self.last else (self.first, self.earliest)
            )
            beyond = tuned.distance_weight * math.log((day - edge) / (limit - edge))
            strength = min(tuned.limit_strength + beyond, tuned.max_strength)
            if meant := self._likely(day, value):
                reason = f"{self.column} is {value}; {meant} would fit, as {span} (a typo?)"
                yield Suspect(row, self.column, "typo", value, meant, reason, strength)
            else:
                kind, reason = "high" if day > edge else "low", f"{self.column} is {value}; {span}"
                yield Suspect(row, self.column, kind, value, None, reason, strength)

    def check(self) -> None:
        require(self.earliest < self.first <= self.last < self.latest, "a range of dates")
        require(self.first >= _FIRST_DAY and self.last <= _LAST_DAY, "a range of dates")

    def _likely(self, day: int, value: str) -> str | None:
        """Mend the year, if just one that a slip could turn into it puts the date in range."""
        if not _FIRST_DAY <= day <= _LAST_DAY:
            return None
        typed, first, last = value[:4], _date(self.first), _date(self.last)
        years = [f"{year:04}" for year in range(first.year, last.year + 1)]
        near = [year for year in years if year[2:] == typed[2:] or OSA.distance(year, typed) == 1]
        if value[5:10] == "02-29":
            near = [year for year in near if int(year) % 4 == 0]
        inside = [year for year in near if str(first) <= year + value[4:10] <= str(last)]
        choices = inside or near
        return choices[0] + value[4:] if len(choices) == 1 else None


@dataclass(frozen=True)
class DateOrdering:
    """In `share` of the rows, `later` is not before `earlier`."""

    earlier: str
    later: str
    share: float
    strength: float

    def suspects(self, dates: Mapping[str, Dates], skipped: Bools) -> Iterator[Suspect]:
        earlier, later = dates[self.earlier], dates[self.later]
        share = math.floor(100 * min(self.share, 0.99))
        for row in np.flatnonzero((_lags(earlier, later) < 0) & ~skipped).tolist():
            value = later.text(row)
            reason = (
                f"{self.later} is {value}, before {self.earlier} {earlier.text(row)}; "
                f"in {share}% of rows it is no earlier"
            )
            yield Suspect(row, self.later, "relation", value, None, reason, self.strength)

    def check(self) -> None:
        require(0 <= self.share <= 1 and math.isfinite(self.strength), "an order of dates")


def find_orderings(dates: Mapping[str, Dates], outside: Mapping[str, Bools]) -> list[DateOrdering]:
    """Find the pairs of columns that keep one order, in the rows where both dates are in range."""
    found = []
    for earlier, later in permutations(list(outside)[:_MOST_ORDERED], 2):
        lags = _lags(dates[earlier], dates[later])[~(outside[earlier] | outside[later])]
        n_after, n_before = int((lags > 0).sum()), int((lags < 0).sum())
        n_rows = int((~np.isnan(lags)).sum())
        if n_after < max(_LEAST_ROWS, 10 * n_before):
            continue
        # Without such headings, the exceptions may be the few bills that were paid early.
        is_named = bool({*words(earlier)} & {*START} or {*words(later)} & {*END})
        strength = math.log(n_after / max(n_before, 1)) - (1 if is_named else 3.5)
        found.append(DateOrdering(earlier, later, 1 - n_before / n_rows, min(strength, 6)))
    return found


def _lags(earlier: Dates, later: Dates) -> Floats:
    """Return days from one to the other. A date without a time is the whole of its day."""
    is_whole = (earlier.days % 1 == 0) | (later.days % 1 == 0)
    whole = np.floor(later.days) - np.floor(earlier.days)
    return np.where(is_whole, whole, later.days - earlier.days)


def _date(day: float) -> date:
    return _EPOCH + timedelta(day)
