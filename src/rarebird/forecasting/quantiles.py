"""Forecast distributions, held as quantiles of log(1 + count).

The count is taken to be spread evenly over the half unit either side of each whole number (a
continuity correction). That makes every distribution continuous, so that they can be averaged,
while rounding gives back the quantiles of the whole-number distribution.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.kernels import kernel
from rarebird.evaluation.forecast_scores import LEVELS

# The reported levels, and enough others to read a probability off the curve.
GRID = np.array(sorted([*LEVELS, 0.001, 0.005, 0.05, 0.4, 0.6, 0.825, 0.95, 0.99, 0.999]))
NORMAL = np.array([NormalDist().inv_cdf(level) for level in GRID])
MEDIAN = int(np.searchsorted(GRID, 0.5))
LOWEST, HIGHEST = float(np.log(0.5)), float(np.log(1e15))

# Beyond this mean, a count is as good as continuous.
_LARGE_MEAN = 400.0


def reported(curves: Floats, levels: Sequence[float] = LEVELS) -> Floats:
    """Return whole-number quantiles at any levels between 0 and 1."""
    scores = np.array([NormalDist().inv_cdf(level) for level in levels])
    rounded: Floats = np.rint(np.expm1(np.clip(at_scores(curves, scores), 0, HIGHEST)))
    return rounded


def at_scores(curves: Floats, scores: Floats) -> Floats:
    """Read the curves at standard normal scores, by linear interpolation and extrapolation."""
    lower = np.clip(np.searchsorted(NORMAL, scores, side="right") - 1, 0, len(GRID) - 2)
    share = (scores - NORMAL[lower]) / (NORMAL[lower + 1] - NORMAL[lower])
    low = curves[..., lower]
    values: Floats = low + share * (curves[..., lower + 1] - low)
    return values


def exceedance(curves: Floats, thresholds: Floats) -> Floats:
    """Return the probability of a count above each threshold."""
    from scipy.special import ndtr

    edge = np.log1p(np.floor(thresholds) + 0.5)[..., None]
    upper = np.clip((curves <= edge).sum(axis=-1, keepdims=True), 1, len(GRID) - 1)
    low, high = (np.take_along_axis(curves, at, axis=-1) for at in (upper - 1, upper))
    share = (edge - low) / np.maximum(high - low, 1e-9)
    score = NORMAL[upper - 1] + share * (NORMAL[upper] - NORMAL[upper - 1])
    probability: Floats = ndtr(-score[..., 0])
    return probability


def sample_quantiles(values: Floats) -> Floats:
    """Return the quantiles of the last axis, passing over NaN. `np.nanquantile` is far slower."""
    ordered = np.sort(values, axis=-1)
    places = np.maximum(np.isfinite(ordered).sum(axis=-1, keepdims=True) - 1, 0) * GRID
    low, high = (
        np.take_along_axis(ordered, rounded(places).astype(np.int64), axis=-1)
        for rounded in (np.floor, np.ceil)
    )
    quantiles: Floats = low + (high - low) * (places % 1)
    return quantiles


def negative_binomial(means: Floats, dispersions: Floats) -> Floats:
    """Return the curves of counts whose variance is mean + dispersion * mean ** 2."""
    counts = np.empty((len(means), len(GRID)))
    large = means > _LARGE_MEAN
    if large.any():
        from scipy.special import gammaincinv

        shape = 1 / (dispersions[large] + 1 / means[large])[:, None]
        counts[large] = gammaincinv(shape, GRID) * means[large, None] / shape
    _invert_cdf(means, 1 / dispersions, GRID, counts)
    return np.log1p(counts)


@kernel
def _invert_cdf(means: Floats, sizes: Floats, levels: Floats, counts: Floats) -> None:
    """Add up each distribution from zero, noting where it passes each of the ascending levels."""
    for row in range(len(means)):
        mean, size = means[row], sizes[row]
        if not mean <= _LARGE_MEAN:
            continue
        odds = mean / (mean + size)
        mass, below, count = (1.0 - odds) ** size, 0.0, 0.0
        for level in range(len(levels)):
            while below + mass < levels[level] and mass > 0.0:
                below += mass
                mass *= odds * (count + size) / (count + 1.0)
                count += 1.0
            counts[row, level] = count - 0.5 + (levels[level] - below) / mass
