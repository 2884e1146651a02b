"""All the rules of one table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.rarity import category_counts
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import shuffled_positions
from rarebird.detectors.expectations.cells import Cells, Layout
from rarebird.detectors.expectations.pairs import Pairing, find_pairings
from rarebird.detectors.expectations.relation import Relation
from rarebird.detectors.expectations.screening import tamed
from rarebird.detectors.expectations.search import RelationSearch
from rarebird.detectors.expectations.single import Range, Rarity

Rule = Range | Rarity | Relation | Pairing

# Relations and pairs are sought among this many columns, chosen from this many.
MAX_RELATED = 64
_MAX_SCREENED = 2_000
_RANGE_ROWS = 20_000
_SEARCH_ROWS = (2_000, 4_000)
_SEARCH_CELLS = 60_000
# Blanks are ordinary in a column where more than this share of the cells is blank.
_RARE_BLANKS = 0.01
_MAX_DECIMALS = 6


@dataclass(frozen=True)
class Expectations:
    """Rules that each give one column's cells a surprise, or NaN where they cannot tell.

    `singles` has a rule for each column alone, and `joint` those that read other columns too.
    `decimals` is how many a column is written with, or -1. `seen` holds the fingerprints of the
    rows that fitted a relation or sit in a rare group, so that none is its own evidence. The
    `n_rows` that were counted are `sampled` if the table had more.
    """

    layout: Layout
    singles: tuple[Range | Rarity, ...]
    joint: tuple[Relation | Pairing, ...]
    n_rows: int
    n_blanks: Ints
    decimals: Ints
    seen: Ints
    sampled: bool = False

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, rng: np.random.Generator) -> Self:
        """Count categories in all rows, and learn the rest from a sample."""
        sample = matrix[shuffled_positions(len(matrix), _RANGE_ROWS, rng)]
        layout = Layout.fit(matrix, sample, n_categories)
        n_searched = np.clip(_SEARCH_CELLS // matrix.shape[1], *_SEARCH_ROWS)
        searched = Cells(layout, sample[:n_searched])
        cells = Cells(layout, sample, seen=np.sort(searched.fingerprints))
        singles = tuple(
            Rarity(at, category_counts(matrix[:, at], size)) if size else Range.fit(cells, at)
            for at, size in enumerate(n_categories.tolist())
        )
        related = _related_columns(searched)
        varied = Cells(layout, sample[_without_crowds(searched.fingerprints)])
        search = RelationSearch(varied, related, judged=cells)
        relations = [found for at in search.numeric for found in search.relations(at)]
        counted = any(map(layout.is_discrete, range(len(singles))))
        everything = Cells(layout, matrix) if counted and len(sample) < len(matrix) else cells
        pairings = find_pairings(searched, everything, related)
        seen = np.union1d(searched.fingerprints, _rare_rows(everything, singles, pairings))
        n_blanks = np.count_nonzero(np.isnan(matrix), axis=0).astype(np.int64)
        decimals = np.array([_decimals(values) for values in sample[:1_000].T])
        return cls(layout, singles, (*relations, *pairings), len(matrix), n_blanks, decimals, seen)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*self.singles, *self.joint)

    def cells(self, matrix: Floats) -> Cells:
        return Cells(self.layout, matrix, self.seen)

    @cached_property
    def by_column(self) -> list[list[Rule]]:
        """Each column's rules: that for the column alone, then its best relation, if any."""
        rules: list[list[Rule]] = [[] for _ in self.singles]
        for rule in self.rules:
            rules[rule.column].append(rule)
        return rules

    def surprise(self, rule: Rule, cells: Cells) -> Floats:
        """Return a rule's surprise at each row. A blank is news only where blanks are rare."""
        surprises = rule.surprise(cells)
        if not rule.context:
            surprises[np.isnan(cells.values[rule.column])] = self._blanks[rule.column]
        return surprises

    def as_written(self, column: int, values: Floats) -> Floats:
        """Turn what a rule expects into the column's own units and decimals."""
        scaling, decimals = self.layout.scaling, self.decimals[column]
        with np.errstate(over="ignore", invalid="ignore"):
            values = values * scaling.spread[column] + scaling.centre[column]
            return np.asarray(values if decimals < 0 else values.round(decimals))

    def check(self) -> None:
        n_columns = len(self.layout.n_categories)
        require([rule.column for rule in self.singles] == list(range(n_columns)), "the rules")
        require(self.n_blanks.shape == self.decimals.shape == (n_columns,), "the columns' facts")
        require(0 <= self.n_blanks.min() <= self.n_blanks.max() <= self.n_rows, "the blanks")
        require(0 < self.n_rows < 1e15, "the number of rows")
        require(self.decimals.max() <= _MAX_DECIMALS, "the decimals")
        require(self.seen.ndim == 1 and self.seen.size, "the fingerprints")
        for rule in self.rules:
            rule.check_against(self.layout)

    @cached_property
    def _blanks(self) -> Floats:
        rare = self.n_blanks <= max(_RARE_BLANKS * self.n_rows, 1)
        return np.where(rare, np.log(self.n_rows / (self.n_blanks + 0.5)), np.nan)


def _related_columns(cells: Cells) -> list[int]:
    """Return the columns that vary; in a wide table, the categories and the most correlated."""
    known = np.count_nonzero(~np.isnan(cells.values), axis=1) >= 3
    varied = np.flatnonzero(known & ~cells.layout.scaling.constant)[:_MAX_SCREENED]
    if len(varied) > MAX_RELATED:
        lines = tamed(cells.values[varied, :1_000])[0].astype(np.float32)
        lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-15
        closeness = np.abs(lines @ lines.T)
        np.fill_diagonal(closeness, 0)
        ranks = closeness.max(axis=1).round(4) + (cells.layout.n_categories[varied] > 0)
        varied = np.sort(varied[np.argsort(-ranks, kind="stable")[:MAX_RELATED]])
    return [int(column) for column in varied]


def _without_crowds(prints: Ints) -> Ints:
    """Keep a few copies of each row: any formula through a crowd of copies would look exact."""
    order = np.argsort(prints, kind="stable")
    copy_number = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
    return np.sort(order[copy_number < max(len(prints) // 50, 3)])


def _rare_rows(cells: Cells, singles: tuple[Range | Rarity, ...], pairings: list[Pairing]) -> Ints:
    rare = np.zeros(cells.n_rows, dtype=np.bool_)
    for pairing in pairings:
        rare |= pairing.is_hole(cells)
    for rule in singles:
        if isinstance(rule, Rarity):
            rare |= rule.counts[cells.bins(rule.column)] == 1
    return cells.fingerprints[rare] if rare.any() else np.empty(0, dtype=np.int64)


def _decimals(values: Floats) -> int:
    values = values[np.abs(values) < 1e15]
    for decimals in range(_MAX_DECIMALS + 1):
        if np.count_nonzero(np.abs(values.round(decimals) - values) > 1e-12 * np.abs(values)) <= (
            len(values) // 50
        ):
            return decimals
    return -1
