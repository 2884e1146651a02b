"""Forward selection, for each column of numbers, of the few other columns that predict it."""

from collections import defaultdict
from itertools import combinations_with_replacement

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.detectors.expectations.cells import EPSILON, ScaledCells
from rarebird.detectors.expectations.regression import Columns, fit_formula, robust_spread
from rarebird.detectors.expectations.relation import Formula, RelationRule, ResidualScale
from rarebird.detectors.expectations.screening import FEW_TERMS, Groupings, select_terms, winsorise
from rarebird.evaluation.tails import SurpriseCurve, outlier_budget

_MIN_ROWS = 20
_MAX_ROUNDS = 4
_MAX_GROUPS = 400
# A relation whose errors are this share of the column's spread is close to a definition.
_TIGHT = 0.1
# Products are tried among this many of the strongest columns.
_MAX_FACTORS = 4
# A relation that more than this share of the rows break is not treated as a rule.
_OUTLIER_SHARE = 0.02
# A column that is this often one value is best predicted by that value, which says nothing.
_MOSTLY_TIED = 0.7
_LEAST_SCALE = 0.3
# A group's own spread counts in full once it has many more rows than this.
_SPREAD_PRIOR = 8

# A formula, the spread of its errors, and its cost.
_Candidate = tuple[Formula, ResidualScale, float]


