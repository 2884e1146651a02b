"""Fitting and scoring by neighbours, with identical rows merged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarebird.compute.neighbours import NeighbourIndex, Neighbours, RowTable, distinct_rows
from rarebird.compute.scaling import SCALED_LIMIT
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.detectors.base import Detector, check_threads
from rarebird.detectors.neighbours.space import EuclideanSpace

_CHUNK_NEIGHBOURS = 1 << 21


@dataclass(frozen=True)
class DistinctRows:
    """The different training rows as points, and how many times each occurs."""

    points: Floats
    counts: Ints

    @cached_property
    def index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points)

    @cached_property
    def table(self) -> RowTable:
        return RowTable(np.ascontiguousarray(self.points))

    def check(self) -> None:
        require(self.points.ndim == 2 and self.counts.shape == self.points.shape[:1], "the rows")
        require(self.points.size and np.abs(self.points).max() <= SCALED_LIMIT, "the rows' values")
        require(((self.counts > 0) & (self.counts < 2**40)).all(), "the rows' counts")

    def __reduce__(self) -> tuple[Any, ...]:
        # The index is larger than the rows, and quicker to build than to send.
        return DistinctRows, (self.points, self.counts)


class NeighbourDetector(Detector):
    """A subclass turns neighbours into scores, for the training points and for new ones.

    A row equal to a training row is given that row's score without a search.
    """

    # Exact search takes time in proportion to rows times training rows when columns are many.
    job_fit_rows = 100_000

    space_: EuclideanSpace
    distinct_: DistinctRows
    n_neighbors_: int
    point_scores_: Floats
    training_scores_: Floats

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        scale: bool = True,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.contamination = contamination
        self.n_jobs = n_jobs

    def _n_available(self) -> int:
        """Return how many neighbours a training row has to choose from."""
        raise NotImplementedError

    def _fit_points(self, nearest: Neighbours) -> Floats:
        """Score the training points. The first neighbour of each is the point itself."""
        raise NotImplementedError

    def _score_points(self, nearest: Neighbours) -> Floats:
        """Score points that are not among the training points."""
        raise NotImplementedError

    def known_scores(self) -> Floats:
        return -self.training_scores_

    def holds_training_rows(self) -> bool:
        return True

    def notes(self) -> list[Note]:
        if self.n_neighbors_ in (0, self.n_neighbors):
            return []
        used = counted(self.n_neighbors_, "neighbour")
        text = f"Used {used}: there are too few different rows for {self.n_neighbors:,}."
        return [Note("neighbours-reduced", text)]

    def check(self) -> None:
        super().check()
        check_threads(self.n_jobs)
        self.space_.check_against(self.encoder_.n_categories)
        require(self.distinct_.points.shape[1] == self.space_.n_axes, "the rows' width")
        require(0 <= self.n_neighbors_ <= self._n_available(), "the number of neighbours")
        require(self.point_scores_.shape == self.distinct_.counts.shape, "the rows' scores")
        require(np.isfinite(self.point_scores_).all(), "the rows' scores")

    def _fit(self, matrix: Floats) -> None:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_threads(self.n_jobs)
        sizes, n_jobs = self.encoder_.n_categories, self.n_jobs
        self.space_, places = EuclideanSpace.fit_place(matrix, sizes, n_jobs, scale=self.scale)
        points, which = distinct_rows(places)
        del places
        self.distinct_ = DistinctRows(points, np.bincount(which))
        available = self._n_available()
        self.n_neighbors_ = min(int(self.n_neighbors), available)
        if self.scale:
            # Otherwise an outlier would be a neighbour of every row, and set all their distances.
            self.n_neighbors_ = min(self.n_neighbors_, max(3 * available // 4, 1))
        k = min(self.n_neighbors_ + 1, len(points))
        self.point_scores_ = self._fit_points(self.distinct_.index.query_self(k, n_jobs))
        self.training_scores_ = -self.point_scores_[which]

    def _score(self, matrix: Floats) -> Floats:
        k = max(min(self.n_neighbors_, len(self.distinct_.points)), 1)
        step = max(_CHUNK_NEIGHBOURS // (k + matrix.shape[1]), 1)
        scores = np.empty(len(matrix))
        for start in range(0, len(matrix), step):
            points = self.space_.place(matrix[start : start + step], self.n_jobs)
            equal = self.distinct_.table.find(points)
            scores[start : start + step] = self.point_scores_[equal]
            if len(new := np.flatnonzero(equal < 0)):
                nearest = self.distinct_.index.query(points[new], k, self.n_jobs)
                scores[start + new] = self._score_points(nearest)
        return scores
