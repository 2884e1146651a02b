"""Fewer columns from many: chosen or weighted by kurtosis, or principal components."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.scaling import Scaling
from rarebird.compute.standard import rows_in_cache, standard_scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import shuffled_positions
from rarebird.core.threads import map_ranges

_MOST_REPEATS = 4
_COMPONENT_ROWS = 20_000


def excess_kurtosis(numbers: Floats) -> Floats:
    """Return each column's kurtosis less a normal's 3, blanks aside; NaN for a constant column."""
    scaling, _ = standard_scaling(numbers)
    squares = scaling.transform(numbers)
    counts = np.maximum((~np.isnan(squares)).sum(axis=0), 1)
    squares -= np.nansum(squares, axis=0) / counts
    np.nan_to_num(np.square(squares, out=squares), copy=False)
    with np.errstate(invalid="ignore"):
        return np.asarray(counts * (squares**2).sum(axis=0) / squares.sum(axis=0) ** 2 - 3)


def heavy_tailed(kurtosis: Floats, n_rows: int, count: int | None) -> Ints:
    """Return the `count` columns of highest kurtosis, highest first.

    With no count, return those with heavier tails than chance gives a normal column, or all if
    there are none. Constant columns stay as well: they add no noise, and a change in one matters.
    """
    order = np.argsort(-kurtosis, kind="stable")
    if count is not None:
        return order[:count]
    heavy = kurtosis[order] > 4 * math.sqrt(24 / n_rows)
    return order[heavy | np.isnan(kurtosis[order])] if heavy.any() else order


def kurtosis_repeats(kurtosis: Floats) -> Ints:
    """Return how many times to repeat each column, by the log of its kurtosis.

    Detectors rescale their columns, which would undo a factor. A repeated column is split on more
    often by a forest, and counts for more in a distance or a product of densities.
    """
    weights = np.log1p(np.fmax(kurtosis, 0))
    repeats = np.round(_MOST_REPEATS * weights / (weights.max(initial=0) or 1))
    return np.asarray(np.maximum(repeats, 1), dtype=np.int64)


def marchenko_pastur_edge(n_rows: int, n_columns: int) -> float:
    """Return the largest eigenvalue that chance gives unrelated standardised columns."""
    return (1 + math.sqrt(n_columns / n_rows)) ** 2


@dataclass(frozen=True)
class PrincipalComponents:
    """The leading principal axes of standardised columns, one to a line of `axes`."""

    scaling: Scaling
    axes: Floats

    @classmethod
    def fit(cls, numbers: Floats, count: int | None) -> Self:
        """Find `count` axes; by default, those with more variance than unrelated columns show."""
        scaling, cutoffs = standard_scaling(numbers)
        size = min(len(numbers), _COMPONENT_ROWS)
        rows = scaling.transform(numbers[shuffled_positions(len(numbers), size)])
        rows[~(np.abs(rows) < cutoffs)] = 0
        if size < rows.shape[1]:
            _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
            variances = lengths**2 / size
        else:
            variances, rotated = np.linalg.eigh(rows.T @ rows / size)
            variances, axes = variances[::-1], rotated.T[::-1]
        if count is None:
            count = max(int(np.count_nonzero(variances > marchenko_pastur_edge(*rows.shape))), 2)
        return cls(scaling, axes[: min(count, max(np.count_nonzero(variances > 1e-9), 1))].copy())

    def transform(self, numbers: Floats) -> Floats:
        """Return each row's components, and last its distance from the space that they span.

        Without that distance, an anomaly in a dropped direction would vanish. Blanks count as
        their columns' means.
        """
        reduced = np.empty((len(numbers), len(self.axes) + 1))

        def project(start: int, stop: int) -> None:
            rows = self.scaling.transform(numbers[start:stop])
            blank = np.isnan(rows)
            rows[blank] = 0
            # Unlike BLAS, einsum rounds a row alike in any batch, so equal rows stay equal.
            reduced[start:stop, :-1] = components = np.einsum("ij,kj->ik", rows, self.axes)
            rows -= np.einsum("ik,kj->ij", components, self.axes)
            rows[blank] = 0
            known = np.maximum(1 - blank.mean(axis=1), 1e-9)
            reduced[start:stop, -1] = np.sqrt(np.einsum("ij,ij->i", rows, rows) / known).round(9)

        map_ranges(project, len(numbers), rows_in_cache(numbers))
        return reduced

    def check(self) -> None:
        require(self.axes.shape[1:] == self.scaling.centre.shape, "the components' shape")
        require(self.axes.size and np.abs(self.axes).max() < 2, "the components")
