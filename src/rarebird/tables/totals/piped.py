"""Totals on a pipe, whose parts went by in earlier batches."""

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.tables.totals.find import Cells
from rarebird.tables.totals.sums import Amounts, running

_FEWEST_PARTS, _EVIDENCE = 4, 7.0


class EarlierRows:
    """The sums of the rows so far: since the last total, and since the start."""

    def __init__(self) -> None:
        # For each of the two, and each column: the sum, the count and the greatest size.
        self._tallies: Floats = np.zeros((2, 0, 3))

    def totals_in(self, cells: Cells, data: Bools, totals: Bools) -> Bools:
        """Find more totals among a batch's rows of `data`, beside its own `totals`, and move on."""
        columns = [Amounts.of(numbers) for numbers in cells.numbers]
        if len(columns) != self._tallies.shape[1]:
            self._tallies = np.zeros((2, len(columns), 3))
        found = np.zeros(cells.n_rows, bool)
        for tallies in self._tallies:
            for column, tally in zip(columns, tallies, strict=True):
                if tally[1] and len(hits := _sums_so_far(column, data & ~found, *tally)):
                    found[hits[0]] = True
        closed = np.flatnonzero(found | totals)
        self._tallies[0] *= not len(closed)
        for tallies, start in zip(self._tallies, (closed.max(initial=0), 0), strict=True):
            for column, tally in zip(columns, tallies, strict=True):
                parts = column.values[start:][(data & ~found)[start:]]
                tally[:2] += parts.sum(), np.count_nonzero(parts)
                tally[2] = np.abs(parts).max(initial=tally[2])
        return found


def _sums_so_far(column: Amounts, data: Bools, total: float, count: float, top: float) -> Ints:
    values = column.values * data
    n_parts = count + running(values != 0)[:-1]
    matches, evidence = column.compare(values, total + running(values)[:-1], n_parts)
    tops = np.abs(values) > 2 * np.maximum.accumulate(np.append(top, np.abs(values))[:-1])
    enough = evidence + np.minimum(n_parts - _FEWEST_PARTS, 4) >= _EVIDENCE
    return np.flatnonzero(matches & tops & enough & (n_parts >= _FEWEST_PARTS))
