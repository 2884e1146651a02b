"""Distances under a multivariate normal, marginalised over blanks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require

# The variance, in standardised units, left to a relation that holds exactly. It is far above
# rounding error, and so small that a row which breaks the relation is far from all the rest.
EXACT_VARIANCE = 1e-9

_BATCH_CELLS = 1 << 17
_WELL_CONDITIONED = 1e4


@dataclass(frozen=True)
class Covariance:
    """A normal distribution: `(rows - centre) @ whitener` has the identity as its covariance.

    `distance_limit` is a squared distance that new rows from the same normal seldom pass; with few
    rows per column it is well above those of the training rows. `shrunk` tells that there were too
    few to measure every correlation.
    """

    centre: Floats
    whitener: Floats
    distance_limit: float = 0.0
    shrunk: bool = False

    @classmethod
    def of(cls, centre: Floats, scatter: Floats, floor: float = EXACT_VARIANCE) -> Self:
        """Factor a covariance matrix, raising the variance in every direction to `floor`."""
        variances, axes = np.linalg.eigh(scatter)
        return cls(centre, axes / np.sqrt(np.maximum(variances, floor)))

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance matrix."""
        return self.whitener @ self.whitener.T

    @cached_property
    def unwhitener(self) -> Floats:
        return np.asarray(np.linalg.inv(self.whitener), np.float64)

    @cached_property
    def scatter(self) -> Floats:
        """The covariance matrix."""
        return self.unwhitener.T @ self.unwhitener

    @cached_property
    def log_determinant(self) -> float:
        return -2 * float(np.linalg.slogdet(self.whitener)[1])

    def whiten(self, rows: Floats) -> Floats:
        """Return complete rows in coordinates that are uncorrelated and of variance 1."""
        return (rows - self.centre) @ self.whitener

    def squared_distances(self, rows: Floats) -> Floats:
        """Return each row's squared Mahalanobis distance on the cells that it has."""
        whitened = self.whiten(self.fill(rows))
        squares: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return squares

    def log_densities(self, rows: Floats) -> Floats:
        """Return each row's log density under the marginal of the cells that it has."""
        blank = np.isnan(rows)
        constants = self.log_determinant + np.log(2 * np.pi) * (~blank).sum(axis=1)
        for positions, columns in _batches(blank):
            constants[positions] += np.linalg.slogdet(_blocks(self.precision, columns))[1]
        densities: Floats = -0.5 * (constants + self.squared_distances(rows))
        return densities

    def fill(self, rows: Floats) -> Floats:
        """Replace blanks by their means given the other cells; return `rows` if it has none.

        Those values minimise the distance, and the minimum is the marginal distance.
        """
        blank = np.isnan(rows)
        if not blank.any():
            return rows
        filled, n_blank = rows.copy(), blank.sum(axis=1)
        mostly_blank = 2 * n_blank > rows.shape[1]
        for chosen, means in (
            (mostly_blank, self._means_from_covariance),
            (~mostly_blank & (n_blank > 0), self._means_from_precision),
        ):
            if chosen.any():
                some, gaps = rows[chosen], blank[chosen]
                offsets = means(np.where(gaps, 0.0, some - self.centre), gaps)
                filled[chosen] = np.where(gaps, offsets + self.centre, some)
        return filled

    def draw_blanks(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Replace blanks by draws from their distribution given the other cells."""
        noise = rng.standard_normal(rows.shape) @ self.unwhitener
        return np.where(np.isnan(rows), self.fill(rows - noise) + noise, rows)

    def check(self) -> None:
        size = self.centre.size
        require(self.centre.ndim == 1 and self.whitener.shape == (size, size), "the covariance")
        require(np.abs(self.whitener).max(initial=0) < 1e30, "the covariance's values")
        require(np.abs(self.centre).max(initial=0) < 1e30, "the covariance's centre")
        require(np.isfinite([self.log_determinant, self.distance_limit]).all(), "the covariance")

    @cached_property
    def _needs_refining(self) -> bool:
        """Exact relations make the blocks ill-conditioned; a second step removes the error."""
        return bool(self.precision.max() * self.scatter.max() > _WELL_CONDITIONED)

    def _means_from_precision(self, offsets: Floats, blank: Bools) -> Floats:
        """Solve for the blanks themselves: one equation for each."""
        for _ in range(1 + self._needs_refining):
            gradients = offsets @ self.whitener @ self.whitener.T
            offsets = offsets - _solve_blocks(self.precision, gradients, blank)
        return offsets

    def _means_from_covariance(self, offsets: Floats, blank: Bools) -> Floats:
        """Regress on the known cells: one equation for each of those."""
        means = _solve_blocks(self.scatter, offsets, ~blank) @ self.scatter
        if self._needs_refining:
            means += _solve_blocks(self.scatter, offsets - means, ~blank) @ self.scatter
        return means


def _solve_blocks(matrix: Floats, targets: Floats, chosen: Bools) -> Floats:
    """Solve, for each row, the equations of its `chosen` columns. Its other cells are 0."""
    solutions = np.zeros(targets.shape)
    for positions, columns in _batches(chosen):
        cells = positions[:, None], columns
        solved = np.linalg.solve(_blocks(matrix, columns), targets[cells][..., None])
        solutions[cells] = solved[..., 0]
    return solutions


def _blocks(matrix: Floats, columns: Ints) -> Floats:
    return matrix.take(columns[:, :, None] * len(matrix) + columns[:, None, :])


def _batches(chosen: Bools) -> list[tuple[Ints, Ints]]:
    """Group rows by how many cells are `chosen`; return their positions and those columns."""
    counts = chosen.sum(axis=1)
    batches = []
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        step = max(_BATCH_CELLS // count**2, 1)
        for positions in np.split(rows, range(step, len(rows), step)):
            batches.append((positions, np.nonzero(chosen[positions])[1].reshape(-1, count)))
    return batches
