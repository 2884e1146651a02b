"""The component scores that the default detector combines. In each, higher is stranger."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.isolation.axes import plain_axes
from rarebird.compute.isolation.forest import Forest
from rarebird.compute.isolation.grow import grow_trees
from rarebird.compute.isolation.projections import fit_projections
from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.checks import require
from rarebird.core.threads import map_meanwhile, map_threads
from rarebird.detectors.auto.space import DistanceSpace, ScaledPoints
from rarebird.detectors.auto.subsamples import Subsamples
from rarebird.detectors.auto.table import leading_columns
from rarebird.detectors.clocks import later_clocks
from rarebird.detectors.constants import ComponentConstants
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.cells import ScaledCells

Value = TypeVar("Value")

_CHUNK_CELLS = 1 << 19
_CHUNK_ROWS = (1_024, 16_384)
# Neighbours are drawn from this share of the rows: those that a first pass finds most ordinary.
_CORE_SHARE = 0.8
# How many subsamples, and of how many rows.
_CORE_SHAPE = (12, 32)
_RANGED_SHAPE = (4, 32)
_CLEAN_SHAPE = (3, 512)
_LOCAL_SHAPE = (8, 48)


class Component(IntEnum):
    ISOLATION = 0
    MAHALANOBIS = 1
    COMPRESSED_NEIGHBOURS = 2
    RANGED_NEIGHBOURS = 3
    LOCAL_NEIGHBOURS = 4
    TAILS = 5
    CONDITIONAL = 6
    STRONGEST_RULE = 7


class ComponentScores(NamedTuple):
    """Some rows' scores in each `Component`, their `ScaledPoints.compressed` and their hashes.

    `evidence` is the log likelihood ratio of a slip. Rows run along the last axis.
    """

    values: Floats
    compressed: Floats32
    hashes: Ints
    evidence: Floats

    def take(self, rows: slice | Ints) -> "ComponentScores":
        """Return a view of a slice, or else a contiguous copy."""
        parts: list[Any] = [
            part[..., rows] if isinstance(rows, slice) else part.take(rows, -1) for part in self
        ]
        return ComponentScores(*parts)

    def check(self) -> None:
        n_rows = self.hashes.size
        require(n_rows and self.values.shape == (len(Component), n_rows), "the sample's components")
        require(
            self.hashes.shape == self.compressed.shape[1:] == self.evidence.shape,
            "the sample's rows",
        )
        largest = np.maximum(np.abs(self.values).max(), np.abs(self.compressed).max(initial=0))
        require(largest < 1e9 and np.abs(self.evidence).max() < 1e9, "the sample")


@dataclass(frozen=True)
class ComponentModels:
    """Everything that the components have learned, beyond the `Expectations`."""

    forest: Forest
    space: DistanceSpace
    compressed: Subsamples
    ranged: Subsamples
    local: Subsamples
    constants: ComponentConstants = field(default_factory=ComponentConstants)

    @classmethod
    def fit(
        cls,
        forest: Forest,
        space: DistanceSpace,
        sample: Floats,
        cells: ScaledCells,
        rng: Generator,
        *,
        clean: bool,
    ) -> Self:
        points, n_categorical = space.points(sample, cells), len(space.categorical)
        # In a short table, a little cluster would be in most subsamples of the full size.
        small = _LOCAL_SHAPE[0], int(np.clip(len(sample) // 20, 8, _LOCAL_SHAPE[1]))
        local = Subsamples.draw(points.compressed, n_categorical, small, rng)
        core, shape = np.arange(len(sample)), _CLEAN_SHAPE if clean else _CORE_SHAPE
        if not clean:
            plain = Subsamples.draw(points.ranged, n_categorical, small, rng)
            core = _core_rows(-forest.mean_values(sample)[0], points, plain)
        compressed = Subsamples.draw(points.compressed[:, core], n_categorical, shape, rng)
        shape = shape if clean else _RANGED_SHAPE
        ranged = Subsamples.draw(points.ranged[:, core], n_categorical, shape, rng)
        return cls(forest, space, compressed, ranged, local.made_local())

    def transform(self, matrix: Floats, expectations: Expectations) -> ComponentScores:
        """Score rows, but for any columns of codes at their end. No slips are judged."""
        scored, fill = self._unfilled(matrix, expectations)
        in_chunks(fill, len(matrix), len(expectations.marginal))
        return scored

    @contextmanager
    def transforming(self, matrix: Floats, expectations: Expectations) -> Iterator[ComponentScores]:
        """Run `transform` beside the block. The scores are complete once it ends."""
        scored, fill = self._unfilled(matrix, expectations)
        chunks = _chunks(len(matrix), len(expectations.marginal))
        with one_blas_thread(), map_meanwhile(fill, chunks):
            yield scored

    def _unfilled(
        self, matrix: Floats, expectations: Expectations
    ) -> tuple[ComponentScores, Callable[[slice], None]]:
        """Return room for the scores, and a function that fills in some rows."""
        n_rows, n_measured = len(matrix), len(expectations.marginal)
        scored = ComponentScores(
            np.empty((len(Component), n_rows)),
            np.empty((self.space.n_columns, n_rows), np.float32),
            np.empty(n_rows, np.int64),
            np.zeros(n_rows),
        )

        def fill(at: slice) -> None:
            self._fill(scored.take(at), leading_columns(matrix[at], n_measured), expectations)

        return scored, fill

    def _fill(self, scored: ComponentScores, matrix: Floats, expectations: Expectations) -> None:
        cells, components = expectations.cells(matrix), scored.values
        points = self.space.points(matrix, cells)
        components[Component.ISOLATION] = -self.forest.mean_values(matrix)[0]
        squares = points.squared_distances + self.constants.mahalanobis_offset
        components[Component.MAHALANOBIS] = np.log(squares)
        components[Component.COMPRESSED_NEIGHBOURS] = self.compressed.distances(points.compressed)
        components[Component.RANGED_NEIGHBOURS] = self.ranged.distances(points.ranged)
        components[Component.LOCAL_NEIGHBOURS] = self.local.distances(points.compressed)
        neighbours = components[Component.COMPRESSED_NEIGHBOURS : Component.LOCAL_NEIGHBOURS + 1]
        np.log(neighbours + self.constants.neighbour_offset, out=neighbours)
        components[Component.TAILS :] = self._surprises(expectations, cells)
        scored.compressed[:], scored.hashes[:] = points.compressed, cells.hashes

    def _surprises(self, expectations: Expectations, cells: ScaledCells) -> tuple[Floats, ...]:
        """Sum the cells' surprises alone, and given their rows; and find the strongest of all."""
        surprises, cap = expectations.marginal_surprises(cells), self.constants.max_cell_surprise
        strongest = np.fmax.reduce(surprises, initial=0)
        np.minimum(surprises, cap, out=surprises)
        if cells.is_blank.any():
            surprises = np.where(cells.is_blank, self.constants.blank_surprise, surprises)
        tails = surprises.sum(axis=0)
        for rule in expectations.conditional:
            given = expectations.surprise(rule, cells)
            np.fmax(strongest, given, out=strongest)
            if rule is expectations.by_column[rule.column][1]:
                own = surprises[rule.column]
                own[:] = np.where(np.isnan(given), own, np.minimum(given, cap))
        return tails, np.log1p(surprises.sum(axis=0)), strongest

    def check_against(self, n_columns: int) -> None:
        self.forest.check_columns(n_columns)
        self.space.check_against(n_columns)
        for subsamples in (self.compressed, self.ranged, self.local):
            subsamples.check_against(self.space.n_columns, len(self.space.categorical))


