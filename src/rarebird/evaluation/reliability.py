"""The points of a reliability diagram: predicted probabilities against what came true."""

import math
from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Bools, Floats

_MOST_BINS, _FEWEST_BINS, _EVENTS_PER_BIN = 10, 3, 10
_Z = 1.96


@dataclass(frozen=True)
class ReliabilityBin:
    """`low` and `high` are the 95% Wilson interval of the `observed` share."""

    rows: int
    predicted: float
    observed: float
    low: float
    high: float


def reliability(probabilities: Floats, is_positive: Bools) -> list[ReliabilityBin]:
    """Bin the rows by probability, keeping ties together.

    Equal counts would put all that matters of a rare class in the last bin, so each row counts for
    its share of the rows plus its share of the expected events.
    """
    values, ranks, sizes = np.unique(probabilities, return_inverse=True, return_counts=True)
    mass = sizes / sizes.sum() + values * sizes / max(float(values @ sizes), 1e-300)
    n_bins = np.clip(is_positive.sum() // _EVENTS_PER_BIN, _FEWEST_BINS, _MOST_BINS)
    bins = ((mass.cumsum() - mass / 2) / mass.sum() * n_bins).astype(int)[ranks]
    return [
        _bin(probabilities[bins == each], is_positive[bins == each]) for each in np.unique(bins)
    ]


def _bin(probabilities: Floats, is_positive: Bools) -> ReliabilityBin:
    n_rows, share = len(probabilities), float(is_positive.mean())
    centre = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    margin = _Z * math.sqrt(n_rows * share * (1 - share) + _Z**2 / 4) / (n_rows + _Z**2)
    low, high = max(centre - margin, 0), min(centre + margin, 1)
    return ReliabilityBin(n_rows, float(probabilities.mean()), share, low, high)
