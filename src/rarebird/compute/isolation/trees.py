"""Trees as they are stored, and laid out for walking one row at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.isolation.byte_vectors import LANES
from rarebird.compute.isolation.keys import as_int
from rarebird.core.arrays import Bools, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import inlined

NODE, AXIS, THRESHOLD, BLANK_RIGHT = range(4)
_LEFT, _KEYS, _FIELDS = NODE, AXIS, 4

Values = NDArray[np.uint16]
Totals = NDArray[np.uint32]


class IsolationTrees(NamedTuple):
    """The splits of all trees in a row each, and the number of them in each tree.

    Within a tree, node 0 is the root, and split s gives its NODE the children 2s + 1 and 2s + 2. A
    row goes to the second if its key on AXIS is above THRESHOLD, or is blank and BLANK_RIGHT is 1.
    Arrays with an entry per node list the trees' nodes one tree after another.
    """

    splits: Ints
    counts: Ints

    @property
    def n_nodes(self) -> int:
        return 2 * len(self.splits) + len(self.counts)

    def roots(self) -> Ints:
        """Return where each tree's nodes start."""
        sizes = 2 * self.counts + 1
        return np.cumsum(sizes) - sizes

    def parents(self) -> Ints:
        """Return the node of each split, numbered across all trees."""
        parents: Ints = self.splits[:, NODE] + np.repeat(self.roots(), self.counts)
        return parents

    def left_children(self) -> Ints:
        """Return the first child of each split, numbered across all trees."""
        tree = np.repeat(np.arange(len(self.counts)), self.counts)
        return 2 * np.arange(len(self.splits)) + tree + 1

    def leaves(self) -> Bools:
        """Tell which nodes are leaves."""
        is_leaf = np.ones(self.n_nodes, dtype=np.bool_)
        is_leaf[self.parents()] = False
        return is_leaf

    def check(self) -> None:
        counts, splits = self.counts, self.splits
        require(counts.ndim == 1 and len(counts) and splits.shape[1:] == (4,), "the trees' shape")
        require(counts.min() >= 0 and counts.max() <= len(splits) == counts.sum(), "a tree's size")
        require((splits[:, NODE] >= 0).all(), "a split's node")
        parents = self.parents()
        require(((parents >= 0) & (parents < self.left_children())).all(), "a split's node")
        require(len(np.unique(parents)) == len(parents), "a node that splits twice")
        require(np.isin(splits[:, BLANK_RIGHT], (0, 1)).all(), "the side for blanks")


class NodeTable(NamedTuple):
    """Per node, end to end, a record like a split's, ready to index with.

    In place of NODE is where the left child's record starts (a leaf is its own child), and in place
    of AXIS where that axis's keys start. BLANK_RIGHT is already taken off THRESHOLD: taken off a
    key too, it wraps a blank around to the top and changes no other comparison.
    """

    records: Ints
    roots: Ints
    values: Values


def node_table(trees: IsolationTrees, values: Values) -> NodeTable:
    records = np.zeros((trees.n_nodes, _FIELDS), dtype=np.int64)
    records[:, _LEFT], records[:, THRESHOLD] = np.arange(len(records)), np.iinfo(np.int64).max
    parents = trees.parents()
    records[parents] = trees.splits
    records[parents, _LEFT] = trees.left_children()
    records[:, _LEFT] *= _FIELDS
    records[:, _KEYS] *= LANES
    records[:, THRESHOLD] -= records[:, BLANK_RIGHT]
    return NodeTable(records.ravel(), trees.roots() * _FIELDS, values)


@inlined
def walk(nodes: NodeTable, tree: int, keys: Ints, reached: Ints, totals: Totals) -> None:
    """Add a tree's leaf values to `totals`, for as many of a block's rows as fit `reached`.

    The rows descend together, a level at a time, so that none waits for its own memory reads.
    """
    records = nodes.records
    for row in range(len(reached)):
        reached[row] = nodes.roots[tree]
    moved = 1
    while moved:
        moved = 0
        for row in range(len(reached)):
            node = reached[row]
            key = np.uint64(keys[np.uint64(records[np.uint64(node + _KEYS)] + row)])
            lowered = as_int(key - np.uint64(records[np.uint64(node + BLANK_RIGHT)]))
            right = lowered > records[np.uint64(node + THRESHOLD)]
            child = reached[row] = records[np.uint64(node + _LEFT)] + right * _FIELDS
            moved |= child - node
    for row in range(len(reached)):
        totals[row] += nodes.values[np.uint64(reached[row]) // np.uint64(_FIELDS)]
