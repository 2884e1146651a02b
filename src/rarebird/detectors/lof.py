"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from collections.abc import Callable

import numpy as np

from rarebird.compute.neighbours import Neighbours
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges
from rarebird.detectors.neighbours.base import NeighbourDetector

# Keeps densities finite for rows so close that their distance underflows.
_LEAST_REACH = 1e-100
_STEP_ROWS = 2_048


class LocalOutlierFactor(NeighbourDetector):
    """Score rows by minus their local outlier factor; lower means more anomalous.

    The factor is the density around a row's neighbours over the density around the row: about 1
    inside any cluster, dense or sparse, and larger outside. A group of more than `n_neighbors`
    anomalies is a cluster too, and is missed.

    Identical rows count as one neighbour, whose density is multiplied by 1 + log(copies), so that
    copies never make a density infinite. Without copies or ties, and with `scale=False`, scores
    equal scikit-learn's.

    Parameters
    ----------
    n_neighbors : int, default=20
        How many different rows make a neighbourhood.
    scale, contamination, n_jobs
        As in `NeighborDistance`, which also describes the attribute `training_scores_`.

    Examples
    --------
    >>> X = [[1.0], [1.1], [1.3], [1.6], [9.0]]
    >>> int(LocalOutlierFactor(n_neighbors=2).fit(X).training_scores_.argmin())
    4
    """

    radii_: Floats
    densities_: Floats

    def check(self) -> None:
        super().check()
        for values in (self.radii_, self.densities_):
            in_range = ((values >= 0) & (values < 1e3 / _LEAST_REACH)).all()
            require(values.shape == self.distinct_.counts.shape and in_range, "the rows' densities")

    def _n_available(self) -> int:
        return len(self.distinct_.points) - 1

    def _fit_points(self, nearest: Neighbours) -> Floats:
        self.radii_ = nearest.distances[:, -1].copy()
        if self.n_neighbors_ == 0:
            self.densities_ = np.ones(1)
            return np.ones(1)
        others = Neighbours(nearest.distances[:, 1:], nearest.positions[:, 1:])
        self.densities_ = (1 + np.log(self.distinct_.counts)) / self._each(self._mean_reach, others)
        return np.asarray(self._each(self._mean_density, others) / self.densities_)

    def _score_points(self, nearest: Neighbours) -> Floats:
        if self.n_neighbors_ == 0:
            # All training rows are one point, around which there is no density to compare.
            return 1 + nearest.distances[:, 0]
        return self._each(self._mean_density, nearest) * self._each(self._mean_reach, nearest)

    def _mean_reach(self, nearest: Neighbours) -> Floats:
        reaches = self.radii_.take(nearest.positions)
        np.maximum(reaches, nearest.distances, out=reaches)
        return np.maximum(_row_means(reaches), _LEAST_REACH)

    def _mean_density(self, nearest: Neighbours) -> Floats:
        return _row_means(self.densities_.take(nearest.positions))

    def _each(self, measure: Callable[[Neighbours], Floats], nearest: Neighbours) -> Floats:
        """Apply `measure` in parallel, to runs of rows that fit in the cache."""

        def part(start: int, stop: int) -> Floats:
            return measure(Neighbours(nearest.distances[start:stop], nearest.positions[start:stop]))

        return np.concatenate(map_ranges(part, len(nearest.distances), _STEP_ROWS, self.n_jobs))


def _row_means(values: Floats) -> Floats:
    return np.asarray(np.einsum("ij->i", values) / values.shape[1])
