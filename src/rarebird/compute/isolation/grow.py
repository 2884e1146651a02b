"""Growing isolation trees (Liu, Ting and Zhou 2008).

All nodes on one level of a tree try the axes in the same random order, each taking the first on
which its rows differ. A row meets one node per level, so its path is distributed exactly as if
every node drew alone; but scoring can then test a whole level against one column.
"""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.draws import State, draw_axis, draw_rows, uniform
from rarebird.compute.isolation.keys import as_int, clamp, read_projection, write_keys
from rarebird.compute.isolation.level import (
    RECORD,
    GrowingTree,
    find_ranges,
    init_node,
    move_rows,
    split_node,
)
from rarebird.compute.isolation.projections import Projections
from rarebird.compute.isolation.strided import StridedMatrix, as_strided
from rarebird.compute.isolation.trees import AXIS, IsolationTrees
from rarebird.core.arrays import Bools, Floats, Ints, Ints32
from rarebird.core.kernels import entry, inlined
from rarebird.core.threads import map_ranges, thread_count

# The calling thread grows trees on about this many sampled rows while the others start up.
_HEAD_START = 500
# Fewer sampled rows are not worth another thread.
_TASK_ROWS = 8_000


class GrownTrees(NamedTuple):
    """Trees, and per node what a leaf's value can be made of.

    `size` counts its sampled rows. `volume` multiplies, along its path, the share of the parent's
    range that lies on its side of the split.
    """

    trees: IsolationTrees
    size: Ints32
    depth: Ints32
    volume: Floats


class _GrowthBuffers(NamedTuple):
    state: State
    taken: Bools  # per row of the matrix
    order: Ints  # groups of axes, shuffled as far as a level has needed
    rows: Ints  # the sample, as offsets into the matrix
    record_of: Ints  # for each of those, where its node's record starts
    keys: Ints
    pending: Ints  # the level's nodes that have yet to split
    positions: Floats


