"""Distance to the nearest row of small subsamples (Sugiyama and Borgwardt 2013).

A little cluster of anomalies is seldom drawn, so its rows cannot mask each other.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from rarebird.compute.simd import (
    F32,
    F64,
    I64,
    REGISTER_BYTES,
    ArrayPointer,
    aligned_full,
    call,
    larger,
    operation,
    padded,
    smaller,
    splat,
)
from rarebird.core.arrays import Floats, Floats32
from rarebird.core.checks import require
from rarebird.core.kernels import entry
from rarebird.core.sampling import random_positions

# Coordinates stay within this, so that sums of their squares are finite in float32.
LIMIT = 1e15
# Four registers of rows by two points make eight sums, which leaves registers for the operands.
_BLOCK_ROWS = REGISTER_BYTES
_ROWS = ir.VectorType(F32, _BLOCK_ROWS)
_FUSED = ("contract",)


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
        totals = np.zeros(padded(n_rows, _BLOCK_ROWS))
        block = aligned_full((n_columns, _BLOCK_ROWS), 0, np.float32)
        columns, n_numeric = np.ascontiguousarray(columns), n_columns - self.n_categorical
        points, weights = np.ascontiguousarray(self.points), np.ascontiguousarray(self.weights)
        _add_distances(columns, n_numeric, points, weights, block, totals)
        return totals[:n_rows] / len(points)

    def check_against(self, n_columns: int, n_categorical: int) -> None:
        shape = self.points.shape
        require(len(shape) == 3 and shape[0] > 0 and shape[1] > 1, "the subsamples' size")
        matches = (shape[2], self.n_categorical) == (n_columns, n_categorical)
        require(matches, "the subsamples' columns")
        require(self.weights.shape == shape[:2] and self.weights.min() >= 0, "the subsamples")
        require(max(np.abs(self.points).max(), 1) <= 2 * LIMIT >= self.weights.max(), "a subsample")


@entry
def _add_distances(
    columns: Floats32,
    n_numeric: int,
    points: Floats32,
    weights: Floats32,
    block: Floats32,
    totals: Floats,
) -> None:
    """Add each subsample's distance to `totals`, which is padded to whole blocks.

    Every row meets the same instructions wherever it stands. `block` is scratch.
    """
    n_columns, n_rows = columns.shape
    for start in range(0, n_rows, _BLOCK_ROWS):
        for column in range(n_columns):
            line = columns[column, start:]
            for row in range(min(_BLOCK_ROWS, n_rows - start)):
                block[column, row] = line[row]
        for sample in range(len(weights)):
            _add_nearest(block, (n_numeric, n_columns), points, weights, sample, totals, start)


@operation(types.void)
def _add_nearest(
    builder: Any,
    block: ArrayPointer,
    ends: Any,
    points: ArrayPointer,
    weights: ArrayPointer,
    sample: Any,
    totals: ArrayPointer,
    start: Any,
) -> None:
    """Add the block's weighted distances from one subsample to `totals`, from `start` on."""
    nearest, second, weight = (
        cgutils.alloca_once_value(builder, _ROWS(value)) for value in (math.inf, math.inf, 0.0)
    )
    first = builder.mul(sample, weights.width)
    last = builder.add(first, builder.sub(weights.width, I64(1)))
    with weights.columns(2) as (offset, _):
        point = builder.add(first, offset)
        has_next = builder.icmp_signed("<", point, last)
        pair = point, builder.select(has_next, builder.add(point, I64(1)), point)
        squares = _squared_distances(builder, block, ends, points, pair)
        squares[1] = builder.select(has_next, squares[1], _ROWS(math.inf))
        for point, square in zip(pair, squares, strict=True):
            least, own = (
                builder.load(nearest),
                splat(builder, weights.load(point, F32), _BLOCK_ROWS),
            )
            is_nearer = builder.fcmp_ordered("<", square, least)
            builder.store(builder.select(is_nearer, own, builder.load(weight)), weight)
            further = larger(builder, square, least)
            builder.store(smaller(builder, builder.load(second), further), second)
            builder.store(smaller(builder, square, least), nearest)
    is_copy = builder.fcmp_ordered("==", builder.load(nearest), _ROWS(0.0))
    square = builder.select(is_copy, builder.load(second), builder.load(nearest))
    distance = call(builder, f"llvm.sqrt.v{_BLOCK_ROWS}f32", _ROWS, square)
    doubles = ir.VectorType(F64, _BLOCK_ROWS)
    distance = builder.fpext(builder.fmul(distance, builder.load(weight)), doubles)
    totals.store(start, builder.fadd(totals.load(start, doubles), distance))


def _squared_distances(
    builder: Any, block: ArrayPointer, ends: Any, points: ArrayPointer, pair: Any
) -> list[Any]:
    """Measure the block against a `pair` of points. `ends` are those of numbers and categories."""
    sums = [cgutils.alloca_once_value(builder, _ROWS(0.0)) for _ in pair]
    for are_codes, bounds in ((False, (I64(0), ends[0])), (True, ends)):
        with cgutils.for_range_slice(builder, *bounds, I64(1)) as (column, _):
            cells = block.load((column, 0), _ROWS)
            for point, total in zip(pair, sums, strict=True):
                value = splat(builder, points.load((point, column), F32), _BLOCK_ROWS)
                gap = builder.fsub(cells, value)
                square = builder.fmul(gap, gap, flags=_FUSED)
                # Any two categories are 1 apart.
                square = smaller(builder, square, _ROWS(1.0)) if are_codes else square
                builder.store(builder.fadd(builder.load(total), square, flags=_FUSED), total)
    return [builder.load(total) for total in sums]
