"""Relations that hold for one category alone, as two amounts agree only in the home currency."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.detectors.expectations.cells import ScaledCells
from rarebird.detectors.expectations.regression import UNFITTED_LEVERAGE, robust_spread
from rarebird.detectors.expectations.relation import Formula, RelationRule, ResidualScale

# One vendor among many whose totals are all wrong is a finding, so a category must fill its column.
_LEAST_SHARE = 0.9
# Outside it, so many rows and this share break the relation, and this many times as often.
_LEAST_BROKEN, _BROKEN_SHARE, _BROKEN_RATIO = 4, 0.3, 30


class Scope(NamedTuple):
    """Other columns predict `column` only in rows where the column `category` has this `code`.

    In the other rows it may be `in_other_units`, and then its own range says nothing either.
    """

    column: int
    category: int
    code: int
    in_other_units: bool = False

    def excludes(self, values: Floats) -> Bools:
        """Mark the rows outside it, given (column, row). A blank category excuses nothing."""
        return np.asarray(np.abs(values[self.category] - self.code) > 0)

    def is_within(self, n_columns: int) -> bool:
        return 0 <= self.column < n_columns and 0 <= self.category < n_columns


def find_scopes(
    cells: ScaledCells, relations: Sequence[RelationRule], counts: dict[int, Ints]
) -> Iterator[Scope]:
    """`counts` has those of each column of categories."""
    usual = {
        at: int(own.argmax())
        for at, own in counts.items()
        if _LEAST_SHARE * own.sum() <= own.max() <= own.sum() - _LEAST_BROKEN
    }
    for rule in relations if usual else ():
        is_broken = _breaks(rule.formula, cells)
        for category, code in usual.items():
            scope = Scope(rule.column, category, code)
            is_outside = scope.excludes(cells.values)
            outside = (is_broken | _is_unfitted(rule.formula, category, cells))[is_outside]
            inside = is_broken[~is_outside]
            if outside.sum() >= _LEAST_BROKEN and outside.mean() >= max(
                _BROKEN_SHARE, _BROKEN_RATIO * inside.mean()
            ):
                pair = [at for at in (rule.column, rule.context[0]) if at not in counts]
                foreign = _in_other_units(pair, is_outside, cells)
                yield from (Scope(at, category, code, at == foreign) for at in pair)


def _in_other_units(pair: list[int], is_outside: Bools, cells: ScaledCells) -> int | None:
    """Of two columns that are equal inside a scope, choose the one that goes further outside it."""
    scaling = cells.scales.scaling
    values = cells.values[pair] * scaling.spread[pair, None] + scaling.centre[pair, None]
    if len(pair) < 2 or np.isclose(*values[:, ~is_outside]).mean() < _LEAST_SHARE:
        return None
    return pair[int(np.nan_to_num(np.abs(values[:, is_outside])).max(axis=1).argmax())]


def _is_unfitted(formula: Formula, category: int, cells: ScaledCells) -> Bools:
    """Mark the rows whose category was too far from the others for the fit to give it weight."""
    marks = np.zeros(cells.n_rows, dtype=np.bool_)
    for effect in formula.effects:
        if formula.terms and effect.columns == (category,):
            marks |= effect.leverages[cells.bins(category)] > UNFITTED_LEVERAGE
    return marks


def _breaks(formula: Formula, cells: ScaledCells) -> Bools:
    """Judge by the table's usual error: a rule's own spreads stretch to suit these very rows."""
    predictions = formula.predict(cells)[0]
    errors = np.abs(cells.numbers(formula.column, formula.logged) - predictions)
    spread = ResidualScale((), np.array([robust_spread(errors[~np.isnan(errors)])]))
    cutoff = cells.scales.constants.biweight_cutoff
    return np.asarray(errors > cutoff * formula.row_spreads(cells, spread, predictions))
