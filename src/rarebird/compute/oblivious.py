"""Oblivious trees on binned columns: every node of a level asks the same question.

`bins` is (column, row), with values below `N_BINS`. A question is a column and a bit mask of the
bins that answer yes, so it serves ordered and unordered columns alike. A row's leaf is the binary
number that its answers spell, which vectorises across rows.
"""

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Bools, Floats, Floats32, Ints
from rarebird.core.kernels import entry

Bins = NDArray[np.uint8]

N_BINS = 32
DEPTH = 4
N_LEAVES = 1 << DEPTH
_BLOCK_ROWS = 1_024


def split_gains(
    bins: Bins,
    columns: Ints,
    unordered: Bools,
    leaves: Bins,
    n_leaves: int,
    gradients: Floats32,
    hessians: Floats32,
    penalty: float,
) -> tuple[Floats, Ints]:
    """Return the gain of each of `columns`' best question, summed over `leaves`, and its mask."""
    gains, masks = np.zeros(len(columns)), np.zeros(len(columns), dtype=np.int64)
    sums, scratch = np.empty((n_leaves, N_BINS, 2)), np.empty((2, N_BINS))
    order = np.empty(N_BINS, dtype=np.int64)
    for_rows = leaves, gradients, hessians
    _split_gains(bins, columns, unordered, *for_rows, penalty, sums, scratch, order, gains, masks)
    return gains, masks


@entry
def _split_gains(
    bins: Bins,
    columns: Ints,
    unordered: Bools,
    leaves: Bins,
    gradients: Floats32,
    hessians: Floats32,
    penalty: float,
    sums: Floats,
    scratch: Floats,
    order: Ints,
    gains: Floats,
    masks: Ints,
) -> None:
    for at in range(len(columns)):
        column = columns[at]
        for leaf in range(len(sums)):
            for place in range(N_BINS):
                sums[leaf, place, 0] = sums[leaf, place, 1] = 0
        for row in range(len(leaves)):
            sums[leaves[row], bins[column, row], 0] += gradients[row]
            sums[leaves[row], bins[column, row], 1] += hessians[row]
        # Unordered bins are sorted by their mean gradient (Fisher 1958), by insertion.
        for place in range(N_BINS):
            g = h = 0.0
            for leaf in range(len(sums)):
                g, h = g + sums[leaf, place, 0], h + sums[leaf, place, 1]
            scratch[0, place], scratch[1, place], to = g / (h + penalty), 0, place
            while unordered[column] and to and scratch[0, order[to - 1]] > scratch[0, place]:
                order[to] = order[to - 1]
                to -= 1
            order[to] = place
        for leaf in range(len(sums)):
            all_g = all_h = g = h = 0.0
            for place in range(N_BINS):
                all_g, all_h = all_g + sums[leaf, place, 0], all_h + sums[leaf, place, 1]
            whole = all_g * all_g / (all_h + penalty)
            for place in range(N_BINS):
                g, h = g + sums[leaf, order[place], 0], h + sums[leaf, order[place], 1]
                rest = (all_g - g) * (all_g - g) / (all_h - h + penalty)
                scratch[1, place] += g * g / (h + penalty) + rest - whole
        mask = 0
        for place in range(N_BINS):
            mask |= 1 << order[place]
            if scratch[1, place] > gains[at]:
                gains[at], masks[at] = scratch[1, place], mask


def sum_leaves(bins: Bins, folds: Bins, columns: Ints, masks: Ints, values: Floats32) -> Floats32:
    """Return (row, output): the sum over trees of `values[tree, fold, leaf, output]`.

    `columns` and `masks` are (tree, level).
    """
    totals = np.zeros((len(folds), values.shape[3]), dtype=np.float32)
    if len(values):
        leaves = np.empty(_BLOCK_ROWS, dtype=np.uint32)
        columns, masks = np.ascontiguousarray(columns), np.ascontiguousarray(masks)
        _sum_leaves(bins, folds, columns, masks, np.ascontiguousarray(values), leaves, totals)
    return totals


@entry
def _sum_leaves(
    bins: Bins,
    folds: Bins,
    columns: Ints,
    masks: Ints,
    values: Floats32,
    leaves: NDArray[np.uint32],
    totals: Floats32,
) -> None:
    for start in range(0, len(folds), _BLOCK_ROWS):
        first, size = np.uint64(start), np.uint64(min(_BLOCK_ROWS, len(folds) - start))
        for tree in range(len(values)):
            a, b, c, d = columns[tree, 0], columns[tree, 1], columns[tree, 2], columns[tree, 3]
            w, x, y, z = masks[tree, 0], masks[tree, 1], masks[tree, 2], masks[tree, 3]
            for row in range(size):
                leaf = (w >> bins[a, first + row] & 1) | (x >> bins[b, first + row] & 1) << 1
                leaf |= (y >> bins[c, first + row] & 1) << 2 | (z >> bins[d, first + row] & 1) << 3
                leaves[row] = leaf
            for output in range(values.shape[3]):
                for row in range(size):
                    at = first + row
                    totals[at, output] += values[tree, folds[at], leaves[row], output]
