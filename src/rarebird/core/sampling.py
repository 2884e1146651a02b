"""Samples of bounded size. Seeded results depend on which one a caller uses.

The hashed ones depend only on the seed and on rows' positions, so every mode draws the same.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints

Sliceable = TypeVar("Sliceable", bound=Any)


def strided_sample(rows: Sliceable, size: int, *, at_least: bool = False) -> Sliceable:
    """Return every n-th row of an array or series: at most `size` of them, or at least."""
    step = max(len(rows) // size, 1) if at_least else len(rows) // size + 1
    # Polars slices with a step several times more slowly.
    sample: Sliceable = rows.gather_every(step) if hasattr(rows, "gather_every") else rows[::step]
    return sample


def random_positions(n_rows: int, size: int, rng: np.random.Generator | None = None) -> Ints:
    """Draw at most `size` different positions in random order; without `rng`, always the same."""
    return (rng or np.random.default_rng(0)).choice(n_rows, min(n_rows, size), replace=False)


def shuffled_positions(n_rows: int, size: int, rng: np.random.Generator | None = None) -> Ints:
    """Like `random_positions`, but a smaller sample is the start of a larger one."""
    return (rng or np.random.default_rng(0)).permutation(n_rows)[:size]


def jittered_sample(matrix: Floats, size: int) -> Floats:
    """Copy one random row from each of `size` equal stretches: far quicker than a free sample."""
    if len(matrix) <= size:
        return matrix.copy()
    picked = jittered_positions(len(matrix), size)
    if matrix.flags.c_contiguous:
        return np.asarray(matrix.take(picked, axis=0))
    return np.ascontiguousarray(matrix[picked])


def jittered_positions(n_rows: int, size: int) -> Ints:
    """Return the positions of the rows that `jittered_sample` takes, where `size` <= `n_rows`."""
    bounds = np.arange(size + 1) * n_rows // size
    return np.asarray(bounds[:-1] + (_jitter(size) * np.diff(bounds)).astype(np.int64))


@lru_cache(maxsize=4)
def _jitter(size: int) -> Floats:
    return np.random.default_rng(0).random(size)


def position_hashes(positions: Ints, seed: int) -> NDArray[np.uint64]:
    """Scramble positions one to one, with the finishing steps of the SplitMix64 generator."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    mixed = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + offset
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def lowest_hashed(positions: Ints, size: int, seed: int) -> Ints:
    """Return where, in `positions`, the `size` with the lowest hashes are, in order."""
    if len(positions) <= size:
        return np.arange(len(positions))
    return np.sort(np.argpartition(position_hashes(positions, seed), size)[:size])


def likely_lowest_hashed(positions: Ints, size: int, seed: int, n_rows: int) -> Ints:
    """Like `lowest_hashed` for one chunk of `n_rows` positions, erring on the side of too many.

    The margin of ten standard deviations leaves no practical chance of missing one.
    """
    share = (size + 10 * size**0.5 + 100) / n_rows
    return np.flatnonzero(position_hashes(positions, seed) * 2.0**-64 <= share)
