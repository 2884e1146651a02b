"""Splitting and sampling rows so that every class keeps its share."""

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints


def stratified_folds(codes: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Return each row's fold. Folds differ by at most one row, in all and in each class."""
    folds = np.empty(len(codes), dtype=np.int64)
    folds[_shuffled_by_class(codes, rng)] = np.arange(len(codes)) % n_folds
    return folds


def stratified_holdout(codes: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Mark `share` of each class; one of two rows or more has a row on either side."""
    counts = np.bincount(codes)
    wanted = np.minimum(np.maximum(np.rint(counts * share), 1), counts - 1)
    return _draw(codes, wanted, rng)


def stratified_subsample(codes: Ints, limit: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw about `limit` rows, cutting the largest classes first so that rare ones stay whole.

    Returns the rows in order, and weights that average 1 and restore each class's share.
    """
    if len(codes) <= limit:
        return np.arange(len(codes)), np.ones(len(codes))
    counts = np.bincount(codes)
    ordered = np.sort(counts)
    even_shares = (limit - ordered.cumsum() + ordered) / np.arange(len(ordered), 0, -1)
    wanted = np.minimum(counts, max(int(even_shares.max()), 1))
    rows = np.flatnonzero(_draw(codes, wanted, rng))
    weights = (counts / np.maximum(wanted, 1))[codes[rows]]
    return rows, weights / weights.mean()


def _draw(codes: Ints, wanted: Ints | Floats, rng: np.random.Generator) -> Bools:
    order = _shuffled_by_class(codes, rng)
    counts = np.bincount(codes)
    ends = counts.cumsum() - counts + wanted
    drawn = np.empty(len(codes), dtype=np.bool_)
    drawn[order] = np.arange(len(codes)) < np.repeat(ends, counts)
    return drawn


def _shuffled_by_class(codes: Ints, rng: np.random.Generator) -> Ints:
    shuffled = rng.permutation(len(codes))
    return shuffled[np.argsort(codes[shuffled], kind="stable")]
