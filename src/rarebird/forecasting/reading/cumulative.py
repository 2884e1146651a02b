"""Running totals: telling them from new cases, and differencing them."""

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.calendar import DAY, Step
from rarebird.forecasting.panel import fill_nan, nan_mean, ratio
from rarebird.forecasting.reading.absences import days_off
from rarebird.forecasting.smoothing import last_known

_FEWEST_RISES = 6
# Up to this many steps, an epidemic may well have done nothing but grow.
_SHORT_HISTORY = 26
_LONGEST_GAP_DAYS = 7


def is_cumulative(counts: Floats, step: Step, what: str, notes: list[Note], *, named: bool) -> bool:
    """Tell whether counts, (period, area), are running totals, or raise if they may well be.

    Running totals never fall, bar corrections and a restart each year. Nor may a young epidemic,
    but that grows by a steady factor and is as noisy as counts are.
    """
    restarts = _restarts(counts, step) if named or step.per_year >= 12 else np.zeros(1, bool)
    changes = np.where(restarts[:, None], np.nan, counts - _previous(counts))
    rises, falls = changes[changes > 0], -changes[changes < 0]
    fall_share = len(falls) / max(len(rises), 1)
    doubt = InputError(
        f"{what} could be running totals or each period's new cases: they rise "
        f"{counted(len(rises), 'time')} and fall {counted(len(falls), 'time')}. Pass "
        f"{option('cumulative', True)} or {option('cumulative', False)}."
    )
    if named:
        if fall_share > 0.4 and len(falls) > 3:
            raise doubt
        return True
    fallen = falls.sum() / max(rises.sum(), 1)
    if len(rises) < _FEWEST_RISES or fall_share > 0.25 or (fall_share > 0.03 and fallen > 0.15):
        return False
    if (changes == 1).sum() >= 0.9 * np.isfinite(changes).sum():
        text = f"{what} go up by one each period, as a row number does. Is {option('count')} right?"
        notes.append(Note("maybe-cumulative", text, "warning", ["cumulative"]))
        return False
    is_short = np.isfinite(changes).any(axis=1).sum() <= _SHORT_HISTORY
    if not restarts.any() and (_is_exponential(counts) or (is_short and _is_noisy(counts))):
        if fall_share < 0.03 and not (len(falls) and _is_noisy(counts)):
            raise doubt
        text = (
            f"{what} seldom fall, and are read as the new cases of a growing epidemic. If they "
            f"are running totals, pass {option('cumulative', True)}."
        )
        notes.append(Note("maybe-cumulative", text, "warning"))
        return False
    # Corrections come singly, and an epidemic past its peak falls again and again.
    declines = ((changes[1:] < 0) & (changes[:-1] < 0)).sum()
    if fall_share > 0.1 or (declines > 1 and declines >= 0.3 * len(falls)):
        raise doubt
    return True


def new_cases(totals: Floats, step: Step, what: str, notes: list[Note]) -> Floats:
    """Difference running totals. A small correction stays negative, to be netted in a sum."""
    restarts = _restarts(totals, step)
    text = f"{what} are read as running totals{' that restart each year' * bool(restarts.any())}"
    text += f", and their rises are forecast. If they are not, pass {option('cumulative', False)}."
    if step == DAY:
        years = np.split(totals, np.flatnonzero(restarts))
        off = np.split(days_off(np.isfinite(totals)), np.flatnonzero(restarts))
        totals = np.vstack([_bridged(*each) for each in zip(years, off, strict=True)])
    rises = np.where(restarts[:, None], totals, np.diff(totals, axis=0, prepend=np.nan))
    if n_falls := int((rises < 0).sum()):
        text += f" They are corrected downwards {counted(n_falls, 'time')}."
    notes.append(Note("cumulative-counts", text))
    # A large fall says nothing of that period's cases, and nor does a rise that it undoes.
    falls = np.where(rises < -nan_mean(np.where(rises > 0, rises, np.nan), axis=0), -rises, np.inf)
    unknown = np.isfinite(falls)
    unknown[1:] |= rises[1:] >= falls[:-1]
    unknown[:-1] |= rises[:-1] >= falls[1:]
    return np.where(unknown, np.nan, rises)


def _previous(counts: Floats) -> Floats:
    return np.vstack([np.full_like(counts[:1], np.nan), last_known(counts)[0][:-1]])


def _restarts(counts: Floats, step: Step) -> Bools:
    """Mark the periods, a year apart, in which the areas together start again from little."""
    before = _previous(counts)
    both = np.isfinite(counts + before)
    now, then = (np.where(both, each, 0).sum(axis=1) for each in (counts, before))
    found: Bools = (now < 0.5 * then) & (np.append(now[1:], 0) < 0.9 * then)
    found &= (counts < before).sum(axis=1) >= 0.7 * (both & (before > 0)).sum(axis=1)
    at = np.flatnonzero(found)
    slack = 1 + 0.03 * step.per_year
    is_yearly = (np.abs(np.diff(at) - step.per_year) < slack).all()
    is_yearly &= (np.diff([0, *at, len(counts)]) < step.per_year + slack).all()
    return found & is_yearly & (step.per_year > 1)


def _is_exponential(counts: Floats) -> bool:
    """Tell whether the rises themselves keep growing, and are still a fair share of the level."""
    level = fill_nan(last_known(counts)[0]).sum(axis=1)[np.isfinite(counts).any(axis=1)]
    if len(level) < 4:
        return False
    first, middle, last = (part.mean() for part in np.array_split(np.diff(level), 3))
    growth = np.median(np.array_split(np.diff(level) / np.maximum(level[1:], 1), 3)[-1])
    return bool(growth >= 0.02 and last > 1.3 * middle and last > 2 * first)


def _is_noisy(counts: Floats) -> bool:
    """Twice the root of a Poisson count has variance 1, so its second difference has 6.

    The median of such a squared, standardised difference is 0.45; for running totals, near 0.
    """
    bends = np.diff(2 * np.sqrt(counts), 2, axis=0)[counts[1:-1] > 0] ** 2 / 6
    return bool(np.isfinite(bends).any() and np.nanmedian(bends) > 0.2)


def _bridged(totals: Floats, off: Bools) -> Floats:
    """Hold a total over days that are never reported, and interpolate over other short gaps."""
    days = np.arange(len(totals))[:, None]
    known = np.isfinite(totals)
    before = np.maximum.accumulate(np.where(known, days, 0))
    after = np.minimum.accumulate(np.where(known, days, len(totals) - 1)[::-1])[::-1]
    # Only days with reports move the total.
    clock = np.cumsum(~off | known, axis=0).astype(np.float64)
    low, high, start, end = (
        np.take_along_axis(values, at, 0) for values in (totals, clock) for at in (before, after)
    )
    between = np.round(low + (high - low) * ratio(clock - start, end - start))
    between[after - before > _LONGEST_GAP_DAYS] = np.nan
    return np.where(clock == start, low, between)
