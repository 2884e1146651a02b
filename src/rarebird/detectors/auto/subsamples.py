"""Distance to the nearest row of small subsamples (Sugiyama and Borgwardt 2013).

A little cluster of anomalies is seldom drawn, so its rows cannot vouch for each other.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats, Floats32
from rarebird.core.checks import require
from rarebird.core.kernels import kernel

# Coordinates stay within this, so that sums of their squares are finite in float32.
LIMIT = 1e15
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Subsamples:
    """`points` is (subsample, row, column); the last `n_coded` columns hold category codes.

    A distance is multiplied by the entry in `weights` of the nearest row.
    """

    points: Floats32
    weights: Floats32
    n_coded: int

    @classmethod
    def draw(
        cls, columns: Floats32, n_coded: int, shape: tuple[int, int], rng: np.random.Generator
    ) -> Self:
        """Draw `shape[0]` subsamples of `shape[1]` rows from a matrix held a column at a time."""
        n_rows = columns.shape[1]
        size = min(shape[1], n_rows)
        picked = [rng.choice(n_rows, size, replace=False) for _ in range(shape[0])]
        points = np.ascontiguousarray(columns.T[np.array(picked)])
        return cls(points, np.ones(points.shape[:2], dtype=np.float32), n_coded)

    def made_local(self) -> Self:
        """Measure each distance against that which is usual where the nearest row lies."""
        radii = self.distances(self.points.reshape(-1, self.points.shape[2]).T)
        weights = 1 / (radii + 0.1 * radii.mean() + 1e-6)
        return replace(self, weights=weights.reshape(self.weights.shape).astype(np.float32))

    def distances(self, columns: Floats32) -> Floats:
        """Return each row's mean distance to its nearest in each subsample, one copy of it aside."""
        n_columns, n_rows = columns.shape
        totals = np.zeros(n_rows)
        block = np.zeros((n_columns + 4, _BLOCK_ROWS), dtype=np.float32)
        columns, n_numeric = np.ascontiguousarray(columns), n_columns - self.n_coded
        points, weights = np.ascontiguousarray(self.points), np.ascontiguousarray(self.weights)
        _add_distances(columns, n_numeric, points, weights, block, totals)
        return totals / len(points)

    def check_against(self, n_columns: int, n_coded: int) -> None:
        shape = self.points.shape
        require(len(shape) == 3 and shape[0] > 0 and shape[1] > 1, "the subsamples' size")
        require((shape[2], self.n_coded) == (n_columns, n_coded), "the subsamples' columns")
        require(self.weights.shape == shape[:2] and self.weights.min() >= 0, "the subsamples")
        require(max(np.abs(self.points).max(), 1) <= 2 * LIMIT >= self.weights.max(), "a subsample")


@kernel
def _add_distances(
    columns: Floats32,
    n_numeric: int,
    points: Floats32,
    weights: Floats32,
    block: Floats32,
    totals: Floats,
) -> None:
    """Add each subsample's distance to `totals`. `block` has four lines more than `columns`.

    Inner loops run across rows, so they vectorise without changing the order of any row's sum.
    """
    n_columns, n_rows = columns.shape
    squares, nearest = block[n_columns], block[n_columns + 1]
    second, weight = block[n_columns + 2], block[n_columns + 3]
    for start in range(0, n_rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, n_rows - start)
        for column in range(n_columns):
            for row in range(size):
                block[column, row] = columns[column, start + row]
        for sample in range(len(points)):
            for row in range(size):
                nearest[row] = second[row] = np.inf
            for at in range(points.shape[1]):
                _fill_squares(block, size, n_numeric, points[sample, at], squares)
                own = weights[sample, at]
                for row in range(size):
                    square, least = squares[row], nearest[row]
                    weight[row] = own if square < least else weight[row]
                    second[row] = min(second[row], max(square, least))
                    nearest[row] = min(square, least)
            for row in range(size):
                square = nearest[row] if nearest[row] > 0 else second[row]
                totals[start + row] += np.sqrt(square) * weight[row]


@kernel
def _fill_squares(
    block: Floats32, size: int, n_numeric: int, point: Floats32, squares: Floats32
) -> None:
    """Fill in the squared distance from `point` to each row; other categories are 1 apart."""
    for row in range(size):
        squares[row] = 0
    # Four columns to a pass spare three quarters of the loads and stores of `squares`.
    n_fours = n_numeric - n_numeric % 4
    for at in range(0, n_fours, 4):
        first, second, third, fourth = point[at], point[at + 1], point[at + 2], point[at + 3]
        for row in range(size):
            a, b = block[at, row] - first, block[at + 1, row] - second
            c, d = block[at + 2, row] - third, block[at + 3, row] - fourth
            squares[row] += (a * a + b * b) + (c * c + d * d)
    for at in range(n_fours, len(point)):
        value, cap = point[at], np.float32(np.inf if at < n_numeric else 1)
        for row in range(size):
            a = block[at, row] - value
            squares[row] += min(a * a, cap)
