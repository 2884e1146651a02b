"""Samples that depend only on the seed and on rows' positions, so every mode draws the same."""

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Ints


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
