"""EARS C2 (Hutwagner et al. 2003, Journal of Urban Health 80, i89-i96), for short histories."""

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.panel import mean_and_variance

BASELINE, GUARD, LEAST_COUNTS = 7, 2, 3


def ears(
    counts: Floats, periods: Ints, known: Ints, *, poisson_floor: bool = False
) -> tuple[Floats, Floats]:
    """Return the (period, area) mean of seven earlier counts, and that plus three deviations.

    The two periods before the one judged are left out, so that a slow rise cannot hide itself, and
    blanks are passed over. With `poisson_floor` the variance is at least the mean.
    """
    reported = np.isfinite(counts)
    packed = np.take_along_axis(counts, np.argsort(~reported, axis=0, kind="stable"), axis=0)
    last = np.minimum(periods - GUARD - 1, known)
    n_known = np.where(last[:, None] >= 0, reported.cumsum(axis=0)[np.maximum(last, 0)], 0)
    places = n_known[..., None] - np.arange(1, BASELINE + 1)
    samples = packed[np.maximum(places, 0), np.arange(counts.shape[1])[:, None]]
    usable = (places >= 0) & (n_known >= LEAST_COUNTS)[..., None]
    mean, variance = mean_and_variance(np.where(usable, samples, np.nan))
    spread = np.sqrt(np.maximum(variance, mean) if poisson_floor else variance)
    return mean, np.floor(mean + 3 * spread + 1e-9)
