"""Growing one regression tree on gradients, from histograms (Chen and Guestrin 2016)."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.decision_trees import BLANK_BIN, BinCodes, DecisionTrees
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import kernel

_GRADIENT, _HESSIAN = 0, 1
_NO_BLANKS = 1e-9
# In log odds. Confidently wrong rows have tiny hessians, so their Newton step would overshoot.
_MAX_DELTA_STEP = 25.0


class GrowthLimits(NamedTuple):
    """`l2` is added to each leaf's summed hessian, which must itself reach `min_hessian`."""

    max_depth: int
    l2: float
    min_hessian: float
    min_gain: float


class HistogramSplit(NamedTuple):
    feature: int
    cut: int
    blank_right: bool
    left_gradient: float
    left_hessian: float


class HistogramGrower:
    """Grows trees one after another on the same binned rows, reusing its memory."""

    def __init__(self, binned: BinCodes, n_chosen: int, limits: GrowthLimits) -> None:
        self._binned = binned
        self._limits = limits
        self.n_chosen = n_chosen
        self._top_bins = np.where(binned == BLANK_BIN, 0, binned).max(axis=0).astype(np.int64)
        self._histograms = np.empty((limits.max_depth + 1, n_chosen, BLANK_BIN + 1, 2))

    def grow(
        self, derivatives: Floats, rows: Ints32, chosen: Ints, step: float, output: int
    ) -> DecisionTrees:
        """Fit a Newton step, shrunk by `step`, on `rows` (which it reorders) and `chosen` columns.

        `derivatives` holds each row's gradient and hessian.
        """
        most_nodes = min(2 << self._limits.max_depth, 2 * len(rows) + 1)
        nodes, sums = np.zeros((most_nodes, 5), dtype=np.int32), np.zeros((most_nodes, 2))
        count = _grow(
            self._binned,
            derivatives,
            rows,
            chosen,
            self._top_bins,
            self._histograms,
            self._limits,
            nodes,
            sums,
        )
        nodes, sums = nodes[:count], sums[:count]
        newton = -sums[:, :1] / (sums[:, 1:] + self._limits.l2)
        values = step * newton.clip(-_MAX_DELTA_STEP, _MAX_DELTA_STEP)
        return DecisionTrees(
            roots=np.zeros(1, dtype=np.int32),
            first_output=np.array([output], dtype=np.int32),
            feature=nodes[:, 0].copy(),
            cut=nodes[:, 1].astype(np.uint8),
            blank_right=nodes[:, 2].astype(np.bool_),
            children=nodes[:, 3:].copy(),
            values=values.astype(np.float32),
        )


@kernel
def _grow(
    binned: BinCodes,
    derivatives: Floats,
    rows: Ints32,
    chosen: Ints,
    top_bins: Ints,
    histograms: Floats,
    limits: GrowthLimits,
    nodes: Ints32,
    sums: Floats,
) -> int:
    """Fill `nodes` (feature, cut, blank_right, left, right) and `sums`; return the node count.

    The waiting nodes form a stack, and each one's histogram lies at its place in the stack.
    """
    for row in rows:
        sums[0, _GRADIENT] += derivatives[row, _GRADIENT]
        sums[0, _HESSIAN] += derivatives[row, _HESSIAN]
    _build_histogram(binned, derivatives, rows, chosen, top_bins, histograms[0])
    waiting = [(0, 0, len(rows), 0)]
    count = 1
    while len(waiting):
        node, start, stop, depth = waiting.pop()
        place = len(waiting)
        nodes[node, 3] = nodes[node, 4] = node
        if depth == limits.max_depth:
            continue
        gradient, hessian = sums[node, _GRADIENT], sums[node, _HESSIAN]
        split = _best_split(histograms[place], chosen, top_bins, gradient, hessian, limits)
        if split.feature < 0:
            continue
        middle = start + _partition(binned, rows[start:stop], split)
        if middle in (start, stop):
            continue
        left, right = count, count + 1
        count += 2
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = split.feature, split.cut, split.blank_right
        nodes[node, 3], nodes[node, 4] = left, right
        sums[left, _GRADIENT], sums[left, _HESSIAN] = split.left_gradient, split.left_hessian
        sums[right, _GRADIENT] = gradient - split.left_gradient
        sums[right, _HESSIAN] = hessian - split.left_hessian
        larger, smaller = (left, start, middle, depth + 1), (right, middle, stop, depth + 1)
        if middle - start < stop - middle:
            larger, smaller = smaller, larger
        waiting.append(larger)
        waiting.append(smaller)
        if depth + 1 < limits.max_depth:
            # Only the smaller side is counted; the larger is its parent less that.
            _build_histogram(
                binned,
                derivatives,
                rows[smaller[1] : smaller[2]],
                chosen,
                top_bins,
                histograms[place + 1],
            )
            _subtract(histograms[place], histograms[place + 1], chosen, top_bins)
    return count


