"""A tree of a few leaves, grown best first on binned columns, with C4.5's kinds of test."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from rarebird.classifiers.c45.numerics import LEAF
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.classifiers.preprocessing.discretisation import find_edges
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Bools, Floats, Ints

# A test has a branch for each category, and must leave room for other tests.
_MOST_CATEGORIES = 20
_N_BINS = 64
# Each leaf that a test adds must remove this share of the root's impurity.
_LEAST_GAIN = 0.004
_FEWEST_ROWS = 5
_READABLE_DIGITS = 7


@dataclass
class _Node:
    """`parts` says how much of each of `rows` is here. `gains` are by column, per added leaf."""

    rows: Ints
    parts: Floats
    gains: Floats
    cuts: Ints
    column: int = LEAF
    threshold: float = np.nan
    children: list["_Node"] = field(default_factory=list)


def grow_small_tree(
    training: TrainingSet, features: Ints, most_leaves: int, exact: Container[int]
) -> C45Tree:
    """Grow a tree on these features by the Gini index. Its counts are left for `recounted`.

    The `exact` features are cut only at values that they have.
    """
    features = features[training.encoder.n_categories[features] <= _MOST_CATEGORIES]
    sizes, n_classes = training.encoder.n_categories[features], len(training.classes)
    added, (edges, slots) = np.maximum(sizes - 1, 1), _binned(training, features, exact)
    slots = slots * n_classes + training.codes[:, None]

    def node_of(rows: Ints, parts: Floats) -> _Node:
        shape, own = (len(features), _N_BINS + 1, n_classes), slots[rows].ravel()
        weights, counts = (
            np.bincount(own, each.repeat(len(features)), np.prod(shape)).reshape(shape)[:, :-1]
            for each in (parts * training.weights[rows], parts)
        )
        gains, cuts = _gains(weights.astype(np.float64), counts.sum(axis=2), sizes > 0)
        return _Node(rows, parts, gains / added, cuts)

    root = node_of(np.arange(len(training)), np.ones(len(training)))
    totals = np.bincount(training.codes, training.weights).astype(np.float64)
    leaves, least_gain = [root], _LEAST_GAIN * (totals.sum() - _purity(totals)) + 1e-9
    while len(features):
        gains = np.array([leaf.gains for leaf in leaves]) * (added <= most_leaves - len(leaves))
        best, place = divmod(int(gains.argmax()), len(features))
        if gains[best, place] < least_gain:
            break
        node = leaves.pop(best)
        node.column, values = int(features[place]), training.matrix[node.rows, features[place]]
        node.threshold = np.nan if sizes[place] else edges[place][node.cuts[place]]
        branches = _dealt(values, node.threshold, sizes[place] or 2, node.rows, node.parts)
        node.children = [node_of(*branch) for branch in branches]
        leaves += node.children
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return C45Tree(
        np.array([node.column for node in nodes]),
        np.array([node.threshold for node in nodes]),
        np.array([len(node.children) for node in nodes]),
        np.zeros((len(nodes), n_classes)),
    )


def recounted(tree: C45Tree, matrix: Floats, codes: Ints) -> C45Tree:
    """Count these rows' classes at each node."""
    counts = np.zeros_like(tree.counts)
    reached = {0: (np.arange(len(codes)), np.ones(len(codes)))}
    for node in range(len(tree)):
        rows, parts = reached.pop(node)
        counts[node] = np.bincount(codes[rows], parts, counts.shape[1])
        if n_branches := tree.n_children[node]:
            values = matrix[rows, tree.column[node]]
            branches = _dealt(values, tree.threshold[node], n_branches, rows, parts)
            reached.update(zip(tree.children(node), branches, strict=True))
    return C45Tree(tree.column, tree.threshold, tree.n_children, counts)


def with_tests(tree: C45Tree, is_test: Bools) -> C45Tree:
    """Keep only these tests, which must include those above them."""
    kept = np.append(True, is_test[tree.parent[1:]])
    return C45Tree(
        np.where(is_test, tree.column, LEAF)[kept],
        np.where(is_test, tree.threshold, np.nan)[kept],
        np.where(is_test, tree.n_children, 0)[kept],
        tree.counts[kept],
    )


def _binned(
    training: TrainingSet, features: Ints, exact: Container[int]
) -> tuple[list[Floats], Ints]:
    """Return each feature's edges, and each cell's bin, numbered on from feature to feature."""
    edges, slots = [], np.empty((len(training), len(features)), np.int64)
    # Half the edges follow the smaller classes, whose range would otherwise be one bin.
    is_minor = training.codes != training.counts.argmax()
    for place, feature in enumerate(features):
        values = training.matrix[:, feature]
        own = (find_edges(each, _N_BINS // 2) for each in (values, values[is_minor]))
        edges.append(np.union1d(*own))
        if feature not in exact:
            edges[-1] = _shortened(edges[-1], values)
        bins = values if training.encoder.n_categories[feature] else edges[-1].searchsorted(values)
        slots[:, place] = np.where(np.isnan(values), _N_BINS, bins) + place * (_N_BINS + 1)
    return edges, slots


def _shortened(edges: Floats, values: Floats) -> Floats:
    """Give an edge such as 43.51813826 the fewest digits that part the same rows."""
    distinct = np.unique(np.append(values[~np.isnan(values)], np.inf))
    above = distinct[distinct[:-1].searchsorted(edges, "right")]

    def shortest(edge: float, limit: float) -> float:
        if float(f"{edge:.{_READABLE_DIGITS}g}") == edge or limit == np.inf:
            return edge
        rounded = (float(f"{edge / 2 + limit / 2:.{digits}g}") for digits in range(1, 17))
        return next((each for each in rounded if edge <= each < limit), edge)

    return np.array(list(map(shortest, edges.tolist(), above.tolist())))


def _gains(weights: Floats, n_rows: Floats, is_category: Bools) -> tuple[Floats, Ints]:
    """Return each column's best gain and its cut, from `weights` by [column, bin, class]."""
    left, n_left = weights.cumsum(axis=1), n_rows.cumsum(axis=1)
    by_cut = _purity(left) + _purity(left[:, -1:] - left)
    by_cut *= np.minimum(n_left, n_left[:, -1:] - n_left) >= _FEWEST_ROWS
    by_category = _purity(weights).sum(axis=1) * ((n_rows >= _FEWEST_ROWS).sum(axis=1) > 1)
    after = np.where(is_category, by_category, by_cut.max(axis=1))
    return np.maximum(after - _purity(left[:, -1]), 0), by_cut.argmax(axis=1)


def _purity(counts: Floats) -> Floats:
    purity: Floats = (counts**2).sum(axis=-1) / np.maximum(counts.sum(axis=-1), 1e-9)
    return purity


def _dealt(
    values: Floats, threshold: float, n_branches: int, rows: Ints, parts: Floats
) -> list[tuple[Ints, Floats]]:
    """Return each branch's rows and parts. A blank is shared out as the known rows go."""
    taken, blank = values if np.isnan(threshold) else values > threshold, np.isnan(values)
    known, branches = parts[~blank].sum() or 1, []
    for branch in range(n_branches):
        own = ~blank & (taken == branch)
        shared = parts * np.where(blank, parts[own].sum() / known, own)
        branches.append((rows[shared > 0], shared[shared > 0]))
    return branches
