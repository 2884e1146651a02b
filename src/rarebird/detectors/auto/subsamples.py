"""Distance to the nearest row of small subsamples (Sugiyama and Borgwardt 2013).

A little cluster of anomalies is seldom drawn, so its rows cannot mask each other.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats, Floats32
from rarebird.core.checks import require
from rarebird.core.kernels import kernel_with
from rarebird.core.sampling import random_positions

# Coordinates stay within this, so that sums of their squares are finite in float32.
LIMIT = 1e15
_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Subsamples:
    """`points` is (subsample, row, column); the last `n_categorical` columns hold category codes.

    A distance is multiplied by the entry in `weights` of the nearest row.
    """

    points: Floats32
    weights: Floats32
    n_categorical: int

    @classmethod
    def draw(
        cls, columns: Floats32, n_categorical: int, shape: tuple[int, int], rng: np.random.Generator
    ) -> Self:
        """Draw `shape[0]` subsamples of `shape[1]` rows from a matrix held a column at a time."""
        n_rows = columns.shape[1]
        picked = [random_positions(n_rows, shape[1], rng) for _ in range(shape[0])]
        points = np.ascontiguousarray(columns.T[np.array(picked)])
        return cls(points, np.ones(points.shape[:2], dtype=np.float32), n_categorical)

    def made_local(self) -> Self:
        """Measure each distance against that which is usual where the nearest row lies."""
        radii = self.distances(self.points.reshape(-1, self.points.shape[2]).T)
        weights = 1 / (radii + 0.1 * radii.mean() + 1e-6)
        return replace(self, weights=weights.reshape(self.weights.shape).astype(np.float32))

    def distances(self, columns: Floats32) -> Floats:
        """Return each row's mean distance to its nearest in a subsample, one copy aside."""
        n_columns, n_rows = columns.shape
        totals = np.zeros(n_rows)
        block = np.zeros((n_columns, _BLOCK_ROWS), dtype=np.float32)
        lines = np.zeros((4, _BLOCK_ROWS), dtype=np.float32)
        columns, n_numeric = np.ascontiguousarray(columns), n_columns - self.n_categorical
        points, weights = np.ascontiguousarray(self.points), np.ascontiguousarray(self.weights)
        _add_distances(columns, n_numeric, points, weights, block, lines, totals)
        return totals / len(points)

    def check_against(self, n_columns: int, n_categorical: int) -> None:
        shape = self.points.shape
        require(len(shape) == 3 and shape[0] > 0 and shape[1] > 1, "the subsamples' size")
        matches = (shape[2], self.n_categorical) == (n_columns, n_categorical)
        require(matches, "the subsamples' columns")
        require(self.weights.shape == shape[:2] and self.weights.min() >= 0, "the subsamples")
        require(max(np.abs(self.points).max(), 1) <= 2 * LIMIT >= self.weights.max(), "a subsample")


@kernel_with(fastmath={"contract", "nnan", "nsz"})
def _add_distances(
    columns: Floats32,
    n_numeric: int,
    points: Floats32,
    weights: Floats32,
    block: Floats32,
    lines: Floats32,
    totals: Floats,
) -> None:
    """Add each subsample's distance to `totals`. `block` and the four zeroed `lines` are scratch.

    Inner loops run across a whole block of rows, so they vectorise, and every row meets the same
    instructions wherever it stands.
    """
    n_columns, n_rows = columns.shape
    squares, nearest, second, weight = lines[0], lines[1], lines[2], lines[3]
    n_fours = n_numeric - n_numeric % 4
    for start in range(0, n_rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, n_rows - start)
        for column in range(n_columns):
            for row in range(size):
                block[column, row] = columns[column, start + row]
        for sample in range(len(points)):
            for row in range(_BLOCK_ROWS):
                nearest[row] = second[row] = np.inf
            for point in range(points.shape[1]):
                # Four columns to a pass spare three quarters of the loads and stores of `squares`.
                for at in range(0, n_fours, 4):
                    w, x = points[sample, point, at], points[sample, point, at + 1]
                    y, z = points[sample, point, at + 2], points[sample, point, at + 3]
                    for row in range(_BLOCK_ROWS):
                        a, b = block[at, row] - w, block[at + 1, row] - x
                        c, d = block[at + 2, row] - y, block[at + 3, row] - z
                        squares[row] = squares[row] + a * a + b * b + c * c + d * d
                for at in range(n_fours, n_columns):
                    # Any two categories are 1 apart.
                    w, cap = points[sample, point, at], np.float32(np.inf if at < n_numeric else 1)
                    for row in range(_BLOCK_ROWS):
                        a = block[at, row] - w
                        squares[row] += min(a * a, cap)
                own = weights[sample, point]
                for row in range(_BLOCK_ROWS):
                    square, least = squares[row], nearest[row]
                    weight[row] = own if square < least else weight[row]
                    second[row] = min(second[row], max(square, least))
                    nearest[row], squares[row] = min(square, least), 0
            for row in range(size):
                square = nearest[row] if nearest[row] > 0 else second[row]
                totals[start + row] += np.sqrt(square) * weight[row]
