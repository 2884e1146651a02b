"""Where to draw the line on anomaly scores. Higher is stranger, and a row above it is flagged."""

from functools import partial

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.evaluation.tails import DEFAULT_TAIL, MOST_SHAPE, TailConstants, fit_tails

# From this many rows, even a heavy tail has under 0.1% of them beyond an exponential one's limit.
_LONG_TABLE = 4_000
# A heavy tail can mimic a group, so more rows than this share must be rarer: one table in 1,000.
_FEW = 0.002
_GROUP_ODDS = 0.05
_ROUNDING = 1e-9
_BODY, _LEAST_BODY_VALUES = (0.75, 0.95), 25
# A short table's quantiles are uncertain, so it is held to the limit of one this long.
_LEAST_TRIALS = 5_000


def tail_threshold(scores: Floats) -> float:
    """Return the score above which a row stands apart from the tail of `scores`.

    Peaks over threshold with a Bonferroni bound: the tail, fitted to the other rows, expects a row
    that high in only one table out of 50.
    """
    # Scores in a table's own units can be near either end of the range of floats.
    unit = float(np.quantile(np.abs(scores), 0.9, method="lower")) or 1.0
    with np.errstate(over="ignore"):
        ordered = np.sort(scores) / unit
    most_shape = MOST_SHAPE * max(1 - len(scores) / _LONG_TABLE, 0)
    few = max(_FEW * len(scores), 1)
    limit: float = fit_tails(
        ordered[None],
        max_outliers=max(int(DEFAULT_TAIL.max_flagged * len(scores)), 1),
        most_shape=most_shape,
        odds=lambda counts: np.where(counts > few, _GROUP_ODDS, 1),
    ).limit.item()
    return (limit + _ROUNDING * abs(limit)) * unit


def body_threshold(scores: Floats) -> float:
    """Return the limit of an exponential tail that is drawn through the upper quartile's scores.

    It ignores the highest 5%, so anomalies that shade into the other rows cannot lengthen it.
    Scores that are few, or take few values, give no limit.
    """
    (low, high), n_rows = np.quantile(scores, _BODY), max(len(scores), _LEAST_TRIALS)
    if len(np.unique(scores[(scores >= low) & (scores <= high)])) < _LEAST_BODY_VALUES:
        return np.inf
    scale = (high - low) / np.log((1 - _BODY[0]) / (1 - _BODY[1]))
    return float(high + scale * np.log((1 - _BODY[1]) * n_rows / DEFAULT_TAIL.significance))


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


def surprise_threshold(scores: Floats, tuned: TailConstants = DEFAULT_TAIL) -> float:
    """Return the `tail_threshold` of surprises, whose tail is known to be exponential."""
    ordered, budget = np.sort(scores), max(int(tuned.max_flagged * len(scores)), 1)
    fit = partial(fit_tails, max_outliers=budget, most_shape=0, tuned=tuned)
    fit = partial(fit, least_scale=tuned.min_surprise_scale, most_scale=tuned.max_surprise_scale)
    limit: float = fit(ordered[None]).limit.item()
    # Leave out rows that are already flagged, or one extreme row would lower the next threshold.
    group = fit(ordered[None, ordered <= limit], odds=lambda n: n.clip(1, tuned.max_simes_group))
    return min(limit, float(group.limit[0]), tuned.rare_enough)
