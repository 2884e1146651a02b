"""All the rules of one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.interpolation import PiecewiseLinear
from rarebird.compute.rarity import category_counts
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import shuffled_positions
from rarebird.detectors.clocks import is_clock
from rarebird.detectors.expectations.cells import ColumnScales, ScaledCells
from rarebird.detectors.expectations.kinds import has_a_far_kind, misses_a_kind, wraps_round
from rarebird.detectors.expectations.pairs import PairRule, find_pairings
from rarebird.detectors.expectations.related import MAX_RELATED, related_columns
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.scopes import Scope, find_scopes
from rarebird.detectors.expectations.search import RelationSearch
from rarebird.detectors.expectations.single import RangeRule, RarityRule

Rule = RangeRule | RarityRule | RelationRule | PairRule

_RANGE_CELLS, _RANGE_ROWS = 2_000_000, (4_000, 20_000)
_SEARCH_ROWS = (2_000, 4_000)
_SEARCH_CELLS = 60_000
_MAX_DECIMALS = 6


@dataclass(frozen=True)
class Expectations:
    """Rules that each give one column's cells a surprise, or NaN where they cannot tell.

    `marginal` has a rule for each column alone, and `conditional` those that read other columns
    too. `decimals` is how many a column is written with, or -1. `training_hashes` identifies the
    rows that fitted a relation or sit in a rare group, so that each can be left out of its own
    evidence. The `n_rows` that were counted are `sampled` if the table had more. `bounds` holds
    each column's least and greatest values, by which reasons are pruned.
    A column's relations apply only within its `scopes`.
    """

    scales: ColumnScales
    marginal: tuple[RangeRule | RarityRule, ...]
    conditional: tuple[RelationRule | PairRule, ...]
    n_rows: int
    n_blanks: Ints
    decimals: Ints
    training_hashes: Ints
    bounds: Floats
    scopes: tuple[Scope, ...]
    sampled: bool = False

    @classmethod
    def fit(
        cls,
        matrix: Floats,
        n_categories: Ints,
        rng: np.random.Generator,
        times: Sequence[int] = (),
        candidates: Ints | None = None,
        owners: Floats | None = None,
    ) -> Self:
        """Count categories in all rows, and learn the rest from a sample.

        The columns `times` say when a row happened. That may be odd for its group, such as a night
        hour for a day worker, but is never worked out from its measurements. Relations and pairs
        are sought among the `candidates`, which are what `related_columns` gives. `owners` holds
        the rows' entities, a column for each.
        """
        size = int(np.clip(_RANGE_CELLS // matrix.shape[1], *_RANGE_ROWS))
        drawn = shuffled_positions(len(matrix), size, rng)
        sample, owners = matrix[drawn], matrix[:, :0] if owners is None else owners
        scales, ordered = ColumnScales.fit(matrix, sample, n_categories)
        n_searched = np.clip(_SEARCH_CELLS // matrix.shape[1], *_SEARCH_ROWS)
        searched = ScaledCells(scales, sample[:n_searched])
        cells = ScaledCells(scales, sample, training_hashes=np.sort(searched.hashes))
        ranges = _range_rules(cells, ordered)
        marginal = tuple(
            RarityRule(at, category_counts(matrix[:, at], size)) if size else ranges[at]
            for at, size in enumerate(n_categories.tolist())
        )
        if candidates is None:
            candidates = related_columns(sample, n_categories)
        n_known = np.count_nonzero(~searched.is_blank, axis=1)
        varies = np.flatnonzero((n_known >= 3) & ~scales.scaling.constant)
        related = np.intersect1d(candidates, varies).tolist()
        kept = _limit_duplicates(searched.hashes)
        varied = searched if len(kept) == searched.n_rows else ScaledCells(scales, sample[kept])
        linear = [at for at in related if n_categories[at] or not is_clock(sample[:, at])]
        search = RelationSearch(varied, linear, calibration=cells)
        relations = [
            found
            for at in search.numeric
            for found in search.relations(at)
            if (at not in times or n_categories[list(found.context)].all())
            and not misses_a_kind(found, cells)
            and not (found.context[0] in times and wraps_round(found, cells))
        ]
        counts = {rule.column: rule.counts for rule in marginal if isinstance(rule, RarityRule)}
        scopes = tuple(dict.fromkeys(find_scopes(cells, relations, counts)))
        counted = any(map(scales.is_discrete, range(len(marginal))))
        everything = ScaledCells(scales, matrix) if counted and len(sample) < len(matrix) else cells
        calendar = {at for at in times if n_categories[at]}
        pairings = find_pairings(
            searched, everything, related, calendar, owners[drawn[:n_searched]].T
        )
        training_hashes = np.union1d(
            searched.hashes, _rare_rows(everything, (*marginal, *pairings))
        )
        n_blanks = np.count_nonzero(np.isnan(matrix), axis=0).astype(np.int64)
        decimals = _decimals(sample[:1_000])
        conditional: tuple[RelationRule | PairRule, ...] = (*relations, *pairings)
        bounds = np.array([np.fmin.reduce(sample), np.fmax.reduce(sample)]).T
        facts = len(matrix), n_blanks, decimals, training_hashes, bounds, scopes
        return cls(scales, marginal, conditional, *facts)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (*self.marginal, *self.conditional)

    def cells(self, matrix: Floats) -> ScaledCells:
        return ScaledCells(self.scales, matrix, self.training_hashes)

    @cached_property
    def by_column(self) -> list[list[Rule]]:
        """Each column's rules: that for the column alone, then its best relation, if any."""
        rules: list[list[Rule]] = [[rule] for rule in self.marginal]
        for rule in self.conditional:
            rules[rule.column].append(rule)
        return rules

    def surprise(self, rule: Rule, cells: ScaledCells) -> Floats:
        """Return a rule's surprise at each row."""
        if not rule.context:
            if cells.surprises_alone is None:
                cells.surprises_alone = self.marginal_surprises(cells)
            return np.array(cells.surprises_alone[rule.column])
        surprises = rule.surprise(cells)
        for scope in self.scopes if isinstance(rule, RelationRule) else ():
            if scope.column == rule.column:
                surprises[scope.excludes(cells.values)] = np.nan
        return surprises

    def marginal_surprises(self, cells: ScaledCells) -> Floats:
        """Judge each cell of (column, row) alone. A blank surprises only where blanks are rare."""
        curves, logged, rarities = self._marginal_plan
        surprises = cells.values.copy()
        surprises[logged] = self.scales.logs(cells.values, logged)
        curves.in_place(surprises)
        for rule in rarities:
            surprises[rule.column] = rule.surprise(cells)
        if cells.is_blank.any():
            surprises = np.where(cells.is_blank, self._blanks[:, None], surprises)
        for scope in self.scopes:
            if scope.in_other_units:
                surprises[scope.column, scope.excludes(cells.values)] = 0
        return surprises

    @cached_property
    def marginal_expected(self) -> Floats:
        """What each column's own rule expects, as it is written."""
        row = self.cells(np.zeros((1, len(self.marginal))))
        return np.concatenate([self.as_written(r.column, r.expected(row)) for r in self.marginal])

    def as_written(self, column: int, values: Floats) -> Floats:
        """Turn what a rule expects into the column's own units and decimals."""
        scaling, decimals = self.scales.scaling, self.decimals[column]
        with np.errstate(over="ignore", invalid="ignore"):
            values = values * scaling.spread[column] + scaling.centre[column]
            return np.asarray(values if decimals < 0 else values.round(decimals))

    def check(self) -> None:
        n_columns = len(self.scales.n_categories)
        require([rule.column for rule in self.marginal] == list(range(n_columns)), "the rules")
        require(self.n_blanks.shape == self.decimals.shape == (n_columns,), "the columns' facts")
        require(0 <= self.n_blanks.min() <= self.n_blanks.max() <= self.n_rows, "the blanks")
        require(0 < self.n_rows < 1e15, "the number of rows")
        require(self.decimals.max() <= _MAX_DECIMALS, "the decimals")
        require(self.training_hashes.ndim == 1 and self.training_hashes.size, "the hashes")
        require(self.bounds.shape == (n_columns, 2), "the bounds")
        require(all(scope.is_within(n_columns) for scope in self.scopes), "a relation's scope")
        for rule in self.rules:
            rule.check_against(self.scales)

    @cached_property
    def _marginal_plan(self) -> tuple[PiecewiseLinear, list[int], list[RarityRule]]:
        """A curve for every column, the columns whose curves read logs, and the categories."""
        ranges = {rule.column: rule for rule in self.marginal if isinstance(rule, RangeRule)}
        flat, columns = np.zeros((2, 1)), range(len(self.marginal))
        curves = PiecewiseLinear([ranges[c].curve.knots if c in ranges else flat for c in columns])
        logged = [at for at, rule in ranges.items() if rule.logged and self.scales.has_log(at)]
        return curves, logged, [rule for rule in self.marginal if isinstance(rule, RarityRule)]

    @cached_property
    def _blanks(self) -> Floats:
        tuned = self.scales.constants
        rare = self.n_blanks <= max(tuned.rare_blank_share * self.n_rows, 1)
        surprises = np.log(self.n_rows / (self.n_blanks + tuned.blank_pseudocount))
        return np.where(rare, surprises, np.nan)


