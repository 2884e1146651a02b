"""Merging repeated rows, so that a weight and that many copies give the very same model."""

import numpy as np

from rarebird.core.arrays import Floats, Ints

_MIX = np.uint64(0x9E3779B97F4A7C15)
_MOST_PARTS = 48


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


def divide_repeats(
    matrix: Floats, codes: Ints, weights: Floats, limit: int
) -> tuple[Floats, Ints, Floats]:
    """Cut merged rows into equal parts, at most `limit` in all, if most rows were repeats.

    Held out whole, a merged row would leave only its rivals of other classes to learn from.
    """
    if weights.sum() < 2 * len(weights):
        return matrix, codes, weights
    most = max(min(limit // len(weights), _MOST_PARTS), 1)
    parts = np.clip(weights, 1, most).astype(np.int64)
    return matrix.repeat(parts, axis=0), codes.repeat(parts), (weights / parts).repeat(parts)
