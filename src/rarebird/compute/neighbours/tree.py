"""A k-d tree whose leaves are consecutive runs of `LEAF_ROWS` rows.

A node is a range of leaves, and splits at the middle one, which gives the node its number. Leaf
`i` of `n` is node `n + i`.
"""

from typing import NamedTuple

import numpy as np

from rarebird.compute.neighbours.packed import PackedRows, leaf_tiles, pack_rows
from rarebird.compute.neighbours.vectors import LEAF_ROWS
from rarebird.compute.simd import aligned_empty, padded
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import entry, inner
from rarebird.core.threads import map_ranges

# A node chooses its column from about this many of its rows.
_SAMPLE_ROWS = 64
_STEP_ROWS = 1 << 14


class KDTree(NamedTuple):
    """The rows in leaf order; and for each node, its split and the box around its rows."""

    rows: PackedRows
    tiles: Ints32
    columns: Ints
    cuts: Floats
    lows: Floats
    highs: Floats


def build_tree(points: Floats, n_jobs: int | None) -> tuple[KDTree, Ints]:
    """Return the tree, and the position in `points` of each of its rows."""
    count = len(points)
    n_leaves = padded(count, LEAF_ROWS) // LEAF_ROWS
    order, keys = np.arange(count), np.empty(count)
    columns, cuts = np.zeros(n_leaves, np.int64), np.zeros(n_leaves)
    levels = _levels(n_leaves)
    for spans in levels:

        def split(start: int, stop: int, spans: Ints = spans) -> None:
            sums = np.empty((2, points.shape[1]))
            _split_nodes(points, spans[start:stop], order, keys, sums, columns, cuts)

        map_ranges(split, len(spans), max(_STEP_ROWS * len(spans) // count, 1), n_jobs)
    # The last leaf is filled with copies, whose infinite lengths keep them from being found.
    rows = pack_rows(points, np.append(order, np.full(-count % LEAF_ROWS, order[-1])), n_jobs)
    rows.terms[1, count:] = np.inf
    return KDTree(rows, leaf_tiles(rows.codes), columns, cuts, *_boxes(rows.values, levels)), order


def home_leaves(tree: KDTree, rows: Floats) -> Ints:
    """Return the leaf in whose cell each row lies."""
    homes = np.empty(len(rows), np.int64)
    _descend(tree.columns, tree.cuts, rows, homes)
    return homes


def _levels(n_leaves: int) -> list[Ints]:
    """Return the first, middle and past-the-end leaves of the inner nodes, level by level."""
    levels = []
    edges = np.array([0, n_leaves])
    while len(edges) <= n_leaves:
        spans = np.column_stack([edges[:-1], (edges[:-1] + edges[1:]) // 2, edges[1:]])
        levels.append(spans[np.diff(edges) > 1])
        edges = np.sort(np.append(edges, levels[-1][:, 1]))
    return levels


def _boxes(values: Floats, levels: list[Ints]) -> tuple[Floats, Floats]:
    n_leaves = len(values) // LEAF_ROWS
    lows, highs = aligned_empty((2, 2 * n_leaves, values.shape[1]), np.float64)
    lows[:], highs[:] = np.inf, -np.inf
    _bound_leaves(values, lows[n_leaves:], highs[n_leaves:])
    for first, middle, stop in (spans.T for spans in reversed(levels)):
        left = np.where(middle - first > 1, (first + middle) // 2, n_leaves + first)
        right = np.where(stop - middle > 1, (middle + stop) // 2, n_leaves + middle)
        lows[middle] = np.minimum(lows[left], lows[right])
        highs[middle] = np.maximum(highs[left], highs[right])
    return lows, highs


@entry
def _bound_leaves(values: Floats, lows: Floats, highs: Floats) -> None:
    for row in range(values.shape[0]):
        leaf = row // LEAF_ROWS
        for column in range(values.shape[1]):
            value, low, high = values[row, column], lows[leaf, column], highs[leaf, column]
            lows[leaf, column] = value if value < low else low
            highs[leaf, column] = value if value > high else high


@entry
def _descend(columns: Ints, cuts: Floats, rows: Floats, homes: Ints) -> None:
    for row in range(rows.shape[0]):
        first, stop = 0, cuts.shape[0]
        while stop - first > 1:
            node = (first + stop) // 2
            if rows[row, columns[node]] < cuts[node]:
                stop = node
            else:
                first = node
        homes[row] = first


@entry
def _split_nodes(
    points: Floats,
    spans: Ints,
    order: Ints,
    keys: Floats,
    sums: Floats,
    columns: Ints,
    cuts: Floats,
) -> None:
    """Order each node's rows about its middle leaf, by the column in which they vary most."""
    for span in range(spans.shape[0]):
        start, node = spans[span, 0] * LEAF_ROWS, spans[span, 1]
        stop = spans[span, 2] * LEAF_ROWS
        stop = stop if stop < order.shape[0] else order.shape[0]
        column = _widest_column(points, order, start, stop, sums)
        for row in range(start, stop):
            keys[row] = points[order[row], column]
        _select(keys, order, start, stop, node * LEAF_ROWS)
        columns[node], cuts[node] = column, keys[node * LEAF_ROWS]


@inner
def _widest_column(points: Floats, order: Ints, start: int, stop: int, sums: Floats) -> int:
    for column in range(points.shape[1]):
        sums[0, column] = sums[1, column] = 0.0
    origin, stride = order[start], (stop - start) // _SAMPLE_ROWS
    for sampled in range(_SAMPLE_ROWS):
        row = order[start + sampled * stride]
        for column in range(points.shape[1]):
            offset = points[row, column] - points[origin, column]
            sums[0, column] += offset
            sums[1, column] += offset * offset
    widest, most = 0, -1.0
    for column in range(points.shape[1]):
        variation = sums[1, column] - sums[0, column] * sums[0, column] / _SAMPLE_ROWS
        if variation > most:
            widest, most = column, variation
    return widest


@inner
def _select(keys: Floats, order: Ints, start: int, stop: int, rank: int) -> None:
    """Quickselect: put smaller keys before `rank` and larger ones after, moving `order` too."""
    draw = rank
    while stop - start > 1:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = keys[start + draw % (stop - start)]
        below = _partition(keys, order, start, stop, pivot)
        if rank < below:
            stop = below
        elif below > start:
            start = below
        else:
            # The pivot is the least key: set its ties aside, or they would never shrink.
            start = _partition(keys, order, start, stop, np.nextafter(pivot, np.inf))
            if rank < start:
                return


@inner
def _partition(keys: Floats, order: Ints, start: int, stop: int, pivot: float) -> int:
    """Move keys below `pivot` to the front, without a branch, and return where they end."""
    for row in range(start, stop):
        key, position = keys[row], order[row]
        keys[row], order[row] = keys[start], order[start]
        keys[start], order[start] = key, position
        start += key < pivot
    return start
