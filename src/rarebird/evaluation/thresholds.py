"""Where to draw the line on anomaly scores. Higher is stranger, and a row above it is flagged."""

from functools import partial

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.evaluation.tails import MOST_SHAPE, fit_tail

# More rows than this share are a part of the population, however far from the rest.
_MOST_FLAGGED = 0.125
# From this many rows, even a heavy tail has under 0.1% of them beyond an exponential one's limit.
_LONG_TABLE = 4_000
# A surprise of one in 160,000 is worth a look, however long the table.
_RARE_ENOUGH = 12.0
# Where the tail is known, k rows are flagged at k times the level (Simes 1986), up to this k.
_MAX_SIMES_GROUP = 5
# Where it is only estimated, a heavy tail can mimic a group, so more rows than this share must be
# as rare as one table in 1,000.
_FEW = 0.002
_GROUP_ODDS = 0.05
_ROUNDING = 1e-9


def tail_threshold(scores: Floats, *, surprises: bool = False) -> float:
    """Return the score above which a row stands apart from the tail of `scores`.

    Peaks over threshold with a Bonferroni bound: the tail, fitted to the other rows, expects a row
    that high in only one table out of 50.
    Scores that are `surprises` are known to have an exponential tail, on a scale of about 1.
    """
    max_outliers = max(int(_MOST_FLAGGED * len(scores)), 1)
    if surprises:
        return _surprise_limit(np.sort(scores), max_outliers)
    # Scores in a table's own units can be near either end of the range of floats.
    unit = float(np.quantile(np.abs(scores), 0.9, method="lower")) or 1.0
    with np.errstate(over="ignore"):
        ordered = np.sort(scores) / unit
    most_shape = MOST_SHAPE * max(1 - len(scores) / _LONG_TABLE, 0)
    few = max(_FEW * len(scores), 1)
    limit = fit_tail(
        ordered,
        max_outliers=max_outliers,
        most_shape=most_shape,
        odds=lambda counts: np.where(counts > few, _GROUP_ODDS, 1),
    ).limit
    return (limit + _ROUNDING * abs(limit)) * unit


def share_threshold(scores: Floats, share: float) -> float:
    """Return the score above which `share` of `scores` lie. Ties at the cut are all flagged.

    Any share above 0 flags at least one row. A share of 0 flags none.
    """
    if share == 0:
        return float(scores.max())
    ordered = np.sort(scores)
    lowest_flagged = ordered[-max(round(share * len(ordered)), 1)]
    below = ordered[ordered < lowest_flagged]
    return float(below[-1] if len(below) else lowest_flagged)


def _surprise_limit(ordered: Floats, max_outliers: int) -> float:
    fit = partial(fit_tail, most_shape=0, least_scale=0.9, most_scale=1.1)
    limit = fit(ordered, max_outliers=max_outliers).limit
    # Leave out rows that are already flagged, or one extreme row would lower the next threshold.
    rest = ordered[ordered <= limit]
    group = fit(
        rest, max_outliers=max_outliers, odds=lambda counts: counts.clip(1, _MAX_SIMES_GROUP)
    )
    return min(limit, group.limit, _RARE_ENOUGH)
