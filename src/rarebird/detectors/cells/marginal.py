"""One column alone: how often each value occurs, and a smooth scale for its numbers."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from rarebird.compute.oblivious import N_BINS, Bins
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.precision import Precision, noise_of
from rarebird.detectors.clocks import is_clock

# Numbers are clipped to this, so that their products and squares are finite.
LIMIT = 1e100
MAX_DECIMALS = 6
# Longer numbers were worked out, and are cut to significant digits rather than to decimals.
TYPED_DECIMALS = 4
# Fits allow for this share of values from other rows, so that slips do not loosen a rule.
SLIP_RATE = 0.003
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
# Fewer values than this at either end may all be slips, and have no part in the scale.
_TAIL_SHARE, _TAIL_ROWS = 0.003, 6
_KNOT_SPACING = 0.3


@dataclass(frozen=True)
class NormalScores:
    """A rising map from numbers to a standard normal scale, which also gives their density.

    It is straight between `knots`, which are on the scale of arcsinh(value / `unit`): a log for
    values well above the unit. Beyond the knots it flattens as a log, the sooner the less `reach`.
    It describes a `share` of its column.
    """

    unit: float
    knots: Floats
    scores: Floats
    share: float
    reach: float = 2.5

    @classmethod
    def fit(cls, values: Floats, share: float) -> Self:
        ordered, n_values = np.sort(values), len(values)
        margin = min(max(int(_TAIL_SHARE * n_values), _TAIL_ROWS), n_values // 12 + (n_values > 2))
        if ordered[margin] == ordered[-1 - margin]:
            margin = 0
        sizes = np.abs(ordered[ordered != 0])
        unit = float(np.median(sizes)) if len(sizes) else 1.0
        if ordered[margin] > 0:
            unit = float(ordered[margin]) / 30
        unit, normal = max(unit, 1 / LIMIT), NormalDist()
        end = -normal.inv_cdf((margin + 0.5) / n_values)
        grid = np.linspace(-end, end, max(int(2 * end / _KNOT_SPACING), 1) + 1)
        picked = np.unique(ordered[[int(normal.cdf(z) * n_values) for z in grid]])
        middles = np.searchsorted(ordered, picked) + np.searchsorted(ordered, picked, "right")
        scores = np.array([normal.inv_cdf(rank / (2 * n_values)) for rank in middles])
        knots, first = np.unique(np.arcsinh(picked / unit), return_index=True)
        if len(knots) == 1:
            return cls(unit, knots + np.array([-1e-6, 1e-6]), np.array([-1.0, 1.0]), share)
        return cls(unit, knots, scores[first], share)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the scores, and the map's slope at each. A blank gives NaN."""
        scaled = values / self.unit
        roots = np.sqrt(np.minimum(np.abs(scaled), 1e150) ** 2 + 1)
        places = np.copysign(np.log(np.abs(scaled) + roots), scaled)
        inside = places.clip(self.knots[0], self.knots[-1])
        piece = np.searchsorted(self.knots[1:-1], inside)
        slopes = self._slopes[piece]
        scores = self.scores[piece] + slopes * (inside - self.knots[piece])
        if len(beyond := np.flatnonzero(np.abs(places - inside) > 0)):
            distances = places[beyond] - inside[beyond]
            ends = self._end_slopes[(distances > 0).astype(np.int64)]
            stretch = 1 + ends * np.abs(distances) / self.reach
            scores[beyond] += np.copysign(self.reach * np.log(stretch), distances)
            slopes[beyond] = ends / stretch
        return scores, slopes / (roots * self.unit)

    def places(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the numbers on the knots' scale, and that map's slope at each."""
        return np.arcsinh(values / self.unit), 1 / np.hypot(values, self.unit)

    def values(self, scores: Floats) -> Floats:
        """Return the numbers that have these scores."""
        beyond = scores - scores.clip(self.scores[0], self.scores[-1])
        ends = self._end_slopes[(beyond > 0).astype(np.int64)]
        further = np.expm1(np.minimum(np.abs(beyond) / self.reach, 50)) * self.reach / ends
        places = np.interp(scores, self.scores, self.knots) + np.copysign(further, beyond)
        return np.asarray(np.sinh(places.clip(-400, 400)) * self.unit)

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.scores) / np.diff(self.knots)

    @cached_property
    def _end_slopes(self) -> Floats:
        span = min(2, len(self.knots) - 1)
        rises = self.scores[span:] - self.scores[:-span]
        return np.asarray((rises / (self.knots[span:] - self.knots[:-span]))[[0, -1]])

    def check(self) -> None:
        require(self.knots.ndim == 1 and self.knots.shape == self.scores.shape, "a scale")
        require(len(self.knots) > 1 and np.abs([self.knots, self.scores]).max() < 1e3, "a scale")
        require(np.diff([self.knots, self.scores]).min() > 0, "a scale's order")
        require(1 / LIMIT <= self.unit <= LIMIT and 0.1 < self.reach < 100, "a scale's unit")
        require(0 < self.share <= 1, "a scale's share")


@dataclass(frozen=True)
class Marginal:
    """A column's distinct `values` and their `counts`; none, for numbers that seldom repeat.

    `n_known` cells are not blank. Numbers have a `scale`, a `precision`, and nearly always so many
    `decimals` (or -1). Their 1st, 50th and 99th percentiles are `usual`, their least
    and greatest `bounds`, and their bins end at `edges`. Categories' bins go by frequency.
    A number that misses those decimals by less than `noise` is read as if it didn't. A share
    `off_grid` of the numbers have more.
    """

    values: Floats
    counts: Ints
    n_known: int
    scale: NormalScores | None
    precision: Precision | None
    decimals: int
    usual: tuple[float, float, float]
    bounds: tuple[float, float]
    edges: Floats
    noise: float = 0.0
    is_clock: bool = False
    off_grid: float = 1.0

    @classmethod
    def fit(cls, column: Floats, sample: Floats, n_categories: int) -> Self:
        """Count values in the whole `column`, and learn the rest from its `sample`."""
        column, sample = column[~np.isnan(column)], np.sort(sample[~np.isnan(sample)])
        none: Floats = np.empty(0)
        if n_categories or not len(column):
            size = max(n_categories, 1)
            counts = np.bincount(column.astype(np.int64), minlength=size)[:size]
            return cls(
                np.arange(float(size)), counts, len(column), None, None, 0, (0, 0, 0), (0, 0), none
            )
        sample = sample if len(sample) else np.sort(column)
        decimals, noise = noise_of(sample, _decimals(sample))
        column, sample = (_denoised(each, decimals, noise) for each in (column, sample))
        distinct = np.unique(sample)
        repeats = len(distinct) < 0.9 * len(sample)
        values, counts = np.unique(column if repeats else none, return_counts=True)
        margin = max(len(sample) // 100, min(len(sample) // 8, 1))
        low, middle, high = sample[[margin, (len(sample) - 1) // 2, -1 - margin]].tolist()
        edges = distinct[:-1]
        if len(distinct) >= N_BINS:
            edges = np.unique(sample[np.arange(1, N_BINS - 1) * len(sample) // (N_BINS - 1)])
        # A value that many rows share would squeeze the others into a corner of the scale.
        rest = sample[~np.isin(sample, values[counts > 0.15 * len(column)])]
        rest = rest if len(np.unique(rest)) >= 10 else sample
        scale = NormalScores.fit(rest, len(rest) / len(sample))
        bounds = float(sample[0]), float(sample[-1])
        facts = Precision.fit(distinct), decimals, (low, middle, high), bounds, edges
        off_grid = (np.count_nonzero(~_on_grid(sample, decimals)) + 0.5) / (len(sample) + 1)
        return cls(values, counts, len(column), scale, *facts, noise, is_clock(sample), off_grid)

    def denoised(self, values: Floats) -> Floats:
        return _denoised(values, self.decimals, self.noise)

    def codes(self, values: Floats) -> Ints:
        """Return each value's position in `values`, or their number for any other, or a blank."""
        size = len(self.values)
        if not size:
            return np.zeros(len(values), dtype=np.int64)
        if self.scale is None:
            return np.fmin(np.abs(values), size).astype(np.int64)
        places = np.minimum(np.searchsorted(self.values, values), size - 1)
        return np.where(self.values[places] == values, places, size)

    def bins(self, values: Floats, codes: Ints) -> Bins:
        bins = self._ranks[codes] if self.scale is None else np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), N_BINS - 1, bins).astype(np.uint8)

    def on_grid(self, values: Floats) -> Bools:
        """Mark numbers that have no more decimals than the column does."""
        return _on_grid(values, self.decimals)

    def widths(self, values: Floats) -> Floats:
        """Return the width of the range of numbers that each written value stands for."""
        assert self.precision is not None
        widths = self.precision.widths(values)
        if self.decimals >= 0 and self.precision.by_digits[3:].sum() < 0.5:
            # 0.8 has as few digits as 8, yet few numbers in a column of counts are fractions.
            finest = self.step / 10 * self.off_grid
            widths = np.where(self.on_grid(values), widths, np.minimum(widths, finest))
        if len(self.values) and not self.is_typed:
            # Among computed values that repeat, as weekly means do, a new one is no surprise.
            widths = np.maximum(widths, (self.usual[2] - self.usual[0]) / (3 * len(self.values)))
        # Counts that seldom pass 9 would make any second digit look like undue precision.
        return np.maximum(widths, (values == np.floor(values)) / 2) if not self.decimals else widths

    def rare_count(self, share: float) -> float:
        """Return a count so low that at most a `share` of the rows have values that are rarer."""
        return max(float(np.searchsorted(self._rows_up_to, share * self.n_known)) - 1.5, 0.05)

    def rounded(self, values: Floats) -> Floats:
        return values if self.decimals < 0 else values.round(self.decimals)

    @property
    def is_typed(self) -> bool:
        return 0 <= self.decimals <= TYPED_DECIMALS

    @cached_property
    def step(self) -> float:
        """The least difference between the column's numbers, as they are written."""
        if self.decimals >= 0:
            return float(10.0**-self.decimals)
        return 1e-9 * max(self.usual[2] - self.usual[0], abs(self.usual[1]) * 1e-6, 1 / LIMIT)

    @cached_property
    def padded_counts(self) -> Floats:
        """The counts, by the positions that `codes` gives."""
        return np.append(self.counts, 0.0)

    @cached_property
    def _rows_up_to(self) -> Ints:
        """The rows whose values occur at most 0 times, once, and so on up to 12 times."""
        return np.cumsum(np.bincount(np.minimum(self.counts, 13), self.counts)[:13]).astype(
            np.int64
        )

    @cached_property
    def _ranks(self) -> Ints:
        ranks = np.argsort(np.argsort(-self.padded_counts, kind="stable"))
        return np.minimum(ranks, N_BINS - 2)

    def check(self) -> None:
        require(
            self.values.ndim == 1 and self.values.shape == self.counts.shape, "a column's values"
        )
        require(self.counts.min(initial=0) >= 0 and 0 <= self.n_known < 1e15, "a column's counts")
        require(self.edges.ndim == 1 and len(self.edges) < N_BINS - 1, "a column's bins")
        require(-1 <= self.decimals <= MAX_DECIMALS and 0 <= self.noise < 1, "the decimals")
        require(0 < self.off_grid <= 1, "the decimals")
        require((self.scale is None) == (self.precision is None), "a column's precision")
        numbers = np.concatenate([self.values, self.edges, self.usual, self.bounds])
        require(np.abs(numbers).max() <= LIMIT and (self.scale or len(self.values)), "a column")