def _range_rules(cells: ScaledCells, ordered: list[Floats]) -> dict[int, RangeRule]:
    rules = RangeRule.fit_each(cells.scales, {at: ordered[at] for at in cells.scales.axes})
    categories = np.flatnonzero(cells.scales.n_categories)[:MAX_RELATED].tolist()
    whole = [at for at in rules if categories and has_a_far_kind(rules[at], cells, categories)]
    return rules | RangeRule.fit_each(cells.scales, {at: ordered[at] for at in whole}, trims=False)


def _limit_duplicates(hashes: Ints) -> Ints:
    """Keep a few copies of each row: any formula through many copies would look exact."""
    order = np.argsort(hashes, kind="stable")
    copy_number = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return np.sort(order[copy_number < max(len(hashes) // 50, 3)])


def _rare_rows(cells: ScaledCells, rules: tuple[Rule, ...]) -> Ints:
    rare = np.zeros(cells.n_rows, dtype=np.bool_)
    for rule in rules:
        if isinstance(rule, PairRule):
            rare |= rule.surprise(cells) > 0
        elif isinstance(rule, RarityRule):
            rare |= rule.counts[cells.bins(rule.column)] == 1
    return cells.hashes[rare] if rare.any() else np.empty(0, dtype=np.int64)


def _decimals(rows: Floats) -> Ints:
    """Return the fewest decimals that nearly all of each column's numbers have, or -1.

    Zeros say nothing of that, and may be nearly all of a column.
    """
    is_counted = (np.abs(rows) < 1e15) & (rows != 0)
    rows, allowed = np.where(is_counted, rows, 0), np.count_nonzero(is_counted, axis=0) // 50
    found, errors = np.full(rows.shape[1], -1), 1e-12 * np.abs(rows)
    for decimals in range(_MAX_DECIMALS + 1):
        n_changed = np.count_nonzero(np.abs(rows.round(decimals) - rows) > errors, axis=0)
        found[(found < 0) & (n_changed <= allowed)] = decimals
        if found.min() >= 0:
            break
    return found
