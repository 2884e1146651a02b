"""Encoded rows as inputs for methods that multiply them: scaled, filled and one-hot."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Floats, Floats32, Ints, Ints32
from rarebird.core.checks import require
from rarebird.core.kernels import kernel_with
from rarebird.core.sampling import strided_sample
from rarebird.core.threads import map_ranges

# A column's rarer categories share the input of a blank.
MAX_CATEGORIES = 500

_SAMPLE_ROWS = 5_000
_ROWS_PER_TASK = 16_384


@dataclass(frozen=True)
class InputEncoder:
    """The inputs are the `numbers`, then a flag for each `flagged` column, then the categories.

    A number is scaled robustly, clipped, log-compressed past `linear_up_to` so that no outlier
    swamps the rest, and centred on `mean`, which a blank takes. Constant columns are left out, and
    those that had blanks are flagged. For each of the `categorical` columns, `slots` gives the
    one-hot input of each category, counted from the first after the flags, and last a blank's.
    """

    scaling: Scaling
    numbers: Ints
    mean: Floats
    flagged: Ints
    categorical: Ints
    slots: tuple[Ints, ...]
    linear_up_to: float = 3.0
    clip: float = 1e4

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, weights: Floats | None = None) -> Self:
        """Measure `matrix`. Of too many categories, those with most weight get an input."""
        scaling, categorical = Scaling.fit(matrix), np.flatnonzero(n_categories)
        varies = ~scaling.constant
        varies[scaling.constant] = np.isinf(matrix[:, scaling.constant]).any(axis=0)
        numbers = np.flatnonzero((n_categories == 0) & varies)
        blank = np.isnan(matrix)
        flagged = np.flatnonzero((n_categories == 0) & blank.any(axis=0) & ~blank.all(axis=0))
        slots, first = [], 0
        for column in categorical:
            slots.append(first + _slots(matrix[:, column], n_categories[column], weights))
            first = slots[-1][-1] + 1
        rest = (flagged, categorical, tuple(slots))
        sample = strided_sample(matrix, _SAMPLE_ROWS)
        scaled = cls(scaling, numbers, np.zeros(len(numbers)), *rest).split(sample)[0]
        n_known = np.count_nonzero(~np.isnan(sample), axis=0)[numbers]
        total = scaled[:, : len(numbers)].sum(axis=0, dtype=np.float64)
        return cls(scaling, numbers, total / np.maximum(n_known, 1), *rest)

    @property
    def n_dense(self) -> int:
        """The number of inputs that come before the categories'."""
        return len(self.numbers) + len(self.flagged)

    @property
    def width(self) -> int:
        return self.n_dense + (int(self.slots[-1][-1]) + 1 if self.slots else 0)

    def split(self, matrix: Floats, n_jobs: int | None = None) -> tuple[Floats32, Ints32]:
        """Return the numbers and flags, and for each categorical column the input that is 1."""
        matrix = np.require(matrix, np.float64, ("C", "W"))
        dense = np.empty((len(matrix), self.n_dense), np.float32)
        hot = np.empty((len(matrix), len(self.categorical)), np.int32)
        numeric = (self.numbers, self.scaling.centre, self.scaling.spread, self.mean, self.flagged)

        def fill(start: int, stop: int) -> None:
            _fill_dense(
                matrix[start:stop], *numeric, self.linear_up_to, self.clip, dense[start:stop]
            )
            _fill_hot(matrix[start:stop], self.categorical, *self._lookup, hot[start:stop])

        map_ranges(fill, len(matrix), _ROWS_PER_TASK, n_jobs)
        return dense, hot

    def dense(self, matrix: Floats) -> Floats32:
        """Return all `width` inputs of each row."""
        numbers, hot = self.split(matrix)
        inputs = np.zeros((len(matrix), self.width), np.float32)
        inputs[:, : self.n_dense] = numbers
        np.put_along_axis(inputs, hot, 1, axis=1)
        return inputs

    def check_against(self, n_categories: Ints) -> None:
        """Require that these inputs suit a matrix with such columns."""
        require(self.scaling.centre.shape == n_categories.shape, "the inputs' scaling")
        for columns in (self.numbers, self.flagged):
            numeric = np.isin(columns, np.flatnonzero(n_categories == 0))
            require(columns.ndim == 1 and numeric.all(), "the numeric inputs")
        bounded = (np.abs(self.mean) < self.clip).all() and 0 < self.linear_up_to < self.clip
        require(self.mean.shape == self.numbers.shape and bounded, "the inputs' means")
        require(np.array_equal(self.categorical, np.flatnonzero(n_categories)), "the categories")
        shapes = [(count + 1,) for count in n_categories[self.categorical]]
        require([slots.shape for slots in self.slots] == shapes, "the categories' inputs")
        inputs, starts = self._lookup
        in_range = (inputs >= self.n_dense) & (inputs < self.width)
        require(in_range.all() and self.width <= self.n_dense + starts[-1], "a category's input")

    @cached_property
    def _lookup(self) -> tuple[Ints, Ints]:
        """Every column's inputs end to end, and where each column's start."""
        inputs = self.n_dense + np.concatenate([np.empty(0, np.int64), *self.slots])
        return inputs, np.cumsum([0, *map(len, self.slots)])


def _slots(codes: Floats, n_categories: int, weights: Floats | None) -> Ints:
    known = np.where(codes < n_categories, codes, n_categories).astype(np.int64)
    totals = np.bincount(known, weights, n_categories + 1)[:n_categories]
    kept = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MAX_CATEGORIES)]
    slots = np.full(n_categories + 1, len(kept))
    slots[np.sort(kept)] = np.arange(len(kept))
    return slots


@kernel_with(_nrt=False)
def _fill_dense(
    matrix: Floats,
    numbers: Ints,
    centre: Floats,
    spread: Floats,
    mean: Floats,
    flagged: Ints,
    linear_up_to: float,
    clip: float,
    dense: Floats32,
) -> None:
    for row in range(len(matrix)):
        for position in range(len(numbers)):
            column = np.uint64(numbers[position])
            value = (matrix[row, column] - centre[column]) / spread[column]
            if abs(value) > linear_up_to:
                beyond = math.log(min(abs(value), clip) - linear_up_to + 1)
                value = math.copysign(linear_up_to + beyond, value)
            dense[row, position] = value - mean[position] if value == value else 0.0
        for position in range(len(flagged)):
            dense[row, len(numbers) + position] = math.isnan(matrix[row, flagged[position]])


@kernel_with(_nrt=False)
def _fill_hot(matrix: Floats, columns: Ints, inputs: Ints, starts: Ints, hot: Ints32) -> None:
    for row in range(len(matrix)):
        for position in range(len(columns)):
            code, blank = matrix[row, columns[position]], starts[position + 1] - 1
            known = 0 <= code < blank - starts[position]
            hot[row, position] = inputs[starts[position] + int(code) if known else blank]
