"""Cells to positions, and positions to the 64-bit keys that trees compare.

A key keeps its position's order. It is linear near the column's centre and logarithmic far from
it, so its first two bytes decide nearly every split, however long the column's tails.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.byte_vectors import bits_float, float_bits
from rarebird.compute.isolation.projections import Projections
from rarebird.compute.isolation.strided import StridedMatrix
from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import inlined

BLANK = -(2**63)
_ONE = 0x3FF << 52

# Numba compiles a function afresh for each literal passed to it; this makes one a plain integer.
as_int = cast(Callable[[Any], int], np.int64)


@inlined
def to_key(position: float, shift: int) -> int:
    size: int = (float_bits(abs(position) + 1.0) - _ONE) << shift
    key = ~size if position < 0 else size
    return key if position == position else BLANK


@inlined
def from_key(key: int, shift: int) -> float:
    size: float = bits_float(((~key if key < 0 else key) >> shift) + _ONE) - 1.0
    return -size if key < 0 else size


@inlined
def read_projection(
    data: StridedMatrix,
    origin: int,
    offsets: Ints,
    projections: Projections,
    index: int,
    positions: Floats,
) -> None:
    """Place the rows that start at `origin + offsets` in `data`, without clamping them."""
    flat = data.flat[origin + projections.column[index] * data.column_step :]
    start = projections.starts[index]
    n_codes = projections.starts[index + 1] - start
    if n_codes:
        for row in range(len(offsets)):
            code = flat[np.uint64(offsets[row])]
            place = projections.by_category[start + category_entry(code, n_codes)]
            positions[row] = place if code == code else np.nan
    else:
        centre, scale = projections.centre[index], projections.scale[index]
        for row in range(len(offsets)):
            positions[row] = (flat[np.uint64(offsets[row])] - centre) * scale


@inlined
def category_entry(code: float, n_codes: int) -> int:
    return as_int(code) if 0 <= code < n_codes else n_codes - 1


@inlined
def clamp(position: float, low: float, high: float) -> float:
    """Unlike `min` and `max`, this is sure to keep NaN."""
    position = low if position < low else position
    return high if position > high else position


@inlined
def write_keys(axes: Axes, axis: int, first: Floats, second: Floats, keys: Ints) -> None:
    """Fill `keys` from the clamped positions of an axis's terms; it may have no `second`."""
    shift, weight, second_weight = axes.shift[axis], axes.weights[axis, 0], axes.weights[axis, -1]
    if axes.terms.shape[1] == 1:
        for row in range(len(keys)):
            keys[row] = to_key(first[row], shift)
    else:
        for row in range(len(keys)):
            keys[row] = to_key(weight * first[row] + second_weight * second[row], shift)
