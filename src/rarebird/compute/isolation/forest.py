"""A fitted forest of isolation trees, with any values at its leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.cells import as_cells
from rarebird.compute.isolation.score import make_block, score_rows
from rarebird.compute.isolation.shuffle import MAX_LEAVES, Program, compile_trees
from rarebird.compute.isolation.trees import AXIS, Paths, Trees, lay_out_paths
from rarebird.compute.isolation.views import Views
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges

# Leaf values have 16 bits, and their totals 32.
MAX_TREES = 50_000
_TASK_ROWS = 1 << 14


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes are worth `values * unit`: never negative, and lower for stranger rows."""

    views: Views
    axes: Axes
    trees: Trees
    values: NDArray[np.uint16]
    unit: float

    @classmethod
    def with_values(cls, views: Views, axes: Axes, trees: Trees, values: Floats) -> Self:
        """Round a value per node to 16 bits. Whole numbers below 65,536 stay exact."""
        unit = 2.0 ** (int(np.frexp(values.max())[1]) - 16)
        rounded = np.minimum(values * (1 / unit) + 0.5, 0xFFFF).astype(np.uint16)
        return cls(views, axes, trees, rounded, unit)

    def mean_values(
        self,
        matrix: Floats,
        n_jobs: int | None = None,
        stages: Sequence[int] = (),
        finish: Callable[[Floats], object] = lambda means: None,
    ) -> Floats:
        """Return each row's mean leaf value, shrunk toward 0 if it leaves the training range.

        The result has a line for each of `stages`, which are rising counts of leading trees; by
        default one line, for all trees. `finish` may change each piece in place, on its thread.
        """
        counts = np.array(stages or [len(self.trees.counts)], dtype=np.int64)
        if counts.max() > len(self.trees.counts):
            raise ValueError("a stage has more trees than the forest")
        means = np.empty((len(counts), len(matrix)))
        cells, (program, paths) = as_cells(matrix), self._layout

        def score(start: int, stop: int) -> None:
            views, axes = self.views, self.axes
            block = make_block(views, axes, cells.row_step, walking=program is None)
            score_rows(cells, start, stop, views, axes, program, paths, counts, block, means)
            piece = means[:, start:stop]
            piece *= self.unit
            finish(piece)

        map_ranges(score, len(matrix), _TASK_ROWS, n_jobs)
        return means

    @cached_property
    def _layout(self) -> tuple[Program | None, Paths | None]:
        values = self.values.astype(np.int64)
        if self.trees.counts.max() < MAX_LEAVES:
            return compile_trees(self.trees, values, len(self.axes.terms)), None
        return None, lay_out_paths(self.trees, values)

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
