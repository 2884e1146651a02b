"""Growing one regression tree on gradients, from histograms (Chen and Guestrin 2016)."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.decision_trees import BLANK_BIN, BinCodes
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import inner

FEATURE, CUT, BLANK_RIGHT, LEFT, RIGHT = range(5)
GRADIENT, HESSIAN = 0, 1
# Added to each leaf's summed hessian.
L2 = 1.0
_MIN_HESSIAN = 0.02
_MIN_GAIN = 0.02
_NO_BLANKS = 1e-9


class GrowthSpace(NamedTuple):
    """The memory that trees reuse. `derivatives` has each row's gradient and hessian.

    A tree may use the first `histograms.shape[1]` of `columns`. Nodes wait on a stack, as rows of
    `waiting` (node, start, stop, depth), and each one's histogram lies at its place in the stack.
    """

    derivatives: Floats
    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    histograms: Floats
    waiting: Ints

    @classmethod
    def of(cls, n_rows: int, n_columns: int, n_chosen: int, max_depth: int) -> Self:
        return cls(
            np.empty((n_rows, 2)),
            np.empty(n_rows, np.uint32),
            np.arange(n_columns, dtype=np.uint32),
            np.empty((max_depth + 1, n_chosen, BLANK_BIN + 1, 2)),
            np.empty((max_depth + 1, 4), np.int64),
        )


@inner
def grow(
    binned: BinCodes,
    top_bins: Ints,
    space: GrowthSpace,
    n_rows: int,
    nodes: Ints32,
    sums: Floats,
    root: int,
) -> int:
    """Grow on the first `n_rows` of `space.rows`, which are reordered.

    Fills `nodes` and their derivatives' `sums` from `root` on, and returns where they end.
    """
    derivatives, rows, columns, histograms, waiting = space
    max_depth = len(waiting) - 1
    sums[root, GRADIENT] = sums[root, HESSIAN] = 0.0
    for position in range(n_rows):
        sums[root, GRADIENT] += derivatives[rows[position], GRADIENT]
        sums[root, HESSIAN] += derivatives[rows[position], HESSIAN]
    waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = root, 0, n_rows, 0
    count, place, is_counted = root + 1, 0, False
    while place >= 0:
        node, start, stop = waiting[place, 0], waiting[place, 1], waiting[place, 2]
        depth = waiting[place, 3]
        nodes[node, FEATURE] = nodes[node, CUT] = nodes[node, BLANK_RIGHT] = 0
        nodes[node, LEFT] = nodes[node, RIGHT] = node
        middle = start
        if depth < max_depth:
            if not is_counted:
                _count(binned, top_bins, space, start, stop, place)
            if _best_split(histograms[place], columns, top_bins, nodes, sums, node, count):
                middle = _partition(binned, rows, start, stop, nodes[node])
        is_counted = not start < middle < stop
        if is_counted:
            place -= 1
            continue
        nodes[node, LEFT], nodes[node, RIGHT] = count, count + 1
        # The larger side inherits the histogram, from which the smaller's is then taken.
        left_place = place + (middle - start < stop - middle)
        for side in range(2):
            entry = waiting[left_place if side == 0 else 2 * place + 1 - left_place]
            entry[0], entry[3] = count + side, depth + 1
            entry[1], entry[2] = (middle, stop) if side else (start, middle)
        count, place = count + 2, place + 1
    return count


@inner
def _count(
    binned: BinCodes, top_bins: Ints, space: GrowthSpace, start: int, stop: int, place: int
) -> None:
    """Sum derivatives by column and bin at `place`, and take them from the place below."""
    histogram, columns = space.histograms[place], space.columns
    for slot in range(len(histogram)):
        # Bin -1 is the last, where the blanks are.
        for bin_code in range(-1, top_bins[columns[slot]] + 1):
            histogram[slot, bin_code, GRADIENT] = histogram[slot, bin_code, HESSIAN] = 0.0
    for position in range(start, stop):
        row = space.rows[position]
        gradient, hessian = space.derivatives[row, GRADIENT], space.derivatives[row, HESSIAN]
        for slot in range(len(histogram)):
            cell = binned[row, columns[slot]]
            histogram[slot, cell, GRADIENT] += gradient
            histogram[slot, cell, HESSIAN] += hessian
    if place:
        sibling = space.histograms[place - 1]
        for slot in range(len(histogram)):
            for bin_code in range(-1, top_bins[columns[slot]] + 1):
                sibling[slot, bin_code, GRADIENT] -= histogram[slot, bin_code, GRADIENT]
                sibling[slot, bin_code, HESSIAN] -= histogram[slot, bin_code, HESSIAN]


@inner
def _best_split(
    histogram: Floats,
    columns: NDArray[np.uint32],
    top_bins: Ints,
    nodes: Ints32,
    sums: Floats,
    node: int,
    left: int,
) -> bool:
    """Give `node` the split that lowers the loss most, and its children their sums, if any does."""
    gradient, hessian, found = sums[node, GRADIENT], sums[node, HESSIAN], False
    best_gain = gradient * gradient / (hessian + L2) + _MIN_GAIN
    for slot in range(len(histogram)):
        has_blanks = histogram[slot, BLANK_BIN, HESSIAN] > _NO_BLANKS
        for blanks_left in range(1 + has_blanks):
            left_g = blanks_left * histogram[slot, BLANK_BIN, GRADIENT]
            left_h = blanks_left * histogram[slot, BLANK_BIN, HESSIAN]
            for cut in range(top_bins[columns[slot]] + 1):
                left_g += histogram[slot, cut, GRADIENT]
                left_h += histogram[slot, cut, HESSIAN]
                right_g, right_h = gradient - left_g, hessian - left_h
                if right_h < _MIN_HESSIAN:
                    break
                left_mass, right_mass = left_h + L2, right_h + L2
                scaled_gain = left_g * left_g * right_mass + right_g * right_g * left_mass
                if scaled_gain > best_gain * left_mass * right_mass and left_h >= _MIN_HESSIAN:
                    best_gain, found = scaled_gain / (left_mass * right_mass) * (1 + 1e-12), True
                    nodes[node, FEATURE], nodes[node, CUT] = columns[slot], cut
                    # With no blank to learn from, a later one follows the heavier side.
                    nodes[node, BLANK_RIGHT] = blanks_left == 0 if has_blanks else right_h > left_h
                    sums[left, GRADIENT], sums[left, HESSIAN] = left_g, left_h
                    sums[left + 1, GRADIENT], sums[left + 1, HESSIAN] = right_g, right_h
    return found


@inner
def _partition(
    binned: BinCodes, rows: NDArray[np.uint32], start: int, stop: int, node: Ints32
) -> int:
    """Move the rows that go left to the front, without a branch, and return where they end."""
    feature, cut, blank_right = np.uint64(node[FEATURE]), node[CUT], node[BLANK_RIGHT] != 0
    middle = start
    for position in range(start, stop):
        row = rows[position]
        bin_code = binned[row, feature]
        rows[position] = rows[np.uint64(middle)]
        rows[np.uint64(middle)] = row
        middle += 1 - ((bin_code > cut) & ((bin_code != BLANK_BIN) | blank_right))
    return middle
