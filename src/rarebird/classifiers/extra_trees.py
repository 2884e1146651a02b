"""Extremely randomised trees (Geurts et al. 2006).

A cut is drawn between two rows of different classes, as Cutler and Zhao (2001) do, so that few
draws are wasted where a class is rare.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.classifiers.forest import ForestClassifier
from rarebird.classifiers.preprocessing.binning import BinMapper
from rarebird.classifiers.preprocessing.repeats import merge_repeats
from rarebird.compute.decision_trees import BLANK_BIN, BinCodes, DecisionTrees
from rarebird.compute.isolation.draws import State, uniform
from rarebird.compute.isolation.keys import as_int
from rarebird.core.arrays import Floats, Floats32, Ints, Ints32
from rarebird.core.checks import check_number
from rarebird.core.kernels import entry, inlined, inner
from rarebird.core.method import Seed, make_rng
from rarebird.core.threads import map_threads
from rarebird.evaluation.splits import class_quotas

_CUTS_PER_ROOT_COLUMN = 2.0
_ROW_SHARE = 0.8
# Every node holds a share for each class, so many classes get larger leaves.
_SHARES_PER_TREE = 40_000
# Draws for each cut wanted: a draw fails if its two rows agree in the column.
_DRAWS_PER_CUT = 4
_FEATURE, _CUT, _BLANK_RIGHT, _LEFT, _RIGHT, _START, _STOP = range(7)


class _Sample(NamedTuple):
    """`binned` is [feature, row]. A row's size is the number of copies that it stands for."""

    binned: BinCodes
    codes: Ints
    weights: Floats
    sizes: Floats


