"""When a regular series is expected to have no rows: nights, weekends, holidays, clock changes."""

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.findings.series.logs import DAY, HOUR

_WEEK, _YEAR = 7 * DAY, 365.2425 * DAY
# 1 January 1970 was a Thursday.
_SINCE_MONDAY = 3 * DAY
_LONGEST_HOLIDAY = 2
_SPRING, _AUTUMN = (3, 4, 9, 10), (3, 4, 10, 11)


def missing_rows(ticks: Ints, holes: Ints, step: int) -> Floats:
    """Count the rows that were due in each hole, which follows that position of sorted `ticks`."""
    first, stop = ticks[holes] + step, ticks[holes + 1]
    missing: Floats = (stop - first).astype(np.float64) / step
    if step <= 1.1 * DAY:
        missing = _open_time(ticks, first, stop, step) / step
        skipped = stop - first
        is_an_hour = np.abs(skipped - HOUR) <= min(step, HOUR) / 4
        missing[is_an_hour & _is_change_night(first, _SPRING)] = 0
    missing[_is_yearly(ticks, first, stop)] = 0
    return np.round(missing)


def is_repeated_hour(ticks: Ints) -> Bools:
    """Tell which times may come twice because clocks went back."""
    return _is_change_night(ticks, _AUTUMN)


def _is_change_night(ticks: Ints, months: tuple[int, ...]) -> Bools:
    since_sunday = (ticks + _SINCE_MONDAY + DAY + HOUR) % _WEEK - HOUR
    month = ticks.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    return (since_sunday < 4 * HOUR) & np.isin(month, months)


def _open_time(ticks: Ints, first: Ints, stop: Ints, step: int) -> Floats:
    """Measure the part of each hole that falls in slots of the week that mostly have rows."""
    per_day = int(np.clip(round(DAY / step), 1, 1_440))
    width = DAY / per_day
    # Slots are centred on the rows, so that a little jitter moves none into the next.
    origin = ticks[0] - (ticks[0] + _SINCE_MONDAY) % _WEEK // width * width - min(step, width) / 2
    slots = ((ticks - origin) // width).astype(np.int64)
    filled = slots[np.diff(slots, prepend=-1) > 0]
    n_slots = 7 * per_day
    seen = np.bincount(filled % n_slots, minlength=n_slots).reshape(7, per_day)
    days = np.unique(filled // per_day)
    n_weeks = len(np.unique(days // 7))
    if n_weeks >= 5:
        is_open = seen > 0.4 * (n_weeks - 1)
    else:
        is_workday = seen.any(axis=1) | (np.arange(7) < 5)
        is_open = np.outer(is_workday, (seen.sum(axis=0) > 0.4 * len(days) - 0.5) | (len(days) < 3))
        is_open &= seen.any(axis=0) | (len(days) < 3)
    so_far = np.append(0, np.cumsum(is_open))

    def open_slots(until: Ints) -> Floats:
        weeks, rest = np.divmod((until - min(step, width) / 2 - origin) / width, n_slots)
        counted: Floats = weeks * so_far[-1] + np.interp(rest, np.arange(n_slots + 1), so_far)
        return counted

    due = open_slots(stop) - open_slots(first)
    if not is_open.any(axis=1).all():
        # What closes at weekends closes on public holidays too.
        workdays = due / max(is_open.sum(axis=1).max(), 1)
        is_whole_days = (np.abs(workdays - np.round(workdays)) < 0.02) & (stop - first >= 0.9 * DAY)
        due[is_whole_days & (np.round(workdays) <= _LONGEST_HOLIDAY)] = 0
    return due * width


def _is_yearly(ticks: Ints, first: Ints, stop: Ints) -> Bools:
    """Tell which holes have one about as long at the same date in most other years."""
    n_years = min(int((ticks[-1] - ticks[0]) / _YEAR), 10)
    lengths = stop - first
    n_other, n_empty = np.zeros((2, len(first)))
    for years in (*range(-n_years, 0), *range(1, n_years + 1)):
        middle = (first + stop) // 2 + round(years * _YEAR / DAY) * DAY
        is_covered = (middle > ticks[0]) & (middle < ticks[-1])
        is_empty = np.zeros(len(first), np.bool_)
        # Leap years move a date by a day.
        for moment in (middle - DAY, middle, middle + DAY):
            at = np.maximum(np.searchsorted(first, moment, "right") - 1, 0)
            is_empty |= (first[at] <= moment) & (moment < stop[at]) & (2 * lengths[at] >= lengths)
        n_other += is_covered
        n_empty += is_covered & is_empty
    return (n_empty > n_other / 2) & (lengths >= 0.9 * DAY)
