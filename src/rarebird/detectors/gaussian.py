"""One normal density per column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.detectors.base import Detector
from rarebird.detectors.normal_columns import NormalColumns


class GaussianDetector(Detector):
    """Score rows by the product of one normal density per column; lower means more anomalous.

    `score_samples` is log p(x). A category counts by its share of the rows, and a blank as an
    average cell of its column. Columns are judged one by one, so an odd pairing of ordinary
    values is missed: `MahalanobisDetector` finds those.

    Parameters
    ----------
    reshape : bool, default=False
        Bring skewed columns close to normal by a log, a square root or a Yeo-Johnson transform,
        chosen for each column. `notes()` says which.
    epsilon : float or sequence of float, optional
        Flag rows where p(x) < epsilon, whatever `contamination` is. With `per_column` it applies
        to each column's density, and may give one value per column.
    per_column : bool, default=False
        Score a row by its worst column alone, and so flag it when any column passes its own
        epsilon. Unless given, that is the same fraction of each column's highest density.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag; "auto" flags those that stand apart.

    Examples
    --------
    >>> X = [[1.0], [1.1], [1.2], [0.9], [9.0]]
    >>> int(GaussianDetector().fit(X).score_samples(X).argmin())
    4
    """

    columns_: NormalColumns

    def __init__(
        self,
        *,
        reshape: bool = False,
        epsilon: float | Sequence[float] | None = None,
        per_column: bool = False,
        contamination: float | str = "auto",
    ) -> None:
        self.reshape = reshape
        self.epsilon = epsilon
        self.per_column = per_column
        self.contamination = contamination

    def log_density(self, X: Any) -> Floats:
        """Return each row's log p(x) over the cells that it has."""
        matrix = self._encoded(X)
        cells = self._surprises(matrix)
        cells[np.isnan(matrix)] = 0
        return np.asarray(-cells.sum(axis=1))

    def threshold(self, scores: Floats) -> float:
        if self.epsilon is None:
            return super().threshold(scores)
        return 0.0 if self.per_column else -float(self._log_epsilons()[0])

    def threshold_metrics(self, threshold: float) -> dict[str, float]:
        # The score is minus the log of the density, so the threshold is minus the log of epsilon.
        return {} if self.per_column else {"epsilon": math.exp(min(-threshold, 700))}

    def notes(self) -> list[Note]:
        return self.columns_.notes(self.encoder_)

    def check(self) -> None:
        super().check()
        self._check_epsilon()
        self.columns_.check_against(self.encoder_)

    def _fit(self, matrix: Floats) -> None:
        self._check_epsilon()
        self.columns_ = NormalColumns.fit(matrix, self.encoder_.n_categories, reshape=self.reshape)

    def _score(self, matrix: Floats) -> Floats:
        cells = self._surprises(matrix)
        if not self.per_column:
            return np.asarray(np.einsum("ij->i", cells))
        cells += -self._least_surprises() if self.epsilon is None else self._log_epsilons()
        # A blank passes no epsilon.
        np.minimum(cells, 0, out=cells, where=np.isnan(matrix))
        return np.asarray(cells.max(axis=1))

    def _surprises(self, matrix: Floats) -> Floats:
        """Return minus the log density of each cell."""
        columns = self.columns_
        numbers = columns.standardise(matrix)
        numbers *= numbers
        np.copyto(numbers, 1.0, where=np.isnan(numbers))
        numbers *= 0.5
        numbers += self._least_surprises()[columns.numeric]
        if not columns.surprises:
            return numbers
        cells = np.empty_like(matrix)
        cells[:, columns.numeric] = numbers
        cells[:, list(columns.surprises)] = columns.category_surprises(matrix)
        return cells

    def _least_surprises(self) -> Floats:
        """Return minus the log of each column's highest density."""
        columns = self.columns_
        least = np.empty(len(self.encoder_.features))
        least[columns.numeric] = np.log(columns.scaling.spread) + math.log(math.tau) / 2
        least[list(columns.surprises)] = [table.min() for table in columns.surprises.values()]
        return least

    def _log_epsilons(self) -> Floats:
        return np.log(np.array(self.epsilon, dtype=np.float64, ndmin=1))

    def _check_epsilon(self) -> None:
        if self.epsilon is None:
            return
        values = np.array(self.epsilon, dtype=object, ndmin=1)
        for value in values:
            check_number("epsilon", value, math.ulp(0), np.finfo(np.float64).max)
        n_columns = len(self.encoder_.features)
        if len(values) != 1 and not (self.per_column and len(values) == n_columns):
            raise InputError(
                f"epsilon has {len(values)} values. Give one, or set per_column and give one for "
                f"each of the {n_columns} columns."
            )
