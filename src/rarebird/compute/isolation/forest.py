"""A fitted forest of isolation trees, with any values at its leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.byte_vectors import HAS_SHUFFLE, LANES
from rarebird.compute.isolation.projections import Projections
from rarebird.compute.isolation.score import score_rows, scoring_buffers
from rarebird.compute.isolation.shuffle import MAX_LEAVES, ShuffleProgram, compile_trees
from rarebird.compute.isolation.strided import as_strided
from rarebird.compute.isolation.trees import AXIS, IsolationTrees, NodeTable, Values, node_table
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges, thread_count

# Leaf values have 16 bits, and their totals 32.
MAX_TREES = 50_000
_TASKS_PER_THREAD, _MIN_TASK_BLOCKS = 4, 16
# Ordinary new rows from a long-tailed column leave its range by one or two widths.
_OVERSHOOT = 3.0


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes are worth `values * unit`: never negative, and lower for stranger rows.

    Leaving the training range by `overshoot` times its width adds log 2 to a row's penalty.
    """

    projections: Projections
    axes: Axes
    trees: IsolationTrees
    values: Values
    unit: float
    overshoot: float

    @classmethod
    def with_values(
        cls, projections: Projections, axes: Axes, trees: IsolationTrees, values: Floats
    ) -> Self:
        """Round a value per node to 16 bits. The unit is a power of two, so 1 stays exact."""
        unit = 2.0 ** (math.frexp(values.max() * 1.001)[1] - 16)
        steps = values * (1 / unit)
        rounded = np.rint(steps, out=steps).astype(np.uint16)
        return cls(projections, axes, trees, rounded, unit, _OVERSHOOT)

    def mean_values(
        self,
        matrix: Floats,
        n_jobs: int | None = None,
        stages: Sequence[int] = (),
        *,
        as_scores: bool = False,
    ) -> Floats:
        """Return each row's mean leaf value, shrunk toward 0 if it leaves the training range.

        The result has a line for each of `stages`, which are rising counts of leading trees; by
        default one line, for all trees. `as_scores` gives 2 ** -mean, for values up to 3.
        """
        n_trees = len(self.trees.counts)
        if max(stages, default=0) > n_trees:
            raise ValueError("a stage has more trees than the forest")
        counts = np.array(stages or [n_trees], dtype=np.int64)
        means = np.empty((len(counts), len(matrix)))
        data, (program, nodes) = as_strided(matrix), self._layout
        forest = (self.projections, self.axes, program, nodes, counts, self.unit, self.overshoot)

        def score(start: int, stop: int) -> None:
            buffers = scoring_buffers(
                self.projections, self.axes, data, stop - start, walking=program is None
            )
            score_rows(data, start, stop, *forest, as_scores, buffers, means)

        n_blocks = len(matrix) // (LANES * _TASKS_PER_THREAD * thread_count(n_jobs)) + 1
        map_ranges(score, len(matrix), max(n_blocks, _MIN_TASK_BLOCKS) * LANES, n_jobs)
        return means

    @cached_property
    def _layout(self) -> tuple[ShuffleProgram | None, NodeTable | None]:
        if HAS_SHUFFLE and self.trees.counts.max() < MAX_LEAVES:
            return compile_trees(self.trees, self.values, len(self.axes.terms)), None
        return None, node_table(self.trees, self.values)

    def check(self) -> None:
        n_projections, terms = len(self.projections.column), self.axes.terms
        used = self.trees.splits[:, AXIS]
        require(len(terms) and ((terms >= 0) & (terms < n_projections)).all(), "an axis's terms")
        one_each = np.array_equal(terms[:, 0], np.arange(n_projections))
        require(terms.shape[1] == 2 or one_each, "an axis's terms")
        require(((used >= 0) & (used < len(terms))).all(), "a split's axis")
        require(self.values.shape == (self.trees.n_nodes,), "the leaves' values")
        require(0 < self.unit < 1e100 and len(self.trees.counts) <= MAX_TREES, "the forest's size")
        require(0 < self.overshoot < 1e100, "the forest's penalty")

    def check_columns(self, n_columns: int) -> None:
        """Require that the forest reads no column beyond those that it will be given."""
        column = self.projections.column
        require(((column >= 0) & (column < n_columns)).all(), "a projection's column")
