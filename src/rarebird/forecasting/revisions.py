"""Nowcasting: what the newest counts will be once late reports are in, by past versions."""

from dataclasses import replace

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.calendar import DAY, Step
from rarebird.forecasting.panel import Panel, fill_nan

LEARNT_FROM = 78

_FEWEST_VERSIONS = 3
_HALF_LIFE = 7.0
# An area's own revisions count for half once this many versions have shown them.
_PRIOR_VERSIONS = 6.0
_HUBER = 0.5
_OWN_LIMIT = 0.15
_FEW_CASES = 5.0
_SPREAD = 0.5


def revised_periods(step: Step) -> int:
    """Return how many of the newest periods are taken to be still open."""
    return 21 if step == DAY else 3 if step.months else 5


def newest(counts: Floats, step: Step) -> Floats:
    """Return the open periods and the one before them, newest first, as (age, area)."""
    found = np.full((revised_periods(step) + 1, counts.shape[1]), np.nan)
    found[: len(counts)] = counts[::-1][: len(found)]
    return found


def nowcast(panel: Panel, earlier: dict[int, Floats]) -> Panel:
    """Return the panel with its open counts completed, and the variance that this leaves.

    `earlier` has the `newest` counts of past versions, by the last period of each. Those that are
    old enough are compared with the panel, which shows what became of them.
    """
    step, last = panel.calendar.step, panel.n_periods - 1
    wait = 7 if step == DAY else 2
    origins = np.array([at for at in earlier if last - LEARNT_FROM <= at <= last - wait], np.int64)
    if len(origins) < _FEWEST_VERSIONS:
        return panel
    observed = panel.observed()
    versions = np.stack([*(earlier[at] for at in origins), newest(observed, step)])
    counts, variance = panel.counts.copy(), np.zeros(observed.shape)
    for age in range(min(revised_periods(step), last)):
        periods = origins - age
        settled = np.where((periods >= 0)[:, None], observed[np.maximum(periods, 0)], np.nan)
        mean, spread = _completed(versions[:, age], versions[:, age + 1], settled, last - origins)
        known = np.isfinite(counts[last - age])
        counts[last - age, known], variance[last - age, known] = mean[known].round(), spread[known]
    return replace(panel, counts=counts, revision_variance=variance)


def _completed(first: Floats, before: Floats, settled: Floats, ages: Ints) -> tuple[Floats, Floats]:
    """Return the last version's likely counts, and the variance of their logs.

    `first` and `before` are (version, area): a count as it stood, and that of the period before.
    What is still to come is a share of each, and of any dip below the other areas' trend. So a low
    count is raised by more than a high one, where scaling would magnify the noise of both.
    """
    from scipy.optimize import nnls

    usable = np.isfinite(first[:-1] + settled)
    both = np.isfinite(first + before)
    first, before, settled = fill_nan(first), fill_nan(before, fill_nan(first)), fill_nan(settled)
    if not (usable & (settled != first[:-1])).any():
        return first[-1], np.zeros(first.shape[1])
    growth = ((first * both).sum(axis=1) + 1) / ((before * both).sum(axis=1) + 1)
    dip = np.maximum(before * growth[:, None] - first, 0)
    terms = np.stack([first, before, dip], axis=-1)
    size = np.maximum(first, before) + _FEW_CASES
    recency = usable * 0.5 ** (ages / _HALF_LIFE)[:, None]
    weights = base = recency / size[:-1] ** 1.5
    for _ in range(4):
        root = np.sqrt(weights).reshape(-1, 1)
        shares = nnls(terms[:-1].reshape(-1, 3) * root, settled.ravel() * root[:, 0])[0]
        errors = np.abs(settled - terms[:-1] @ shares) / size[:-1] ** 0.75
        limit = _HUBER * np.average(errors, weights=recency) + 1e-9
        weights = base * limit / np.maximum(errors, limit)
    fitted = terms @ shares + 1
    errors = np.log((settled + 1) / fitted[:-1])
    # Small counts say little of an area's habits.
    trust = recency * fitted[:-1] / (fitted[:-1] + 4 * _FEW_CASES)
    evidence = trust.sum(axis=0) + _PRIOR_VERSIONS
    own = (trust * np.clip(errors, -_OWN_LIMIT, _OWN_LIMIT)).sum(axis=0) / evidence
    squares = (errors - own) ** 2
    causes = np.stack([np.ones_like(dip), 1 / (fitted + _FEW_CASES), (dip / size) ** 2], axis=-1)
    root = np.sqrt(trust).reshape(-1, 1)
    parts = nnls(causes[:-1].reshape(-1, 3) * root, squares.ravel() * root[:, 0])[0]
    usual = causes @ parts + 1e-9
    habit = (
        (trust * np.minimum(squares / usual[:-1], 25)).sum(axis=0) + _PRIOR_VERSIONS
    ) / evidence
    return np.maximum(fitted[-1] * np.exp(own) - 1, 0), _SPREAD * usual[-1] * habit
