"""From probabilities to a class, in arithmetic that SQL repeats to the last bit."""

import math

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError

# None; a multiplier for each class's probability; or the cost of each [actual, predicted] pair.
Costs = Floats | None

# Adding and subtracting this rounds a share to a multiple of 2**-48. Sums of such numbers are
# exact, so they do not depend on the order in which a database adds them, and neither do ties.
SNAP = 16.0


def snapped(shares: Floats) -> Floats:
    return (shares + SNAP) - SNAP


def checked_costs(costs: Costs, n_classes: int) -> Floats:
    """Return multipliers as they are, and a cost matrix scaled exactly so that none exceeds 1."""
    array = np.ones(n_classes) if costs is None else np.asarray(costs, dtype=np.float64)
    if array.shape not in ((n_classes,), (n_classes, n_classes)) or not np.isfinite(array).all():
        raise InputError(
            f"costs must be {n_classes} finite multipliers, one per class, or a matrix of "
            f"{n_classes} by {n_classes} finite costs, but has shape {array.shape}."
        )
    if array.ndim == 1:
        check_number("A class's multiplier", float(array.min()), 0)
        return array
    scaled: Floats = np.ldexp(array, -math.frexp(np.abs(array).max())[1])
    return scaled


def decide(probabilities: Floats, costs: Costs = None) -> Ints:
    """Return each row's class: the likeliest after multiplying, or the one that costs least.

    A tie goes to the first.
    """
    checked = checked_costs(costs, probabilities.shape[1])
    if checked.ndim == 1:
        chosen: Ints = (probabilities * checked).argmax(axis=1)
        return chosen
    expected = np.zeros_like(probabilities)
    for actual, row in enumerate(checked):
        expected += snapped(probabilities[:, actual, None] * row)
    cheapest: Ints = expected.argmin(axis=1)
    return cheapest
