"""The search: a k-d tree where it can skip leaves, and every pair once where it cannot.

Either way, rows rounded to 16 bits are compared first, with a margin that covers the rounding.
The few that pass are measured in float64.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from rarebird.compute.neighbours.packed import PackedRows, pack_rows
from rarebird.compute.neighbours.scan import (
    LEAST_SQUARE,
    MAX_DEPTH,
    KNearest,
    compare_leaves,
    nearby_minima,
    rerank,
    set_initial_radii,
    walk_tree,
)
from rarebird.compute.neighbours.tree import build_tree, home_leaves
from rarebird.compute.neighbours.vectors import LEAF_ROWS, WIDTH
from rarebird.compute.simd import aligned_empty, aligned_full, padded
from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import strided_sample
from rarebird.core.threads import map_ranges, map_threads, thread_count

# The tree is used if this many trial queries read less than this share of its leaves.
_TRIAL_ROWS = 16
_TREE_SHARE = 0.27
# How many leaves around its own give a query its first radius.
_RADIUS_LEAVES = 5
_SPARE_CANDIDATES = 3
# A group of leaves is large enough to be worth a task, and small enough to stay in the cache.
_LEAST_GROUP_LEAVES = 8
_GROUP_LEAVES = 128
# Beyond any squared distance, yet finite in float32.
_FAR = 1e37
_STEP_ROWS = 8 * LEAF_ROWS


class Neighbours(NamedTuple):
    """One line for each query, nearest first. Distances are right to about ten digits."""

    distances: Floats
    positions: Ints


class NeighbourIndex:
    """Finds the nearest of `points`. Ties are settled alike whatever the batch or the threads.

    Points and queries are free of NaN and within `SCALED_LIMIT`. The search is fastest
    when they are centred, of about unit scale, and not repeated (see `distinct_rows`).
    """

    def __init__(self, points: Floats, n_jobs: int | None = None) -> None:
        self._points = np.require(points, np.float64, ("C", "W"))
        self._tree, self._order = build_tree(self._points, n_jobs)
        self._n_leaves = len(self._tree.cuts)

    def query(self, rows: Floats, k: int, n_jobs: int | None = None) -> Neighbours:
        """Return the `k` nearest points to each row. There must be that many."""
        if rows.shape[1:] != self._points.shape[1:]:
            raise ValueError(f"rows of shape {rows.shape} do not match {self._points.shape}")
        order, found, _ = self._search(np.require(rows, np.float64, ("C", "W")), k, n_jobs)
        return self._unpack(found, order, n_jobs)

    def query_self(self, k: int, n_jobs: int | None = None) -> Neighbours:
        """Return what `query` would for the points themselves, sooner."""
        count = len(self._points)
        homes, found = np.arange(count) // LEAF_ROWS, self._empty_result(count, k)
        if n_candidates := self._plan_all_pairs(k):
            self._rerank(self._compare_all(homes, n_candidates, n_jobs), found, n_jobs)
        else:
            self._walk(self._tree.rows, found, homes, n_jobs)
        return self._unpack(found, self._order, n_jobs)

    def _plan_all_pairs(self, k: int) -> int:
        """Return how many candidates a pass over all pairs should keep, or 0 if the tree is faster.

        Rows that nearly tie with the k-th nearest have to be among the candidates.
        """
        count = len(self._points)
        trial = self._points[strided_sample(self._order, _TRIAL_ROWS, at_least=True)]
        size = padded(k + _SPARE_CANDIDATES + k // 32, WIDTH)
        while size <= min(count, 4 * k + LEAF_ROWS):
            _, found, n_read = self._search(trial, size, 1)
            if n_read < _TREE_SHARE * len(trial) * self._n_leaves:
                break
            widened = found.keys[:, k - 1] * (1 + 6 * self._tree.rows.error)
            if np.mean(found.keys[:, -1] > widened) >= 0.9:
                return size
            size = padded(3 * size // 2, WIDTH)
        return 0

    def _search(self, rows: Floats, k: int, n_jobs: int | None) -> tuple[Ints, KNearest, int]:
        homes = home_leaves(self._tree, rows)
        order = np.argsort(homes)
        found = self._empty_result(len(rows), k)
        return order, found, self._walk(pack_rows(rows, order, n_jobs), found, homes[order], n_jobs)

    def _empty_result(self, count: int, k: int) -> KNearest:
        if not 1 <= k <= len(self._points):
            raise ValueError(f"cannot find {k} neighbours among {len(self._points)} points")
        keys = aligned_full((count, padded(k, WIDTH)), _FAR, np.float64)
        bounds = aligned_full((count,), _FAR, np.float32)
        return KNearest(keys, bounds, k - 1, (1 << len(self._points).bit_length()) - 1)

    def _initial_radii(
        self, queries: PackedRows, found: KNearest, homes: Ints, start: int, stop: int
    ) -> None:
        """Start each query with a radius that is sure to hold its neighbours."""
        minima = np.full((stop - start, LEAF_ROWS), _FAR, np.float32)
        if found.last < LEAF_ROWS:
            span = min(_RADIUS_LEAVES, self._n_leaves)
            nearby_minima(self._tree, queries, homes, start, span, minima)
            minima.sort(axis=1)
        set_initial_radii(found, queries, start, minima[:, min(found.last, LEAF_ROWS - 1)].copy())

    def _walk(self, queries: PackedRows, found: KNearest, homes: Ints, n_jobs: int | None) -> int:
        def walk(start: int, stop: int) -> int:
            self._initial_radii(queries, found, homes, start, stop)
            active = np.empty((MAX_DEPTH, LEAF_ROWS), np.int64)
            stack = np.empty((MAX_DEPTH, 4), np.int64)
            rows = np.arange(start, stop)
            return walk_tree(self._tree, queries, found, rows, active, stack)

        return sum(map_ranges(walk, len(homes), _STEP_ROWS, n_jobs))

    def _compare_all(self, homes: Ints, k: int, n_jobs: int | None) -> KNearest:
        """Pair off groups of leaves in rounds, so that no two threads write to the same row."""
        wanted = max(2 * thread_count(n_jobs), self._n_leaves // _GROUP_LEAVES)
        n_groups = 1 << (min(wanted, self._n_leaves // _LEAST_GROUP_LEAVES + 1) - 1).bit_length()
        edges = [group * self._n_leaves // n_groups for group in range(n_groups + 1)]
        found = self._empty_result(self._n_leaves * LEAF_ROWS, k)
        set_radii = partial(self._initial_radii, self._tree.rows, found, homes)
        map_ranges(set_radii, len(homes), _STEP_ROWS, n_jobs)

        def compare(groups: tuple[int, int]) -> None:
            own, other = ((edges[group], edges[group + 1]) for group in groups)
            squares = aligned_empty((2, LEAF_ROWS), np.float32)
            compare_leaves(self._tree, found, len(homes), own, other, squares)

        # Groups whose numbers differ in low bits are close in the tree, and are compared first.
        for bits in range(n_groups):
            pairs = [(group, group ^ bits) for group in range(n_groups) if group <= group ^ bits]
            map_threads(compare, pairs, n_jobs)
        return found

    def _rerank(self, rounded: KNearest, found: KNearest, n_jobs: int | None) -> None:
        """Measure the candidates, and search again wherever one left out might still be nearer."""
        count, candidates = len(self._points), rounded.keys.view(np.int64)
        map_ranges(partial(rerank, self._tree.rows, candidates, found), count, _STEP_ROWS, n_jobs)
        unsure = np.flatnonzero(found.bounds >= rounded.bounds[:count])
        if len(unsure):
            rows = self._points[self._order[unsure]]
            order, again, _ = self._search(rows, found.last + 1, n_jobs)
            found.keys[unsure[order]] = again.keys

    def _unpack(self, found: KNearest, order: Ints, n_jobs: int | None) -> Neighbours:
        """Split the keys into distances and positions, and put the queries back in their order."""
        shape = (len(order), found.last + 1)
        result = Neighbours(np.empty(shape), np.empty(shape, np.int64))

        def unpack(start: int, stop: int) -> None:
            bits = found.keys[start:stop, : shape[1]].view(np.int64)
            squares = (bits & ~found.position_mask).view(np.float64)
            squares -= LEAST_SQUARE
            result.distances[order[start:stop]] = np.sqrt(squares, out=squares)
            result.positions[order[start:stop]] = self._order.take(bits & found.position_mask)

        map_ranges(unpack, len(order), 4 * _STEP_ROWS, n_jobs)
        return result
