"""The kernels that compare queries with leaves, and the two orders in which they do it."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.compute.neighbours.packed import FLOAT32_MARGIN, PackedRows
from rarebird.compute.neighbours.tree import KDTree
from rarebird.compute.neighbours.vectors import (
    LEAF_ROWS,
    insert_sorted,
    lowest_bit,
    near_masks,
    squared_distance,
    squared_gap,
    update_minima,
)
from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.kernels import entry, inner, kernel_with

# Added to each squared distance, since a zero with a position in it would be a denormal number.
LEAST_SQUARE = 2.0**-1000
# A key is within this factor of any squared distance that can displace it.
_KEY_MARGIN = 1 + 1e-6
_MAX_UNPRUNED = 24
MAX_DEPTH = 40

Span = tuple[int, int]


class KNearest(NamedTuple):
    """The nearest rows so far, for each query.

    `keys` are sorted squared distances whose lowest bits, `position_mask`, hold the row's position
    in the tree. One comparison thus orders rows by distance and then by position, and the outcome
    does not depend on the order of the search. `keys[:, last]` is the farthest that is wanted.
    `bounds` is that key, widened to cover rounding to 16 bits.
    """

    keys: Floats
    bounds: Floats32
    last: int
    position_mask: int


@kernel_with(_nrt=False, inline="always")
def _update_bound(found: KNearest, queries: PackedRows, query: int) -> None:
    # A row within `radius` is at most that much longer than the query, which limits its slack.
    radius = math.sqrt(found.keys[query, found.last])
    reach = radius * (1 + queries.error) + 2 * queries.slack[query]
    found.bounds[query] = reach * reach * (_KEY_MARGIN + FLOAT32_MARGIN)


@entry
def nearby_minima(
    tree: KDTree, queries: PackedRows, homes: Ints, start: int, span: int, minima: Floats32
) -> None:
    """For queries from `start` on, take minima by place in the leaf, over `span` leaves near home.

    Each minimum is a different row's, so the k-th smallest limits the k-th distance. That limit is
    nearly tight, and costs far less than keeping the nearest rows from the first one on.
    """
    query, stop, latest = start, start + minima.shape[0], tree.cuts.shape[0] - span
    while query < stop:
        other = query + (query + 1 < stop and homes[query + 1] == homes[query])
        first = homes[query] - span // 2
        first = 0 if first < 0 else latest if first > latest else first
        for leaf in range(first, first + span):
            operands = queries.codes, queries.terms, query, other, tree.tiles, tree.rows.terms, leaf
            update_minima(operands, minima, start)
        query = other + 1


@entry
def set_initial_radii(found: KNearest, queries: PackedRows, start: int, rounded: Floats32) -> None:
    """Fill the keys of queries from `start` on, given a rounded square that k rows are within."""
    for at in range(rounded.shape[0]):
        query = start + at
        square = rounded[at] + 8 * FLOAT32_MARGIN * queries.terms[1, query]
        radius = math.sqrt(square if square > 0 else 0.0) + 2 * queries.slack[query]
        radius *= 1 + 2 * queries.error + 8 * FLOAT32_MARGIN
        for rank in range(found.keys.shape[1]):
            found.keys[query, rank] = radius * radius
        _update_bound(found, queries, query)


@entry
def compare_leaves(
    tree: KDTree, found: KNearest, count: int, own: Span, others: Span, squares: Floats32
) -> None:
    """Compare the tree's leaves `own` with `others`, which start no earlier; it has `count` rows.

    Each pair of rows is taken once and serves both. The keys are rounded squares, for `rerank`.
    `squares` is scratch space, two lines of `LEAF_ROWS`.
    """
    keys, bounds, codes, terms = found.keys, found.bounds, tree.rows.codes, tree.rows.terms
    least = np.float64(LEAST_SQUARE)
    for home in range(own[0], own[1]):
        stop = (home + 1) * LEAF_ROWS if (home + 1) * LEAF_ROWS < count else count
        for leaf in range(home if home > others[0] else others[0], others[1]):
            for first in range(home * LEAF_ROWS, stop, 2):
                operands = codes, terms, first, first + 1, tree.tiles, terms, leaf
                masks = near_masks(operands, bounds, (leaf * LEAF_ROWS, squares))
                if masks[0] | masks[1] == 0:
                    continue
                for which in range(2):
                    query, mask = first + which, masks[which]
                    while mask:
                        offset = lowest_bit(mask)
                        row, square = leaf * LEAF_ROWS + offset, np.float64(squares[which, offset])
                        mask &= mask - 1
                        square = square if square > least else least
                        insert_sorted(keys, query, square, row, found.position_mask)
                        if leaf != home:
                            insert_sorted(keys, row, square, query, found.position_mask)
                            bounds[row] = keys[row, found.last]
                    bounds[query] = keys[query, found.last]


@entry
def rerank(rows: PackedRows, candidates: Ints, found: KNearest, start: int, stop: int) -> None:
    """Measure exactly the rows whose positions are in `candidates`, keys seen as integers."""
    for query in range(start, stop):
        for rank in range(candidates.shape[1]):
            row = candidates[query, rank] & found.position_mask
            square = squared_distance(rows.values, query, rows.values, row) + LEAST_SQUARE
            insert_sorted(found.keys, query, square, row, found.position_mask)
        _update_bound(found, rows, query)


@inner
def _scan(
    tree: KDTree, leaf: int, queries: PackedRows, found: KNearest, active: Ints, count: int
) -> None:
    """Compare a leaf's rows with the queries `active[:count]`."""
    rows = tree.rows
    for at in range(0, count, 2):
        paired = at + 1 < count
        pair = active[at], active[at + paired]
        operands = queries.codes, queries.terms, pair[0], pair[1], tree.tiles, rows.terms, leaf
        masks = near_masks(operands, found.bounds, ())
        if masks[0] | masks[1] == 0:
            continue
        for which in range(1 + paired):
            query, mask = pair[which], masks[which]
            while mask:
                row = leaf * LEAF_ROWS + lowest_bit(mask)
                mask &= mask - 1
                square = squared_distance(queries.values, query, rows.values, row) + LEAST_SQUARE
                insert_sorted(found.keys, query, square, row, found.position_mask)
            _update_bound(found, queries, query)


