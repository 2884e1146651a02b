"""Where to draw the line on anomaly scores. Higher is stranger, and a row above it is flagged."""

import numpy as np

from rarebird.core.arrays import Floats


def stand_apart(scores: Floats) -> float:
    """Return the score above which a row stands apart from the tail of `scores`."""
    low, high = np.quantile(scores, [0.75, 0.95])
    return float(high + (high - low) * np.log(0.05 * len(scores) * 20) / np.log(5))


def share_threshold(scores: Floats, share: float) -> float:
    """Return the score above which `share` of `scores` lie. Ties at the cut are all flagged."""
    ordered = np.sort(scores)
    lowest_flagged = ordered[-max(round(share * len(ordered)), 1)]
    below = ordered[ordered < lowest_flagged]
    return float(below[-1] if len(below) else lowest_flagged)
