"""Ridge regression, with an error that the rows of one period share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints

# Rows are weighted a block at a time, which then stays in the processor's cache.
_BLOCK_CELLS = 200_000

Matrix = NDArray[np.floating[Any]]


class Periods(NamedTuple):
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
    periods: Periods
    penalties: Floats

    @classmethod
    def of(
        cls, features: Matrix, target: Floats, weights: Floats, periods: Periods, penalties: Floats
    ) -> Self:
        starts, folds, variance = periods
        products = np.array(
            [_products(features[:, at], target[at], weights[at]) for at in periods.fold_rows()]
        )
        if len(target):
            weighted = features * weights.astype(features.dtype)
            sums = np.vstack(
                [
                    np.add.reduceat(each, starts[:-1], axis=-1)
                    for each in (weighted, weights * target)
                ]
            )
            sums /= np.sqrt(np.add.reduceat(weights, starts[:-1]) + 1 / variance)
            for fold, (first, stop) in enumerate(pairwise(folds)):
                products[fold] -= sums[:, first:stop] @ sums[:, first:stop].T
        return cls(np.cumsum(products, axis=0), periods, penalties)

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
    return _solve(_products(features, target, weights), penalty)


def product(coefficients: Floats, features: Matrix) -> Floats:
    return np.asarray(coefficients.astype(features.dtype) @ features, np.float64)


def _products(features: Matrix, target: Floats, weights: Floats) -> Floats:
    """Return the symmetric weighted product of the features and, last, the target."""
    roots = np.sqrt(weights).astype(features.dtype)
    step = _BLOCK_CELLS // len(features)
    block = np.empty((len(features) + 1, min(step, len(target))), features.dtype)
    products = np.zeros((len(block), len(block)))
    for start in range(0, len(target), step):
        rows = slice(start, start + step)
        scaled = block[:, : len(roots[rows])]
        np.multiply(features[:, rows], roots[rows], out=scaled[:-1])
        scaled[-1] = target[rows] * roots[rows]
        products += scaled @ scaled.T
    # A jitter in proportion to the diagonal outweighs the rounding errors of single precision.
    products.flat[:: len(block) + 1] *= 1 + 1e-5
    return products


def _solve(products: Floats, penalty: Floats | float) -> Floats:
    gram = products[:-1, :-1].copy()
    gram.flat[:: len(gram) + 1] += penalty
    return np.asarray(np.linalg.solve(gram, products[:-1, -1]), np.float64)
