"""Hashes of rows' values. Stored models and seeded results depend on every bit of them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.standard import rows_in_cache
from rarebird.core.arrays import Bools, Floats, Ints

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(matrix: Floats) -> Ints:
    """Hash each row, so that it can be recognised later without being kept.

    Zeros of either sign hash alike, and so do all NaNs and positive infinity.

    >>> first, second, third = row_hashes(np.array([[0.0, 1], [-0.0, 1], [1, 0]])).tolist()
    >>> first == second != third
    True
    """
    multipliers = _multipliers(matrix.shape[1])
    hashes, step = np.empty(len(matrix), np.uint64), rows_in_cache(matrix)
    for start in range(0, len(matrix), step):
        values = matrix[start : start + step] + 0.0
        values[np.isnan(values)] = np.inf
        bits = values.view(np.uint64)
        bits ^= bits >> np.uint64(29)
        hashes[start : start + step] = np.einsum("ij,j->i", bits, multipliers)
    return hashes.view(np.int64)


@lru_cache(maxsize=8)
def _multipliers(n_columns: int) -> NDArray[np.uint64]:
    return np.random.PCG64(0).random_raw(n_columns) | np.uint64(1)


def find_hashes(known: Ints, hashes: Ints) -> tuple[Ints, Bools]:
    """Return where each of `hashes` would be among the sorted `known`, and whether it is there."""
    positions = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    return positions, known[positions] == hashes


def shuffle_keys(matrix: Floats, codes: Ints) -> NDArray[np.uint64]:
    """Hash each row with its class, mixing so thoroughly that sorting by it shuffles the rows.

    `row_hashes` is a weighted sum: quicker, but its order keeps traces of the values.
    """
    keys = (codes.astype(np.uint64) + np.uint64(1)) * _GOLDEN_RATIO
    for column in matrix.T:
        keys ^= column.view(np.uint64)
        keys ^= keys >> np.uint64(32)
        keys *= _GOLDEN_RATIO
        keys ^= keys >> np.uint64(29)
    return keys
