"""A table's cells on the three scales that rules use: standardised, logged and binned."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.binning import sorted_quantile_edges
from rarebird.compute.hashing import find_hashes, row_hashes
from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.constants import RuleConstants

EPSILON = RuleConstants.epsilon

# A column of numbers with no more values than this may hold codes, so each gets its own bin.
_FEW_VALUES = 12
_MAX_BINS = 32
_ROWS_PER_BIN = 100
# Further from zero than this many spreads, a column's log is as good as a straight line.
_FLAT_LOG = 1e4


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
    def fit(cls, values: Floats, zero: float) -> Self:
        """Measure a column, in which the number 0 has become `zero`."""
        ordered = np.sort(values[~np.isnan(values)])
        if not len(ordered):
            return cls(0.0, 0.0, 0.0, (0.0,), True)
        gaps = np.diff(ordered)
        distinct = ordered[np.append(gaps > EPSILON, True)]
        step = float(np.diff(distinct).min()) if len(distinct) > 1 else 0.0
        discrete = len(distinct) <= _FEW_VALUES
        n_bins = int(np.clip(len(ordered) // _ROWS_PER_BIN, 4, _MAX_BINS))
        edges = distinct if discrete else sorted_quantile_edges(ordered, n_bins)
        origin, floor = _log_origin(ordered, zero) if len(distinct) > 2 else (0.0, 0.0)
        return cls(step, origin, floor, tuple(edges.tolist()), discrete)

    def log(self, values: Floats) -> Floats:
        distances = values - self.origin
        logs: Floats = np.log(np.maximum(distances, self.floor))
        logs += np.minimum(distances - self.floor, 0) / self.floor
        return logs

    def exp(self, logs: Floats) -> Floats:
        return np.exp(np.minimum(logs, 40)) + self.origin

    def check(self) -> None:
        numbers = np.array([self.step, self.origin, self.floor, *self.edges])
        require(self.edges and np.abs(numbers).max() < 1e30, "a column's scales")
        require(self.floor == 0 or self.floor >= 1e-12, "a column's log")


def _log_origin(ordered: Floats, zero: float) -> tuple[float, float]:
    """Return where a log starts and its floor. A stray negative value does not rule a log out."""
    low = ordered[len(ordered) // 100]
    positive = ordered[ordered > zero + EPSILON]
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
    def fit(cls, matrix: Floats, sample: Floats, n_categories: Ints) -> Self:
        fitted, coded = Scaling.fit(matrix), n_categories > 0
        centre, spread = np.where(coded, 0, fitted.centre), np.where(coded, 1, fitted.spread)
        scaling = Scaling(centre, spread, fitted.constant)
        values = scaling.transform(sample).T
        zeros = scaling.transform(np.zeros((1, len(coded))))[0]
        numeric = np.flatnonzero(~coded).tolist()
        axes = {at: NumericScale.fit(values[at], float(zeros[at])) for at in numeric}
        return cls(n_categories, scaling, axes)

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
    """Some rows, held a column at a time. `training_hashes` must be sorted."""

    def __init__(self, scales: ColumnScales, matrix: Floats, training_hashes: Ints | None = None):
        self.scales = scales
        self.n_rows = len(matrix)
        self._scaled = scales.scaling.transform(matrix)
        self.values: Floats = np.ascontiguousarray(self._scaled.T)
        self._training_hashes = training_hashes
        self._logs: dict[int, Floats] = {}
        self._bins: dict[int, Ints] = {}

    def numbers(self, column: int, logged: bool) -> Floats:
        """Return a column, on the log scale if that is asked for and it has one."""
        if not (logged and self.scales.has_log(column)):
            return np.asarray(self.values[column])
        if column not in self._logs:
            self._logs[column] = self.scales.axes[column].log(self.values[column])
        return self._logs[column]

    def bins(self, column: int) -> Ints:
        if column not in self._bins:
            values = codes = self.values[column]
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
        codes = self.bins(columns[0]).copy()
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

    @cached_property
    def hashes(self) -> Ints:
        return row_hashes(self._scaled)

    @cached_property
    def in_training(self) -> Bools:
        """Mark the rows that the rules were learned from: all of them, if no hashes were given."""
        if self._training_hashes is None:
            return np.ones(self.n_rows, dtype=np.bool_)
        return find_hashes(self._training_hashes, self.hashes)[1]
