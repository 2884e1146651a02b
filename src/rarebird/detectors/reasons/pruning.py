"""Keeping, of the repairs that lower a row's score, those that make sense as reasons."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.detectors.expectations import Expectations, Rule
from rarebird.detectors.expectations.pairs import PairRule
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.single import RangeRule, RarityRule
from rarebird.detectors.reasons.repair import Repair

MAX_CLAUSES = 3
_RARE_SHARE, _MANY_SINGLES = 0.02, 10
_LEAST_SURPRISE, _PLAINLY_ODD = 4.0, 10.0
_WILD_WIDTHS = 10
# A relation adds little if a number has this share of its surprise in any row.
_AS_ODD = 0.8
_IDLE_SHARE = 0.25
# A category that has so many rows says less of a row than an extreme number does.
_MANY_ROWS = 10


def is_rare(count: int, counts: Ints) -> bool:
    """Tell whether a value with this count is worth a word. Where many are as rare, none is."""
    rarer = counts[(counts > 0) & (counts <= max(count, 1))]
    is_one_of_many = count > 0 and np.count_nonzero(rarer == 1) >= _MANY_SINGLES
    return bool(rarer.sum() <= _RARE_SHARE * counts.sum() + 1 and not is_one_of_many)


def is_wild(value: float, expected: float, low: float, high: float) -> bool:
    """Tell whether a number is far beyond the usual range, in a row that gives no cause for it."""
    is_far = max(low - value, value - high) > _WILD_WIDTHS * (high - low)
    return bool(is_far and low <= expected <= high)


def says_little(value: float, expected: float, middle: float) -> bool:
    """Tell whether a row expects about what any row would, beside how far off its number is."""
    return bool(abs(expected - middle) < _IDLE_SHARE * abs(value - middle))


class RepairPruner:
    def __init__(self, matrix: Floats, expectations: Expectations) -> None:
        self.matrix, self.expectations, self.cells = (
            matrix,
            expectations,
            expectations.cells(matrix),
        )
        self._surprises = {
            id(rule): expectations.surprise(rule, self.cells) for rule in expectations.rules
        }
        self._is_odd = {id(rule): self._odd_cells(rule) for rule in expectations.rules}
        self._expected: dict[int, Floats] = {}

    @property
    def has_odd_cell(self) -> Bools:
        """Mark the rows of which some repair may be kept."""
        return np.asarray(np.any(list(self._is_odd.values()), axis=0))

    def pruned(self, repairs: Iterable[Repair]) -> list[Repair]:
        """Keep one repair for each fault, and none of a cell that is ordinary."""
        faults = defaultdict[int, list[list[Repair]]](list)
        for repair in repairs:
            context, own = list(repair.rule.context), faults[repair.row]
            cells = repair.cells[context]
            if own and not np.array_equal(cells, self.matrix[repair.row, context], True):
                own[-1].append(repair)
            else:
                own.append([repair])
        return [repair for own in faults.values() for repair in self._causes(own)[:MAX_CLAUSES]]

    def _odd_cells(self, rule: Rule) -> Bools:
        values, surprises = self.matrix[:, rule.column], self._surprises[id(rule)]
        is_blank = np.isnan(values)
        if isinstance(rule, RangeRule):
            low, _, high = self.expectations.as_written(rule.column, np.array(rule.usual))
            is_odd = (values < low) | (values > high) | (surprises > _PLAINLY_ODD)
        elif isinstance(rule, RarityRule):
            counts = rule.counts[np.where(is_blank, 0, values).astype(np.int64)].tolist()
            rare = {count for count in set(counts) if is_rare(count, rule.counts)}
            is_odd = np.array([count in rare for count in counts])
        else:
            is_odd = surprises > _LEAST_SURPRISE
        if isinstance(rule, PairRule) and is_odd.any():
            # Two values that many rows have together are no reason, however many were expected.
            own, other = (self.cells.bins(at) for at in (rule.column, rule.partner))
            table = np.pad(rule.counts, (0, 1))
            most = np.maximum(_RARE_SHARE * table.sum(axis=0), _MANY_ROWS)
            is_odd &= table[own, other] <= most[other]
        return np.where(is_blank, surprises > 0, is_odd)

    def _causes(self, faults: list[list[Repair]]) -> list[Repair]:
        """Each of a row's `faults` is a repair, and those of the cells that had to follow it."""
        kept, changed = [], set[int]()
        for fault in faults:
            cause = self._plainest(self._cause(fault))
            rule, row = cause.rule, cause.row
            best = self.expectations.by_column[rule.column][1:2]
            follows = any(
                changed.intersection(each.context)
                and self._surprises[id(each)][row] < _LEAST_SURPRISE
                for each in best
            )
            if not follows and self._is_odd[id(rule)][row]:
                cells = self.matrix[row].copy()
                cells[rule.column] = (
                    self._possible(rule)[row] if rule.context else cause.cells[rule.column]
                )
                kept.append(cause._replace(cells=cells, gain=sum(each.gain for each in fault)))
            changed.update(each.rule.column for each in fault)
        if all(map(self._is_merely_uncommon, kept)):
            return self._oddest(faults[0][0]) or kept
        return kept

    def _is_merely_uncommon(self, repair: Repair) -> bool:
        rule, code = repair.rule, self.matrix[repair.row, repair.rule.column]
        return isinstance(rule, RarityRule) and code >= 0 and rule.counts[int(code)] >= _MANY_ROWS

    def _plainest(self, repair: Repair) -> Repair:
        """A number that is wrong for any row needs no other cell to show it.

        Nor is an extreme one put down to a lesser relation, where its best one bears it out.
        """
        rule, *given = self.expectations.by_column[repair.rule.column]
        if not isinstance(rule, RangeRule):
            return repair
        low, middle, high = self.expectations.as_written(rule.column, np.array(rule.usual))
        value, expected = self.matrix[repair.row, rule.column], repair.cells[rule.column]
        alone, broken = (self._surprises[id(each)][repair.row] for each in (rule, repair.rule))
        is_plain = is_wild(value, expected, low, high)
        is_odd = alone > _LEAST_SURPRISE and self._is_odd[id(rule)][repair.row]
        if is_odd and isinstance(repair.rule, RelationRule):
            # A sum or a product is worth quoting more often than a group is.
            signs = says_little(value, expected, middle), alone > _AS_ODD * broken
            is_plain |= all(signs) if repair.rule.formula.terms else any(signs)
        if given and isinstance(given[0], RelationRule) and not low <= value <= high:
            best = self._surprises[id(given[0])][repair.row]
            is_plain |= best < _LEAST_SURPRISE and alone > max(_LEAST_SURPRISE, broken / 2)
        return repair._replace(rule=rule) if is_plain else repair

    def _oddest(self, repair: Repair) -> list[Repair]:
        """Where no repair makes sense, name the row's most extreme number, if it has one."""
        row, cells = repair.row, self.matrix[repair.row].copy()
        odd = [
            rule
            for rule in self.expectations.marginal
            if isinstance(rule, RangeRule)
            and self._surprises[id(rule)][row] > _LEAST_SURPRISE
            and self._is_odd[id(rule)][row]
        ]
        if not odd:
            return []
        rule = max(odd, key=lambda rule: round(self._surprises[id(rule)][row], 6))
        cells[rule.column] = self._possible(rule)[row]
        return [repair._replace(rule=rule, cells=cells)]

    def _cause(self, fault: list[Repair]) -> Repair:
        """Of cells that agree with each other, blame the first that is about as odd as any."""
        row, columns = fault[0].row, {repair.rule.column for repair in fault}
        if len(fault) == 1:
            return fault[0]
        options = [
            (float(self._surprises[id(rule)][row]), repair._replace(rule=rule))
            for repair in sorted(fault, key=lambda repair: repair.rule.column)
            for rule in self.expectations.by_column[repair.rule.column]
            if columns.isdisjoint(rule.context) and self._surprises[id(rule)][row] > _LEAST_SURPRISE
        ]
        least = min(max((surprise for surprise, _ in options), default=0) / 2, _PLAINLY_ODD)
        return next((repair for surprise, repair in options if surprise >= least), fault[0])

    def _possible(self, rule: Rule) -> Floats:
        """Return what is expected of each row, if that is a possible value."""
        if id(rule) not in self._expected:
            expectations = self.expectations
            expected = expectations.as_written(rule.column, rule.expected(self.cells))
            if isinstance(rule, RelationRule):
                low, high = expectations.bounds[rule.column]
                expected = np.where((low <= expected) & (expected <= high), expected, np.nan)
            self._expected[id(rule)] = expected
        return self._expected[id(rule)]
