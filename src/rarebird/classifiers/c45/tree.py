"""A fitted tree as flat arrays, and how rows go down it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.classifiers.c45.decision import SNAP, snapped
from rarebird.classifiers.c45.numerics import EPS, LEAF, Records, branch_of
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import entry
from rarebird.core.threads import map_ranges

_STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("first_child", np.int32),
        ("n_children", np.int64),
    ]
)
_ROWS_PER_TASK = 16_384
_BLOCK = 128


@dataclass(frozen=True)
class C45Tree:
    """Nodes in breadth-first order, so that each node's children are consecutive.

    A node tests `column`, or is a leaf and has no children. A number goes to the first of two
    children if it is at most `threshold`. For categories `threshold` is NaN, and there is a child
    for each. `counts` is the training weight of each class at each node.
    """

    column: Ints
    threshold: Floats
    n_children: Ints
    counts: Floats

    @classmethod
    def from_nodes(cls, nodes: Records, counts: Floats) -> Self:
        """Keep the nodes that the root still reaches."""
        order = np.zeros(len(nodes), np.int64)
        order = order[: _breadth_first(nodes, order)]
        n_children = nodes["n_children"][order]
        threshold = np.where(n_children > 0, nodes["threshold"][order], np.nan)
        return cls(nodes["column"][order], threshold, n_children, counts[order])

    def check(self) -> None:
        shape = self.column.shape
        same = self.threshold.shape == self.n_children.shape == self.counts.shape[:1] == shape
        require(same and self.counts.ndim == 2 and self.counts.size, "the tree's shape")
        n_children = self.n_children
        require(((n_children >= 0) & (n_children < len(self))).all(), "the tree's branches")
        require(n_children.sum() == len(self) - 1, "the tree's branches")
        require((self.first_child > np.arange(len(self))).all(), "the tree's order")
        require(np.where(n_children, self.column >= 0, self.column == LEAF).all(), "a test")
        require(np.isnan(self.threshold[n_children == 0]).all(), "a leaf")
        sound = np.isfinite(self.weight).all() and (self.counts >= 0).all()
        require(sound and self.weight[0] > 0, "the tree's counts")

    def check_columns(self, n_categories: Ints) -> None:
        """Require that every test suits its column."""
        require(self.column.max() < len(n_categories), "a test's column")
        tests = self.n_children > 0
        wanted = n_categories[self.column[tests]]
        require((np.isnan(self.threshold[tests]) == (wanted > 0)).all(), "a test's threshold")
        require((self.n_children[tests] == np.where(wanted, wanted, 2)).all(), "a test's branches")

    def __len__(self) -> int:
        return len(self.column)

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    @cached_property
    def first_child(self) -> Ints:
        first: Ints = 1 + self.n_children.cumsum() - self.n_children
        return first

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; the root is its own."""
        return np.append(0, np.repeat(np.arange(len(self)), self.n_children))

    @cached_property
    def depth(self) -> Ints:
        """The number of tests above each node."""
        depth, start, stop = np.zeros(len(self), np.int64), 0, 1
        while stop < len(self):
            start, stop = stop, stop + self.n_children[start:stop].sum()
            depth[start:stop] = depth[start - 1] + 1
        return depth

    @cached_property
    def weight(self) -> Floats:
        weight: Floats = self.counts.sum(axis=1)
        return weight

    @cached_property
    def share(self) -> Floats:
        """The part of a row that goes to each node when its parent's column is blank."""
        filled = np.where(self.weight > EPS, self.weight, 0.0)
        total = np.bincount(self.parent[1:], filled[1:], len(self))[self.parent]
        return np.where(
            total > 0,
            filled / np.maximum(total, EPS),
            1 / np.maximum(self.n_children[self.parent], 1),
        )

    @cached_property
    def probabilities(self) -> Floats:
        """Each node's class shares. A node that no training row reached has its parent's."""
        source = np.where(self.weight > EPS, np.arange(len(self)), self.parent)
        while (source != source[source]).any():
            source = source[source]
        return snapped(self.counts[source] / self.weight[source, None])

    @cached_property
    def _steps(self) -> Records:
        steps = np.empty(len(self), _STEP)
        steps["threshold"], steps["column"] = self.threshold, np.maximum(self.column, 0)
        steps["first_child"], steps["n_children"] = self.first_child, self.n_children
        return steps

    def descend(self, matrix: Floats, n_jobs: int | None) -> tuple[Ints, Floats]:
        """Return the node where each row meets a leaf or its first blank, and its probabilities."""
        matrix = np.require(matrix, np.float64, ("C", "W"))
        stops = np.zeros(len(matrix), np.int64)
        found = np.empty((len(matrix), self.counts.shape[1]))
        steps, share, probabilities = self._steps, self.share, self.probabilities

        def descend_some(start: int, stop: int) -> None:
            rows, stack = slice(start, stop), np.empty(max(len(self), _BLOCK), np.int64)
            _find_stops(steps, matrix[rows], stops[rows], stack)
            tree, parts = (steps, share, probabilities), np.empty(len(self))
            _sum_leaves(*tree, matrix[rows], stops[rows], stack, parts, found[rows])

        map_ranges(descend_some, len(matrix), _ROWS_PER_TASK, n_jobs)
        return stops, found


@entry
def _breadth_first(nodes: Records, order: Ints) -> int:
    done, count = 0, 1
    while done < count:
        node = nodes[order[done]]
        for child in range(node["n_children"]):
            order[count + child] = node["first_child"] + child
        done, count = done + 1, count + node["n_children"]
    return count


@entry
def _find_stops(steps: Records, matrix: Floats, stops: Ints, moving: Ints) -> None:
    """Walk a block of rows a step at a time, so that their waits for memory overlap."""
    for start in range(0, len(matrix), _BLOCK):
        n_moving = min(_BLOCK, len(matrix) - start)
        for position in range(n_moving):
            moving[position] = start + position
        while n_moving:
            kept = np.uint64(0)
            for position in range(n_moving):
                row = np.uint64(moving[position])
                step = steps[np.uint64(stops[row])]
                value = matrix[row, np.uint32(step["column"])]
                taken = branch_of(value, step["threshold"], step["n_children"])
                stops[row] = step["first_child"] + taken if taken >= 0 else stops[row]
                moving[kept] = row
                kept += np.uint64(taken >= 0)
            n_moving = int(np.int64(kept))


@entry
def _sum_leaves(
    steps: Records,
    share: Floats,
    probabilities: Floats,
    matrix: Floats,
    stops: Ints,
    stack: Ints,
    parts: Floats,
    found: Floats,
) -> None:
    """Add up the leaves that each row reaches from its stop, by the part of it that gets there."""
    for row in range(len(matrix)):
        for label in range(found.shape[1]):
            found[row, label] = 0.0
        stack[0], parts[0], height = stops[row], 1.0, 1
        while height:
            height -= 1
            node, part = stack[height], parts[height]
            step = steps[node]
            if step["n_children"] == 0:
                for label in range(found.shape[1]):
                    found[row, label] += (part * probabilities[node, label] + SNAP) - SNAP
                continue
            taken = branch_of(matrix[row, step["column"]], step["threshold"], step["n_children"])
            for branch in range(max(taken, 0), step["n_children"] if taken < 0 else taken + 1):
                child = step["first_child"] + branch
                stack[height], parts[height] = child, part * share[child] if taken < 0 else part
                height += parts[height] > 0