def in_chunks(function: Callable[[slice], Value], n_rows: int, n_columns: int) -> list[Value]:
    """Call `function` in parallel on slices of the rows."""
    with one_blas_thread():
        return map_threads(function, _chunks(n_rows, n_columns))


def _chunks(n_rows: int, n_columns: int) -> list[slice]:
    step = int(np.clip(_CHUNK_CELLS // n_columns, *_CHUNK_ROWS))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def density_forest(
    matrix: Floats, n_categories: Ints, n_trees: int, n_samples: int, rng: Generator
) -> Forest:
    """Grow isolation trees whose leaves hold their log density (Cortes 2021)."""
    if clocks := later_clocks(matrix, n_categories):
        # No tree splits a constant.
        matrix = np.where(np.isin(np.arange(matrix.shape[1]), clocks), 0.0, matrix)
    projections = fit_projections(matrix, n_categories, rng, None)
    axes, seeds = plain_axes(projections), rng.integers(2**63, size=n_trees)
    grown = grow_trees(matrix, projections, axes, seeds, n_samples, None)
    densities = np.log(np.maximum(grown.size, 1) / np.maximum(grown.volume, 1e-30))
    return Forest.with_values(projections, axes, grown.trees, densities - densities.min())


def _core_rows(isolation: Floats, points: ScaledPoints, subsamples: Subsamples) -> Ints:
    """Return the most ordinary rows, so that a large group of anomalies cannot mask itself."""
    neighbours = np.log(subsamples.distances(points.ranged) + ComponentConstants.neighbour_offset)
    distances = np.log(points.squared_distances + ComponentConstants.mahalanobis_offset)
    parts = (isolation, distances, neighbours)
    total = sum((part - part.mean()) / (part.std() + 1e-6) for part in parts)
    return np.flatnonzero(total <= np.quantile(total, _CORE_SHARE, method="higher") + 1e-6)