def normal_density(scores: Floats) -> Floats:
    """The standard normal density, with tails that a polynomial takes over beyond about 3.5."""
    squares = scores * scores
    return np.asarray(np.exp(-0.5 * squares - _LOG_ROOT_TAU) + 2e-4 / (1 + squares / 12) ** 6)


def _denoised(values: Floats, decimals: int, noise: float) -> Floats:
    if not noise:
        return values
    rounded = values.round(decimals)
    # The few numbers that have more decimals have the same error.
    finer = values.round(decimals + 2)
    values = np.where(np.abs(values - finer) < noise / 100, finer, values)
    return np.where(np.abs(values - rounded) < noise, rounded, values)


def _on_grid(values: Floats, decimals: int) -> Bools:
    if decimals < 0:
        return np.ones(len(values), dtype=np.bool_)
    return is_whole(values * 10.0**decimals)


def is_whole(steps: Floats) -> Bools:
    return np.asarray(np.abs(steps - np.rint(steps)) <= 1e-11 * np.abs(steps))


def _decimals(values: Floats) -> int:
    """Zeros say nothing of how a column is written, and may be nearly all of it."""
    values = values[values != 0]
    for decimals in range(MAX_DECIMALS + 1):
        n_off = len(values) - np.count_nonzero(_on_grid(values, decimals))
        if n_off <= len(values) // 50:
            return decimals
    return -1
