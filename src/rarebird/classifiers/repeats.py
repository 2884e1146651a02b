"""Merging repeated rows, so that a weight and that many copies give the very same model."""

import numpy as np

from rarebird.core.arrays import Floats, Ints

_MIX = np.uint64(0x9E3779B97F4A7C15)


def merge_repeats(matrix: Floats, codes: Ints, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Return the distinct rows, their classes and their summed weights.

    The order comes from a hash of the values, so it is as good as shuffled, and the same whatever
    order the rows came in.
    """
    hashes = (codes.astype(np.uint64) + np.uint64(1)) * _MIX
    for column in matrix.T:
        hashes ^= column.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIX
        hashes ^= hashes >> np.uint64(29)
    _, first, merged = np.unique(hashes, return_index=True, return_inverse=True)
    return matrix[first], codes[first], np.bincount(merged, weights).astype(np.float64)
