"""A series' daily, weekly or yearly pattern."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints

DAY = 86_400
# Each cycle's length in seconds, and the most slots that it is cut into.
_CYCLES = {"day": (DAY, 288), "week": (7 * DAY, 336), "year": (31_556_952, 52)}
_FEWEST_CYCLES, _LEARNED_ROWS = 4, 50_000
_LEAST_GAIN, _SPREAD_SLOTS = 0.95, 24


class Pattern(NamedTuple):
    """What each row's place in the `cycle` adds to its level, and its relative spread there."""

    cycle: str
    offsets: Floats
    spreads: Floats


def pattern_of(values: Floats, seconds: Floats | None) -> Pattern:
    """Take the median of each slot, in the cycle that explains most. `seconds` are local time."""
    best = Pattern("", np.zeros(len(values)), np.ones(len(values)))
    if seconds is None:
        return best
    step = max(float(np.median(np.diff(seconds[:_LEARNED_ROWS]))), 1e-6)
    # An odd stride is unlikely to fall in step with the slots.
    some = slice(None, None, len(values) // _LEARNED_ROWS * 6 + 1)
    least = _LEAST_GAIN
    for cycle, (length, most) in _CYCLES.items():
        n_slots = min(round(length / step), most)
        if n_slots < 4 or seconds[-1] - seconds[0] < (_FEWEST_CYCLES - 0.1) * length:
            continue
        ticks = ((seconds - seconds[0] + step / 2) * (n_slots / length)).astype(np.int64)
        turns, slots = np.divmod(ticks[some], n_slots)
        levelled = values[some] - _medians(values[some], turns)[turns]
        # Odd cycles predict even ones and the reverse, since few cycles would fit their own noise.
        halves = _medians(levelled, 2 * slots + turns % 2, 2 * n_slots)
        misfit = np.abs(levelled - halves[2 * slots + 1 - turns % 2])
        left = misfit.mean() / (np.abs(levelled).mean() or np.nan)
        if left < least:
            least, every = _LEAST_GAIN * left, ticks % n_slots
            profile = _medians(levelled, slots, n_slots)
            n_parts = min(_SPREAD_SLOTS * (7 if cycle == "week" else 1), len(slots) // 12, n_slots)
            parts = slots * n_parts // n_slots
            capped = np.minimum(misfit, np.quantile(misfit, 0.98))
            spreads = np.bincount(parts, capped, n_parts) / np.bincount(parts, None, n_parts).clip(1)
            spreads = np.maximum(spreads / (capped.mean() or 1), 0.1)
            best = Pattern(cycle, profile[every], spreads[every * n_parts // n_slots])
    return best


def _medians(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    found = pl.DataFrame({"value": values, "group": groups}).group_by("group").median()
    medians = np.zeros(max(n_groups, int(groups.max()) + 1))
    medians[found["group"].to_numpy()] = found["value"].to_numpy()
    return medians
