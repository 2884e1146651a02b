"""Merging repeated rows, so that a weight and that many copies give the very same model."""

import numpy as np

from rarebird.compute.hashing import find_hashes, row_hashes, shuffle_keys
from rarebird.core.arrays import Floats, Ints

_MOST_PARTS = 48
_HEAVY_SHARE = 0.25
_FEWEST_GROUPS = 5


def merge_repeats(matrix: Floats, codes: Ints, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Return the distinct rows, their classes and their summed weights.

    The order comes from a hash of the values, so it is as good as shuffled, and the same whatever
    order the rows came in.
    """
    hashes = shuffle_keys(matrix, codes)
    _, first, merged = np.unique(hashes, return_index=True, return_inverse=True)
    return matrix[first], codes[first], np.bincount(merged, weights).astype(np.float64)


def merged_groups(merged: Floats, matrix: Floats, groups: Ints | None) -> Ints | None:
    """Return a group for each of the `merged` rows: that of its first equal in `matrix`.

    None if there are too few groups to hold some out.
    """
    if groups is None:
        return None
    hashes, first = np.unique(row_hashes(matrix), return_index=True)
    found: Ints = groups[first[find_hashes(hashes, row_hashes(merged))[0]]]
    return found if len(np.unique(found)) >= _FEWEST_GROUPS else None


def divide_repeats(
    matrix: Floats, codes: Ints, weights: Floats, limit: int
) -> tuple[Floats, Ints, Floats]:
    """Cut merged rows into equal parts, about `limit` at most: all if most rows were repeats, and
    otherwise those that make up much of their class.

    Otherwise holding out a merged row would remove all its copies, and leave in training only the
    identical rows of other classes.
    """
    divided = weights >= np.maximum(_HEAVY_SHARE * np.bincount(codes, weights)[codes], 2)
    divided |= weights.sum() >= 2 * len(weights)
    if not divided.any():
        return matrix, codes, weights
    most = max(min(limit // divided.sum(), _MOST_PARTS), 1)
    parts = np.where(divided, np.clip(weights, 1, most), 1).astype(np.int64)
    return matrix.repeat(parts, axis=0), codes.repeat(parts), (weights / parts).repeat(parts)
