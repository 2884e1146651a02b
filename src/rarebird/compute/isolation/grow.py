"""Growing isolation trees (Liu, Ting and Zhou 2008).

All nodes on one level of a tree try the axes in the same random order, each taking the first on
which its rows differ. A row meets one node per level, so its path is distributed exactly as if
every node drew alone; but scoring can then test a whole level against one column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.cells import Cells, as_cells
from rarebird.compute.isolation.keys import BLANK, from_key, inlined, read_view, to_key, write_keys
from rarebird.compute.isolation.trees import AXIS, BLANK_RIGHT, NODE, THRESHOLD, Trees
from rarebird.compute.isolation.views import Views
from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import kernel_with
from rarebird.core.threads import map_ranges

# A threshold is rounded to as few bytes as leave it this many places to fall in its node's range.
_MIN_PLACES = 32
_TASK_ROWS = 1 << 15
_SIZE, _DEPTH, _START = range(3)
_LAST_KEY = 2**63 - 1


class Growth(NamedTuple):
    """Trees, and per node what a leaf's value can be made of.

    `size` counts its sampled rows. `volume` multiplies, along its path, the share of the parent's
    range that lies on its side of the split.
    """

    trees: Trees
    size: Ints
    depth: Ints
    volume: Floats


class _Scratch(NamedTuple):
    random: NDArray[np.uint64]
    taken: NDArray[np.uint8]  # a bit per row of the matrix
    order: Ints  # groups of axes, shuffled as far as a level has needed
    rows: Ints  # the sample, as offsets into the cells; each node owns a run of it
    pending: Ints  # the level's nodes that have yet to split
    gathered: Ints  # their rows
    keys: Ints
    positions: Floats


def grow_trees(
    matrix: Floats, views: Views, axes: Axes, seeds: Ints, n_samples: int, n_jobs: int | None
) -> Growth:
    """Grow a tree per seed, each on `n_samples` rows drawn without replacement."""
    cells = as_cells(matrix)

    def grow(start: int, stop: int) -> tuple[Ints, Ints, Ints, Floats]:
        room = (stop - start) * n_samples
        splits, counts = np.empty((room, 4), np.int64), np.empty(stop - start, np.int64)
        nodes, volume = np.empty((2 * room, 3), np.int64), np.empty(2 * room)
        scratch = _Scratch(
            np.empty(1, np.uint64),
            np.zeros(len(matrix) // 8 + 1, np.uint8),
            np.empty(len(axes.groups) - 1, np.int64),
            *np.empty((4, n_samples), np.int64),
            positions=np.empty((2, n_samples)),
        )
        given = (cells, len(matrix), views, axes, seeds[start:stop], scratch)
        n_splits = _grow(*given, splits, counts, nodes, volume)
        n_nodes = 2 * n_splits + len(counts)
        return splits[:n_splits], counts, nodes[:n_nodes], volume[:n_nodes]

    parts = map_ranges(grow, len(seeds), max(_TASK_ROWS // n_samples, 1), n_jobs)
    splits, counts, nodes, volume = (
        parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    )
    return Growth(Trees(splits, counts), nodes[:, _SIZE], nodes[:, _DEPTH], volume)


@kernel_with(_nrt=False)
def _grow(
    cells: Cells,
    n_rows: int,
    views: Views,
    axes: Axes,
    seeds: Ints,
    scratch: _Scratch,
    splits: Ints,
    counts: Ints,
    nodes: Ints,
    volume: Floats,
) -> int:
    """Fill the last four arrays tree after tree, and return the number of splits."""
    total = 0
    for tree in range(len(seeds)):
        scratch.random[0] = seeds[tree]
        _draw_sample(n_rows, cells.row_step, scratch)
        root = 2 * total + tree
        counts[tree] = _grow_tree(
            cells, views, axes, scratch, splits[total:], nodes[root:], volume[root:]
        )
        total += counts[tree]
    return total


@inlined
def _uniform(random: NDArray[np.uint64]) -> float:
    """Draw from [0, 1) by SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (random[0] ^ (random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)


@inlined
def _draw_sample(n_rows: int, row_step: int, scratch: _Scratch) -> None:
    """Draw distinct rows by Floyd's method."""
    rows, taken = scratch.rows, scratch.taken
    for slot in range(len(rows)):
        last = n_rows - len(rows) + slot
        row = np.int64(_uniform(scratch.random) * (last + 1))
        row += (last - row) * ((taken[np.uint64(row >> 3)] >> (row & 7)) & 1)
        taken[np.uint64(row >> 3)] |= 1 << (row & 7)
        rows[slot] = row
    for slot in range(len(rows)):
        taken[np.uint64(rows[slot] >> 3)] = 0
        rows[slot] *= row_step


@inlined
def _grow_tree(
    cells: Cells,
    views: Views,
    axes: Axes,
    scratch: _Scratch,
    splits: Ints,
    nodes: Ints,
    volume: Floats,
) -> int:
    """Grow one tree on `scratch.rows`, to a height of log2 of their number; count its splits."""
    order, pending = scratch.order, scratch.pending
    for group in range(len(order)):
        order[group] = group
    nodes[0, _SIZE], nodes[0, _DEPTH], nodes[0, _START], volume[0] = len(scratch.rows), 0, 0, 1.0
    n_splits, level_start, capacity = np.int64(0), 0, 1
    while capacity < len(scratch.rows):
        n_pending = 0
        for node in range(level_start, 2 * n_splits + 1):
            pending[n_pending] = node
            n_pending += nodes[node, _SIZE] > 1
        level_start, capacity = 2 * n_splits + 1, 2 * capacity
        for attempt in range(len(order)):
            if n_pending == 0:
                break
            axis = _draw_axis(axes.groups, attempt, scratch)
            _gather_keys(cells, views, axes, axis, pending[:n_pending], nodes, scratch)
            n_tried, n_pending, at = n_pending, 0, 0
            for slot in range(n_tried):
                node = pending[slot]
                keys = scratch.keys[at : at + nodes[node, _SIZE]]
                at += len(keys)
                splits[n_splits, NODE], splits[n_splits, AXIS] = node, axis
                if _split(keys, axes.shift[axis], n_splits, scratch, splits, nodes, volume):
                    n_splits += 1
                else:
                    pending[n_pending] = node
                    n_pending += 1
    return n_splits


@inlined
def _draw_axis(groups: Ints, attempt: int, scratch: _Scratch) -> int:
    order = scratch.order
    drawn = attempt + np.int64(_uniform(scratch.random) * (len(order) - attempt))
    group = order[drawn]
    order[drawn], order[attempt] = order[attempt], group
    axis: int = groups[group]
    return axis + np.int64(_uniform(scratch.random) * (groups[group + 1] - axis))


@inlined
def _gather_keys(
    cells: Cells, views: Views, axes: Axes, axis: int, pending: Ints, nodes: Ints, scratch: _Scratch
) -> None:
    """Put the keys of the pending nodes' rows in `scratch.keys`, node after node."""
    count = 0
    for node in pending:
        rows, gathered = scratch.rows[nodes[node, _START] :], scratch.gathered[count:]
        for slot in range(nodes[node, _SIZE]):
            gathered[slot] = rows[slot]
        count += nodes[node, _SIZE]
    positions = scratch.positions
    for term in range(axes.terms.shape[1]):
        view = axes.terms[axis, term]
        read_view(cells, np.int64(0), scratch.gathered[:count], views, view, positions[term])
    write_keys(views, axes, axis, positions[0], positions[1], scratch.keys[:count])


@inlined
def _split(
    keys: Ints, shift: int, split: int, scratch: _Scratch, splits: Ints, nodes: Ints, volume: Floats
) -> bool:
    """Finish `splits[split]` and add its children, unless its node's `keys` are all alike."""
    least, greatest = _LAST_KEY, BLANK
    for slot in range(len(keys)):
        least = keys[slot] if keys[slot] < least else least
        greatest = keys[slot] if keys[slot] > greatest else greatest
    has_blanks = least == BLANK
    if has_blanks:
        least = greatest
        for slot in range(len(keys)):
            least = keys[slot] if BLANK < keys[slot] < least else least
    if least >= greatest:
        return False
    low, high = from_key(least, shift), from_key(greatest, shift)
    share = _uniform(scratch.random)
    threshold = _round_threshold(to_key(low + share * (high - low), shift), least, greatest)
    node, left = splits[split, NODE], 2 * split + 1
    blank_right = has_blanks and _send_blanks_with_most(keys, threshold)
    n_left = _partition(scratch.rows[nodes[node, _START] :], keys, threshold)
    if not has_blanks:
        blank_right = 2 * n_left < len(keys)
    splits[split, THRESHOLD], splits[split, BLANK_RIGHT] = threshold, blank_right
    for side in range(2):
        nodes[left + side, _SIZE] = len(keys) - n_left if side else n_left
        nodes[left + side, _START] = nodes[node, _START] + side * n_left
        nodes[left + side, _DEPTH] = nodes[node, _DEPTH] + 1
        volume[left + side] = volume[node] * (1 - share if side else share)
    return True


@inlined
def _round_threshold(key: int, least: int, greatest: int) -> int:
    """Return the nearest short threshold (its last bytes all ones) that parts the two ends."""
    dropped = 48
    while dropped and (greatest >> dropped) - (least >> dropped) < _MIN_PLACES:
        dropped -= 8
    place = ((key >> (dropped - 1)) + 1) >> 1 if dropped else key
    lowest, highest = (least >> dropped) + 1, greatest >> dropped
    place = lowest if place < lowest else highest if place > highest else place
    return (place << dropped) - 1


@inlined
def _send_blanks_with_most(keys: Ints, threshold: int) -> bool:
    """Tell whether most known keys go right, and if so make the blank ones follow."""
    lead = 0
    for slot in range(len(keys)):
        lead += (keys[slot] > threshold) - (BLANK < keys[slot] <= threshold)
    for slot in range(len(keys)):
        if lead > 0 and keys[slot] == BLANK:
            keys[slot] = _LAST_KEY
    return lead > 0


@inlined
def _partition(rows: Ints, keys: Ints, threshold: int) -> int:
    """Move the rows that go left to the front, without a branch, and count them."""
    n_left = np.uint64(0)
    for slot in range(len(keys)):
        rows[slot], rows[n_left] = rows[n_left], rows[slot]
        n_left += np.uint64(keys[slot] <= threshold)
    return np.int64(n_left)
