"""Ridge regression, with an error that the rows of one period share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints

# Rows are weighted a block of periods at a time, which then stays in the processor's cache.
_BLOCK_CELLS = 300_000

Matrix = NDArray[np.floating[Any]]


class PeriodFolds(NamedTuple):
    """Rows in order of time: the first row of each period, and the first period of each fold.

    Both end with one past the last. `shared_variance` is that of a period's shared error.
    """

    starts: Ints
    folds: Ints
    shared_variance: float

    def fold_rows(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts[self.folds].tolist())]


@dataclass(frozen=True)
class NormalEquations:
    """Generalised least squares with a random intercept for each period.

    Fifty areas in one week are one observation of what they have in common, not fifty. Without
    this, a few weeks would seem to prove whatever the whole map happened to do.

    `products` holds those of the features and the target, up to the end of each fold.
    """

    products: Floats
    periods: PeriodFolds
    penalties: Floats

    @classmethod
    def of(
        cls,
        features: Matrix,
        target: Floats,
        weights: Floats,
        periods: PeriodFolds,
        penalties: Floats,
    ) -> Self:
        starts, folds, variance = periods
        products = np.zeros((len(folds) - 1, len(features) + 1, len(features) + 1))
        step = max(_BLOCK_CELLS * (len(starts) - 1) // max(features.size, 1), 1)
        for fold, (first, stop) in enumerate(pairwise(folds.tolist())):
            products[fold] = products[fold - 1] if fold else 0
            for period in range(first, stop, step):
                ends = starts[period : min(period + step, stop) + 1]
                rows, inner = slice(ends[0], ends[-1]), ends[:-1] - ends[0]
                roots = np.sqrt(weights[rows]).astype(features.dtype)
                scaled = _scaled(features[:, rows], target[rows], roots)
                products[fold] += _products(scaled)
                scaled *= roots
                sums = np.add.reduceat(scaled, inner, axis=1)
                sums /= np.sqrt(np.add.reduceat(weights[rows], inner) + 1 / variance)
                products[fold] -= sums @ sums.T
        return cls(products, periods, penalties)

    def solve(self) -> Floats:
        return _solve(self.products[-1], self.penalties)

    def held_out(self, features: Matrix) -> Floats:
        """Predict each fold but the first from the folds before it (forward chaining)."""
        folds = zip(self.products, self.periods.fold_rows()[1:], strict=False)
        return np.concatenate(
            [product(_solve(before, self.penalties), features[:, at]) for before, at in folds]
        )


def ridge(features: Matrix, target: Floats, weights: Floats, penalty: Floats | float) -> Floats:
    """Solve weighted least squares, taking the rows to be independent."""
    scaled = _scaled(features, target, np.sqrt(weights).astype(features.dtype))
    return _solve(_products(scaled), penalty)


def product(coefficients: Floats, features: Matrix) -> Floats:
    return np.asarray(coefficients.astype(features.dtype) @ features, np.float64)


def _scaled(features: Matrix, target: Floats, roots: Matrix) -> Matrix:
    """Return the features and, last, the target, times the square roots of the weights."""
    scaled = np.empty((len(features) + 1, len(target)), features.dtype)
    np.multiply(features, roots, out=scaled[:-1])
    scaled[-1] = target * roots
    return scaled


def _products(scaled: Matrix) -> Matrix:
    products = scaled @ scaled.T
    # A jitter in proportion to the diagonal outweighs the rounding errors of single precision.
    products.flat[:: len(products) + 1] *= 1 + 1e-5
    return products


def _solve(products: Matrix, penalty: Floats | float) -> Floats:
    gram = products[:-1, :-1].astype(np.float64)
    gram.flat[:: len(gram) + 1] += penalty
    return np.asarray(np.linalg.solve(gram, products[:-1, -1]), np.float64)
