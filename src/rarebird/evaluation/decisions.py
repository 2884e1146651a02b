"""Decision thresholds on class probabilities.

A decision rule is kept as one multiplier per class: the prediction is the class whose probability,
so multiplied, is largest. With two classes that is the same as a threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.evaluation.ranking import Tally

# A cut's weight falls by a factor of e for each this many standard errors that it trails the best.
_TOLERANCE = 2.0
_EDGE = 1e-12
_BUDGETS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_FEWEST_ALERTS = 5


@dataclass(frozen=True)
class AlertBudget:
    """What looking at the likeliest `share` of the rows, down to `threshold`, would catch."""

    share: float
    alerts: int
    threshold: float
    caught: float
    recall: float
    precision: float


def alert_budgets(probabilities: Floats, is_positive: Bools) -> list[AlertBudget]:
    """Rows that tie at a budget's edge are counted in proportion, so `caught` may be a fraction."""
    tally = Tally.of(probabilities, is_positive)
    flagged, found = np.append(0, tally.rows.cumsum()), np.append(0, tally.positives.cumsum())
    budgets = []
    for share in _BUDGETS if tally.has_both_classes else ():
        if (alerts := round(share * len(probabilities))) >= _FEWEST_ALERTS:
            caught = float(np.interp(alerts, flagged, found))
            lowest = float(tally.scores[np.searchsorted(flagged, alerts) - 1])
            recall = caught / int(found[-1])
            budgets.append(AlertBudget(share, alerts, lowest, caught, recall, caught / alerts))
            if recall == 1:
                break
    return budgets


def threshold_multipliers(threshold: float, code: int, n_classes: int) -> Floats:
    """Predict `code` when p / (p + the highest other probability) passes `threshold`."""
    threshold = min(max(threshold, _EDGE), 1 - _EDGE)
    multipliers = np.ones(n_classes)
    multipliers[code] = (1 - threshold) / threshold
    return multipliers


def multipliers_threshold(multipliers: Floats, code: int) -> float:
    """Return the probability past which class `code`, of two, is predicted."""
    return float(1 - multipliers[code] / multipliers.sum())


def tune_multipliers(
    probabilities: Floats, codes: Ints, tuned: Sequence[int], costs: Floats | None = None
) -> Floats:
    """Set the threshold of each `tuned` class for its F1, on rows that the model never saw.

    With `costs[actual, predicted]` for two classes, the objective is the least cost instead.
    """
    n_classes = probabilities.shape[1]
    multipliers = np.ones(n_classes)
    for code in tuned:
        own = probabilities[:, code]
        rival = np.delete(probabilities, code, axis=1).max(axis=1)
        prices = None if costs is None else (costs[code, 1 - code], costs[1 - code, code])
        threshold = best_threshold(own / (own + rival), codes == code, prices)
        multipliers *= threshold_multipliers(threshold, code, n_classes)
    return multipliers


def best_threshold(
    probabilities: Floats, is_positive: Bools, prices: tuple[float, float] | None = None
) -> float:
    """Return the threshold for the best F1, or least cost at `prices` (a miss, a false alarm).

    With few positive rows the single best cut is mostly luck, so this takes the weighted median
    of the cuts, each weighted by how near its score is to the best.
    """
    tally = Tally.of(probabilities, is_positive)
    if not tally.has_both_classes or len(tally.scores) == 1:
        return 0.5 if prices is None else prices[1] / sum(prices)
    flagged, found = np.append(0, tally.rows.cumsum()), np.append(0, tally.positives.cumsum())
    score, error = _cut_scores(flagged, found, prices)
    weight = np.exp((score - score.max()) / (_TOLERANCE * error))
    bounds = np.concatenate([[1.0], tally.scores, [0.0]])
    # A cut counts by the share of rows around it, so that a long flat tail cannot outvote a peak.
    weight *= np.gradient(np.log1p(flagged))
    weight[bounds[:-1] == bounds[1:]] = 0
    cut = int(np.searchsorted(weight.cumsum(), weight.sum() / 2))
    return float(bounds[cut] / 2 + bounds[cut + 1] / 2)


def _cut_scores(
    flagged: Ints, found: Ints, prices: tuple[float, float] | None
) -> tuple[Floats, float]:
    """Return the score of every cut, and roughly the standard error of the best."""
    missed, false_alarms = found[-1] - found, flagged - found
    if prices is None:
        f1 = 2 * found / (flagged + found[-1])
        best = f1.argmax()
        wrong = missed[best] + false_alarms[best]
        return f1, float(np.sqrt((1 + wrong) * f1[best]) / (flagged[best] + found[-1]))
    cost = missed * prices[0] + false_alarms * prices[1]
    best = cost.argmin()
    variance = missed[best] * prices[0] ** 2 + false_alarms[best] * prices[1] ** 2
    return -cost, float(np.sqrt(variance + max(prices) ** 2))
