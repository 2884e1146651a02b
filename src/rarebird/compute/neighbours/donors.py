"""Filling blanks from similar rows, so that a row is judged on the cells that it has."""

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import entry
from rarebird.core.sampling import random_positions
from rarebird.core.threads import map_ranges

_DONORS = 1_000


def choose_donors(rows: Floats) -> Floats:
    """Return a sample of the most complete of these centred rows."""
    picked = random_positions(len(rows), 10 * _DONORS)
    donors = rows[picked[:_DONORS]]
    if np.isnan(donors).any():
        n_blanks = np.isnan(rows[picked]).sum(axis=1)
        donors = rows[picked[np.argsort(n_blanks, kind="stable")[:_DONORS]]]
        donors[np.isnan(donors)] = 0
    return donors


def fill_blanks(rows: Floats, donors: Floats, n_jobs: int | None) -> None:
    """Give each blank the middle value of the three donors nearest in the row's other cells.

    A mean would fall between clusters and between the values of a 0/1 column, where a row looks
    lonely; a single donor could hand on its own anomaly.
    """
    if not np.isnan(rows.min(initial=0)):
        return
    by_column = np.ascontiguousarray(donors.T)

    def fill(start: int, stop: int) -> None:
        part = rows[start:stop]
        blank = np.flatnonzero(np.isnan(part).any(axis=1))
        nearest = np.empty((len(blank), 3), np.int64)
        _three_nearest(part[blank], by_column, np.empty(len(donors)), nearest)
        at, columns = np.nonzero(np.isnan(part[blank]))
        part[blank[at], columns] = np.sort(by_column[columns[:, None], nearest[at]])[:, 1]

    map_ranges(fill, len(rows), 2_048, n_jobs)


@entry
def _three_nearest(rows: Floats, by_column: Floats, squares: Floats, nearest: Ints) -> None:
    """A kernel, because a row must get the same donors in any batch, and BLAS rounds by batch."""
    for row in range(rows.shape[0]):
        for donor in range(squares.shape[0]):
            squares[donor] = 0.0
        for column in range(rows.shape[1]):
            value = rows[row, column]
            if value == value:
                for donor in range(squares.shape[0]):
                    gap = by_column[column, donor] - value
                    squares[donor] += gap * gap
        for rank in range(3):
            best, least = 0, np.inf
            for donor in range(squares.shape[0]):
                if squares[donor] < least:
                    best, least = donor, squares[donor]
            nearest[row, rank], squares[best] = best, np.inf
