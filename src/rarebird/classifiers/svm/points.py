"""Rows as points, between which a distance means something."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

# Rarer categories of a column share the origin, which bounds the number of axes.
_MOST_CATEGORIES = 40
_LINEAR_SPREADS = 3.0
_NO_AXIS = -1


@dataclass(frozen=True)
class Space:
    """An axis for each number, and one for each common category.

    Numbers are scaled robustly, and shrink to their logarithm beyond a few spreads so that one
    long tail cannot rule the distance. A blank takes the median, or the commonest category. `axes`
    gives, for each category column, the axis of each code and last that of a blank.
    """

    scaling: Scaling
    axes: tuple[Ints, ...]

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, weights: Floats) -> Self:
        numbers = matrix[:, n_categories == 0]
        n_axes, all_axes = numbers.shape[1], []
        for feature in np.flatnonzero(n_categories):
            size = n_categories[feature]
            codes = np.fmin(matrix[:, feature], size).astype(np.int64)
            totals = np.bincount(codes, weights, size + 1)
            totals[size] = 0
            common = np.argsort(-totals, kind="stable")[
                : min(np.count_nonzero(totals), _MOST_CATEGORIES)
            ]
            axes = np.where(totals > 0, _NO_AXIS, n_axes if len(common) else _NO_AXIS)
            axes[common] = n_axes + np.arange(len(common))
            n_axes += len(common)
            all_axes.append(axes)
        return cls(Scaling.fit(numbers), tuple(all_axes))

    @property
    def n_axes(self) -> int:
        return max([len(self.scaling.centre), *(int(axes.max()) + 1 for axes in self.axes)])

    def place(self, matrix: Floats, n_categories: Ints) -> Floats:
        scaled = np.nan_to_num(self.scaling.transform(matrix[:, n_categories == 0]), copy=False)
        scaled[:, self.scaling.constant] = 0
        # The last column takes the categories that have no axis, and is dropped.
        points = np.zeros((len(matrix), self.n_axes + 1))
        points[:, : scaled.shape[1]] = np.arcsinh(scaled / _LINEAR_SPREADS) * _LINEAR_SPREADS
        rows = np.arange(len(matrix))
        for axes, codes in zip(self.axes, matrix[:, n_categories > 0].T, strict=True):
            points[rows, axes[np.fmin(codes, len(axes) - 1).astype(np.int64)]] = 1
        return points[:, :-1]

    def check_against(self, n_categories: Ints) -> None:
        shapes = [(size + 1,) for size in n_categories[n_categories > 0]]
        require([axes.shape for axes in self.axes] == shapes, "the SVM's categories")
        require(len(self.scaling.centre) == len(n_categories) - len(shapes), "the SVM's numbers")
        require(all(axes.min() >= _NO_AXIS for axes in self.axes), "the SVM's axes")


def gaussian_kernel(points: Floats, centres: Floats, gamma: float) -> Floats:
    """Return exp(-gamma * squared distance) from each point to each centre."""
    exponents: Floats = points @ (2 * gamma * centres.T)
    exponents -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", centres, centres)
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)
