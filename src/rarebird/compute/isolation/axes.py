"""The directions along which trees split: single projections, or mixtures of two."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.projections import Projections
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require


class Axes(NamedTuple):
    """Per axis: the projections that it adds up (`terms`, one or two) and their `weights`.

    With one term, axis i is projection i. `shift` spreads an axis's keys over all of 64 bits. A
    tree draws a group, then an axis from `groups[group]` to `groups[group + 1]`, so that a column
    is no likelier for having several projections.
    """

    terms: Ints
    weights: Floats
    shift: Ints
    groups: Ints

    def check(self) -> None:
        shapes = [(self.shift.size, 1), (self.shift.size, 2)]
        require(self.terms.shape in shapes and self.terms.shape == self.weights.shape, "the axes")
        require(self.shift.ndim == 1 and np.isfinite(self.weights).all(), "the axes")
        require(((self.shift >= 0) & (self.shift < 64)).all(), "an axis's keys")


def plain_axes(projections: Projections) -> Axes:
    """Split on one column at a time."""
    terms = np.arange(len(projections.column)).reshape(-1, 1)
    shift = key_shifts(np.maximum(-projections.low, projections.high))
    return Axes(terms, np.ones(terms.shape), shift, column_starts(projections))


def column_starts(projections: Projections) -> Ints:
    """Return where each column's projections start, and lastly their number."""
    return projections.column.searchsorted(np.arange(projections.column[-1] + 2))


def key_shifts(furthest: Floats) -> Ints:
    """Return how many of a float's 11 exponent bits positions up to `furthest` leave unused."""
    # The margin covers rounding, and that a float's bits are only a piecewise linear logarithm.
    octaves = np.log2(furthest + 1) + 0.1
    return np.subtract(11, np.frexp(octaves)[1], dtype=np.int64)
