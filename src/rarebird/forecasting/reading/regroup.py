"""Summing counts into longer periods."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.calendar import DAY, MONDAY, WEEK, Calendar, Step
from rarebird.forecasting.panel import fill_nan
from rarebird.forecasting.reading.index import add_up
from rarebird.tables.encode import WEEKDAYS


def regrouped(
    source: Calendar,
    counts: Floats,
    listed: Floats,
    step: Step | None,
    sparse: bool,
    notes: list[Note],
) -> tuple[Calendar, Floats, Floats]:
    """Sum counts into longer periods. The third result is positive where a cell is complete."""
    step = step or (WEEK if source.step == DAY else source.step)
    if step == source.step:
        return source, counts, listed
    if step.per_year > source.step.per_year:
        raise InputError(
            f"Counts by {source.step.noun} cannot be split into {step.noun}s. "
            f"Leave out {option('period')}."
        )
    weekday = WEEKDAYS[source.week_start]
    text = f"Cases are summed by {step.noun}{f', from {weekday}' if step == WEEK else ''}."
    notes.append(Note("periods-summed", text, options=["period", "weeks"]))
    middles = source.starts[:-1] + np.diff(source.starts) // 2
    target = Calendar.regular(middles[: len(counts)], step, MONDAY + source.week_start)
    into = target.locate(middles)
    last, size = into[len(counts) - 1], len(counts)
    sums, found = (add_up(values, into[:size], last + 1) for values in (counts, listed))
    if source.step != DAY and not sparse:
        found *= found == np.bincount(into)[: last + 1, None]
    spare = int((into[size:] == last).sum())
    before = middles[0] - np.timedelta64(source.step.days or 28, "D")
    if not sparse and target.locate(np.array([before]))[0] == 0:
        found[0] = 0
    if spare and _is_unfinished(counts, spare, source.step, sparse):
        text = f"The data stop partway through {target.label(last)}, so it is forecast."
        notes.append(Note("unfinished-period", text))
        sums, found = sums[:-1], found[:-1]
    return target, sums, found


def _is_unfinished(counts: Floats, spare: int, step: Step, sparse: bool) -> bool:
    """Tell whether the `spare` steps that end the last period are still to be reported."""
    if step != DAY:
        return not sparse
    totals = fill_nan(counts).sum(axis=1)
    # A day of the week on which nothing is ever reported is no sign of an early end.
    weekdays = (np.arange(len(totals), len(totals) + spare) % 7).tolist()
    expected = sum(totals[day::7][-4:].mean() for day in weekdays if day < len(totals))
    return bool(expected > (10 if sparse else 0))
