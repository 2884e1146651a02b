"""A fitted forest of isolation trees, with any values at its leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.byte_vectors import HAS_SHUFFLE, LANES
from rarebird.compute.isolation.cells import as_cells
from rarebird.compute.isolation.score import make_block, score_rows
from rarebird.compute.isolation.shuffle import MAX_LEAVES, Program, compile_trees
from rarebird.compute.isolation.trees import AXIS, Paths, Trees, Values, lay_out_paths
from rarebird.compute.isolation.views import Views
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges, thread_count

# Leaf values have 16 bits, and their totals 32.
MAX_TREES = 50_000
_TASKS_PER_THREAD, _MIN_TASK_BLOCKS = 4, 16


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes are worth `values * unit`: never negative, and lower for stranger rows."""

    views: Views
    axes: Axes
    trees: Trees
    values: Values
    unit: float

    @classmethod
    def with_values(cls, views: Views, axes: Axes, trees: Trees, values: Floats) -> Self:
        """Round a value per node to 16 bits. The unit is a power of two, so 1 stays exact."""
        unit = 2.0 ** (math.frexp(values.max() * 1.001)[1] - 16)
        steps = values * (1 / unit)
        return cls(views, axes, trees, np.rint(steps, out=steps).astype(np.uint16), unit)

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
        cells, (program, paths) = as_cells(matrix), self._layout
        forest = (self.views, self.axes, program, paths, counts, self.unit)

        def score(start: int, stop: int) -> None:
            block = make_block(self.views, self.axes, cells, stop - start, walking=program is None)
            score_rows(cells, start, stop, *forest, as_scores, block, means)

        n_blocks = len(matrix) // (LANES * _TASKS_PER_THREAD * thread_count(n_jobs)) + 1
        map_ranges(score, len(matrix), max(n_blocks, _MIN_TASK_BLOCKS) * LANES, n_jobs)
        return means

    @cached_property
    def _layout(self) -> tuple[Program | None, Paths | None]:
        if HAS_SHUFFLE and self.trees.counts.max() < MAX_LEAVES:
            return compile_trees(self.trees, self.values, len(self.axes.terms)), None
        return None, lay_out_paths(self.trees, self.values)

    def check(self) -> None:
        n_views, terms, used = len(self.views.column), self.axes.terms, self.trees.splits[:, AXIS]
        require(len(terms) and ((terms >= 0) & (terms < n_views)).all(), "an axis's views")
        one_each = np.array_equal(terms[:, 0], np.arange(n_views))
        require(terms.shape[1] == 2 or one_each, "an axis's views")
        require(((used >= 0) & (used < len(terms))).all(), "a split's axis")
        require(self.values.shape == (self.trees.n_nodes,), "the leaves' values")
        require(0 < self.unit < 1e100 and len(self.trees.counts) <= MAX_TREES, "the forest's size")

    def check_columns(self, n_columns: int) -> None:
        """Require that the forest reads no column beyond those that it will be given."""
        column = self.views.column
        require(((column >= 0) & (column < n_columns)).all(), "a view's column")
