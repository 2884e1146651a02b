"""Times of day that are written as numbers, such as 2359, which no sum or ratio can follow."""

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints

_SCREENED_ROWS = 2_000


def is_clock(values: Floats) -> bool:
    """Tell whether nearly all of many distinct numbers read as hours and minutes.

    >>> times = np.array([100 * hour + minute for hour in range(24) for minute in range(0, 60, 5)])
    >>> is_clock(times), is_clock(np.arange(2_400)), is_clock(np.arange(0, 2_400, 50))
    (True, False, False)
    """
    values = _screened(values)
    if not _mostly_in_a_day(values):
        return False
    distinct = np.unique(values[np.isfinite(values)])
    hours, minutes = np.divmod(distinct, 100)
    reads = (distinct >= 0) & (distinct <= 2_400) & (minutes < 60) & (minutes % 1 == 0)
    is_varied = min(len(np.unique(part[reads])) for part in (hours, minutes)) >= 8
    return bool(is_varied and len(distinct) >= 40 and reads.mean() > 0.95)


def later_clocks(sample: Floats, n_categories: Ints) -> list[int]:
    """Return every column of times but the first. Across midnight, near times look far apart."""
    likely = np.flatnonzero((n_categories == 0) & _mostly_in_a_day(_screened(sample))).tolist()
    return [at for at in likely if is_clock(sample[:, at])][1:]


def _screened(rows: Floats) -> Floats:
    return rows[:: len(rows) // _SCREENED_ROWS + 1]


def _mostly_in_a_day(rows: Floats) -> Bools:
    return np.asarray(np.count_nonzero((rows >= 100) & (rows <= 2_400), axis=0) > 0.3 * len(rows))
