"""Quantiles of standard distributions, without SciPy, which is slow to import."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rarebird.core.arrays import Floats


@lru_cache(maxsize=32)
def normal_quantiles(count: int) -> Floats:
    """Return the normal score of each rank among `count` values."""
    return np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])


def chi_square_quantile(share: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return freedom * NormalDist(1 - variance, math.sqrt(variance)).inv_cdf(share) ** 3
