"""How finely a column's numbers are written, which says how wide a range each one stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

_MAX_DIGITS = 12
# Powers of ten are looked up by their exponent plus this.
_OFFSET = 120
_POWERS = 10.0 ** np.arange(-_OFFSET, _OFFSET + 1)
_FIT_ROWS = 500
# Relative to the value, with room for that of a difference between two larger ones.
_SINGLE_ERROR = 1e-5


@dataclass(frozen=True)
class Precision:
    """A mixture of ways to round: to a place (cents, thousands), or to so many significant digits.

    `by_place[i]` is the share that is rounded to the power of ten `first_place + i`, and
    `by_digits[i]` the share that is rounded to `i + 1` digits.
    """

    first_place: int
    by_place: Floats
    by_digits: Floats

    @classmethod
    def fit(cls, distinct: Floats) -> Self:
        """Weigh the ways by expectation maximisation."""
        distinct = distinct[distinct != 0]
        if not len(distinct):
            return cls(0, np.ones(1), np.zeros(_MAX_DIGITS))
        first, last = _digit_places(distinct[:: len(distinct) // _FIT_ROWS + 1])
        n_values, places = len(first), np.arange(last.min(), last.max() + 1)
        counts = np.bincount((last - places[0]) * _MAX_DIGITS + first - last)
        forms = np.flatnonzero(counts)
        shares, last = counts[forms] / n_values, forms // _MAX_DIGITS + places[0]
        first = last + forms % _MAX_DIGITS
        grids = np.vstack([places[:, None] + 0 * first, first - np.arange(_MAX_DIGITS)[:, None]])
        # A way that could have given the value does so the more often, the coarser it is.
        chances = np.where(grids <= last, _POWERS.take(grids - last + _OFFSET, mode="clip"), 0)
        weights = np.full(len(grids), 1 / len(grids))
        for _ in range(20):
            weights *= chances.dot(shares / weights.dot(chances))
        # A few slips must not make their own precision ordinary.
        weights *= weights / (weights + 2 / n_values)
        weights[len(places) :] += 0.02 / n_values
        weights /= weights.sum()
        return cls(int(places[0]), weights[: len(places)], weights[len(places) :])

    def widths(self, values: Floats) -> Floats:
        """Return what to multiply a density by, for the probability of each value as written."""
        if self.by_digits[-1] > 0.99:
            return np.asarray(np.abs(values) * 10.0 ** (0.5 - _MAX_DIGITS) + _POWERS[0])
        first, last = _digit_places(values)
        placed, counted = self._summed_widths
        widths = placed.take(last + (1 - self.first_place), mode="clip")
        widths += counted[first - last] * _POWERS[first + _OFFSET]
        return np.asarray(np.where(values == 0, placed[-1] + _POWERS[0], widths))

    @cached_property
    def _summed_widths(self) -> tuple[Floats, Floats]:
        """Running totals over the ways to round: by place, and by significant digits."""
        places = self.first_place + np.arange(len(self.by_place))
        placed = np.append(0, np.cumsum(self.by_place * _POWERS[places + _OFFSET]))
        return placed, np.cumsum((self.by_digits / 10.0 ** np.arange(_MAX_DIGITS))[::-1])[::-1]

    def check(self) -> None:
        require(self.by_place.ndim == 1 and self.by_digits.shape == (_MAX_DIGITS,), "a precision")
        require(-_OFFSET <= self.first_place <= _OFFSET - len(self.by_place), "a precision")
        shares = np.append(self.by_place, self.by_digits)
        require(((shares >= 0) & (shares <= 1)).all(), "a precision's shares")


def noise_of(values: Floats, decimals: int) -> tuple[int, float]:
    """See through the error of single precision, in numbers that seem to have so many `decimals`.

    Return the true decimals and a bound on the error, which is 0 if there is none.

    >>> noise_of(np.array([54.89999, 60.09998, 45.8, 38.400002] * 5), 6)
    (1, 0.001)
    """
    for fewer in range(5 if decimals < 0 else decimals - 3):
        noise, errors = 10.0 ** (-fewer - 2), np.abs(values - values.round(fewer))
        is_near = (errors < noise) & (errors <= _SINGLE_ERROR * np.abs(values))
        if is_near.mean() >= 0.98 and np.ptp(values) > 100 * noise:
            return fewer, noise
    return decimals, 0.0


def tidied(values: Floats) -> Floats:
    """Take off the hair by which arithmetic misses a number that has few decimals."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = values.round(9)
        return np.where(np.abs(rounded - values) < 1e-14 * np.abs(values), rounded, values)


def _digit_places(values: Floats) -> tuple[Ints, Ints]:
    """Return the powers of ten of each number's first and last significant digits.

    >>> np.array(_digit_places(np.array([1500.0, 0.25]))).tolist()
    [[3, -1], [2, -2]]
    """
    sizes = np.fmax(np.abs(values), 1e-100)
    first = np.floor(np.log10(sizes) + 1e-13).astype(np.int64)
    last = first - (_MAX_DIGITS - 1)
    digits = np.rint(sizes / _POWERS[last + _OFFSET])
    for zeros in (8, 4, 2, 1):
        shorter = digits / 10.0**zeros
        divides = shorter == np.floor(shorter)
        digits = np.where(divides, shorter, digits)
        last += zeros * divides
    return first, np.minimum(last, first)
