"""Many rows whose values another column fixes are a kind of row, and no rule is held against it."""

from collections.abc import Iterable

import numpy as np

from rarebird.compute.hashing import row_hashes
from rarebird.core.arrays import Floats, Ints
from rarebird.detectors.expectations.cells import ScaledCells
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.single import RangeRule

_LEAST_ROWS = 20
# A group has so many rows with one value, and this share of all that have its inputs.
_LEAST_GROUP, _AGREED = 3, 0.25
_PLAIN_INPUTS, _FINER = 2, 5
# About the surprise at which a rule flags a row.
_BROKEN = 12.0
# About that of a cell which a reason would name.
_STRAINED = 5.0
# A category fixes a number if it leaves this share of the variance unexplained, or less.
_UNEXPLAINED = 0.05
# A month is this share of a year, and a little less.
_NEAR_A_TURN = 0.1


def misses_a_kind(rule: RelationRule, cells: ScaledCells) -> bool:
    """Tell whether a curve mostly fails at one set of inputs, where many rows agree."""
    if _misses_groups(rule, cells):
        return True
    is_broken = rule.surprise(cells) > _BROKEN
    if is_broken.sum() < _LEAST_ROWS or cells.scales.n_categories[list(rule.inputs)].all():
        return False
    inputs = row_hashes(np.ascontiguousarray(cells.values[list(rule.inputs)].T))
    broken, counts = np.unique(inputs[is_broken], return_counts=True)
    is_own = inputs == broken[counts.argmax()]
    if 2 * counts.max() <= max(counts.sum(), is_own.sum()):
        return False
    return bool(_copies(cells.values[[rule.column]][:, is_own & is_broken]).max() >= _LEAST_ROWS)


def wraps_round(rule: RelationRule, cells: ScaledCells) -> bool:
    """Tell whether a relation mostly fails by the whole range, as for week 52 in January."""
    is_broken, values = rule.surprise(cells) > _BROKEN, cells.values[rule.column]
    if not is_broken.any():
        return False
    low, high = np.nanquantile(values, [0.01, 0.99])
    gaps = np.abs(values - rule.expected(cells))[is_broken]
    return bool(np.mean(np.abs(gaps - (high - low)) < _NEAR_A_TURN * (high - low)) > 0.5)


def _misses_groups(rule: RelationRule, cells: ScaledCells) -> bool:
    """Tell whether a relation is between facts of whole groups, and mostly fails for some of them.

    A school's figures stand in each pupil's row. They are one observation, and far too few such
    to make a rule of.
    """
    # A plain sum or product is a law, however often its inputs repeat.
    is_plain = not rule.formula.effects and len(rule.context) <= _PLAIN_INPUTS
    # Rows that agree hold one value, which most of a measurement's don't.
    if is_plain or np.mean(_copies(cells.values[[rule.column]]) >= _LEAST_GROUP) <= 0.5:
        return False
    surprises = rule.surprise(cells)
    if np.count_nonzero(surprises > _STRAINED) < _LEAST_GROUP:
        return False
    # A day's rate among a month's figures would part each group into days.
    sizes = {at: len(np.unique(cells.values[at])) for at in (*rule.context, rule.column)}
    coarse = tuple(at for at in rule.context if sizes[at] <= _FINER * sizes[rule.column])
    for keys in filter(None, {rule.context, coarse}):
        inputs, both = (_copies(cells.values[list(each)]) for each in (keys, (*keys, rule.column)))
        is_agreed = (both >= _LEAST_GROUP) & (both >= _AGREED * inputs)
        failures = (is_agreed[surprises > least] for least in (_STRAINED, _BROKEN))
        if is_agreed.mean() > 0.5 and any(2 * each.sum() > len(each) for each in failures):
            return True
    return False


def _copies(columns: Floats) -> Ints:
    hashes = row_hashes(np.ascontiguousarray(columns.T))
    _, places, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.asarray(counts[places])


def has_a_far_kind(rule: RangeRule, cells: ScaledCells, categories: Iterable[int]) -> bool:
    """Tell whether most far values are one group's, in a column that fixes the other rows' too."""
    values, is_far = cells.values[rule.column], rule.surprise(cells) > _BROKEN
    if is_far.sum() < _LEAST_ROWS:
        return False
    is_known = ~np.isnan(values)
    for category in categories:
        codes = cells.bins(category)
        is_own = is_known & (codes == np.bincount(codes[is_far]).argmax())
        if (is_own & is_far).sum() < max(_LEAST_ROWS, is_far.sum() / 2, is_own.sum() / 2):
            continue
        groups, rest = (part[is_known & ~is_own & ~is_far] for part in (codes, values))
        sizes = np.bincount(groups)
        errors = rest - (np.bincount(groups, rest) / np.maximum(sizes, 1))[groups]
        freedom = len(rest) - np.count_nonzero(sizes)
        if freedom > 0 and errors @ errors / freedom < _UNEXPLAINED * rest.var():
            return True
    return False
