"""A rule that predicts a number from other cells of its row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.stored import stored
from rarebird.detectors.expectations.cells import Cells, Layout, n_groups
from rarebird.evaluation.tails import Curve

# The least spread, in steps: that of rounding, or more in a column of a few grades or counts.
_ROUNDING_SPREAD = 0.3
_DISCRETE_SPREAD = 0.6
LEAST_SPREAD = 1e-7
# A row whose error is more than this many spreads has no weight in a fit.
TRIMMED = 5.0


class Term(NamedTuple):
    """A slope on one column, or on the product of two. `leverage` is per squared unit."""

    columns: tuple[int, ...]
    centre: float
    slope: float
    leverage: float


class Effect(NamedTuple):
    """An offset for each group of rows, and the share of it that one row decided."""

    columns: tuple[int, ...]
    offsets: Floats
    leverages: Floats


class Spread(NamedTuple):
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
    effects: tuple[Effect, ...]

    def predict(self, cells: Cells) -> tuple[Floats, Floats]:
        """Return each row's prediction, NaN if a cell that it needs is blank, and its leverage."""
        predictions, leverages = np.full(cells.n_rows, self.intercept), np.zeros(cells.n_rows)
        for term in self.terms:
            offsets = product(cells, term.columns, self.logged) - term.centre
            predictions += term.slope * offsets
            leverages += term.leverage * offsets * offsets
        for effect in self.effects:
            groups = cells.groups(effect.columns)
            predictions += effect.offsets[groups]
            leverages += effect.leverages[groups]
            for column in effect.columns:
                predictions[cells.unknown(column)] = np.nan
        return predictions, leverages

    def row_spreads(self, cells: Cells, spread: Spread, predictions: Floats) -> Floats:
        """Return the usual size of each row's error, which is never less than rounding gives."""
        axis = cells.layout.axes[self.column]
        least: Floats | float = axis.step * (
            _DISCRETE_SPREAD if axis.discrete else _ROUNDING_SPREAD
        )
        if self.logged:
            least = least / np.maximum(axis.exp(predictions) - axis.origin, axis.floor)
        return np.maximum(spread.sizes[cells.groups(spread.columns)], least + LEAST_SPREAD)

    def errors(self, cells: Cells, spread: Spread) -> Floats:
        """Return each row's standardised error, as if the row had been left out of the fit."""
        predictions, leverages = self.predict(cells)
        errors = cells.numbers(self.column, self.logged) - predictions
        errors /= self.row_spreads(cells, spread, predictions)
        pulled = cells.in_training & (np.abs(errors) < TRIMMED)
        errors /= np.sqrt(np.where(pulled, np.maximum(1 - leverages, 0.25), 1 + leverages))
        return errors


@stored("relation")
@dataclass(frozen=True)
class Relation:
    """A formula, and how surprising its errors are. `context` is strongest first."""

    formula: Formula
    spread: Spread
    curve: Curve
    context: tuple[int, ...]

    @property
    def column(self) -> int:
        return self.formula.column

    def surprise(self, cells: Cells) -> Floats:
        return self.curve(self.formula.errors(cells, self.spread))

    def expected(self, cells: Cells) -> Floats:
        predictions = self.formula.predict(cells)[0]
        axis = cells.layout.axes[self.column]
        return axis.exp(predictions) if self.formula.logged else predictions

    def check_against(self, layout: Layout) -> None:
        formula = self.formula
        numbers = [self.column, *(at for term in formula.terms for at in term.columns)]
        require(all(at in layout.axes for at in numbers), "a relation's columns")
        require(layout.has_log(self.column) or not formula.logged, "a relation's scale")
        require(all(0 < len(term.columns) <= 2 for term in formula.terms), "a relation's terms")
        sizes = [formula.intercept, *(number for term in formula.terms for number in term[1:])]
        require(np.abs(sizes).max() < 1e60, "a relation's slopes")
        known = set(range(len(layout.n_categories)))
        require(self.context and set(self.context) <= known, "a relation's context")
        tables = [(effect.columns, table) for effect in formula.effects for table in effect[1:]]
        for columns, table in (*tables, self.spread):
            require(len(columns) <= 2 and set(columns) <= known, "a relation's groups")
            require(table.shape == (n_groups(layout, columns),), "a relation's table")
            require(np.abs(table).max() < 1e60, "a relation's table")
        leverages = [
            *(term.leverage for term in formula.terms),
            *(e.leverages.min() for e in formula.effects),
        ]
        require(min(leverages, default=0) >= 0, "a relation's leverages")


def product(cells: Cells, columns: tuple[int, ...], logged: bool) -> Floats:
    """Return the column that a term names, or the product of its two."""
    first = cells.numbers(columns[0], logged)
    return first if len(columns) == 1 else first * cells.numbers(columns[1], logged)
