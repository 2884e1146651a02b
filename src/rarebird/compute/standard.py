"""Means and standard deviations that a typing error or an infinity cannot spoil."""

import numpy as np

from rarebird.compute.scaling import SCALED_LIMIT, Scaling
from rarebird.core.arrays import Floats
from rarebird.core.sampling import strided_sample
from rarebird.core.threads import map_ranges

# A few values are outliers when they lie this many spreads out, and this many times the next.
_OUTLIER_SPREADS = 100
_OUTLIER_GAP = 20
_OUTLIER_SHARE = 0.1

_PILOT_ROWS = 200
_CACHE_CELLS = 1 << 16
_FLOAT = np.finfo(np.float64)


def standard_scaling(matrix: Floats) -> tuple[Scaling, Floats]:
    """Return each column's mean and standard deviation, and its outlier cut-off once scaled.

    Blanks and outliers are left out. A constant column gets a spread so small that any change
    beyond rounding is extreme, and an empty one a spread so large that no value counts.
    """
    pilot = _pilot_scaling(matrix)
    limits = np.full(matrix.shape[1], SCALED_LIMIT / 2)
    counts, sums, squares, n_far = _totals(matrix, pilot, limits)
    for column in np.flatnonzero(n_far):
        one = slice(column, column + 1)
        part = Scaling(pilot.centre[one], pilot.spread[one], pilot.constant[one])
        limits[column] = _outlier_cutoff(np.abs(part.transform(matrix[:, one])[:, 0]))
    if (limits < SCALED_LIMIT / 2).any():
        counts, sums, squares, _ = _totals(matrix, pilot, limits)
    # The median is within a deviation of the mean, so these sums lose nothing to cancellation.
    mean, square = sums / np.maximum(counts, 1), squares / np.maximum(counts, 1)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    constant = deviation == 0
    with np.errstate(over="ignore"):
        centre = np.clip(pilot.centre + mean * pilot.spread, -_FLOAT.max, _FLOAT.max)
        spread = deviation * pilot.spread
    spread[constant] = _epsilon_spread(centre[constant], spread[~constant].min(initial=1.0))
    spread[counts == 0] = _FLOAT.max
    scaling = Scaling(centre, np.clip(spread, _FLOAT.tiny, _FLOAT.max), constant)
    return scaling, np.minimum(limits / np.where(constant, 1, deviation), SCALED_LIMIT / 2)


def rows_in_cache(matrix: Floats) -> int:
    """Return how many rows to take at a time, so that several passes cost little more than one."""
    return max(_CACHE_CELLS // max(matrix.shape[1], 1), 1)


def _pilot_scaling(matrix: Floats) -> Scaling:
    """Measure medians roughly: they only bring values into range and show which are outliers."""
    pilot = Scaling.fit(strided_sample(matrix, _PILOT_ROWS, at_least=True))
    if len(unsure := np.flatnonzero(pilot.constant)):
        full = Scaling.fit(matrix[:, unsure])
        pilot.centre[unsure], pilot.spread[unsure] = full.centre, full.spread
    return pilot


def _totals(matrix: Floats, pilot: Scaling, limits: Floats) -> Floats:
    """Per column: the count, sum and sum of squares of values within `limits`; how many are far."""

    def totals(start: int, stop: int) -> Floats:
        scaled = pilot.transform(matrix[start:stop])
        found = np.zeros((4, matrix.shape[1]))
        found[0] = len(scaled)
        low, high = scaled.min(initial=0), scaled.max(initial=0)
        if not -_OUTLIER_SPREADS <= low <= high <= _OUTLIER_SPREADS:
            sizes = np.abs(scaled)
            found[0] = (sizes < limits).sum(axis=0)
            found[3] = (sizes > _OUTLIER_SPREADS).sum(axis=0)
            scaled = np.where(sizes < limits, scaled, 0)
        found[1], found[2] = np.einsum("ij->j", scaled), np.einsum("ij,ij->j", scaled, scaled)
        return found

    return np.asarray(np.sum(map_ranges(totals, len(matrix), rows_in_cache(matrix)), axis=0))


def _outlier_cutoff(sizes: Floats) -> float:
    """Return a size in the first wide gap among a column's largest values."""
    largest = np.sort(sizes[sizes < SCALED_LIMIT])
    largest = largest[-int(_OUTLIER_SHARE * len(largest)) - 2 :]
    lower, upper = largest[:-1], largest[1:]
    gaps = (upper > _OUTLIER_SPREADS) & (upper > _OUTLIER_GAP * lower) & (lower > 0)
    return float(max(upper[gaps][0] / 2, _OUTLIER_SPREADS) if gaps.any() else SCALED_LIMIT / 2)


def _epsilon_spread(values: Floats, unit: float) -> Floats:
    sizes = np.abs(values)
    return 1e-6 * np.where(sizes == 0, unit, np.minimum(sizes, 1)) + 1e-14 * sizes
