"""Choosing, for each column of numbers, the few other columns that predict it."""

from collections import defaultdict
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.detectors.expectations.cells import Cells
from rarebird.detectors.expectations.regression import Columns, fit_formula, robust_spread
from rarebird.detectors.expectations.relation import Formula, Relation, Spread, product
from rarebird.detectors.expectations.screening import Groupings, select_terms, tamed
from rarebird.evaluation.tails import Curve

_MIN_ROWS = 20
_MAX_ROUNDS = 4
_MAX_GROUPS = 400
# Products are tried among this many of the strongest columns.
_MAX_FACTORS = 4
_APART_SHARE = 0.05
_LEAST_SCALE = 0.3
# A group's own spread counts in full once it has many more rows than this.
_SPREAD_PRIOR = 8


class _Candidate(NamedTuple):
    formula: Formula
    spread: Spread
    cost: float


class RelationSearch:
    """Finds relations among `columns`, on the plain scale for sums and on logs for ratios."""

    def __init__(self, cells: Cells, columns: list[int]) -> None:
        self.cells = cells
        self.numeric = [at for at in columns if at in cells.layout.axes]
        self.any_groups = Groupings.of(cells, [(at,) for at in columns])
        discrete = [(at,) for at in columns if cells.layout.is_discrete(at)]
        self.discrete_groups = Groupings.of(cells, discrete)
        self.tame: dict[bool, Floats] = {}
        self.usable: dict[bool, Bools] = {}
        self.covariances: dict[bool, Floats] = {}
        for logged in (False, True) if self.numeric else ():
            numbers = np.array([cells.numbers(at, logged) for at in self.numeric])
            self.tame[logged], self.usable[logged] = tamed(numbers)
            self.covariances[logged] = self.tame[logged] @ self.tame[logged].T

    def relations(self, column: int) -> list[Relation]:
        """Return the column's best relation, and one from its groups alone if that differs.

        An amount that is wrong for its group still agrees with the tax worked out from it.
        """
        layout = self.cells.layout
        if layout.n_bins(column) <= 2 and layout.is_discrete(column):
            return []
        best = self._best(column, only_groups=False)
        if best is None or all(map(layout.is_discrete, best.context)):
            return [best] if best else []
        return [best, *filter(None, [self._best(column, only_groups=True)])]

    def _best(self, column: int, *, only_groups: bool) -> Relation | None:
        scales = (False, True) if self.cells.layout.has_log(column) else (False,)
        found = [self._grow(column, logged, only_groups) for logged in scales]
        if not any(found):
            return None
        formula, spread, _ = min(filter(None, found), key=lambda candidate: candidate.cost)
        errors = formula.errors(self.cells, spread)
        errors = errors[~np.isnan(errors)]
        curve = Curve.two_sided(errors, apart_share=_APART_SHARE, least_scale=_LEAST_SCALE)
        return Relation(formula, spread, curve, self._context(formula))

    def _grow(self, column: int, logged: bool, only_groups: bool) -> _Candidate | None:
        """Add terms and groups for as long as they explain the errors that are left."""
        place = self.numeric.index(column)
        groupings = self.discrete_groups if only_groups else self.any_groups
        chosen = [] if only_groups else select_terms(self.covariances[logged], place, self._n_rows)
        terms: list[Columns] = [(self.numeric[at],) for at in chosen]
        groups: list[Columns] = []
        errors, formula = self.tame[logged][place], None
        for round_ in range(_MAX_ROUNDS + 1):
            if terms or groups:
                rows = self._rows(column, logged, terms, groups)
                if np.count_nonzero(rows) < _MIN_ROWS + 2 * len(terms):
                    break
                formula = fit_formula(self.cells, column, logged, terms, groups, rows)
                errors = self.cells.numbers(column, logged) - formula.predict(self.cells)[0]
            if round_ == _MAX_ROUNDS:
                break
            clipped = _clipped(errors)
            group_gain, group = self._next_group(clipped, column, groupings, groups)
            term_gain, term = (0, ()) if only_groups else self._next_term(clipped, formula)
            if not group_gain and not term_gain:
                break
            # A term is simpler than a table, and can be exact.
            (terms.append(term) if term_gain > group_gain / 2 else groups.append(group))
        return self._priced(formula, errors, groupings) if formula else None

    @property
    def _n_rows(self) -> int:
        return self.cells.n_rows

    def _rows(
        self, column: int, logged: bool, terms: list[Columns], groups: list[Columns]
    ) -> Bools:
        places = [self.numeric.index(at) for at in {column}.union(*terms)]
        rows: Bools = self.usable[logged][places].all(axis=0)
        for at in set().union(*groups):
            rows &= ~self.cells.unknown(at)
        return rows

    def _next_group(
        self, errors: Floats, column: int, groupings: Groupings, groups: list[Columns]
    ) -> tuple[float, Columns]:
        used = sum(np.count_nonzero(np.bincount(self.cells.groups(group))) for group in groups)
        options = [groupings, *(groupings.crossed(group) for group in groups[:1])]
        return max(option.best(errors, column, groups, _MAX_GROUPS - used) for option in options)

    def _next_term(self, errors: Floats, formula: Formula | None) -> tuple[float, Columns]:
        """Find a column, or a product of two in the formula, that goes with the errors."""
        if formula is None:
            return 0.0, ()
        tame, present = self.tame[formula.logged], [term.columns for term in formula.terms]
        factors = [columns[0] for columns in present[:_MAX_FACTORS] if len(columns) == 1]
        pairs = [] if formula.logged else list(combinations_with_replacement(factors, 2))
        products = [tame[self.numeric.index(a)] * tame[self.numeric.index(b)] for a, b in pairs]
        options: list[Columns] = [*((at,) for at in self.numeric), *pairs]
        lines = np.vstack([tame, *(line - line.mean() for line in products), errors])
        given = [options.index(columns) for columns in present if columns in options]
        # Only the lines of the covariance matrix that the selection reads are worked out.
        covariance = np.diag(np.einsum("ij,ij->i", lines, lines))
        covariance[[*given, -1]] = lines[[*given, -1]] @ lines.T
        covariance[:, [*given, -1]] = covariance[[*given, -1]].T
        banned = [self.numeric.index(formula.column)]
        for at in select_terms(covariance, -1, self._n_rows, given=given, banned=banned, most=1):
            basis = lines[[*given, at]]
            explained = np.linalg.lstsq(basis @ basis.T, basis @ errors)[0] @ (basis @ errors)
            return float(explained / (errors @ errors)), options[at]
        return 0.0, ()

    def _priced(self, formula: Formula, errors: Floats, groupings: Groupings) -> _Candidate:
        """Add a spread, and a cost by which scales compare: minus a robust log likelihood."""
        known = ~np.isnan(errors)
        spread = self._spread(formula.column, errors, groupings)
        spreads = formula.row_spreads(self.cells, spread)[known]
        costs = np.log(spreads) + 2.5 * np.log1p((errors[known] / spreads) ** 2 / 3)
        if formula.logged:
            logs = self.cells.numbers(formula.column, True)[known]
            costs += np.maximum(logs, np.log(self.cells.layout.axes[formula.column].floor))
        return _Candidate(formula, spread, float(costs.mean()))

    def _spread(self, column: int, errors: Floats, groupings: Groupings) -> Spread:
        known = ~np.isnan(errors)
        sizes = np.abs(errors[known])
        overall = robust_spread(sizes)
        _, columns = groupings.best(
            _clipped(np.log(np.abs(errors) + overall / 2)), column, [], 1_000
        )
        if not columns:
            return Spread((), np.array([overall]))
        codes, length = self.cells.groups(columns)[known], self.cells.layout.n_bins(columns[0]) + 1
        counts, spreads = np.bincount(codes, minlength=length), np.full(length, overall)
        for _ in range(4):
            # The mean size of normal errors is 0.8 of their standard deviation.
            totals = np.bincount(codes, np.minimum(sizes, 3 * spreads[codes]), length) / 0.8
            spreads = (totals + _SPREAD_PRIOR * overall) / (counts + _SPREAD_PRIOR)
        # Little is known about a small group, or about rows whose group is blank.
        unsure = (counts < _SPREAD_PRIOR) | (np.arange(length) == length - 1)
        return Spread(columns, np.where(unsure, spreads.max(), spreads))

    def _context(self, formula: Formula) -> Columns:
        """List the columns that move the prediction most, leaving out those that barely do."""
        pulls: dict[int, float] = defaultdict(float)
        parts = [
            (t.columns, t.slope * product(self.cells, t.columns, formula.logged))
            for t in formula.terms
        ]
        parts += [(e.columns, e.offsets[self.cells.groups(e.columns)]) for e in formula.effects]
        for columns, values in parts:
            for column in columns:
                pulls[column] += float(np.abs(_clipped(values, 20)).mean())
        ranked = sorted(pulls, key=pulls.__getitem__, reverse=True)
        return tuple(at for at in ranked if pulls[at] >= pulls[ranked[0]] / 50)


def _clipped(errors: Floats, spreads: float = 3) -> Floats:
    """Centre errors and cut the wild ones down to size. Blanks become zero."""
    known = errors[~np.isnan(errors)]
    middle = np.partition(known, len(known) // 2)[len(known) // 2]
    limit = spreads * robust_spread(known - middle)
    clipped = np.clip(errors - middle, -limit, limit)
    clipped[np.isnan(clipped)] = 0
    return np.asarray(clipped - clipped.mean())
