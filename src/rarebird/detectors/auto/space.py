"""Rows as points, for the components that measure distances."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.covariance import Covariance, fit_covariance
from rarebird.compute.rarity import category_counts
from rarebird.compute.scaling import Scaling
from rarebird.compute.standard import standard_scaling
from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import shuffled_positions
from rarebird.detectors.auto.subsamples import LIMIT
from rarebird.detectors.clocks import later_clocks
from rarebird.detectors.expectations.cells import ScaledCells

# The robust distance, whose cost grows with their cube, reads this many columns at most.
_MAX_COVARIANCE_COLUMNS = 200
_MAX_COLUMNS = 2_000
# A column's whole range spans this many units, so that a unit is near one standard deviation.
_RANGE_UNITS = 5


class ScaledPoints(NamedTuple):
    """Rows on two scales, a column at a time with categories last, and their robust distances.

    `compressed` is the arcsinh of robust z-scores, which tells ordinary values apart. `ranged`
    divides each column by its range, which keeps extreme values extreme.
    """

    compressed: Floats32
    ranged: Floats32
    squared_distances: Floats


@dataclass(frozen=True)
class DistanceSpace:
    """`scaling` and `ranges` follow the columns `numeric`, and `covariance` the first of those.

    A blank in one of the columns `categorical` is read as its entry in `modes`.
    """

    numeric: Ints
    categorical: Ints
    modes: Floats
    scaling: Scaling
    ranges: Floats
    covariance: Covariance

    @classmethod
    def fit(cls, sample: Floats, n_categories: Ints, rng: np.random.Generator) -> Self:
        is_categorical = n_categories > 0
        # A column that the sample finds constant would make any other value infinitely far.
        varied = np.fmax.reduce(sample) > np.fmin.reduce(sample)
        varied[later_clocks(sample, n_categories)] = False
        numeric = np.flatnonzero(varied & ~is_categorical)
        categorical = np.flatnonzero(is_categorical)
        if len(numeric) > _MAX_COVARIANCE_COLUMNS:
            numeric = numeric[shuffled_positions(len(numeric), _MAX_COLUMNS, rng)]
        elif not len(numeric):
            numeric = np.zeros(1, dtype=np.int64)
        counts = [category_counts(sample[:, at], n_categories[at])[:-1] for at in categorical]
        modes = np.array([each.argmax() for each in counts], dtype=np.float64)
        numbers = sample[:, numeric]
        scaling, outlier_cutoffs = standard_scaling(numbers)
        standard = scaling.transform(numbers)
        inliers = np.where(np.abs(standard) < outlier_cutoffs, standard, 0)
        ranges = np.maximum(np.ptp(inliers, axis=0), 1) / _RANGE_UNITS
        leading = slice(_MAX_COVARIANCE_COLUMNS)
        covariance = fit_covariance(standard[:, leading], cutoffs=outlier_cutoffs[leading])
        return cls(numeric, categorical, modes, scaling, ranges, covariance)

    @property
    def n_columns(self) -> int:
        return len(self.numeric) + len(self.categorical)

    def points(self, matrix: Floats, cells: ScaledCells) -> ScaledPoints:
        """Place rows. A blank number takes its likeliest value, given the rest of its row."""
        everything = np.array_equal(self.numeric, np.arange(matrix.shape[1]))
        standard = self.scaling.transform(matrix if everything else matrix[:, self.numeric], LIMIT)
        leading, n_blank = standard[:, : len(self.covariance.centre)], 0
        if np.isnan(standard).any():
            n_blank = np.isnan(leading).sum(axis=1)
            leading[:] = self.covariance.fill(leading).clip(-LIMIT, LIMIT)
            standard[np.isnan(standard)] = 0
        # On average, each cell adds 1 to the squared distance.
        squares = self.covariance.squared_distances(leading) + n_blank
        compressed, ranged = np.empty((2, self.n_columns, len(matrix)), dtype=np.float32)
        n_numeric, robust = len(self.numeric), cells.scales.scaling
        numbers = standard.T.astype(np.float32, order="C")
        np.divide(numbers, self.ranges[:, None].astype(np.float32), out=ranged[:n_numeric])
        np.clip(ranged[:n_numeric], -LIMIT, LIMIT, out=ranged[:n_numeric])
        spreads, centres = robust.spread[self.numeric], robust.centre[self.numeric]
        with np.errstate(over="ignore"):
            stretch = np.minimum(self.scaling.spread / spreads, 1e3)
            shift = np.clip((self.scaling.centre - centres) / spreads, -1e3, 1e3)
        numbers *= stretch[:, None].astype(np.float32)
        numbers += shift[:, None].astype(np.float32)
        _arcsinh(numbers, compressed[:n_numeric])
        codes = matrix[:, self.categorical]
        compressed[n_numeric:] = ranged[n_numeric:] = np.where(np.isnan(codes), self.modes, codes).T
        return ScaledPoints(compressed, ranged, squares)

    def check_against(self, n_columns: int) -> None:
        for columns in (self.numeric, self.categorical):
            inside = columns.ndim == 1 and ((columns >= 0) & (columns < n_columns)).all()
            require(inside, "the columns of the distances")
        require(self.modes.shape == self.categorical.shape, "the modes")
        require((abs(self.modes) < 1e9).all(), "the modes")
        require(self.scaling.centre.shape == self.ranges.shape == self.numeric.shape, "the ranges")
        require(len(self.ranges) and 0.1 < self.ranges.min() <= self.ranges.max() < 1e30, "a range")
        require(0 < len(self.covariance.centre) <= len(self.numeric), "the covariance")


def _arcsinh(values: Floats32, out: Floats32) -> None:
    """Several times faster than NumPy's own, which is not vectorised on every CPU."""
    np.multiply(values, values, out=out)
    out += 1
    np.sqrt(out, out=out)
    out += np.abs(values)
    np.copysign(np.log(out, out=out), values, out=out)
