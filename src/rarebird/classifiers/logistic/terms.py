"""The terms of a logistic regression, and their values as a design matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rarebird.classifiers.lazy_import import lazy_import
from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

# A number further than this many robust standard deviations from the median counts as that far.
_REACH = 10.0
# Half the largest float, so that the difference of two ends is finite.
_LARGEST = np.finfo(np.float64).max / 2
_KNOT_ROWS = 10_000
# Up to this many cells, indicators are multiplied faster as a dense matrix.
_DENSE_CELLS = 300_000


@dataclass(frozen=True)
class Terms:
    """The terms are the ramps, then one indicator for each category.

    A ramp rises from 0 to 1 as its `feature` goes from `low` to `high`, and is flat outside. One
    ramp makes a straight line, and several end to end a linear spline. A feature's indicators
    begin at its entry in `starts`, counted from the first after the ramps.
    """

    feature: Ints
    low: Floats
    high: Floats
    starts: Ints

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, n_pieces: int, importance: Floats) -> Self:
        """Cut each number into at most `n_pieces` of equal `importance`. Rows come shuffled."""
        scaling = Scaling.fit(matrix)
        with np.errstate(over="ignore"):
            reach = scaling.centre + _REACH * scaling.spread * np.array([[-1], [1]])
        ends = np.stack([np.fmin.reduce(matrix), np.fmax.reduce(matrix)])
        ends = ends.clip(*reach).clip(-_LARGEST, _LARGEST)
        ramps = [np.empty((0, 3))]
        for feature in np.flatnonzero((n_categories == 0) & (ends[0] < ends[1])):
            knots = ends[:, feature]
            if n_pieces > 1:
                inner = _knots(matrix[:_KNOT_ROWS, feature], importance[:_KNOT_ROWS], n_pieces)
                knots = np.unique(np.append(knots, inner.clip(*knots)))
            ramps.append(np.column_stack([np.full(len(knots) - 1, feature), knots[:-1], knots[1:]]))
        features, low, high = np.vstack(ramps).T.copy()
        return cls(features.astype(np.int64), low, high, np.append(0, n_categories.cumsum()))

    def __len__(self) -> int:
        return len(self.feature) + int(self.starts[-1])

    def ramps(self, matrix: Floats) -> Floats:
        """Return each ramp's value in each row, NaN for a blank."""
        values: Floats = matrix.take(self.feature, axis=1)
        np.clip(values, self.low, self.high, out=values)
        values -= self.low
        values /= self.high - self.low
        return values

    def check_against(self, n_categories: Ints) -> None:
        same = self.feature.ndim == 1 and self.feature.shape == self.low.shape == self.high.shape
        require(
            same and np.isin(self.feature, np.flatnonzero(n_categories == 0)).all(), "the terms"
        )
        rising = (self.low >= -_LARGEST) & (self.low < self.high) & (self.high <= _LARGEST)
        require(rising.all(), "the terms' ranges")
        require(np.array_equal(self.starts, np.append(0, n_categories.cumsum())), "the categories")


def _knots(values: Floats, importance: Floats, n_pieces: int) -> Floats:
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.empty(0)
    mass = importance[order].cumsum()
    places: Ints = np.searchsorted(mass, mass[-1] * np.arange(1, n_pieces) / n_pieces)
    return values[order[places]]


