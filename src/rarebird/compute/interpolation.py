"""Piecewise linear functions of few pieces, at values in no particular order."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.kernels import entry


class PiecewiseLinear:
    """`np.interp`, several times faster. The `knots` must be finite, and rise.

    >>> line = PiecewiseLinear(np.array([0.0, 1]), np.array([2.0, 4]))
    >>> line(np.array([-1, 0.5, 2, np.nan])).tolist()
    [2.0, 3.0, 4.0, nan]
    """

    def __init__(self, knots: Floats, heights: Floats) -> None:
        self._pieces = np.zeros((3, len(knots)))
        self._pieces[0], self._pieces[1] = knots, heights
        self._pieces[2, :-1] = (heights[1:] - heights[:-1]) / (knots[1:] - knots[:-1])

    def __call__(self, values: Floats) -> Floats:
        results = np.array(values, dtype=np.float64, order="C")
        _interpolate(results.reshape(-1), self._pieces)
        return results


@entry
def _interpolate(values: Floats, pieces: Floats) -> None:
    """Replace `values` by their heights. `pieces` is (knot, height and slope; piece)."""
    low, high = pieces[0, 0], pieces[0, -1]
    for at in range(len(values)):
        value = low if values[at] < low else high if values[at] > high else values[at]
        # Counting the knots passed vectorises, where a binary search would wait on each step.
        piece = -1
        for knot in range(pieces.shape[1]):
            piece += pieces[0, knot] <= value
        values[at] = pieces[2, piece] * (value - pieces[0, piece]) + pieces[1, piece]
