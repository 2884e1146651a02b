"""The views of a row that the default detector combines. In each, higher is stranger."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.isolation.axes import plain_axes
from rarebird.compute.isolation.forest import Forest
from rarebird.compute.isolation.grow import grow_trees
from rarebird.compute.isolation.views import fit_views
from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.checks import require
from rarebird.detectors.auto.space import Points, Space
from rarebird.detectors.auto.subsamples import Subsamples
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.cells import Cells

# Neighbours are drawn from this share of the rows: those that a first look finds most ordinary.
_CORE_SHARE = 0.8
# How many subsamples, and of how many rows.
_CORE_SHAPE = (12, 32)
_CLEAN_SHAPE = (3, 512)
_LOCAL_SHAPE = (8, 48)
# One cell adds at most this to a sum of surprises; the strongest surprise is a view of its own.
_CELL_CAP = 12


class View(IntEnum):
    ISOLATION = 0
    DISTANCE = 1
    SOFT_NEIGHBOURS = 2
    RANGED_NEIGHBOURS = 3
    LOCAL_NEIGHBOURS = 4
    TAILS = 5
    CONDITIONAL = 6
    STRONGEST_RULE = 7


class Sight(NamedTuple):
    """Some rows' values in each `View`, their `Points.soft` and their fingerprints.

    Rows run along the last axis.
    """

    views: Floats
    soft: Floats32
    prints: Ints

    def take(self, rows: slice | Ints) -> "Sight":
        return Sight(self.views[:, rows], self.soft[:, rows], self.prints[rows])

    def check(self) -> None:
        n_rows = self.prints.size
        require(n_rows and self.views.shape == (len(View), n_rows), "the sample's views")
        require(self.prints.shape == self.soft.shape[1:], "the sample's rows")
        require(np.abs(self.views).max() < 1e9 > np.abs(self.soft).max(initial=0), "the sample")


@dataclass(frozen=True)
class Views:
    """Everything that the views have learned, beyond the `Expectations`."""

    forest: Forest
    space: Space
    soft: Subsamples
    ranged: Subsamples
    local: Subsamples

    @classmethod
    def fit(
        cls, forest: Forest, sample: Floats, cells: Cells, *, clean: bool, rng: np.random.Generator
    ) -> Self:
        space = Space.fit(sample, cells, rng)
        points, n_coded = space.points(sample, cells), len(space.coded)
        count, size = _LOCAL_SHAPE
        # In a short table, a little cluster would be in most subsamples of the full size.
        size = int(np.clip(len(sample) // 20, 8, size))
        local = Subsamples.draw(points.soft, n_coded, (count, size), rng)
        core, shape = np.arange(len(sample)), _CLEAN_SHAPE if clean else _CORE_SHAPE
        if not clean:
            plain = Subsamples.draw(points.ranged, n_coded, (count, size), rng)
            core = _core_rows(-forest.mean_values(sample)[0], points, plain)
        soft, ranged = (Subsamples.draw(part[:, core], n_coded, shape, rng) for part in points[:2])
        return cls(forest, space, soft, ranged, local.made_local())

    def look(self, matrix: Floats, expectations: Expectations) -> Sight:
        cells = expectations.cells(matrix)
        points = self.space.points(matrix, cells)
        views = np.empty((len(View), len(matrix)))
        views[View.ISOLATION] = -self.forest.mean_values(matrix)[0]
        views[View.DISTANCE] = np.log(points.squared_distances + 0.1)
        views[View.SOFT_NEIGHBOURS] = self.soft.distances(points.soft)
        views[View.RANGED_NEIGHBOURS] = self.ranged.distances(points.ranged)
        views[View.LOCAL_NEIGHBOURS] = self.local.distances(points.soft)
        neighbours = views[View.SOFT_NEIGHBOURS : View.LOCAL_NEIGHBOURS + 1]
        np.log(neighbours + 0.02, out=neighbours)
        views[View.TAILS :] = _surprise_views(expectations, cells)
        return Sight(views, points.soft, cells.fingerprints)

    def check_against(self, n_columns: int) -> None:
        self.forest.check_columns(n_columns)
        self.space.check_against(n_columns)
        for subsamples in (self.soft, self.ranged, self.local):
            subsamples.check_against(self.space.n_columns, len(self.space.coded))


def density_forest(
    matrix: Floats, n_categories: Ints, n_trees: int, n_samples: int, rng: np.random.Generator
) -> Forest:
    """Grow isolation trees whose leaves hold their log density (Cortes 2021)."""
    lines = fit_views(matrix, n_categories, rng, None)
    axes, seeds = plain_axes(lines), rng.integers(2**63, size=n_trees)
    grown = grow_trees(matrix, lines, axes, seeds, n_samples, None)
    densities = np.log(np.maximum(grown.size, 1) / np.maximum(grown.volume, 1e-30))
    return Forest.with_values(lines, axes, grown.trees, densities - densities.min())


def _core_rows(isolation: Floats, points: Points, subsamples: Subsamples) -> Ints:
    """Return the most ordinary rows, so that a large group of anomalies is not its own support."""
    neighbours = np.log(subsamples.distances(points.ranged) + 0.02)
    looks = (isolation, np.log(points.squared_distances + 0.1), neighbours)
    total = sum((look - look.mean()) / (look.std() + 1e-6) for look in looks)
    return np.flatnonzero(total <= np.quantile(total, _CORE_SHARE, method="higher") + 1e-6)


def _surprise_views(expectations: Expectations, cells: Cells) -> tuple[Floats, Floats, Floats]:
    """Sum the cells' surprises alone, and given their rows; and find the strongest of all."""
    tails, conditional, strongest = np.zeros((3, cells.n_rows))
    for rules in expectations.by_column:
        alone, *given = (expectations.surprise(rule, cells) for rule in rules)
        for surprises in (alone, *given):
            np.fmax(strongest, surprises, out=strongest)
        # A blank counts as an average cell, whose surprise is 1.
        alone = np.minimum(alone, _CELL_CAP)
        alone[np.isnan(cells.values[rules[0].column])] = 1
        tails += alone
        conditional += (
            np.where(np.isnan(given[0]), alone, np.minimum(given[0], _CELL_CAP)) if given else alone
        )
    return tails, np.log1p(conditional), strongest
