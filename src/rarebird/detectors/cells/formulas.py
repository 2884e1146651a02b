"""Sums, products and ratios that hold almost exactly, which trees can only approach."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.checks import require
from rarebird.detectors.cells.rows import CellRows

MIN_ROWS = 20
_MAX_TERMS = 24
# More terms than this are kept only if they leave almost nothing, as in a long sum.
_FEW_TERMS = 5
# A formula is kept only if its errors are under this share of its column's spread.
_TIGHT = 0.3
# A term must explain this share of the variance left, and this many times what chance would.
_LEAST_GAIN, _SIGNIFICANT = 0.05, 18


class FormulaTerm(NamedTuple):
    """The log of a column, or the product of one or two. Each is first divided by its unit."""

    columns: tuple[int, ...]
    logged: bool

    def of(self, rows: CellRows) -> Floats:
        numbers = [_in_units(rows, at) for at in self.columns]
        if self.logged:
            return np.log(np.where(numbers[0] > 0, numbers[0], np.nan))
        return numbers[0] if len(numbers) == 1 else numbers[0] * numbers[1]


@dataclass(frozen=True)
class ExactFormula:
    """`target` is the first of `slopes` plus the others times `terms`, give or take `spread`."""

    target: FormulaTerm
    terms: tuple[FormulaTerm, ...]
    slopes: Floats
    spread: float

    @property
    def context(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(at for term in self.terms for at in term.columns))

    def predict(self, rows: CellRows) -> tuple[Floats, Floats]:
        """Return each row's value and its usual error, or NaN where a cell needed is blank."""
        total = np.full(rows.n_rows, self.slopes[0])
        for term, slope in zip(self.terms, self.slopes[1:], strict=True):
            total += slope * term.of(rows)
        unit = _unit(rows, self.target.columns[0])
        if self.target.logged:
            total = np.exp(total.clip(-100, 100)) * unit
            return total, total * self.spread
        return total * unit, np.full(rows.n_rows, self.spread * unit)

    def check_against(self, n_columns: int) -> None:
        for term in (self.target, *self.terms):
            known = all(0 <= at < n_columns for at in term.columns)
            require(known and 0 < len(term.columns) <= 2, "a formula's columns")
        require(self.slopes.shape == (len(self.terms) + 1,), "a formula's slopes")
        require(np.abs(self.slopes).max() < 1e30 and 0 < self.spread < 1e30, "a formula's slopes")


class FormulaSearch:
    """Forward selection among some columns of numbers and their logs."""

    def __init__(self, rows: CellRows, columns: list[int]) -> None:
        self.rows = rows
        positive = [at for at in columns if np.mean(rows.values[at] <= 0) < 0.3]
        self.terms = [FormulaTerm((at,), False) for at in columns] + [
            FormulaTerm((at,), True) for at in positive
        ]
        lines = np.array([term.of(rows) for term in self.terms]).reshape(-1, rows.n_rows)
        self.lines, self.usable = _winsorised(lines)
        centred = _centred(self.lines, self.usable)
        self.covariance = centred @ centred.T

    def formulas(self, column: int) -> list[ExactFormula]:
        """Return a column's best formula on the plain scale and on logs, where they are tight."""
        own = [at for at, term in enumerate(self.terms) if term.columns == (column,)]
        return [formula for at in own if (formula := self._formula(at, own))]

    def _formula(self, target: int, banned: list[int]) -> ExactFormula | None:
        chosen, left = _select(self.covariance, target, self.rows.n_rows, banned)
        if not chosen or left > (0.5 if len(chosen) <= _FEW_TERMS else 0.02):
            return None
        terms, lines, usable = self.terms, self.lines, self.usable
        if not terms[target].logged:
            factors = dict.fromkeys(terms[at].columns[0] for at in chosen[:4])
            products = [
                FormulaTerm(pair, False) for pair in combinations_with_replacement(factors, 2)
            ]
            more = _winsorised(np.array([term.of(self.rows) for term in products]))
            terms = terms + products
            lines, usable = np.vstack([lines, more[0]]), np.vstack([usable, more[1]])
        # Slips hide small terms, so choose again among the rows that the first choice fits.
        for is_last in (False, True):
            rows = np.asarray(usable[[target, *chosen]].all(axis=0))
            if not chosen or np.count_nonzero(rows) < MIN_ROWS + 5 * len(chosen):
                return None
            slopes, spread, fits = _robust_fit(lines[chosen][:, rows], lines[target, rows])
            if spread > (_TIGHT if is_last else 2 * _TIGHT) * lines[target, rows].std():
                return None
            if not is_last:
                rows[rows] = fits
                centred = _centred(lines[:, rows], usable[:, rows])
                chosen, _ = _select(centred @ centred.T, target, centred.shape[1], banned)
        if np.abs(slopes).max() > 1e20:
            return None
        return ExactFormula(terms[target], tuple(terms[at] for at in chosen), slopes, spread)


