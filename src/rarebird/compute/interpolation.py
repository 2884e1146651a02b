"""Piecewise linear functions of few pieces, at values in no particular order."""

from collections.abc import Sequence

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.kernels import entry


class PiecewiseLinear:
    """`np.interp`, several times faster, for one curve or for one in each line of a matrix.

    A curve has a line of knots, which must be finite and rise, and a line of their heights.

    >>> line = PiecewiseLinear([np.array([[0.0, 1], [2, 4]])])
    >>> line(np.array([-1, 0.5, 2, np.nan])).tolist()
    [2.0, 3.0, 4.0, nan]
    """

    def __init__(self, curves: Sequence[Floats]) -> None:
        self._pieces = np.zeros((len(curves), 3, max(curve.shape[1] for curve in curves)))
        for pieces, curve in zip(self._pieces, curves, strict=True):
            # A short curve repeats its last knot.
            pieces[:2], pieces[:2, : curve.shape[1]] = curve[:, -1:], curve
        runs, rises = np.diff(self._pieces[:, :2]).swapaxes(0, 1)
        np.divide(rises, runs, out=self._pieces[:, 2, :-1], where=runs > 0)

    def __call__(self, values: Floats) -> Floats:
        return self.in_place(np.array(values, dtype=np.float64, order="C"))

    def in_place(self, values: Floats) -> Floats:
        """Replace C-contiguous `values` by their heights."""
        _interpolate(values.reshape(len(self._pieces), -1), self._pieces)
        return values


@entry
def _interpolate(lines: Floats, curves: Floats) -> None:
    """`curves` is (line; knot, height and slope; piece)."""
    for line in range(len(lines)):
        values, pieces = lines[line], curves[line]
        low, high = pieces[0, 0], pieces[0, -1]
        for at in range(len(values)):
            value = low if values[at] < low else high if values[at] > high else values[at]
            # Counting the knots passed vectorises, where a binary search would wait on each step.
            piece = -1
            for knot in range(pieces.shape[1]):
                piece += pieces[0, knot] <= value
            values[at] = pieces[2, piece] * (value - pieces[0, piece]) + pieces[1, piece]