def grow_trees(
    matrix: Floats,
    projections: Projections,
    axes: Axes,
    seeds: Ints,
    n_samples: int,
    n_jobs: int | None,
) -> GrownTrees:
    """Grow a tree per seed, each on `n_samples` rows drawn without replacement."""
    data, counts = as_strided(matrix), np.empty(len(seeds), np.int64)
    # Per sampled row there is room for a split and two nodes. Once freed, glibc keeps one block
    # for the next fit, where several would be handed back, and fetched again page by page.
    room = np.empty((len(seeds), 8 * n_samples), np.int64)

    def grow(start: int, stop: int) -> tuple[Ints, Ints32, Ints32, Floats]:
        own = slice(start, stop)
        parts = room[own].reshape(8, -1)
        trees = GrowingTree(
            parts[:4].reshape(-1, 4),
            parts[4].view(np.int32),
            parts[5].view(np.int32),
            parts[6:].view(np.float64).ravel(),
            np.empty(2 * n_samples * RECORD, np.int64),
        )
        rows, record_of, keys, pending = np.empty((4, n_samples), np.int64)
        state, taken = np.empty(1, np.uint64), np.zeros(len(matrix), np.bool_)
        order, positions = np.empty(len(axes.groups) - 1, np.int64), np.empty((2, n_samples))
        scratch = _GrowthBuffers(state, taken, order, rows, record_of, keys, pending, positions)
        n_splits = _grow(data, projections, axes, seeds[own], scratch, trees, counts[own])
        nodes = slice(2 * n_splits + stop - start)
        return trees.splits[:n_splits], trees.size[nodes], trees.depth[nodes], trees.volume[nodes]

    step = max(len(seeds) // thread_count(n_jobs), _TASK_ROWS // n_samples)
    step += _HEAD_START // n_samples + 1
    parts = map_ranges(grow, len(seeds), step, n_jobs)
    splits, size, depth, volume = map(np.concatenate, zip(*parts, strict=True))
    return GrownTrees(IsolationTrees(splits, counts), size, depth, volume)


@entry
def _grow(
    data: StridedMatrix,
    projections: Projections,
    axes: Axes,
    seeds: Ints,
    scratch: _GrowthBuffers,
    trees: GrowingTree,
    counts: Ints,
) -> int:
    """Fill `trees` tree after tree, each to a height of log2 of its rows; count all splits."""
    total = 0
    for number in range(len(seeds)):
        root = 2 * total + number
        size, depth, volume = trees.size[root:], trees.depth[root:], trees.volume[root:]
        tree = GrowingTree(trees.splits[total:], size, depth, volume, trees.records)
        _start_tree(seeds[number], data.row_step, scratch, tree)
        n_splits, first_node, capacity = as_int(0), as_int(0), 1
        while capacity < len(scratch.rows):
            next_first = 2 * n_splits + 1
            n_splits = _split_level(data, projections, axes, scratch, tree, first_node, n_splits)
            first_node, capacity = next_first, 2 * capacity
        counts[number] = n_splits
        total += n_splits
    return total


@inlined
def _split_level(
    data: StridedMatrix,
    projections: Projections,
    axes: Axes,
    scratch: _GrowthBuffers,
    tree: GrowingTree,
    first: int,
    n_splits: int,
) -> int:
    """Split each node from `first` on whose rows differ, and return the new `n_splits`."""
    rows, record_of, pending = scratch.rows, scratch.record_of, scratch.pending
    n_pending, n_rows, first_child = 0, len(rows), 2 * n_splits + 1
    for node in range(first, first_child):
        pending[n_pending] = node
        n_pending += tree.size[node] > 1
    for attempt in range(len(scratch.order)):
        if n_pending == 0:
            break
        axis = draw_axis(scratch.state, axes.groups, scratch.order, attempt)
        keys, first_split = scratch.keys[:n_rows], n_splits
        _read_keys(data, projections, axes, axis, rows[:n_rows], scratch.positions, keys)
        find_ranges(keys, record_of, tree.records)
        n_tried, n_pending = n_pending, 0
        for slot in range(n_tried):
            node = pending[n_pending] = pending[slot]
            tree.splits[n_splits, AXIS] = axis
            done = split_node(tree, n_splits, node, axes.shift[axis], uniform(scratch.state))
            n_splits, n_pending = n_splits + done, n_pending + 1 - done
        if n_splits > first_split:
            move_rows(tree, first_split, n_splits, keys, record_of)
            if n_pending:
                n_rows = _keep_unmoved(rows, record_of, first_child, tree.size, keys)
    return n_splits


@inlined
def _start_tree(seed: int, row_step: int, scratch: _GrowthBuffers, tree: GrowingTree) -> None:
    """Draw a tree's rows, and put them all in its root."""
    scratch.state[0] = seed
    draw_rows(scratch.state, scratch.taken, scratch.rows)
    for slot in range(len(scratch.rows)):
        scratch.rows[slot] *= row_step
        scratch.record_of[slot] = 0
    for group in range(len(scratch.order)):
        scratch.order[group] = group
    tree.size[0], tree.depth[0], tree.volume[0] = len(scratch.rows), 0, 1.0
    init_node(tree.records, as_int(0))


@inlined
def _read_keys(
    data: StridedMatrix,
    projections: Projections,
    axes: Axes,
    axis: int,
    rows: Ints,
    positions: Floats,
    keys: Ints,
) -> None:
    for term in range(axes.terms.shape[1]):
        index = axes.terms[axis, term]
        read_projection(data, as_int(0), rows, projections, index, positions[term])
        low, high = projections.low[index], projections.high[index]
        for slot in range(len(rows)):
            positions[term, slot] = clamp(positions[term, slot], low, high)
    write_keys(axes, axis, positions[0], positions[1], keys)


@inlined
def _keep_unmoved(rows: Ints, record_of: Ints, first_child: int, size: Ints32, spare: Ints) -> int:
    """Of the first `len(spare)` rows, bring forward and count those whose nodes may yet split."""
    kept = 0
    for slot in range(len(spare)):
        node = np.uint64(record_of[slot]) // np.uint64(RECORD)
        spare[np.uint64(kept)] = slot
        kept += (as_int(node) < first_child) & (size[node] > 1)
    for slot in range(kept):
        found = np.uint64(spare[slot])
        rows[slot], rows[found] = rows[found], rows[slot]
        record_of[slot], record_of[found] = record_of[found], record_of[slot]
    return kept
