"""Rows as points, between which Euclidean distance makes sense."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.neighbours.imputation import KNNImputer
from rarebird.compute.rarity import category_counts, category_surprises, look_up
from rarebird.compute.scaling import Scaling
from rarebird.compute.standard import rows_in_cache, standard_scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges

# A column's commonest categories get an axis each, and the rest share one.
_OWN_AXES = 16


class CategoryAxes(NamedTuple):
    """Where each category lies: on which of the column's axes, and how far along it.

    The squared distance between two common categories is the sum of their surprises, so a rare one
    is far from the others.
    """

    axes: Ints
    heights: Floats

    @classmethod
    def fit(cls, codes: Floats, n_categories: int) -> "CategoryAxes":
        counts = category_counts(codes, n_categories)
        n_own = min(int(np.count_nonzero(counts > 1)), _OWN_AXES)
        axes = np.full(len(counts), n_own)
        axes[np.argsort(-counts, kind="stable")[:n_own]] = np.arange(n_own)
        return cls(axes, np.sqrt(category_surprises(counts)))

    @property
    def n_axes(self) -> int:
        return int(self.axes.max()) + 1

    def place(self, codes: Floats) -> Floats:
        axes = look_up(self.axes.astype(np.float64), codes, blank=-1)
        heights = look_up(self.heights, codes, blank=np.nan)
        return np.asarray((axes[:, None] == np.arange(self.n_axes)) * heights[:, None])

    def check(self) -> None:
        require(self.axes.ndim == 1 and self.axes.shape == self.heights.shape, "the categories")
        in_range = (self.axes >= 0) & (self.axes < len(self.axes)) & (np.abs(self.heights) < 1e3)
        require(in_range.all(), "the categories' places")


@dataclass(frozen=True)
class EuclideanSpace:
    """Scaled numbers, then each category column's axes. `imputer` fills the blanks.

    `unit` is None where each number is scaled by its own spread, and otherwise the one spread that
    scales them all.
    """

    numeric: Ints
    scaling: Scaling
    unit: float | None
    categories: dict[int, CategoryAxes]
    imputer: KNNImputer
    # Adding and subtracting this rounds to about 1e-11, so rows that differ by rounding are copies.
    rounder: float = 1.5 * 2.0**16

    @classmethod
    def fit_place(
        cls, matrix: Floats, n_categories: Ints, n_jobs: int | None, *, scale: bool
    ) -> tuple[Self, Floats]:
        """Return the space of `matrix`, and its rows' places there."""
        numeric = np.flatnonzero(n_categories == 0)
        scaling, unit = standard_scaling(_columns(matrix, numeric))[0], None
        if not scale:
            unit = float(scaling.spread[~scaling.constant].max(initial=0)) or 1.0
            scaling = replace(scaling, spread=np.full(len(numeric), unit))
        categories = {
            int(at): CategoryAxes.fit(matrix[:, at], n_categories[at])
            for at in np.flatnonzero(n_categories)
        }
        space = cls(numeric, scaling, unit, categories, KNNImputer(np.empty((0, 0)), 0))
        points = space._with_blanks(matrix, n_jobs)
        imputer = KNNImputer.fit(points)
        return replace(space, imputer=imputer), imputer.fill(points, n_jobs)

    @property
    def n_axes(self) -> int:
        return len(self.numeric) + sum(category.n_axes for category in self.categories.values())

    def place(self, matrix: Floats, n_jobs: int | None) -> Floats:
        return self.imputer.fill(self._with_blanks(matrix, n_jobs), n_jobs)

    def check_against(self, n_categories: Ints) -> None:
        require(np.array_equal(self.numeric, np.flatnonzero(n_categories == 0)), "the columns")
        require(self.scaling.centre.shape == self.numeric.shape, "the scaling")
        require(self.unit is None or 0 < self.unit < np.inf, "the unit")
        require(0 <= self.rounder < 1e15, "the rounding")
        sizes = {column: len(category.axes) - 1 for column, category in self.categories.items()}
        require(sizes == {at: n for at, n in enumerate(n_categories) if n}, "the categories")
        require(self.imputer.sample.shape[1:] == (self.n_axes,), "the imputer's shape")

    def _with_blanks(self, matrix: Floats, n_jobs: int | None) -> Floats:
        points = np.empty((len(matrix), self.n_axes))

        def place(start: int, stop: int) -> None:
            rows = matrix[start:stop]
            numbers = self.scaling.transform(_columns(rows, self.numeric))
            if self.unit is None:
                numbers += self.rounder
                numbers -= self.rounder
            others = [axes.place(rows[:, column]) for column, axes in self.categories.items()]
            np.concatenate([numbers, *others], axis=1, out=points[start:stop])

        map_ranges(place, len(matrix), rows_in_cache(points), n_jobs)
        return points


def _columns(matrix: Floats, chosen: Ints) -> Floats:
    return matrix if len(chosen) == matrix.shape[1] else matrix[:, chosen]
