"""A series' daily, weekly or yearly pattern."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints

DAY = 86_400
# Each cycle's length in seconds, its most slots, and the days needed to learn it.
# A workweek has one day for weekdays and another for weekends.
_CYCLES = {
    "day": (DAY, 288, 3.9),
    "workweek": (DAY, 288, 12),
    "week": (7 * DAY, 336, 27),
    "year": (31_556_952, 52, 1_400),
}
_LEARNED_ROWS = 50_000
_LEAST_GAIN, _SPREAD_SLOTS = 0.95, 24


class Pattern(NamedTuple):
    """What each row's place in the `cycle` adds to its level, and its relative spread there."""

    cycle: str
    offsets: Floats
    spreads: Floats


class _Cycle(NamedTuple):
    """Each row's slot, the turn of the cycle that it is in, and which half of the rows."""

    name: str
    n_slots: int
    slots: Ints
    turns: Ints
    halves: Ints


def pattern_of(values: Floats, seconds: Floats | None) -> Pattern:
    """Take the median of each slot, in the cycle that explains most. `seconds` are local time."""
    flat = Pattern("", np.zeros(len(values)), np.ones(len(values)))
    if seconds is None:
        return flat
    step = max(float(np.median(np.diff(seconds[:_LEARNED_ROWS]))), 1e-6)
    some: Ints | slice = slice(None)
    if len(values) > _LEARNED_ROWS:
        some = np.sort(np.random.default_rng(0).choice(len(values), _LEARNED_ROWS, replace=False))
    sample, least, best = values[some], _LEAST_GAIN, None
    names = [name for name in _CYCLES if _fits(name, seconds, step)]
    for cycle in (_cycle(name, seconds[some], seconds[0], step) for name in names):
        levelled = sample - _level(sample, seconds[some], cycle.turns)
        # Each half predicts the other, since a few cycles would fit their own noise.
        medians = _medians(levelled, 2 * cycle.slots + cycle.halves, 2 * cycle.n_slots)
        misfit = np.abs(levelled - medians[2 * cycle.slots + 1 - cycle.halves])
        # Squares show a brief nightly job, and sizes a pattern beside a huge outlier.
        sizes = misfit.sum() / (np.abs(levelled).sum() or np.nan)
        squares = np.square(misfit).sum() / (np.square(levelled).sum() or np.nan)
        if (left := min(sizes, squares**0.5)) < least:
            least, best = _LEAST_GAIN * left, (cycle, levelled, misfit)
    if best is None:
        return flat
    cycle, levelled, misfit = best
    n_parts = min(_SPREAD_SLOTS * (1 if cycle.name == "day" else 7), len(sample) // 12)
    part_of = np.arange(cycle.n_slots) * min(n_parts, cycle.n_slots) // cycle.n_slots
    parts, capped = part_of[cycle.slots], np.minimum(misfit, np.quantile(misfit, 0.98))
    spreads = np.bincount(parts, capped, n_parts) / np.bincount(parts, None, n_parts).clip(1)
    spreads = np.maximum(spreads / (capped.mean() or 1), 0.1)[part_of]
    slots = _slots(cycle.name, seconds, seconds[0], step)
    offsets = _medians(levelled, cycle.slots, cycle.n_slots)[slots]
    return Pattern(cycle.name.replace("workweek", "week"), offsets, spreads[slots])


def _fits(name: str, seconds: Floats, step: float) -> bool:
    length, _, fewest_days = _CYCLES[name]
    return bool(length / step >= 3.5 and seconds[-1] - seconds[0] >= fewest_days * DAY)


def _slots(name: str, seconds: Floats, first: float, step: float) -> Ints:
    length, most, _ = _CYCLES[name]
    n_slots = min(round(length / step), most)
    ticks = ((seconds - (first - step / 2)) * (n_slots / length)).astype(np.int64)
    slots = ticks - ticks // n_slots * n_slots
    return slots + n_slots * (_days(seconds) % 7 >= 5) if name == "workweek" else slots


def _cycle(name: str, seconds: Floats, first: float, step: float) -> _Cycle:
    length, most, _ = _CYCLES[name]
    n_slots, slots = min(round(length / step), most), _slots(name, seconds, first, step)
    turns = ((seconds - (first - step / 2)) / length).astype(np.int64)
    if name == "workweek":
        return _Cycle(name, 2 * n_slots, slots, turns // 7, _days(seconds) // 7 & 1)
    return _Cycle(name, n_slots, slots, turns, turns & 1)


def _days(seconds: Floats) -> Ints:
    """Count days from a Monday: 1 January 1970 was a Thursday."""
    return np.floor(seconds / DAY + 3).astype(np.int64)


def _level(values: Floats, seconds: Floats, turns: Ints) -> Floats:
    """Join the medians of the turns by straight lines, so that a trend is no pattern."""
    counts = np.bincount(turns)
    is_whole = counts >= 0.7 * np.median(counts[counts > 0])
    middles = np.bincount(turns, seconds)[is_whole] / counts[is_whole]
    medians = _medians(values, turns)[is_whole]
    slope = np.median(np.diff(medians) / np.diff(middles)) if len(medians) > 1 else 0.0
    beyond = seconds - np.clip(seconds, middles[0], middles[-1])
    level: Floats = np.interp(seconds, middles, medians) + slope * beyond
    return level


def _medians(values: Floats, groups: Ints, n_groups: int = 0) -> Floats:
    found = pl.DataFrame({"value": values, "group": groups}).group_by("group").median()
    medians = np.zeros(max(n_groups, int(groups.max()) + 1))
    medians[found["group"].to_numpy()] = found["value"].to_numpy()
    return medians
