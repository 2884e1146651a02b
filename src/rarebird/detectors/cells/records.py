"""Amounts far above all others of their entity: the auditor's relative size factor.

Normal scores squeeze the top of a skewed column, where a hundredfold payment can look mild.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.checks import require
from rarebird.detectors.cells.rows import CellRows
from rarebird.detectors.cells.slips import is_nines

_LEAST_HISTORY = 5
_LEAST_GAP = 0.5


class RecordEvidence(NamedTuple):
    """Each row's likelihood ratio, and the number and the largest of its entity's other values."""

    ratios: Floats
    counts: Floats
    largest: Floats


@dataclass(frozen=True)
class Records:
    """`table` is (count, largest, next largest, median) of `column`, by code of `entity`.

    Negative amounts count as 0.

    A row is its entity's largest by a chance of one in its number of rows, and the log of its lead
    is then exponential, with the mean `gap`. A history of `half_rows` makes a lead count half.
    Only its part beyond the factor `least_lead` counts, by `steepness`. Within that factor of
    the median of `least_rows` or more, an amount is usual for its entity.
    """

    column: int
    entity: int
    table: Floats
    gap: float
    half_rows: float = 4.0
    least_lead: float = 5.0
    steepness: float = 1.55
    prior: float = 0.3
    least_rows: float = float(_LEAST_HISTORY)

    @classmethod
    def fit(cls, rows: CellRows, column: int, entity: int) -> Self | None:
        values, codes = rows.values[column], rows.codes(entity)
        size = len(rows.layout.marginals[entity].values)
        known = ~np.isnan(values) & (codes < size)
        values, codes = np.maximum(values[known], 0), codes[known]
        ordered, counts = values[np.lexsort((values, codes))], np.bincount(codes, None, size + 1)
        table, ends = np.zeros((4, size + 1)), np.cumsum(counts)
        table[0] = counts
        for line, rank in enumerate(np.broadcast_arrays(1, 2, counts // 2 + 1), 1):
            table[line, counts >= rank] = ordered[(ends - rank)[counts >= rank]]
        if not (long := (counts >= _LEAST_HISTORY) & (table[2] > 0)).any():
            return None
        gaps = np.log(table[1, long]) - np.log(table[2, long])
        return cls(column, entity, table, max(float(gaps.clip(0, 3).mean()), _LEAST_GAP))

    def evidence(self, rows: CellRows) -> RecordEvidence:
        codes, own = rows.codes(self.entity), rows.origin.values[self.column]
        counts, first, second = self.table[:3, codes]
        is_counted = rows.in_training & (codes == rows.origin.codes(self.entity)) & ~np.isnan(own)
        counts, largest = counts - is_counted, np.where(is_counted & (own == first), second, first)
        ratios, values = np.zeros(rows.n_rows), rows.values[self.column]
        at = np.flatnonzero((values > self.least_lead * largest) & (largest > 0) & (counts > 1))
        leads = np.log(values[at]) - np.log(self.least_lead * largest[at])
        leads *= self.steepness / self.gap
        leads *= counts[at] / (counts[at] + self.half_rows)
        ratios[at] = self.prior * counts[at] * np.exp(np.minimum(leads, 100))
        return RecordEvidence(ratios * len(rows.values), counts, largest)

    def vouches(self, rows: CellRows) -> Bools:
        """Mark the amounts that are high for the table, but usual for their entity."""
        counts, _, _, medians = self.table[:, rows.codes(self.entity)]
        values, high = rows.values[self.column], rows.layout.marginals[self.column].usual[2]
        is_usual = (counts >= self.least_rows) & (values <= self.least_lead * medians)
        # A placeholder is no amount, however often one entity has it.
        return np.asarray(is_usual & (values > high) & ~is_nines(values))

    def check_against(self, sizes: list[int]) -> None:
        require(
            0 <= self.column < len(sizes) and 0 <= self.entity < len(sizes), "a record's columns"
        )
        require(self.table.shape == (4, sizes[self.entity] + 1), "an entity's records")
        require(((self.table >= 0) & (self.table < 1e101)).all(), "an entity's records")
        numbers = self.gap, self.half_rows, self.least_lead, self.steepness, self.prior
        require(
            all(1e-3 < number < 1e3 for number in (*numbers, self.least_rows)),
            "a record's constants",
        )
