"""A rule that predicts a number from other cells of its row, by robust linear regression."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.cached import cached
from rarebird.core.checks import require
from rarebird.core.kernels import entry
from rarebird.core.stored import stored
from rarebird.detectors.expectations.cells import ColumnScales, ScaledCells
from rarebird.evaluation.tails import SurpriseCurve

# The leverage of a group of which nothing is known. No row in it had a part in the fit.
UNSEEN_LEVERAGE = 1e50


class Term(NamedTuple):
    """A slope on one column, or on the product of two. `leverage` is per squared unit."""

    columns: tuple[int, ...]
    centre: float
    slope: float
    leverage: float


class GroupEffect(NamedTuple):
    """An offset for each group of rows, and the leverage of one row in it."""

    columns: tuple[int, ...]
    offsets: Floats
    leverages: Floats


class ResidualScale(NamedTuple):
    """The usual size of an error in each group. With no columns, all rows are one group."""

    columns: tuple[int, ...]
    sizes: Floats


@dataclass(frozen=True)
class Formula:
    """A sum of terms and effects; if `logged`, on the log of each column that has one."""

    column: int
    logged: bool
    intercept: float
    terms: tuple[Term, ...]
    effects: tuple[GroupEffect, ...]

    def predict(self, cells: ScaledCells) -> tuple[Floats, Floats]:
        """Return each row's prediction, NaN if a cell that it needs is blank, and its leverage."""
        predictions, leverages = np.full(cells.n_rows, self.intercept), np.zeros(cells.n_rows)
        columns, factors, numbers = self._packed_terms
        _add_terms(cells.lines(columns, self.logged), factors, numbers, predictions, leverages)
        for effect in self.effects:
            groups = cells.groups(effect.columns)
            predictions += effect.offsets[groups]
            leverages += effect.leverages[groups]
            for column in effect.columns:
                predictions[cells.unknown(column)] = np.nan
        return predictions, leverages

    def row_spreads(self, cells: ScaledCells, spread: ResidualScale, predictions: Floats) -> Floats:
        """Return the usual size of each row's error, which is never less than rounding gives."""
        axis, tuned = cells.scales.axes[self.column], cells.scales.constants
        steps = tuned.discrete_scale if axis.discrete else tuned.rounding_scale
        least: Floats | float = axis.step * steps
        if self.logged:
            least = least / np.maximum(axis.exp(predictions) - axis.origin, axis.floor)
        sizes = spread.sizes[cells.groups(spread.columns)] if spread.columns else spread.sizes
        return np.broadcast_to(np.maximum(sizes, least + tuned.min_scale), cells.n_rows)

    def errors(self, cells: ScaledCells, spread: ResidualScale) -> Floats:
        """Return studentised residuals, so that a training row's leverage cannot hide it."""
        predictions, leverages = self.predict(cells)
        errors = cells.numbers(self.column, self.logged) - predictions
        errors /= self.row_spreads(cells, spread, predictions)
        tuned = cells.scales.constants
        seen = cells.training_rows
        seen = seen[leverages[seen] < UNSEEN_LEVERAGE]
        fitted = seen[np.abs(errors[seen]) < tuned.biweight_cutoff]
        leverages[fitted] = -np.minimum(leverages[fitted], tuned.max_leverage)
        leverages += 1
        errors /= np.sqrt(leverages, out=leverages)
        return errors

    @cached
    def _packed_terms(self) -> tuple[set[int], Ints, Floats]:
        factors = np.array([(*term.columns, -1)[:2] for term in self.terms], dtype=np.int64)
        numbers = np.array([term[1:] for term in self.terms], dtype=np.float64)
        columns = {at for term in self.terms for at in term.columns}
        return columns, factors.reshape(-1, 2), numbers.reshape(-1, 3)


@entry
def _add_terms(
    lines: Floats, factors: Ints, numbers: Floats, predictions: Floats, leverages: Floats
) -> None:
    """A term has two `factors`, of which the second may be -1, and the `numbers` of a `Term`."""
    for term in range(len(factors)):
        first, second = lines[factors[term, 0]], lines[factors[term, 1]]
        is_product = factors[term, 1] >= 0
        centre, slope, leverage = numbers[term, 0], numbers[term, 1], numbers[term, 2]
        for row in range(len(predictions)):
            offset = (first[row] * second[row] if is_product else first[row]) - centre
            predictions[row] += slope * offset
            leverages[row] += offset * offset * leverage


@stored("relation")
@dataclass(frozen=True)
class RelationRule:
    """A formula, and how surprising its errors are. `context` is strongest first."""

    formula: Formula
    spread: ResidualScale
    curve: SurpriseCurve
    context: tuple[int, ...]

    @property
    def column(self) -> int:
        return self.formula.column

    @property
    def inputs(self) -> tuple[int, ...]:
        """The context, and any factor that is idle in most rows but decides in the rest."""
        factors = [at for term in self.formula.terms if term.columns[1:] for at in term.columns]
        return tuple(dict.fromkeys([*self.context, *factors]))

    def surprise(self, cells: ScaledCells) -> Floats:
        return self.curve(self.formula.errors(cells, self.spread))

    def expected(self, cells: ScaledCells) -> Floats:
        predictions = self.formula.predict(cells)[0]
        axis = cells.scales.axes[self.column]
        return axis.exp(predictions) if self.formula.logged else predictions

    def check_against(self, scales: ColumnScales) -> None:
        formula = self.formula
        numbers = [self.column, *(at for term in formula.terms for at in term.columns)]
        require(all(at in scales.axes for at in numbers), "a relation's columns")
        require(scales.has_log(self.column) or not formula.logged, "a relation's scale")
        require(all(0 < len(term.columns) <= 2 for term in formula.terms), "a relation's terms")
        sizes = [formula.intercept, *(number for term in formula.terms for number in term[1:])]
        require(np.abs(sizes).max() < 1e60, "a relation's slopes")
        known = set(range(len(scales.n_categories)))
        require(self.context and set(self.context) <= known, "a relation's context")
        tables = [(effect.columns, table) for effect in formula.effects for table in effect[1:]]
        for columns, table in (*tables, self.spread):
            require(len(columns) <= 2 and set(columns) <= known, "a relation's groups")
            require(table.shape == (scales.n_groups(columns),), "a relation's table")
            require(np.abs(table).max() < 1e60, "a relation's table")
        leverages = [term.leverage for term in formula.terms]
        leverages += [effect.leverages.min() for effect in formula.effects]
        require(min(leverages, default=0) >= 0, "a relation's leverages")
