"""Quantile bins. A bin holds its upper edge, as the left branch of a tree does."""

import numpy as np

from rarebird.core.arrays import Floats, Ints


def quantile_cuts(
    values: Floats, n_bins: int, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """Cut values without NaN into bins of about equal weight; ties can leave fewer bins.

    Returns the value just below each cut, which is its bin's upper edge, and the value just above.

    >>> quantile_cuts(np.arange(1.0, 10), 3)
    (array([3., 6.]), array([4., 7.]))
    """
    distinct, position = np.unique(values, return_inverse=True)
    below: Ints = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        mass, steps = np.bincount(position, weights).cumsum(), np.arange(1, n_bins)
        # Dividing counts last keeps a quantile that is a whole number of rows exact.
        targets = steps * mass[-1] / n_bins if weights is None else steps * (mass[-1] / n_bins)
        below = np.unique(np.minimum(np.searchsorted(mass, targets), len(distinct) - 2))
    return distinct[below], distinct[below + 1]


def sorted_quantile_edges(ordered: Floats, n_bins: int) -> Floats:
    """Return each bin's upper edge, the maximum included, as NumPy's "lower" quantiles."""
    return np.unique(ordered[np.arange(1, n_bins + 1) * (len(ordered) - 1) // n_bins])