class ExtraTreesClassifier(ForestClassifier):
    """Average many deep trees, each split being the best of a few cuts drawn at random.

    It grows several times faster than a random forest, and its probabilities are smoother.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    min_leaf : int, default=1
        A node with no more than twice this many rows is not split.
    max_samples : int, default=10_000
        The most rows drawn for one tree, which bounds the time and the model's size.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads; None uses every core. The result is the same for any number.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    title = "The extra-trees forest"
    role_in_auto = "member"
    gains_by_rebalancing = False

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        min_leaf: int = 1,
        max_samples: int = 10_000,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_leaf = min_leaf
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        for name in ("n_estimators", "min_leaf", "max_samples"):
            check_number(name, getattr(self, name), 1, whole=True)
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        self.bin_mapper_ = BinMapper.fit(matrix, self.encoder_.n_categories, codes, weights)
        self.sampled_ = len(codes) > self.max_samples
        binned, n_classes = self.bin_mapper_.transform(matrix, self.n_jobs), len(self.classes_)
        counts = np.bincount(codes)
        quotas = class_quotas(counts, self.max_samples)
        factors = (counts / np.maximum(quotas, 1))[codes]
        sample = _Sample(binned.T.copy(), codes, weights * factors, np.maximum(weights, 1))
        # A row that stands for many copies would hardly lose them all.
        chances = (1 - (1 - _ROW_SHARE) ** sample.sizes) / factors
        n_cuts = math.ceil(_CUTS_PER_ROOT_COLUMN * math.sqrt(matrix.shape[1]))
        leaf = max(2.0 * self.min_leaf, 4 * quotas.sum() * n_classes / _SHARES_PER_TREE)

        def grow(seed: int) -> DecisionTrees:
            draws = np.random.default_rng(seed).random(len(codes)) / chances
            rows = np.flatnonzero(draws <= max(draws.min(), 1)).astype(np.uint32)
            return _tree(sample, rows, n_classes, n_cuts, leaf, seed)

        seeds = make_rng(self.random_state).integers(2**62, size=self.n_estimators).tolist()
        self.trees_ = DecisionTrees.joined(map_threads(grow, seeds, self.n_jobs))


def _tree(
    sample: _Sample, rows: NDArray[np.uint32], n_classes: int, n_cuts: int, leaf: float, seed: int
) -> DecisionTrees:
    nodes = np.empty((2 * len(rows), 7), np.int32)
    values, sums = np.empty((len(nodes), n_classes), np.float32), np.empty((2, n_classes))
    state = np.array([seed], np.uint64)
    count = _grow(sample, rows, n_cuts, leaf, state, sums, nodes, values)
    return DecisionTrees(
        roots=np.zeros(1, np.int32),
        first_output=np.zeros(1, np.int32),
        feature=nodes[:count, _FEATURE].copy(),
        cut=nodes[:count, _CUT].astype(np.uint8),
        blank_right=nodes[:count, _BLANK_RIGHT].astype(np.bool_),
        children=nodes[:count, _LEFT : _RIGHT + 1].copy(),
        values=values[:count].copy(),
    )


@entry
def _grow(
    sample: _Sample,
    rows: NDArray[np.uint32],
    n_cuts: int,
    leaf: float,
    state: State,
    sums: Floats,
    nodes: Ints32,
    values: Floats32,
) -> int:
    """Fill `nodes` and `values` breadth first, and return their number. `sums` is scratch."""
    totals, n_classes = sums[0], values.shape[1]
    nodes[0, _START], nodes[0, _STOP] = 0, len(rows)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, _START], nodes[node, _STOP]
        own, size, total = rows[start:stop], 0.0, 0.0
        for code in range(n_classes):
            totals[code] = 0
        for row in own:
            totals[sample.codes[row]] += sample.weights[row]
            total += sample.weights[row]
            size += sample.sizes[row]
        feature, cut, blank_right = -1, 0, False
        if size > leaf and totals[sample.codes[own[0]]] < total:
            feature, cut, blank_right = _best_cut(sample, own, n_cuts, state, totals, sums[1])
        nodes[node, _FEATURE], nodes[node, _CUT] = max(feature, 0), cut
        nodes[node, _BLANK_RIGHT] = blank_right
        nodes[node, _LEFT] = nodes[node, _RIGHT] = node
        if feature >= 0:
            middle = start + _partition(sample.binned[feature], own, cut, blank_right)
            nodes[node, _LEFT], nodes[node, _RIGHT] = count, count + 1
            nodes[count, _START], nodes[count, _STOP] = start, middle
            nodes[count + 1, _START], nodes[count + 1, _STOP] = middle, stop
            count += 2
        for code in range(n_classes):
            values[node, code] = totals[code] / total
        node += 1
    return count


@inner
def _best_cut(
    sample: _Sample,
    rows: NDArray[np.uint32],
    n_cuts: int,
    state: State,
    totals: Floats,
    right: Floats,
) -> tuple[int, int, bool]:
    """Return the drawn cut with the least Gini impurity, or feature -1 if none parts the rows."""
    best, best_purity, codes = (-1, 0, False), 0.0, sample.codes
    for _ in range(_DRAWS_PER_CUT * max(n_cuts, len(sample.binned) // 4)):
        first, position = rows[_below(len(rows), state)], _below(len(rows), state)
        while codes[rows[position]] == codes[first]:
            position = position + 1 if position + 1 < len(rows) else 0
        second, feature = rows[position], _below(len(sample.binned), state)
        column = sample.binned[feature]
        low, high = min(column[first], column[second]), max(column[first], column[second])
        if low == high:
            continue
        cut = low + _below(as_int(high - low), state)
        blank_right = high == BLANK_BIN or _below(2, state) == 0
        last = BLANK_BIN if blank_right else BLANK_BIN - 1
        for code in range(len(right)):
            right[code] = 0
        for row in rows:
            goes_right = (column[row] > cut) & (column[row] <= last)
            right[np.uint64(codes[row])] += sample.weights[row] * goes_right
        on_left, on_right, left_squares, right_squares = 1e-300, 1e-300, 0.0, 0.0
        for code in range(len(right)):
            left = totals[code] - right[code]
            on_left, left_squares = on_left + left, left_squares + left * left
            on_right += right[code]
            right_squares += right[code] * right[code]
        purity = left_squares / on_left + right_squares / on_right
        if purity > best_purity * (1 + 1e-9):
            best, best_purity = (feature, cut, blank_right), purity
        n_cuts -= 1
        if not n_cuts:
            break
    return best


@inlined
def _partition(column: BinCodes, rows: NDArray[np.uint32], cut: int, blank_right: bool) -> int:
    n_left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[position], rows[n_left] = rows[n_left], row
        n_left += 1 - ((column[row] > cut) & ((column[row] != BLANK_BIN) | blank_right))
    return n_left


@inlined
def _below(limit: int, state: State) -> int:
    return int(uniform(state) * limit)
