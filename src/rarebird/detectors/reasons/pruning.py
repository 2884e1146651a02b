"""Keeping, of the repairs that lower a row's score, those that its owner would accept as reasons."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.detectors.expectations import Expectations, Rule
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.single import RangeRule, RarityRule
from rarebird.detectors.reasons.repair import Repair

MAX_CLAUSES = 3
_RARE_SHARE = 0.02
_LEAST_SURPRISE = 4.0
# A relation whose errors are this share of its column's spread may expect a value never yet seen.
_TIGHT = 0.05


def pruned(repairs: list[Repair], matrix: Floats, expectations: Expectations) -> list[Repair]:
    """Drop the repairs of cells that are ordinary, or that only follow from an earlier one."""
    if expectations.bounds is None:
        return repairs
    cells, surprises = expectations.cells(matrix), {}
    kept: dict[int, list[Repair]] = {}
    for repair in repairs:
        rule, row, values = repair.rule, repair.row, matrix[repair.row]
        if id(rule) not in surprises:
            surprises[id(rule)] = expectations.surprise(rule, cells)
        context = list(rule.context)
        if (repair.cells[context] != values[context]).any():
            continue
        if isinstance(rule, RelationRule) and np.median(rule.spread.sizes) > _TIGHT:
            repair.cells[rule.column] = repair.cells[rule.column].clip(*expectations.bounds[rule.column])
        is_odd = _is_odd(rule, values[rule.column], surprises[id(rule)][row], expectations)
        if is_odd and len(kept.setdefault(row, [])) < MAX_CLAUSES:
            kept[row].append(repair)
    return [repair for own in kept.values() for repair in own]


def _is_odd(rule: Rule, value: float, surprise: float, expectations: Expectations) -> bool:
    if np.isnan(value):
        return bool(surprise > 0)
    if isinstance(rule, RangeRule):
        low, _, high = expectations.as_written(rule.column, np.array(rule.usual))
        return not low <= value <= high
    if isinstance(rule, RarityRule):
        count = rule.counts[int(value)]
        # Where most values are rare, none is worth a word.
        rarer = rule.counts[rule.counts <= max(count, 1)].sum()
        return bool(rarer <= max(_RARE_SHARE * rule.counts.sum(), 1))
    return bool(surprise > _LEAST_SURPRISE)