class Design:
    """Training rows as inputs: the scaled ramps, then indicators of categories and of blanks.

    Inputs with one value in `penalty_groups` share the strength of their penalty.
    """

    def __init__(self, terms: Terms, matrix: Floats, weights: Floats) -> None:
        self._terms, blank = terms, np.isnan(matrix)
        self._shares = shares = weights / weights.sum()
        self.dense = self._scaled_ramps(matrix, blank)
        self._flagged = np.flatnonzero(blank.any(axis=0))
        sizes = np.diff(terms.starts)
        rows, features = np.nonzero(blank | (sizes > 0))
        codes = matrix[rows, features]
        of_blank = terms.starts[-1] + np.searchsorted(self._flagged, features)
        inputs = np.where(np.isnan(codes), of_blank, terms.starts[features] + codes).astype(int)
        shape = (len(matrix), int(terms.starts[-1]) + len(self._flagged))
        self.indicators: Any
        if shape[0] * shape[1] <= _DENSE_CELLS:
            self.indicators = np.zeros(shape)
            self.indicators[rows, inputs] = 1
        else:
            sparse = lazy_import("scipy.sparse")
            self.indicators = sparse.csr_array((np.ones(len(rows)), (rows, inputs)), shape)
        self._transposed = self.indicators.T
        self._frequency = self._transposed @ shares
        owners = [terms.feature, np.arange(len(sizes)).repeat(sizes), self._flagged + len(sizes)]
        self.penalty_groups = np.unique(np.concatenate(owners), return_inverse=True)[1]

    def _scaled_ramps(self, matrix: Floats, blank: Any) -> Floats:
        """Centre the ramps, a blank at the mean, and give each number's a total variance of 1/2."""
        feature, ramps = self._terms.feature, self._terms.ramps(matrix)
        gaps = np.isnan(ramps) if blank.any() else np.zeros(0, np.bool_)
        if gaps.size:
            ramps[gaps] = 0
        self._mean = self._shares @ ramps / (self._shares @ ~blank)[feature]
        ramps -= self._mean
        if gaps.size:
            ramps[gaps] = 0
        variance = np.einsum("i,ij,ij->j", self._shares, ramps, ramps)
        self._scale = np.sqrt(2 * np.bincount(feature, variance)[feature]) + 1e-12
        ramps /= self._scale
        return ramps

    def times(self, coef: Floats) -> Floats:
        """Return scores [output, row] for `coef` [output, input], the inputs being centred."""
        of_ramps, of_indicators = coef[:, : len(self._mean)], coef[:, len(self._mean) :]
        scores: Floats = of_ramps @ self.dense.T
        if of_indicators.size:
            scores += of_indicators @ self._transposed
            scores -= (of_indicators @ self._frequency)[:, None]
        return scores

    def summed(self, residuals: Floats) -> Floats:
        """The transpose of `times`: sum `residuals` [output, row] over each centred input."""
        centring = residuals.sum(axis=1)[:, None] * self._frequency
        return np.hstack([residuals @ self.dense, (self._transposed @ residuals.T).T - centring])

    def rows(self, positions: Ints) -> Floats:
        """Return the centred inputs of some rows."""
        chosen = self.indicators[positions]
        chosen = chosen if isinstance(chosen, np.ndarray) else chosen.toarray()
        return np.hstack([self.dense[positions], chosen - self._frequency])

    def variances(self) -> Floats:
        of_ramps = np.einsum("i,ij,ij->j", self._shares, self.dense, self.dense)
        return np.append(of_ramps, self._frequency * (1 - self._frequency))

    def unscaled(self, coef: Floats) -> tuple[Floats, Floats, Floats]:
        """Return what `coef` comes to by term, by feature when blank, and in the intercept.

        A category that is new, or a blank where training had none, counts as an average row.
        """
        terms, n_ramps = self._terms, len(self._mean)
        of_terms = coef.T[: len(terms)].copy()
        of_terms[:n_ramps] /= self._scale[:, None]
        sizes, frequency = np.diff(terms.starts), self._frequency[: terms.starts[-1]]
        owners = np.arange(len(sizes)).repeat(sizes)
        average = np.zeros((len(sizes), len(coef)))
        np.add.at(average, terms.feature, of_terms[:n_ramps] * self._mean[:, None])
        offset = -average.sum(axis=0) - coef[:, n_ramps:] @ self._frequency
        of_blanks = average.copy()
        np.add.at(of_blanks, owners, of_terms[n_ramps:] * frequency[:, None])
        of_blanks[self._flagged] = average[self._flagged] + coef.T[len(terms) :]
        of_terms[n_ramps:][frequency == 0] = of_blanks[owners[frequency == 0]]
        return of_terms, of_blanks, offset
