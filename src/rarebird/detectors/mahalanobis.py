"""The multivariate Gaussian."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.covariance import Covariance, fit_covariance
from rarebird.compute.standard import rows_in_cache
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.threads import map_ranges
from rarebird.detectors.base import Detector
from rarebird.detectors.normal_columns import NormalColumns

# Time grows with the cube of the columns.
MAX_COLUMNS = 4_000
_BLOCK_ROWS, _FEW_COLUMNS = 512, 200


class MahalanobisDetector(Detector):
    """Score rows by their density under one multivariate normal; lower means more anomalous.

    `score_samples` is log p(x), which falls as the Mahalanobis distance grows. It finds values
    that are ordinary alone but break a correlation or an exact relation, and suits data in one
    cloud: a row between two clusters looks central. Blanks are marginalised, then counted as
    average cells so that all rows compare. A category counts by its share of the rows.

    Parameters
    ----------
    robust : bool, default=True
        Use the reweighted minimum covariance determinant, which a large group of anomalies
        cannot pull toward itself. False gives the plain mean and covariance.
    reshape : bool, default=False
        Bring skewed columns close to normal first, as `GaussianDetector` does. This bends sums
        such as a + b = total, so that they are no longer exact.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag; "auto" flags those that stand apart.

    Examples
    --------
    >>> X = [[1, 2], [2, 4], [3, 6], [4, 8], [5, 10], [6, 12], [2, 10]]
    >>> int(MahalanobisDetector().fit(X).score_samples(X).argmin())
    6
    """

    columns_: NormalColumns
    normal_: Covariance

    def __init__(
        self, *, robust: bool = True, reshape: bool = False, contamination: float | str = "auto"
    ) -> None:
        self.robust = robust
        self.reshape = reshape
        self.contamination = contamination

    def distance(self, X: Any) -> Floats:
        """Return each row's Mahalanobis distance, not squared, over the numbers that it has."""
        numbers = self.columns_.standardise(self._encoded(X))
        return np.sqrt(self.normal_.squared_distances(numbers))

    def log_density(self, X: Any) -> Floats:
        """Return each row's log p(x), marginalised over its blanks."""
        matrix = self._encoded(X)
        numbers = self.columns_.standardise(matrix)
        densities = self.normal_.log_densities(numbers)
        densities -= ~np.isnan(numbers) @ np.log(self.columns_.scaling.spread)
        densities -= self.columns_.category_surprises(matrix, blank=0.0).sum(axis=1)
        return densities

    def threshold(self, scores: Floats) -> float:
        threshold = super().threshold(scores)
        if self.contamination != "auto":
            return threshold
        # The estimate leans toward its training rows, whose scores alone would set this too low.
        blank = np.full((1, len(self.encoder_.features)), np.nan)
        margin = (self.normal_.distance_limit - len(self.columns_.numeric)) / 2
        return max(threshold, float(self._score(blank)[0] + margin))

    def notes(self) -> list[Note]:
        notes = self.columns_.notes(self.encoder_)
        if self.normal_.shrunk:
            text = (
                "There are too few rows to measure how all the columns vary together, so "
                "correlations that could be chance were shrunk to nothing."
            )
            notes.append(Note("covariance-shrunk", text))
        return notes

    def check(self) -> None:
        super().check()
        self.columns_.check_against(self.encoder_)
        require(self.normal_.centre.shape == self.columns_.numeric.shape, "the covariance's size")

    def _fit(self, matrix: Floats) -> None:
        n_numeric = np.count_nonzero(self.encoder_.n_categories == 0)
        if n_numeric > MAX_COLUMNS:
            raise InputError(
                f"The Mahalanobis detector takes up to {MAX_COLUMNS:,} columns of numbers, not "
                f"{n_numeric:,}. Reduce them first ({option('reduce', 'pca')}), or use another "
                "method."
            )
        self.columns_ = NormalColumns.fit(matrix, self.encoder_.n_categories, reshape=self.reshape)
        numbers, cutoffs = self.columns_.standardise(matrix), self.columns_.outlier_cutoffs
        # On few columns BLAS's threads gain nothing, and spin on while the pool scores.
        with one_blas_thread() if n_numeric <= _FEW_COLUMNS else nullcontext():
            self.normal_ = fit_covariance(numbers, robust=self.robust, cutoffs=cutoffs)

    def _score(self, matrix: Floats) -> Floats:
        # Blocks stay in cache, but have rows enough to repay reading the whitener.
        step = max(rows_in_cache(matrix), _BLOCK_ROWS)
        with one_blas_thread():
            parts = map_ranges(
                lambda start, stop: self._score_block(matrix[start:stop]), len(matrix), step
            )
        return np.concatenate([np.empty(0), *parts])

    def _score_block(self, matrix: Floats) -> Floats:
        numbers = self.columns_.standardise(matrix)
        scores = self.normal_.squared_distances(numbers)
        if (blank := np.isnan(numbers)).any():
            # On average, each cell adds 1 to the squared distance.
            scores += blank.sum(axis=1)
        scores += self.normal_.log_determinant + numbers.shape[1] * math.log(math.tau)
        scores = scores / 2 + np.log(self.columns_.scaling.spread).sum()
        return np.asarray(scores + self.columns_.category_surprises(matrix).sum(axis=1))
