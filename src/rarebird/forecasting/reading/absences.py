"""What it means when a table of counts has no row for an area and a period."""

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.calendar import DAY, Step
from rarebird.forecasting.panel import fill_nan
from rarebird.forecasting.smoothing import last_known

# Between counts above this, a period without a case is less likely than a missing report.
_BUSY = 15
_FEWEST_ONES = 5


def with_absences(
    counts: Floats, listed: Bools, step: Step, absent: str | None, notes: list[Note]
) -> Floats:
    """Fill in the cells that are not `listed`, with NaN unless they evidently had no cases."""
    if absent == "zero" or listed.all():
        return np.where(listed, counts, 0)
    counts = np.where(listed, counts, np.nan)
    if absent == "unknown":
        return counts
    off = days_off(listed) & ~listed if step == DAY else np.zeros_like(listed)
    zeros = off
    if _omits_zeros(counts, listed, off):
        nearby = np.fmin(last_known(counts)[0], last_known(counts[::-1])[0][::-1])
        zeros = off | (~listed & ((nearby <= _BUSY) | _is_patchy(listed, off)))
        if filled := int((zeros & ~off).sum()):
            text = (
                f"No count is 0, so {counted(filled, 'blank or absent count')} taken as zero. "
                f"If reports are missing instead, pass {option('absent', 'unknown')}."
            )
            notes.append(Note("absent-as-zero", text, "warning" if zeros[-1].any() else "info"))
    if off.any():
        text = "Days of the week on which an area never reports are taken to add no cases."
        notes.append(Note("days-unreported", text, options=["absent"]))
    return np.where(zeros, 0, counts)


def blanks_are_absences(counts: Floats) -> bool:
    """A pivot table leaves a blank or a dash for no cases: it has many ones, and never a zero."""
    has_ones = (counts == 1).sum() >= _FEWEST_ONES
    return bool(has_ones and np.isnan(counts).any() and not (counts == 0).any())


def days_off(listed: Bools) -> Bools:
    """Mark, for each area, the days of the week that it skips while it reports on others."""
    rates = np.array([listed[day::7].sum(axis=0) for day in range(7)])
    off: Bools = (rates <= 0.1 * rates.max(axis=0)) & (rates.max(axis=0) >= 3)
    return off[np.arange(len(listed)) % 7] & np.logical_or.accumulate(listed)


def _omits_zeros(counts: Floats, listed: Bools, off: Bools) -> bool:
    """Counts of about 20 have no zeros either, so some must be small, or many rows absent."""
    if (counts == 0).any():
        return False
    return bool((fill_nan(counts, np.inf) <= 1).any() or _is_patchy(listed, off).mean() > 0.5)


def _is_patchy(listed: Bools, off: Bools) -> Bools:
    """Mark the areas that lack many periods, in several gaps, between their first row and last."""
    inside = np.logical_or.accumulate(listed) & np.logical_or.accumulate(listed[::-1])[::-1] & ~off
    gaps = inside & ~listed
    patchy: Bools = gaps.sum(axis=0) > 0.25 * inside.sum(axis=0)
    patchy &= (gaps[1:] & ~gaps[:-1]).sum(axis=0) > 2
    return patchy
