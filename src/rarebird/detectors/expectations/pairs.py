"""Rules about categories that are common alone, yet never or seldom occur together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.core.stored import stored
from rarebird.detectors.expectations.cells import ColumnScales, ScaledCells
from rarebird.evaluation.tails import SurpriseCurve

_MAX_PAIRS = 48
_MAX_CELLS = 50_000
# A hole is a cell of the contingency table that independence gives this many rows, and that has
# `_HOLE_DEPTH` times fewer.
_HOLE_ROWS = 6
_HOLE_DEPTH = 5
_LEAST_EVIDENCE = 9
_OUTLIER_SHARE = 0.02
# A fact of an entity differs from its first row's in at most this share of the others.
_FACT_CHANGES = 0.05
# At this scale, an empty cell is about as surprising as Poisson's law makes it for fifteen rows.
_LEAST_SCALE = 0.18
# Added to each expected count; and the count at which an empty cell is taken.
_PSEUDOCOUNT, _EMPTY_COUNT = 1.0, 0.7


@stored("pairing")
@dataclass(frozen=True)
class PairRule:
    """How often each value of `column` (down `counts`) occurs with each bin of `partner`.

    Only the combinations marked in `holes` are any surprise.
    """

    column: int
    partner: int
    counts: Ints
    holes: Bools
    curve: SurpriseCurve
    pseudocount: float = _PSEUDOCOUNT
    empty_count: float = _EMPTY_COUNT

    @property
    def context(self) -> tuple[int, ...]:
        return (self.partner,)

    def surprise(self, cells: ScaledCells) -> Floats:
        return self._surprises[cells.bins(self.column), cells.bins(self.partner)]

    def expected(self, cells: ScaledCells) -> Floats:
        commonest = self.counts.argmax(axis=0)
        bins = commonest[np.minimum(cells.bins(self.partner), len(commonest) - 1)]
        axis = cells.scales.axes.get(self.column)
        return np.asarray(np.array(axis.edges)[bins] if axis else bins, dtype=np.float64)

    def check_against(self, scales: ColumnScales) -> None:
        columns = (self.column, self.partner)
        require(all(0 <= at < len(scales.n_categories) for at in columns), "a pair of columns")
        shape = tuple(map(scales.n_bins, columns))
        require(self.counts.shape == self.holes.shape == shape, "a pair's size")
        require(0 <= self.counts.min() <= self.counts.max() < 1e12, "a pair's counts")
        require(0 < self.pseudocount < 1e6 and 1e-6 < self.empty_count < 1e6, "a pair's smoothing")

    @cached_property
    def _surprises(self) -> Floats:
        deficits = _deficits(self.counts, self.pseudocount, self.empty_count)
        # However many shallower holes there are, a lone row in a very deep one stands out.
        least = deficits + np.log(max(self.counts.sum(), 1) / np.maximum(self.counts, 1))
        surprises = np.where(self.holes, np.maximum(self.curve(deficits), least), 0)
        return np.asarray(np.pad(surprises, (0, 1), constant_values=np.nan))


def find_pairings(
    sample: ScaledCells, table: ScaledCells, columns: list[int], calendar: set[int], owners: Floats
) -> list[PairRule]:
    """Find the pairs of columns with the deepest holes in `sample`, and count them in all rows.

    The weekdays and months in `calendar` don't pair with each other: that says nothing of a gap.
    `owners` is (entity, row of `sample`). Two facts of one entity are counted once in the search,
    since a school's hundred pupils don't make its kind of school any likelier.
    """
    scales = sample.scales
    depths, entities = {}, [_facts(sample, codes) for codes in owners]
    for first, second in combinations(columns, 2):
        if first in calendar and second in calendar:
            continue
        pair = (first, second) if scales.is_discrete(first) else (second, first)
        if scales.is_discrete(pair[0]) and scales.n_groups(pair) <= _MAX_CELLS:
            shared = (rows for is_fact, rows in entities if is_fact[first] and is_fact[second])
            counts, holes = _count(sample, pair, min(shared, key=len, default=slice(None)))
            # Among many cells, chance alone leaves a few shallow holes.
            missing = (_expected_counts(counts) - counts)[holes] - np.log(counts.size)
            if missing.clip(0).sum() > _LEAST_EVIDENCE:
                depths[pair] = missing.max()
    pairings = []
    for first, second in sorted(depths, key=depths.__getitem__, reverse=True)[:_MAX_PAIRS]:
        counts, holes = _count(table, (first, second))
        deficits = np.repeat(_deficits(counts, _PSEUDOCOUNT, _EMPTY_COUNT).ravel(), counts.ravel())
        curve = SurpriseCurve.upper(deficits, _OUTLIER_SHARE, _LEAST_SCALE)
        pairings.append(PairRule(first, second, counts, holes, curve))
        if scales.is_discrete(second):
            pairings.append(PairRule(second, first, counts.T.copy(), holes.T.copy(), curve))
    return pairings


def _facts(cells: ScaledCells, codes: Floats) -> tuple[Bools, Ints]:
    """Mark the other columns that hardly vary within an entity, and return one row of each."""
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True, equal_nan=False)
    n_changes = np.count_nonzero(np.abs(cells.values - cells.values[:, firsts[places]]) > 0, axis=1)
    is_entity = ((cells.values == codes) | np.isnan(codes)).all(axis=1)
    return (n_changes <= _FACT_CHANGES * (len(codes) - len(firsts))) & ~is_entity, firsts


def _count(
    cells: ScaledCells, pair: tuple[int, int], rows: Ints | slice = slice(None)
) -> tuple[Ints, Bools]:
    """Return the pair's contingency table and its holes."""
    counts = np.bincount(cells.groups(pair)[rows], minlength=cells.scales.n_groups(pair))
    counts = counts.reshape(cells.scales.n_bins(pair[0]) + 1, -1)[:-1, :-1].copy()
    holes: Bools = _expected_counts(counts) >= np.maximum(_HOLE_DEPTH * (counts - 1), _HOLE_ROWS)
    if not cells.scales.is_discrete(pair[1]):
        # Along ordered bins only gaps count, as a relation measures tails better.
        shares = counts.cumsum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        holes &= (shares > 0.1) & (shares < 0.9)
    return counts, holes


def _expected_counts(counts: Ints) -> Floats:
    return np.outer(counts.sum(axis=1) / max(counts.sum(), 1), counts.sum(axis=0))


def _deficits(counts: Ints, pseudocount: float, empty_count: float) -> Floats:
    """Return minus each cell's pointwise mutual information, smoothed."""
    return np.log((_expected_counts(counts) + pseudocount) / np.maximum(counts, empty_count))
