"""Many binary decision trees as flat arrays, over columns coded as bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Bools, Floats, Floats32, Ints32
from rarebird.core.checks import require
from rarebird.core.kernels import kernel
from rarebird.core.threads import map_ranges

BinCodes = NDArray[np.uint8]
BLANK_BIN = 255

_TASK_ROWS = 8192
# Rows that descend a tree in step, so that one's wait for memory hides behind the others' work.
_GROUP = 16


@dataclass(frozen=True)
class DecisionTrees:
    """Trees whose leaves add up to a score for each output.

    At a node, a row goes to `children[node, 1]` if its bin of `feature` is above `cut`, or is
    blank and `blank_right` is set; otherwise to `children[node, 0]`. A leaf is its own child. A
    tree starts at its entry in `roots`, and adds its leaf's `values` to the outputs from
    `first_output` on.
    """

    roots: Ints32
    first_output: Ints32
    feature: Ints32
    cut: BinCodes
    blank_right: Bools
    children: Ints32
    values: Floats32

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several sets of trees end to end."""
        starts = np.cumsum([0, *(len(part.feature) for part in parts)]).tolist()
        arrays = {
            field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)
        }
        for name in ("roots", "children"):
            arrays[name] = [
                nodes + start for nodes, start in zip(arrays[name], starts, strict=False)
            ]
        return cls(**{name: np.concatenate(pieces) for name, pieces in arrays.items()})

    def add_scores(self, binned: BinCodes, scores: Floats, n_jobs: int | None = None) -> None:
        """Add every tree's leaf to each row's `scores`. Both are C-ordered."""

        def add(start: int, stop: int) -> None:
            _add_leaves(
                binned[start:stop],
                self.roots,
                self.first_output,
                self.feature,
                self.cut,
                self.blank_right,
                self.children,
                self.values,
                scores[start:stop],
            )

        map_ranges(add, len(binned), _TASK_ROWS, n_jobs)

    def check_against(self, n_features: int, n_outputs: int) -> None:
        """Require that every walk ends, and stays within the arrays and these sizes."""
        n_nodes = len(self.feature)
        per_node = {self.feature.shape, self.cut.shape, self.blank_right.shape}
        require(
            per_node == {(n_nodes,)} and self.children.shape == (n_nodes, 2), "the trees' shape"
        )
        require(self.values.ndim == 2 and len(self.values) == n_nodes, "the leaves' shape")
        require(self.roots.ndim == 1 and self.first_output.shape == self.roots.shape, "the roots")
        require(((self.roots >= 0) & (self.roots < n_nodes)).all(), "the roots")
        require(((self.feature >= 0) & (self.feature < n_features)).all(), "the trees' columns")
        onward = (self.children >= np.arange(n_nodes)[:, None]) & (self.children < n_nodes)
        require(onward.all(), "the trees' links")
        last_start = n_outputs - self.values.shape[1]
        require(((self.first_output >= 0) & (self.first_output <= last_start)).all(), "the outputs")
        require(np.isfinite(self.values).all(), "the leaves' values")


@kernel
def _add_leaves(
    binned: BinCodes,
    roots: Ints32,
    first_output: Ints32,
    feature: Ints32,
    cut: BinCodes,
    blank_right: Bools,
    children: Ints32,
    values: Floats32,
    scores: Floats,
) -> None:
    """Unchecked: see `check_against`. Indices are cast to unsigned to skip Numba's wraparound."""
    nodes = np.empty(_GROUP, dtype=np.uint32)
    for tree in range(len(roots)):
        for start in range(0, len(binned), _GROUP):
            size = min(_GROUP, len(binned) - start)
            for member in range(size):
                nodes[member] = roots[tree]
            moved = True
            while moved:
                moved = False
                for member in range(size):
                    node = nodes[member]
                    bin_code = binned[np.uint64(start + member), np.uint32(feature[node])]
                    right = (bin_code > cut[node]) & ((bin_code != BLANK_BIN) | blank_right[node])
                    child = np.uint32(children[node, np.uint8(right)])
                    moved |= child != node
                    nodes[member] = child
            for member in range(size):
                row, leaf = start + member, nodes[member]
                for output in range(values.shape[1]):
                    scores[row, first_output[tree] + output] += values[leaf, output]
