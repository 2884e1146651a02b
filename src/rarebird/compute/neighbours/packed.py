"""Rows laid out for the search: exact, and rounded to 16 bits for a quick first comparison."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.neighbours.vectors import LEAF_ROWS, WIDTH
from rarebird.compute.simd import aligned_empty, padded
from rarebird.core.arrays import Floats, Floats32, Ints, Ints32
from rarebird.core.kernels import kernel_with
from rarebird.core.threads import map_ranges

# Each row is scaled to this length before rounding, so dot products fit in 32 bits.
_LENGTH = 32_000
# Keeps products of steps clear of float32's smallest numbers.
_LEAST_LENGTH = 1e-12
# Twice the most that float32 can err by in a squared distance, as a share of the squared lengths.
FLOAT32_MARGIN = 1e-6

_STEP_CELLS = 1 << 17


class PackedRows(NamedTuple):
    """Rows padded with zeros to whole vectors.

    `codes` holds two 16-bit columns in each integer, and a row is about its codes times its step.
    `terms[0]` is that step, and `terms[1]` is just under the rounded row's squared length.
    Rounding moves a row by at most `error` times its length, which is its `slack`.
    """

    values: Floats
    codes: Ints32
    terms: Floats32
    slack: Floats
    error: float


def pack_rows(rows: Floats, order: Ints, n_jobs: int | None) -> PackedRows:
    """Lay out `rows[order]`."""
    count, n_columns = len(order), rows.shape[1]
    packed = PackedRows(
        values=aligned_empty((count, padded(n_columns, WIDTH)), np.float64),
        codes=np.empty((count, (n_columns + 1) // 2), np.int32),
        terms=np.empty((2, count), np.float32),
        slack=np.empty(count),
        error=0.501 * math.sqrt(n_columns) / _LENGTH,
    )
    halves = packed.codes.view(np.int16)
    map_ranges(
        lambda start, stop: _pack(rows, order, packed, halves, start, stop),
        count,
        max(_STEP_CELLS // n_columns, 1),
        n_jobs,
    )
    return packed


def leaf_tiles(codes: Ints32) -> Ints32:
    """Transpose each leaf: line `leaf * n_pairs + pair` has that pair of columns for its rows."""
    leaves = codes.reshape(-1, LEAF_ROWS, codes.shape[1]).transpose(0, 2, 1)
    tiles = aligned_empty(leaves.shape, np.int32)
    tiles[:] = leaves
    return tiles.reshape(-1, LEAF_ROWS)


@kernel_with(_nrt=False, fastmath={"reassoc"})
def _pack(
    rows: Floats, order: Ints, packed: PackedRows, halves: NDArray[np.int16], start: int, stop: int
) -> None:
    values = packed.values
    for row in range(start, stop):
        source, square = order[row], 0.0
        for column in range(rows.shape[1]):
            values[row, column] = rows[source, column]
            square += rows[source, column] * rows[source, column]
        for column in range(rows.shape[1], values.shape[1]):
            values[row, column] = 0.0
        length = math.sqrt(square) + _LEAST_LENGTH
        packed.slack[row] = packed.error * length
        packed.terms[0, row] = length / _LENGTH
        step, square = np.float64(packed.terms[0, row]), 0.0
        inverse = 1 / step
        for column in range(halves.shape[1]):
            code = np.rint(values[row, column] * inverse)
            halves[row, column] = np.int32(code)
            square += code * code
        packed.terms[1, row] = square * step * step * (1 - FLOAT32_MARGIN)
