"""Dates far from all the others, which are more likely mistyped than true."""

import numpy as np

from rarebird.core.arrays import Bools, Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.reading.counts import row_text
from rarebird.forecasting.reading.periods import Periods
from rarebird.tables.table import Table

_FEWEST_ROWS = 30
_HALF_YEAR = 180


def stray_dates(table: Table, periods: Periods, notes: list[Note], *, line_list: bool) -> Bools:
    """Mark the few rows that would put a long run of empty periods at either end."""
    rows = np.flatnonzero(periods.dated)
    found = np.zeros(len(periods.index), bool)
    if len(rows) < _FEWEST_ROWS:
        return found
    days = periods.calendar.starts[periods.index[rows]].astype(np.int64)
    # An index case may come weeks before its outbreak, but an outbreak does not stop overnight.
    for ahead, side, is_strict in ((days, "after", line_list), (-days, "before", False)):
        last = _last_plausible(np.sort(ahead), is_strict)
        if len(strays := rows[ahead > last]):
            first = int(strays[0])
            text = (
                f"{counted(len(strays), 'row')} dated {ahead[ahead > last].min() - last:,} days or "
                f"more {side} all others left out as mistyped, such as "
                f"{row_text(table, first)}. If the time between truly had no cases, pass "
                f"{option('absent', 'zero')}."
            )
            notes.append(Note("stray-dates", text, "warning"))
            found[strays] = True
    return found


def _last_plausible(days: Ints, is_strict: bool) -> int:
    """Return the day before a gap, near the end of the sorted `days`, that is unlike the rest."""
    gaps = np.diff(days)
    most = max(3, len(days) // 200) if is_strict else max(1, min(3, len(days) // 200))
    for at in np.flatnonzero(gaps >= 14):
        if at < len(gaps) - most:
            continue
        recent = gaps[:at][days[1 : at + 1] > days[at] - 28]
        # At the rate of the last four weeks, the gap would have had this many cases.
        is_abrupt = is_strict and len(recent) * gaps[at] / 28 >= 25
        if is_abrupt and gaps[at] > 4 * recent.max():
            return int(days[at])
        if gaps[at] > max(_HALF_YEAR, 3 * gaps[:at].max()):
            return int(days[at])
    return int(days[-1])