@kernel
def _build_histogram(
    binned: BinCodes,
    derivatives: Floats,
    rows: Ints32,
    chosen: Ints,
    top_bins: Ints,
    histogram: Floats,
) -> None:
    """Sum gradients and hessians by sampled feature and bin, up to each feature's top bin."""
    for slot in range(len(chosen)):
        for bin_code in range(-1, top_bins[chosen[slot]] + 1):
            histogram[slot, bin_code, _GRADIENT] = histogram[slot, bin_code, _HESSIAN] = 0.0
    for position in range(len(rows)):
        row = np.uint32(rows[position])
        gradient, hessian = derivatives[row, _GRADIENT], derivatives[row, _HESSIAN]
        for slot in range(len(chosen)):
            cell = binned[row, np.uint64(chosen[slot])]
            histogram[slot, cell, _GRADIENT] += gradient
            histogram[slot, cell, _HESSIAN] += hessian


@kernel
def _subtract(histogram: Floats, part: Floats, chosen: Ints, top_bins: Ints) -> None:
    for slot in range(len(chosen)):
        # Bin -1 is the last, where the blanks are.
        for bin_code in range(-1, top_bins[chosen[slot]] + 1):
            histogram[slot, bin_code, _GRADIENT] -= part[slot, bin_code, _GRADIENT]
            histogram[slot, bin_code, _HESSIAN] -= part[slot, bin_code, _HESSIAN]


@kernel
def _best_split(
    histogram: Floats,
    chosen: Ints,
    top_bins: Ints,
    gradient: float,
    hessian: float,
    limits: GrowthLimits,
) -> HistogramSplit:
    """Return the split that lowers the loss most, or one with feature -1 if none is worth it."""
    best = HistogramSplit(-1, 0, False, 0.0, 0.0)
    if hessian < 2 * limits.min_hessian:
        return best
    best_gain = gradient * gradient / (hessian + limits.l2) + limits.min_gain
    for slot in range(len(chosen)):
        has_blanks = histogram[slot, BLANK_BIN, _HESSIAN] > _NO_BLANKS
        for blanks_left in range(1 + has_blanks):
            left_g = blanks_left * histogram[slot, BLANK_BIN, _GRADIENT]
            left_h = blanks_left * histogram[slot, BLANK_BIN, _HESSIAN]
            for cut in range(top_bins[chosen[slot]] + 1):
                left_g += histogram[slot, cut, _GRADIENT]
                left_h += histogram[slot, cut, _HESSIAN]
                right_g, right_h = gradient - left_g, hessian - left_h
                if right_h < limits.min_hessian:
                    break
                left_mass, right_mass = left_h + limits.l2, right_h + limits.l2
                scaled_gain = left_g * left_g * right_mass + right_g * right_g * left_mass
                if (
                    scaled_gain > best_gain * left_mass * right_mass
                    and left_h >= limits.min_hessian
                ):
                    best_gain = scaled_gain / (left_mass * right_mass) * (1 + 1e-12)
                    # With no blank to learn from, a later one follows the heavier side.
                    blank_right = blanks_left == 0 if has_blanks else right_h > left_h
                    best = HistogramSplit(chosen[slot], cut, blank_right, left_g, left_h)
    return best


@kernel
def _partition(binned: BinCodes, rows: Ints32, split: HistogramSplit) -> int:
    """Move the rows that go left to the front, without a branch, and return their number."""
    n_left = 0
    for position in range(len(rows)):
        row = rows[position]
        bin_code = binned[np.uint32(row), np.uint64(split.feature)]
        right = (bin_code > split.cut) & ((bin_code != BLANK_BIN) | split.blank_right)
        rows[position] = rows[np.uint64(n_left)]
        rows[np.uint64(n_left)] = row
        n_left += 1 - right
    return n_left
