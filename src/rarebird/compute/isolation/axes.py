"""The directions along which trees split: single views, or mixtures of two."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.views import Views
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

_PLAIN_EVERY = 5


class Axes(NamedTuple):
    """Per axis: the views that it adds up (`terms`, one or two) and their `weights`.

    With one term, axis i is view i. `shift` spreads an axis's keys over all of 64 bits. A tree
    draws a group, then an axis from `groups[group]` to `groups[group + 1]`, so that a column is no
    likelier for having several views.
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


def plain_axes(views: Views) -> Axes:
    """Split on one column at a time."""
    terms = np.arange(len(views.column)).reshape(-1, 1)
    shift = _shift(np.maximum(-views.low, views.high))
    return Axes(terms, np.ones(terms.shape), shift, _column_starts(views))


def oblique_axes(views: Views, n_axes: int, rng: np.random.Generator) -> Axes:
    """Split along `n_axes` random directions, each in the plane of two columns that vary.

    One in five keeps to a single column, so that a row with blanks is still judged on the rest.
    """
    starts = _column_starts(views)
    varying = np.flatnonzero((views.low < views.high)[starts[:-1]])
    if len(varying) < 2:
        return plain_axes(views)
    # Dealing from shuffled decks gives every column its turn.
    first = np.resize(rng.permutation(len(varying)), n_axes)
    second = (first + rng.integers(1, len(varying), n_axes)) % len(varying)
    columns = varying[np.column_stack([first, second])]
    terms = rng.integers(starts[columns], starts[columns + 1])
    weights = rng.normal(size=terms.shape)
    plain = rng.permutation(n_axes)[: n_axes // _PLAIN_EVERY]
    terms[plain, 1], weights[plain, 1] = terms[plain, 0], 0
    weights /= np.hypot(weights[:, :1], weights[:, 1:])
    furthest = (np.abs(weights) * np.maximum(-views.low, views.high)[terms]).sum(axis=1)
    return Axes(terms, weights, _shift(furthest), np.arange(n_axes + 1))


def _column_starts(views: Views) -> Ints:
    return views.column.searchsorted(np.arange(views.column[-1] + 2))


def _shift(furthest: Floats) -> Ints:
    """Return how many of a float's 11 exponent bits positions up to `furthest` leave unused."""
    # The margin covers rounding, and a float's bits running straight between powers of two.
    octaves = np.log2(furthest + 1) + 0.1
    return np.subtract(11, np.frexp(octaves)[1], dtype=np.int64)
