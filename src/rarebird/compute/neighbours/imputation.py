"""k-nearest-neighbour imputation, so that a row is judged on the cells that it has."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.scaling import SCALED_LIMIT
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import entry
from rarebird.core.sampling import random_positions
from rarebird.core.threads import map_ranges

_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class KNNImputer:
    """Fills a blank with the median of the `k` rows of `sample` nearest in the row's other cells.

    A mean would fall between clusters and between the values of a 0/1 column, where a row looks
    isolated; a single neighbour could pass on its own anomaly.
    """

    sample: Floats
    k: int

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """Keep a sample of the most complete of these centred rows."""
        picked = random_positions(len(rows), 10 * _SAMPLE_ROWS)
        sample = rows[picked[:_SAMPLE_ROWS]]
        if np.isnan(sample).any():
            n_blanks = np.isnan(rows[picked]).sum(axis=1)
            sample = rows[picked[np.argsort(n_blanks, kind="stable")[:_SAMPLE_ROWS]]]
            sample[np.isnan(sample)] = 0
        return cls(sample, k=3)

    def fill(self, rows: Floats, n_jobs: int | None) -> Floats:
        """Fill `rows` in place, and return them."""
        if not np.isnan(rows.min(initial=0)):
            return rows
        by_column = np.ascontiguousarray(self.sample.T)

        def fill_some(start: int, stop: int) -> None:
            part = rows[start:stop]
            blank = np.flatnonzero(np.isnan(part).any(axis=1))
            nearest = np.empty((len(blank), self.k), np.int64)
            _find_nearest(part[blank], by_column, np.empty(len(self.sample)), nearest)
            at, columns = np.nonzero(np.isnan(part[blank]))
            values = np.sort(by_column[columns[:, None], nearest[at]])
            part[blank[at], columns] = values[:, self.k // 2]

        map_ranges(fill_some, len(rows), 2_048, n_jobs)
        return rows

    def check(self) -> None:
        bounded = self.sample.size and np.abs(self.sample).max() <= SCALED_LIMIT
        require(bounded and 1 <= self.k <= _SAMPLE_ROWS, "the imputer")


@entry
def _find_nearest(rows: Floats, by_column: Floats, squares: Floats, nearest: Ints) -> None:
    """A kernel, since BLAS rounds by batch, and a row must get the same neighbours in any."""
    for row in range(rows.shape[0]):
        for other in range(squares.shape[0]):
            squares[other] = 0.0
        for column in range(rows.shape[1]):
            value = rows[row, column]
            if value == value:
                for other in range(squares.shape[0]):
                    gap = by_column[column, other] - value
                    squares[other] += gap * gap
        for rank in range(nearest.shape[1]):
            best, least = 0, np.inf
            for other in range(squares.shape[0]):
                if squares[other] < least:
                    best, least = other, squares[other]
            nearest[row, rank], squares[best] = best, np.inf