def _unit(rows: CellRows, column: int) -> float:
    low, _, high = rows.layout.marginals[column].usual
    return max(abs(low), abs(high)) or 1.0


def _in_units(rows: CellRows, column: int) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray((rows.values[column] / _unit(rows, column)).clip(-1e15, 1e15))


def _winsorised(lines: Floats) -> tuple[Floats, Bools]:
    """Clip wild values, and mark the cells that are neither those nor blank."""
    ordered, counts = np.sort(lines), np.count_nonzero(~np.isnan(lines), axis=1)[:, None]
    margins = np.minimum(np.maximum(counts // 100, 2), counts // 3)
    low = np.take_along_axis(ordered, margins, axis=1)
    high = np.take_along_axis(ordered, np.maximum(counts - 1 - margins, 0), axis=1)
    clipped = np.clip(lines, low - (high - low) / 2, high + (high - low) / 2)
    return clipped, clipped == lines


def _centred(lines: Floats, usable: Bools) -> Floats:
    means = np.where(usable, lines, 0).sum(axis=1) / np.maximum(usable.sum(axis=1), 1)
    centred = lines - means[:, None]
    centred[np.isnan(centred)] = 0
    return np.asarray(centred)


def _select(
    covariance: Floats, target: int, n_rows: int, banned: list[int]
) -> tuple[list[int], float]:
    """Choose terms by forward selection, and drop any that later ones have made needless.

    Also return the share of the variance that is left.
    """
    left, floors = covariance.copy(), 1e-12 * np.diag(covariance) + 1e-100
    chosen: list[int] = []
    while len(chosen) < _MAX_TERMS and left[target, target] > floors[target]:
        variances = np.diag(left)
        gains = left[target] ** 2 / np.maximum(variances, floors) / left[target, target]
        gains[variances <= 100 * floors] = gains[banned] = 0
        best = int(gains.argmax())
        if gains[best] < max(_LEAST_GAIN, _SIGNIFICANT / (n_rows - len(chosen) + _SIGNIFICANT)):
            break
        chosen.append(best)
        left -= np.outer(left[best], left[best] / left[best, best])
    error = max(left[target, target], floors[target])
    while len(chosen) > 1:
        inverse = np.linalg.inv(covariance[np.ix_(chosen, chosen)])
        losses = (inverse @ covariance[chosen, target]) ** 2 / np.diag(inverse)
        if losses.min() > _LEAST_GAIN * error:
            break
        chosen.pop(int(losses.argmin()))
    return chosen, error / max(covariance[target, target], floors[target])


def _robust_fit(lines: Floats, target: Floats) -> tuple[Floats, float, Bools]:
    """Regress by Tukey's biweight. Return the slopes, the errors' spread, and the rows that fit."""
    centres = lines.mean(axis=1)
    design, weights = (
        np.vstack([np.ones(len(target)), lines - centres[:, None]]),
        np.ones(len(target)),
    )
    for _ in range(5):
        weighted = design * weights
        gram = weighted @ design.T
        slopes = np.linalg.solve(gram + np.diag(1e-13 * np.diag(gram) + 1e-100), weighted @ target)
        errors = np.abs(target - slopes @ design)
        rank = 3 * len(errors) // 4
        spread = float(np.partition(errors, rank)[rank]) / 1.15 + 1e-9
        weights = np.maximum(1 - (errors / (5 * spread)) ** 2, 0) ** 2
    slopes[0] -= slopes[1:] @ centres
    return np.asarray(slopes, np.float64), spread, weights > 0
