"""Peaks over threshold: a generalised Pareto tail (Pickands 1975), fitted without its outliers.

The tail is exponential or heavier. Surprise (surprisal) is minus the natural log of a tail
probability: a surprise of 7 is met about once in 1,100 rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.interpolation import PiecewiseLinear
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require

MOST_SHAPE = 0.7
# Sums of values this large are still finite.
_LIMIT = 1e290
# Where a curve has knots beyond the start of its tail, in units of the tail's scale.
_REACH = np.concatenate([2.0 ** np.arange(10), 1e3 * 30.0 ** np.arange(1, 18)])
# And before it, by the share of values that lie beyond.
_BODY_SHARES = 0.6 ** np.arange(2, 10)
# Curves of as many values are fitted together, up to so many.
_BATCH = 32


class TailConstants(NamedTuple):
    """The tuned numbers of a tail and its threshold. `auto` stores them, to refine as it fitted."""

    # A value is an outlier if only one sample in 50 would reach it.
    significance: float = 0.02
    tail_share: float = 0.05
    min_rows: int = 25
    max_rows: int = 1_000
    # A tail's scale is at least this share of its distance from the median, as some end abruptly.
    min_scale_share: float = 0.08
    # More rows than this share are a part of the population, however far from the rest.
    max_flagged: float = 0.125
    # The tail of surprises has a scale of about 1.
    min_surprise_scale: float = 0.9
    max_surprise_scale: float = 1.1
    # A surprise of one in 160,000 is worth a look, however long the table.
    rare_enough: float = 12.0
    # Where the tail is known, k rows are flagged at k times the level (Simes 1986), up to this k.
    max_simes_group: int = 5

    def check(self) -> None:
        require(all(1e-12 <= value <= 1e6 for value in self), "the tail's constants")


DEFAULT_TAIL = TailConstants()


class ParetoTails(NamedTuple):
    """Tails that begin at `start`. Values above `limit` are outliers, and had no part in them."""

    start: Floats
    scale: Floats
    shape: Floats
    limit: Floats


def fit_tails(
    ordered: Floats,
    *,
    max_outliers: int,
    most_shape: float = MOST_SHAPE,
    least_scale: Floats | float = 0.0,
    most_scale: float = np.inf,
    odds: Callable[[Ints], Floats | Ints] = np.ones_like,
    tuned: TailConstants = DEFAULT_TAIL,
) -> ParetoTails:
    """Fit the tail of each line of ascending values, leaving out the largest group of outliers.

    Each count up to `max_outliers` is tried, so that outliers cannot mask each other.
    A `most_shape` of 0 makes the tail exponential. `odds` multiplies the chance that is allowed
    for a group of each size.
    """
    n_values = ordered.shape[-1]
    size = int(min(max(tuned.tail_share * n_values, tuned.min_rows), tuned.max_rows))
    size = max(min(size, n_values // 2), 1)
    n_left_out = np.arange(max(min(max_outliers, n_values - size - 1), 0) + 1)
    middle = ordered[:, (n_values - 1) // 2]
    top, highest = np.zeros((len(ordered), len(n_left_out) + size)), -len(n_left_out) - size
    top[:, -n_values:] = ordered[:, highest:].clip(-_LIMIT, _LIMIT) - middle[:, None]
    sums, ends = _running_sums(top), top.shape[1] - n_left_out

    def mean_excess(count: int) -> Floats:
        totals = sums[:, ends] - sums[:, ends - count]
        return np.asarray(totals / count - top[:, ends - count - 1])

    starts = top[:, ends - size - 1]
    floor = np.maximum(tuned.min_scale_share * starts, least_scale)
    means = np.maximum(mean_excess(size), floor)
    shapes = np.zeros(starts.shape)
    if size >= 20:
        # Further out, a heavy tail's mean excess grows. Growth within its own error is ignored.
        growth = np.maximum(mean_excess(size // 4), 1e-300) / np.maximum(means, 1e-300)
        shapes = np.clip(np.log(np.maximum(growth, 1)) / np.log(4) - size**-0.5 / 2, 0, most_shape)
    scales = np.minimum(np.maximum(means * (1 - shapes), floor), most_scale)
    limits = starts + scales * _excess(np.log(size / tuned.significance), shapes)
    group_levels = tuned.significance * odds(n_left_out)
    group_limits = starts + scales * _excess(np.log(size / group_levels), shapes)
    is_outlying = (top[:, np.minimum(ends, ends[0] - 1)] > group_limits) | (n_left_out == 0)
    if not np.all(least_scale):
        # Scores that take few values always leave gaps, so past such a gap only a handful count.
        steps = _running_sums(np.diff(top) > 0)
        varied = steps[:, ends - 1] - steps[:, ends - size - 1] >= size / 4
        is_outlying &= varied | (n_left_out <= max(n_values // 1_000, 1))
    at = lines, counts = np.arange(len(top)), (is_outlying * n_left_out).max(axis=1)
    limit = np.maximum(np.minimum(limits[at], group_limits[at]), top[lines, ends[counts] - 1])
    return ParetoTails(middle + starts[at], scales[at], shapes[at], middle + limit)


def _running_sums(lines: Floats | Bools) -> Floats:
    sums = np.zeros((len(lines), lines.shape[1] + 1))
    np.cumsum(lines, axis=1, out=sums[:, 1:])
    return sums


def outlier_budget(n_values: int, share: float) -> int:
    """Return how many values may be anomalies: `share` of them, or more of a short sample."""
    few = min(n_values // 20, 25) if share else 0
    return max(int(share * n_values), few, min(n_values // 10, 6), 1)


def _excess(surprise: float | Floats, shapes: Floats) -> Floats:
    """Return how many scales beyond its start a tail becomes rarer by `surprise`."""
    shapes = np.maximum(shapes, 1e-9)
    return np.expm1(shapes * surprise) / shapes


@dataclass(frozen=True)
class SurpriseCurve:
    """Turns values into surprises, by straight lines between the columns of `knots`."""

    knots: Floats

    @classmethod
    def upper(cls, values: Floats, outlier_share: float, least_scale: float) -> Self:
        """Learn how surprising high values are. Up to `outlier_share` of them may be anomalies."""
        return cls(*_upper_knots(np.sort(values)[None], outlier_share, least_scale))

    @classmethod
    def two_sided(
        cls, ordered: Sequence[Floats], outlier_share: float, least_scales: Sequence[float]
    ) -> list[Self]:
        """Learn how surprising both high and low values are, for each set of ascending ones."""
        curves, sizes = {}, [len(values) for values in ordered]
        for _, group in groupby(np.argsort(sizes).tolist(), sizes.__getitem__):
            places = list(group)
            for batch in (places[at : at + _BATCH] for at in range(0, len(places), _BATCH)):
                lines = np.array(
                    [each for at in batch for each in (ordered[at], ordered[at][::-1])]
                )
                lines[1::2] *= -1
                least = np.repeat([least_scales[at] for at in batch], 2)[:, None]
                sides = _upper_knots(lines, outlier_share, least)
                for at, high, mirrored in zip(batch, sides[::2], sides[1::2], strict=True):
                    low = mirrored[:, mirrored[0] > -high[0, 0]][:, ::-1] * [[-1], [1]]
                    curves[at] = cls(np.concatenate([low, high], axis=1))
        return [curves[at] for at in range(len(ordered))]

    def __call__(self, values: Floats) -> Floats:
        return self._line(values)

    @cached_property
    def _line(self) -> PiecewiseLinear:
        return PiecewiseLinear([self.knots])

    def check(self) -> None:
        require(self.knots.ndim == 2 and len(self.knots) == 2 and self.knots.size, "a curve")
        in_range = np.abs(self.knots[0]).max() < 1e100 and np.abs(self.knots[1]).max() < 1e6
        require(in_range and (np.diff(self.knots[0]) > 1e-100).all(), "a curve's knots")


def _upper_knots(
    ordered: Floats, outlier_share: float, least_scale: Floats | float
) -> list[Floats]:
    """Follow each line from its median to the start of its tail, and the fitted tail beyond."""
    n_values = ordered.shape[1]
    budget = outlier_budget(n_values, outlier_share)
    tails = fit_tails(ordered, max_outliers=budget, least_scale=least_scale)
    start, scale, shape, _ = (part[:, None] for part in tails)
    ranks = n_values - 1 - (n_values * _BODY_SHARES).astype(np.int64)
    middle = ordered[:, (n_values - 1) // 2, None]
    body = np.sort(np.hstack([middle, np.minimum(ordered[:, ranks], start), start]))
    below = list(map(np.ndarray.searchsorted, ordered, body - 1e-12 * abs(body)))
    surprises = np.log(n_values / (n_values - np.array(below)))
    surprises -= surprises[:, :1].copy()
    # Even a light tail is bent a little, which keeps the wildest values finite and in order.
    shape = np.maximum(shape, 0.01)
    far = surprises[:, -1:] + np.log1p(shape * _REACH) / shape
    knots = np.hstack([body, start + scale * _REACH, surprises, far]).reshape(len(body), 2, -1)
    rises = np.ones(knots[:, 0].shape, dtype=np.bool_)
    rises[:, 1:] = knots[:, 0, 1:] - knots[:, 0, :-1] > 1e-50
    return [own[:, kept] for own, kept in zip(knots, rises, strict=True)]
