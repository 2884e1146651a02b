"""Rules about categories that are common alone, yet never or seldom occur together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.expectations.cells import Cells, Layout, n_groups
from rarebird.evaluation.tails import Curve

_MAX_PAIRS = 48
_MAX_CELLS = 50_000
# A hole is a combination that chance would give this many rows, and that has far fewer.
_HOLE_ROWS = 6
_HOLE_DEPTH = 5
_LEAST_EVIDENCE = 9
_APART_SHARE = 0.02
# At this scale, an empty cell is about as surprising as Poisson's law makes it for ten rows.
_LEAST_SCALE = 0.22


@dataclass(frozen=True)
class Pairing:
    """How often each value of `column` (down `counts`) occurs with each bin of `partner`."""

    column: int
    partner: int
    counts: Ints
    curve: Curve

    @property
    def context(self) -> tuple[int, ...]:
        return (self.partner,)

    def surprise(self, cells: Cells) -> Floats:
        return self._surprises[cells.bins(self.column), cells.bins(self.partner)]

    def expected(self, cells: Cells) -> Floats:
        commonest = self.counts.argmax(axis=0)
        bins = commonest[np.minimum(cells.bins(self.partner), len(commonest) - 1)]
        axis = cells.layout.axes.get(self.column)
        return np.array(axis.edges)[bins] if axis else bins.astype(np.float64)

    def is_hole(self, cells: Cells) -> Bools:
        return np.pad(_holes(self.counts), (0, 1))[
            cells.bins(self.column), cells.bins(self.partner)
        ]

    def check_against(self, layout: Layout) -> None:
        columns = (self.column, self.partner)
        require(all(0 <= at < len(layout.n_categories) for at in columns), "a pair of columns")
        require(self.counts.shape == tuple(map(layout.n_bins, columns)), "a pair's size")
        require(0 <= self.counts.min() <= self.counts.max() < 1e12, "a pair's counts")

    @cached_property
    def _surprises(self) -> Floats:
        surprises = np.where(_holes(self.counts), self.curve(_deficits(self.counts)), 0)
        return np.pad(surprises, (0, 1), constant_values=np.nan)


def find_pairings(sample: Cells, everything: Cells, columns: list[int]) -> list[Pairing]:
    """Find the pairs of columns with the deepest holes in `sample`, and count them in all rows."""
    layout = sample.layout
    depths = {}
    for pair in combinations(columns, 2):
        if any(map(layout.is_discrete, pair)) and n_groups(layout, pair) <= _MAX_CELLS:
            counts = _count(sample, pair)
            # Among many cells, chance alone leaves a few shallow holes.
            missing = (_by_chance(counts) - counts)[_holes(counts)] - np.log(counts.size)
            if missing.clip(0).sum() > _LEAST_EVIDENCE:
                depths[pair] = missing.max()
    pairings = []
    for pair in sorted(depths, key=depths.__getitem__, reverse=True)[:_MAX_PAIRS]:
        counts = _count(everything, pair)
        deficits = np.repeat(_deficits(counts).ravel(), counts.ravel())
        curve = Curve.upper(deficits, apart_share=_APART_SHARE, least_scale=_LEAST_SCALE)
        for (column, partner), table in ((pair, counts), (pair[::-1], counts.T.copy())):
            if layout.is_discrete(column):
                pairings.append(Pairing(column, partner, table, curve))
    return pairings


def _count(cells: Cells, pair: tuple[int, int]) -> Ints:
    counts = np.bincount(cells.groups(pair), minlength=n_groups(cells.layout, pair))
    return counts.reshape(cells.layout.n_bins(pair[0]) + 1, -1)[:-1, :-1].copy()


def _by_chance(counts: Ints) -> Floats:
    return np.outer(counts.sum(axis=1) / max(counts.sum(), 1), counts.sum(axis=0))


def _holes(counts: Ints) -> Bools:
    return _by_chance(counts) >= np.maximum(_HOLE_DEPTH * (counts - 1), _HOLE_ROWS)


def _deficits(counts: Ints) -> Floats:
    """Return the log of how many times rarer than by chance a cell is, the row itself left out."""
    return np.log((_by_chance(counts) + 1) / np.maximum(counts, 0.7))
