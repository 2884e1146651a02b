"""A table's cells on the three scales that rules use: standardised, logged and binned."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.binning import sorted_quantile_edges
from rarebird.compute.hashing import find_hashes, row_hashes
from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.cached import cached
from rarebird.core.checks import require
from rarebird.detectors.constants import RuleConstants

EPSILON = RuleConstants.epsilon

# A column of numbers with no more values than this may hold codes, so each gets its own bin.
_FEW_VALUES = 12
_MAX_BINS = 32
_ROWS_PER_BIN = 100
# Further from zero than this many spreads, a column's log is as good as a straight line.
_FLAT_LOG = 1e4
_SCALING_CELLS, _SCALING_ROWS = 1_000_000, (2_000, 20_000)


class NumericScale(NamedTuple):
    """How one column of numbers is laid out, in standardised units.

    `step` is the finest difference between its values. Its log is taken of the distance from
    `origin`, and goes on as a straight line below the distance `floor`, which is 0 for a column
    that has no log. Bin i ends at `edges[i]`; in a `discrete` column, that is its only value.
    """

    step: float
    origin: float
    floor: float
    edges: tuple[float, ...]
    discrete: bool

    @classmethod
    def fit(cls, ordered: Floats, zero: float) -> Self:
        """Measure a column's sorted numbers, among which 0 has become `zero`."""
        if not len(ordered):
            return cls(0.0, 0.0, 0.0, (0.0,), True)
        distinct = ordered[np.append(ordered[1:] - ordered[:-1] > EPSILON, True)]
        step = float((distinct[1:] - distinct[:-1]).min()) if len(distinct) > 1 else 0.0
        discrete = len(distinct) <= _FEW_VALUES
        n_bins = min(max(len(ordered) // _ROWS_PER_BIN, 4), _MAX_BINS)
        edges = distinct if discrete else sorted_quantile_edges(ordered, n_bins)
        origin, floor = _log_origin(ordered, zero) if len(distinct) > 2 else (0.0, 0.0)
        return cls(step, origin, floor, tuple(edges.tolist()), discrete)

    def log(self, values: Floats) -> Floats:
        return _log(values, self.origin, self.floor)

    def exp(self, logs: Floats) -> Floats:
        return np.exp(np.minimum(logs, 40)) + self.origin

    def check(self) -> None:
        numbers = np.array([self.step, self.origin, self.floor, *self.edges])
        require(self.edges and np.abs(numbers).max() < 1e30, "a column's scales")
        require(self.floor == 0 or self.floor >= 1e-12, "a column's log")


def _log(values: Floats, origin: Floats | float, floor: Floats | float) -> Floats:
    distances = values - origin
    logs: Floats = np.log(np.maximum(distances, floor))
    logs += np.minimum(distances - floor, 0) / floor
    return logs


def _log_origin(ordered: Floats, zero: float) -> tuple[float, float]:
    """Return where a log starts and its floor. A stray negative value does not rule a log out."""
    low = ordered[len(ordered) // 100]
    positive = ordered[ordered.searchsorted(zero + EPSILON, "right") :]
    if low < zero - EPSILON or not len(positive) or -zero > _FLAT_LOG:
        return 0.0, 0.0
    least = max(float(positive[0] - zero), EPSILON)
    return (zero if low > zero + EPSILON else zero - least), least


@dataclass(frozen=True)
class ColumnScales:
    """Each column's scales. Categories keep their codes, and have no `axes` entry."""

    n_categories: Ints
    scaling: Scaling
    axes: dict[int, NumericScale]
    constants: RuleConstants = field(default_factory=RuleConstants)

    @classmethod
    def fit(cls, matrix: Floats, sample: Floats, n_categories: Ints) -> tuple[Self, list[Floats]]:
        """Also return each column of the sample: scaled, sorted and without its blanks."""
        n_sampled = int(np.clip(_SCALING_CELLS // matrix.shape[1], *_SCALING_ROWS))
        fitted, coded = Scaling.fit(matrix, n_sampled), n_categories > 0
        centre, spread = np.where(coded, 0, fitted.centre), np.where(coded, 1, fitted.spread)
        scaling = Scaling(centre, spread, fitted.constant)
        zeros, lines = scaling.transform(np.zeros((1, len(coded))))[0], scaling.lines(sample)
        lines.sort()
        ordered = [line[: line.searchsorted(np.nan)] for line in lines]
        numeric = np.flatnonzero(~coded).tolist()
        axes = {at: NumericScale.fit(ordered[at], float(zeros[at])) for at in numeric}
        return cls(n_categories, scaling, axes), ordered

    def logs(self, values: Floats, columns: list[int]) -> Floats:
        """Return the logs of some `columns` of `values`, which must all have one."""
        starts = [(self.axes[at].origin, self.axes[at].floor) for at in columns]
        return _log(values[columns], *np.reshape(starts, (-1, 2)).T[:, :, None])

    def n_bins(self, column: int) -> int:
        """Count a column's bins. Blanks and new categories share one more, after these."""
        return int(self.n_categories[column]) or len(self.axes[column].edges)

    def is_discrete(self, column: int) -> bool:
        return column not in self.axes or self.axes[column].discrete

    def has_log(self, column: int) -> bool:
        return column in self.axes and self.axes[column].floor > 0

    def n_groups(self, columns: tuple[int, ...]) -> int:
        """Count the codes that `ScaledCells.groups` can give."""
        return math.prod(self.n_bins(column) + 1 for column in columns)

    def check(self) -> None:
        require(self.n_categories.shape == self.scaling.centre.shape, "the columns' scaling")
        require(list(self.axes) == list(np.flatnonzero(self.n_categories == 0)), "the columns")
        # Codes are used as indices, so they must come through the scaling unchanged.
        unchanged = (self.scaling.centre == 0) & (self.scaling.spread == 1)
        require(unchanged[self.n_categories != 0].all(), "the categories' scaling")


class ScaledCells:
    """Some rows, held a column at a time. `training_hashes` must be sorted.

    Each form is worked out when first asked for, so `matrix` must not change.
    """

    def __init__(self, scales: ColumnScales, matrix: Floats, training_hashes: Ints | None = None):
        self.scales = scales
        self.n_rows = len(matrix)
        self._matrix = matrix
        self._training_hashes = training_hashes
        self._logged: set[int] = set()
        self._bins: dict[int, Ints] = {}
        # Kept here by `Expectations.surprise`.
        self.surprises_alone: Floats | None = None

    @cached
    def values(self) -> Floats:
        return self.scales.scaling.lines(self._matrix)

    @cached
    def is_blank(self) -> Bools:
        return np.asarray(np.isnan(self.values))

    def numbers(self, column: int, logged: bool) -> Floats:
        """Return a column, on the log scale if that is asked for and it has one."""
        return np.asarray(self.lines([column], logged)[column])

    def lines(self, columns: Iterable[int], logged: bool) -> Floats:
        """Return a matrix like `values`, in which `columns` at least hold their `numbers`."""
        if not logged:
            return self.values
        for at in set(columns) - self._logged:
            has_log, line = self.scales.has_log(at), self.values[at]
            self._logs[at] = self.scales.axes[at].log(line) if has_log else line
            self._logged.add(at)
        return self._logs

    @cached
    def _logs(self) -> Floats:
        return np.empty_like(self.values)

    def bins(self, column: int) -> Ints:
        if column not in self._bins:
            # Counting one column of a long table should not scale all the others.
            is_scaled, scaling = "values" in vars(self), self.scales.scaling
            values = self.values[column] if is_scaled else _line(scaling, self._matrix, column)
            codes = values
            if column in self.scales.axes:
                edges = np.add(self.scales.axes[column].edges[:-1], self.scales.constants.epsilon)
                # Counting the edges passed is several times faster than a binary search.
                codes = (values > edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
            binned = np.where(np.isnan(values), self.scales.n_bins(column), codes)
            self._bins[column] = binned.astype(np.int64)
        return self._bins[column]

    def groups(self, columns: tuple[int, ...]) -> Ints:
        """Number each combination of the columns' bins."""
        if not columns:
            return np.zeros(self.n_rows, dtype=np.int64)
        codes = self.bins(columns[0])
        for column in columns[1:]:
            codes = codes * (self.scales.n_bins(column) + 1) + self.bins(column)
        return codes

    def product(self, columns: tuple[int, ...], logged: bool) -> Floats:
        """Return the column that a term names, or the product of its two."""
        first = self.numbers(columns[0], logged)
        return first if len(columns) == 1 else first * self.numbers(columns[1], logged)

    def unknown(self, column: int) -> Bools:
        """Mark blanks and new categories."""
        return np.asarray(self.bins(column) == self.scales.n_bins(column))

    @cached
    def hashes(self) -> Ints:
        return row_hashes(self.values.T)

    @cached
    def in_training(self) -> Bools:
        """Mark the rows that the rules were learned from: all of them, if no hashes were given."""
        if self._training_hashes is None:
            return np.ones(self.n_rows, dtype=np.bool_)
        return find_hashes(self._training_hashes, self.hashes)[1]

    @cached
    def training_rows(self) -> Ints:
        return np.flatnonzero(self.in_training)


def _line(scaling: Scaling, matrix: Floats, column: int) -> Floats:
    one = slice(column, column + 1)
    return scaling.of_columns(one).transform(matrix[:, one])[:, 0]