@entry
def walk_tree(
    tree: KDTree, queries: PackedRows, found: KNearest, rows: Ints, active: Ints, stack: Ints
) -> int:
    """Search for the queries `rows`, sorted by home leaf; return how many leaves they read in all.

    `active` and `stack` are scratch space: `MAX_DEPTH` lines, of `LEAF_ROWS` and of 4 columns.
    """
    n_read = 0
    for start in range(0, rows.shape[0], LEAF_ROWS):
        packet = rows[start : start + LEAF_ROWS]
        n_read += _walk_packet(tree, queries, found, packet, active, stack)
    return n_read


@inner
def _walk_packet(
    tree: KDTree, queries: PackedRows, found: KNearest, rows: Ints, active: Ints, stack: Ints
) -> int:
    """Take queries down the tree together, so that each leaf is fetched once for all of them.

    A line of `stack` is a range of leaves, its depth, and how many queries reached its parent.
    Those are listed in `active[depth]`.
    """
    n_leaves, n_read = tree.cuts.shape[0], 0
    for at in range(rows.shape[0]):
        active[0, at] = rows[at]
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, n_leaves, 0, rows.shape[0]
    top = n_unpruned = 0
    while top >= 0:
        first, stop, depth = stack[top, 0], stack[top, 1], stack[top, 2]
        is_leaf = stop - first == 1
        node = n_leaves + first if is_leaf else (first + stop) // 2
        # A plain 0 is a type of its own, for which `_scan` would be compiled a second time.
        count = int(np.int64(0))
        # With many columns boxes prune nothing, so test them less after a long run of failures.
        test = n_unpruned < _MAX_UNPRUNED or n_unpruned % 8 == 0
        for at in range(stack[top, 3]):
            query = active[depth, at]
            gap = squared_gap(queries.values, query, tree.lows, tree.highs, node) if test else 0.0
            active[depth + 1, count] = query
            count += gap <= found.keys[query, found.last] * _KEY_MARGIN
        n_unpruned = n_unpruned + 1 if 4 * count > 3 * stack[top, 3] else 0
        top -= 1
        if count and is_leaf:
            _scan(tree, first, queries, found, active[depth + 1], count)
            n_read += count
        elif count:
            # The side on which a typical query lies goes on top.
            typical = active[depth + 1, count // 2]
            left = np.int64(queries.values[typical, tree.columns[node]] < tree.cuts[node])
            stack[top + 1 + left, 0], stack[top + 1 + left, 1] = first, node
            stack[top + 2 - left, 0], stack[top + 2 - left, 1] = node, stop
            stack[top + 1, 2] = stack[top + 2, 2] = depth + 1
            stack[top + 1, 3] = stack[top + 2, 3] = count
            top += 2
    return n_read