class RelationSearch:
    """Finds relations among `columns`, on the plain scale for sums and on logs for ratios."""

    def __init__(self, cells: ScaledCells, columns: list[int], calibration: ScaledCells) -> None:
        """Fit formulas to `cells`, and the tails of their errors to `calibration`."""
        self.cells = cells
        self.calibration = calibration
        self.numeric = [at for at in columns if at in cells.scales.axes]
        self.any_groups = Groupings(cells, [(at,) for at in columns])
        discrete: list[Columns] = [(at,) for at in columns if cells.scales.is_discrete(at)]
        self.discrete_groups = Groupings(cells, discrete)
        self.winsorised: dict[bool, Floats] = {}
        self.usable: dict[bool, Bools] = {}
        self.covariances: dict[bool, Floats] = {}
        for logged in (False, True) if self.numeric else ():
            numbers = np.array([cells.numbers(at, logged) for at in self.numeric])
            self.winsorised[logged], self.usable[logged] = winsorise(numbers)
            self.covariances[logged] = self.winsorised[logged] @ self.winsorised[logged].T

    def relations(self, column: int) -> list[RelationRule]:
        """Return the column's best relation, and looser ones that do without what may mask a fault.

        An amount that is wrong for its group still agrees with the tax worked out from it.
        """
        scales = self.cells.scales
        values = self.cells.values[column]
        known = np.count_nonzero(~np.isnan(values))
        tied = np.count_nonzero(np.abs(values) < EPSILON) > _MOSTLY_TIED * known
        if tied or known < _MIN_ROWS or scales.n_bins(column) <= 2:
            return []
        best = self._best(column, set())
        if best is None or all(map(scales.is_discrete, best.context)):
            return [best] if best else []
        continuous = {at for at in self.numeric if not scales.is_discrete(at)}
        found = [best, self._best(column, continuous)]
        line = self.winsorised[best.formula.logged][self.numeric.index(column)]
        if np.median(best.spread.sizes) < _TIGHT * line.std():
            found.append(self._best(column, {next(at for at in best.context if at in continuous)}))
        distinct: dict[frozenset[int], RelationRule] = {}
        for relation in filter(None, found):
            distinct.setdefault(frozenset(relation.context), relation)
        return list(distinct.values())

    def _best(self, column: int, banned: set[int]) -> RelationRule | None:
        banned = banned | {column}
        scales = (False, True) if self.cells.scales.has_log(column) else (False,)
        found = [made for logged in scales if (made := self._grow(column, logged, banned))]
        if not found:
            return None
        formula, spread, _ = min(found, key=lambda candidate: candidate[2])
        errors = formula.errors(self.calibration, spread)
        ordered = np.sort(errors[~np.isnan(errors)])
        (curve,) = SurpriseCurve.two_sided([ordered], _OUTLIER_SHARE, [_LEAST_SCALE])
        return RelationRule(formula, spread, curve, self._context(formula))

    def _grow(self, column: int, logged: bool, banned: set[int]) -> _Candidate | None:
        """Add terms and groups for as long as they explain the errors that are left."""
        place = self.numeric.index(column)
        # Codes and counts serve as groups when no other number is allowed.
        allowed = [at for at in self.numeric if at not in banned]
        only_groups = all(map(self.cells.scales.is_discrete, allowed)) and len(banned) > 1
        groupings = self.discrete_groups if only_groups else self.any_groups
        places = [at for at, other in enumerate(self.numeric) if only_groups or other in banned]
        chosen = select_terms(self.covariances[logged], place, self.cells.n_rows, banned=places)
        terms: list[Columns] = [(self.numeric[at],) for at in chosen]
        groups: list[Columns] = []
        errors, formula = self.cells.numbers(column, logged), None
        for round_ in range(_MAX_ROUNDS + 1):
            if terms or groups:
                rows = self._usable_rows({column}.union(*terms), logged, groups)
                if np.count_nonzero(rows) < _MIN_ROWS + 2 * len(terms):
                    break
                formula = fit_formula(self.cells, column, logged, terms, groups, rows)
                errors = self.cells.numbers(column, logged) - formula.predict(self.cells)[0]
            if round_ == _MAX_ROUNDS:
                break
            clipped = _clipped(errors)
            group_gain, group = self._next_group(clipped, banned, groupings, groups)
            term_gain, term = (0, ()) if only_groups else self._next_term(clipped, formula, places)
            if not group_gain and not term_gain:
                break
            # A term is simpler than a table, and can be exact.
            if term_gain > group_gain / 2:
                terms.append(term)
            else:
                groups.append(group)
        return self._candidate(formula, errors, groupings, banned) if formula else None

    def _usable_rows(self, numbers: set[int], logged: bool, groups: list[Columns]) -> Bools:
        places = [self.numeric.index(at) for at in numbers]
        rows = np.asarray(self.usable[logged][places].all(axis=0))
        for at in set().union(*groups):
            rows &= ~self.cells.unknown(at)
        return rows

    def _next_group(
        self, errors: Floats, banned: set[int], groupings: Groupings, groups: list[Columns]
    ) -> tuple[float, Columns]:
        used = sum(np.count_nonzero(np.bincount(self.cells.groups(group))) for group in groups)
        options = [groupings, *(groupings.crossed(group) for group in groups[:1])]
        room = _MAX_GROUPS - int(used)
        return max(option.best(errors, banned, groups, room) for option in options)

    def _next_term(
        self, errors: Floats, formula: Formula | None, banned: list[int]
    ) -> tuple[float, Columns]:
        """Find a column, or a product of two in the formula, that goes with the errors."""
        if formula is None or len(formula.terms) > FEW_TERMS:
            return 0.0, ()
        winsorised = self.winsorised[formula.logged]
        present = [term.columns for term in formula.terms]
        factors = [columns[0] for columns in present[:_MAX_FACTORS] if len(columns) == 1]
        pairs = [] if formula.logged else list(combinations_with_replacement(factors, 2))
        line_of = dict(zip(self.numeric, winsorised, strict=True))
        products = [line_of[a] * line_of[b] for a, b in pairs]
        options: list[Columns] = [*((at,) for at in self.numeric), *pairs]
        lines = np.vstack([winsorised, *(line - line.mean() for line in products), errors])
        given = [options.index(columns) for columns in present if columns in options]
        # Only the lines of the covariance matrix that the selection reads are worked out.
        covariance = np.diag(np.einsum("ij,ij->i", lines, lines))
        covariance[[*given, -1]] = lines[[*given, -1]] @ lines.T
        covariance[:, [*given, -1]] = covariance[[*given, -1]].T
        best = select_terms(covariance, -1, self.cells.n_rows, given=given, banned=banned, most=1)
        if not best:
            return 0.0, ()
        basis = lines[given + best]
        explained = np.linalg.lstsq(basis @ basis.T, basis @ errors)[0] @ (basis @ errors)
        return float(explained / (errors @ errors)), options[best[0]]

    def _candidate(
        self, formula: Formula, errors: Floats, groupings: Groupings, banned: set[int]
    ) -> _Candidate:
        """Add a spread, and a cost by which scales compare: minus a Student-t log likelihood."""
        known = ~np.isnan(errors)
        numbers = self.cells.numbers(formula.column, formula.logged)
        spread = self._spread(errors, groupings, banned)
        spreads = formula.row_spreads(self.cells, spread, numbers - errors)[known]
        costs = np.log(spreads) + 2.5 * np.log1p((errors[known] / spreads) ** 2 / 3)
        if formula.logged:
            floor = self.cells.scales.axes[formula.column].floor
            costs += np.maximum(numbers[known], np.log(floor))
        return formula, spread, float(costs.mean())

    def _spread(self, errors: Floats, groupings: Groupings, banned: set[int]) -> ResidualScale:
        known = ~np.isnan(errors)
        sizes = np.abs(errors[known])
        worst_usual = np.sort(sizes)[-1 - outlier_budget(len(sizes), _OUTLIER_SHARE)]
        cutoff = self.cells.scales.constants.biweight_cutoff
        overall = max(robust_spread(sizes), float(worst_usual) / cutoff)
        log_sizes = _clipped(np.log(np.abs(errors) + overall / 2))
        _, columns = groupings.best(log_sizes, banned, [], 1_000)
        if not columns:
            return ResidualScale((), np.array([overall]))
        codes, length = self.cells.groups(columns)[known], self.cells.scales.n_bins(columns[0]) + 1
        counts, spreads = np.bincount(codes, minlength=length), np.full(length, overall)
        for _ in range(4):
            # The mean size of normal errors is 0.8 of their standard deviation.
            totals = np.bincount(codes, np.minimum(sizes, 3 * spreads[codes]), length) / 0.8
            spreads = (totals + _SPREAD_PRIOR * overall) / (counts + _SPREAD_PRIOR)
        # Little is known about a small group, or about rows whose group is blank.
        unsure = (counts < _SPREAD_PRIOR) | (np.arange(length) == length - 1)
        return ResidualScale(columns, np.where(unsure, spreads.max(), spreads).clip(overall / 10))

    def _context(self, formula: Formula) -> Columns:
        """List the columns that move the prediction most, leaving out those that barely do."""
        influence: dict[int, float] = defaultdict(float)
        cells, logged = self.cells, formula.logged
        parts = [(t.columns, t.slope * cells.product(t.columns, logged)) for t in formula.terms]
        parts += [(e.columns, e.offsets[cells.groups(e.columns)]) for e in formula.effects]
        for columns, values in parts:
            for column in columns:
                influence[column] += float(np.abs(_clipped(values[:500], 20)).mean())
        ranked = sorted(influence, key=influence.__getitem__, reverse=True)
        return tuple(at for at in ranked if influence[at] >= influence[ranked[0]] / 50)


def _clipped(errors: Floats, spreads: float = 3) -> Floats:
    """Centre errors and winsorise them at so many robust `spreads`. Blanks become zero."""
    known, clipped = ~np.isnan(errors), np.zeros(len(errors))
    if known.any():
        values = errors[known]
        values -= np.partition(values, len(values) // 2)[len(values) // 2]
        limit = spreads * robust_spread(values)
        np.clip(values, -limit, limit, out=values)
        clipped[known] = values - values.mean()
    return clipped
