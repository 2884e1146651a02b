"""Splitting and sampling rows so that every class keeps its share, and every group stays whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints

UNTESTED = -1
_PARTS = 5


@dataclass(frozen=True)
class Splits:
    """Each row's fold. If `is_forward`, a fold is predicted from the earlier ones alone.

    The earliest rows are then `UNTESTED`. `parts` divides the tested rows for cross-fitting what
    is learned from their predictions, such as a calibrator: each part by all the others.
    """

    folds: Ints
    parts: Ints
    is_forward: bool = False

    @classmethod
    def of(cls, folds: Ints) -> Self:
        return cls(folds, folds)

    @classmethod
    def forward(
        cls, folds: Ints, codes: Ints, rng: np.random.Generator, groups: Ints | None
    ) -> Self:
        """The parts cut across the folds. Were they the folds, a period with many events would be
        calibrated to the low rate of the others, and ranked below them.
        """
        tested = folds != UNTESTED
        parts = stratified_folds(
            codes[tested], _PARTS, rng, None if groups is None else groups[tested]
        )
        return cls(folds, parts, is_forward=True)

    @cached_property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def tested(self) -> Ints:
        return np.flatnonzero(self.folds != UNTESTED)

    def train(self, fold: int) -> Bools:
        marked: Bools = self.folds < fold if self.is_forward else self.folds != fold
        return marked

    def test(self, fold: int) -> Bools:
        marked: Bools = self.folds == fold
        return marked


def stratified_folds(
    codes: Ints, n_folds: int, rng: np.random.Generator, groups: Ints | None = None
) -> Ints:
    """Return each row's fold. Folds differ by at most one row, in all and in each class.

    With `groups`, each stays whole and the folds are only nearly even. None is left empty before
    another that is filled.
    """
    if groups is None:
        folds = np.empty(len(codes), dtype=np.int64)
        folds[_shuffled_by_class(codes, rng)] = np.arange(len(codes)) % n_folds
        return folds
    members, strata, sizes = _strata(codes, groups)
    order = np.lexsort((rng.permutation(len(strata)), -sizes, strata))
    # Dealing there and back evens out the sizes.
    lap, place = np.divmod(np.arange(len(order)), n_folds)
    folds = np.empty(len(order), dtype=np.int64)
    folds[order] = np.where(lap % 2, n_folds - 1 - place, place)
    return folds[members]


def stratified_holdout(
    codes: Ints, share: float, rng: np.random.Generator, groups: Ints | None = None
) -> Bools:
    """Mark `share` of each class; one of two rows or more has a row on either side.

    With `groups` it is that share of the groups, each counted under its rarest class.
    """
    if groups is not None:
        members, strata, _ = _strata(codes, groups)
        held = stratified_holdout(strata, share, rng)
        held[-1] |= not held.any() and len(held) > 1
        return held[members]
    counts = np.bincount(codes)
    wanted = np.minimum(np.maximum(np.rint(counts * share), 1), counts - 1)
    return _draw(codes, wanted, rng)


def forward_folds(periods: Ints, start: int, n_folds: int) -> Ints:
    """Cut the periods from `start` on into at most `n_folds` stretches of about as many rows."""
    later = periods >= start
    sizes = np.bincount(periods[later])
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    folds = np.full(len(periods), UNTESTED)
    folds[later] = np.unique((middles * n_folds).astype(int)[periods[later]], return_inverse=True)[
        1
    ]
    return folds


def linked_groups(first: Ints, second: Ints) -> Ints:
    """Return the smallest groups that keep those of both whole. Each is named by a row's index."""
    if np.array_equal(first[second], first):
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(first))
    edges = (np.tile(rows, 2), np.append(first, second))
    graph = coo_array((np.ones(2 * len(rows)), edges), shape=(len(rows), len(rows)))
    _, leaders, members = np.unique(
        connected_components(graph, directed=False)[1], return_index=True, return_inverse=True
    )
    linked: Ints = leaders[members]
    return linked


def _strata(codes: Ints, groups: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each row's group from 0, and each group's rarest class (by rank) and rows of it."""
    members = np.unique(groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]
    strata = np.full(members.max() + 1, rarity.max())
    np.minimum.at(strata, members, rarity)
    return members, strata, np.bincount(members[rarity == strata[members]])


def class_quotas(counts: Ints, limit: int) -> Ints:
    """Share out about `limit` rows among classes, cutting the largest first."""
    ordered = np.sort(counts)
    even_shares = (limit - ordered.cumsum() + ordered) / np.arange(len(ordered), 0, -1)
    return np.minimum(counts, max(int(even_shares.max()), 1))


def stratified_subsample(codes: Ints, limit: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw about `limit` rows, cutting the largest classes first so that rare ones stay whole.

    Returns the rows in order, and weights that average 1 and restore each class's share.
    """
    if len(codes) <= limit:
        return np.arange(len(codes)), np.ones(len(codes))
    counts = np.bincount(codes)
    wanted = class_quotas(counts, limit)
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
