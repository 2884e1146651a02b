"""A robust centre and spread for each column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.checks import require
from rarebird.core.sampling import random_positions
from rarebird.core.threads import map_ranges

# Far beyond any real value, yet its square, summed over columns, is finite in float32.
SCALED_LIMIT = 1e15

_SAMPLE_ROWS = 20_000
# A matrix is transposed a block at a time, which stays in cache.
_BLOCK_CELLS, _LEAST_BLOCK = 1 << 17, 8
_NORMAL_MAD = 0.6744897501960817
_FLOAT = np.finfo(np.float64)


@dataclass(frozen=True)
class Scaling:
    """Robust scaling by the median and the median absolute deviation, adjusted for ties.

    `centre` is the median of a column's finite values. `spread` is the median distance from it of
    the values that differ from it, times the root of their share, in units that make it the
    standard deviation of a normal column. So it stays near the standard deviation for a 0/1 or a
    mostly-zero column, where the usual robust spreads are zero. It is always positive: a
    `constant` column, which has at most one finite value, gets that value's size, or 1.
    """

    centre: Floats
    spread: Floats
    constant: Bools

    @classmethod
    def fit(cls, matrix: Floats, n_sampled: int = _SAMPLE_ROWS) -> Self:
        """Measure a matrix of any layout; a long one is measured on a fixed sample of its rows."""
        sample = matrix
        if len(matrix) > n_sampled:
            sample = matrix[np.sort(random_positions(len(matrix), n_sampled))]
        centre, spread = _measure(sample)
        if sample is not matrix:
            # The sample can miss the few values that differ.
            for column in np.flatnonzero(spread == 0):
                one = slice(column, column + 1)
                centre[one], spread[one] = _measure(matrix[:, one])
        constant = spread == 0
        spread[constant] = np.where(centre == 0, 1.0, np.abs(centre))[constant]
        return cls(centre, spread, constant)

    def transform(self, matrix: Floats, limit: float = SCALED_LIMIT) -> Floats:
        """Return (value - centre) / spread in a new matrix, clipped to ±`limit`.

        Blanks stay NaN, and infinities become ±`limit`.
        """
        with np.errstate(over="ignore"):
            scaled: Floats = np.subtract(matrix, self.centre, order="C")
            scaled /= self.spread
        return np.clip(scaled, -limit, limit, out=scaled)

    def lines(self, matrix: Floats) -> Floats:
        """Like `transform`, with a line for each column."""
        lines, step = np.empty(matrix.shape[::-1]), _block_length(matrix.shape[1])
        for start in range(0, len(matrix), step):
            lines[:, start : start + step] = self.transform(matrix[start : start + step]).T
        return lines

    def of_columns(self, columns: slice) -> "Scaling":
        return Scaling(self.centre[columns], self.spread[columns], self.constant[columns])

    def check(self) -> None:
        shapes = {self.centre.shape, self.spread.shape, self.constant.shape}
        require(len(shapes) == 1 and self.centre.ndim == 1, "the scaling's shape")
        finite = np.isfinite(self.centre).all() and np.isfinite(self.spread).all()
        require(finite and (self.spread > 0).all(), "the scaling's values")


def _block_length(width: int) -> int:
    return max(_BLOCK_CELLS // max(width, 1), _LEAST_BLOCK)


def _measure(matrix: Floats) -> tuple[Floats, Floats]:
    """Return each column's centre and spread; the spread of a constant column is zero."""
    step = _block_length(len(matrix))
    blocks = map_ranges(lambda a, b: _measure_block(matrix[:, a:b]), max(matrix.shape[1], 1), step)
    centre, spread = np.hstack(blocks)
    return centre, spread


def _measure_block(matrix: Floats) -> tuple[Floats, Floats]:
    values = np.array(matrix.T, dtype=np.float64, order="C")
    values[np.isinf(values)] = np.nan
    centre, n_finite = _medians(values)
    with np.errstate(over="ignore"):
        distances = np.abs(values - centre[:, None])
        distances[distances == 0] = np.nan
        typical, n_different = _medians(distances)
        spread = typical * np.sqrt(n_different / np.maximum(n_finite, 1)) / _NORMAL_MAD
    return centre, np.where(n_different > 0, np.clip(spread, _FLOAT.tiny, _FLOAT.max), 0.0)


def _medians(values: Floats) -> tuple[Floats, Floats]:
    """Sort each row in place; return its lower median (0 if all NaN) and its count, NaN aside.

    The lower median is one of the values, so it neither overflows nor falls between two clusters.
    """
    values.sort(axis=1)
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    middle = values[np.arange(len(values)), np.maximum(counts - 1, 0) // 2]
    return np.where(counts > 0, middle, 0.0), counts.astype(np.float64)
