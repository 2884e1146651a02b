"""Distance to the k-th nearest row (Ramaswamy, Rastogi and Shim, 2000)."""

import numpy as np

from rarebird.compute.neighbours import Neighbours
from rarebird.core.arrays import Floats
from rarebird.detectors.neighbours.base import NeighbourDetector


class NeighborDistance(NeighbourDetector):
    """Score rows by minus the distance to their k-th nearest training row; lower is stranger.

    It finds rows far from everything, whatever shape the data has. One threshold serves the whole
    table, so a sparse but ordinary region looks strange: `LocalOutlierFactor` allows for that. A
    row equal to a training row skips that one match; further copies count as neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
        Which neighbour's distance is the score. A group of more rows than this hides itself.
    scale : bool, default=True
        Measure each column in its standard deviations. False keeps the columns' own units.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag; "auto" flags those that stand apart.
    n_jobs : int, optional
        Threads for the search; by default, every core.

    Attributes
    ----------
    training_scores_ : ndarray
        `score_samples` of the training rows.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [9.0]]
    >>> NeighborDistance(n_neighbors=1, scale=False).fit(X).training_scores_.round(6).tolist()
    [-1.0, -1.0, -1.0, -6.0]
    """

    def _n_available(self) -> int:
        return int(self.distinct_.counts.sum()) - 1

    def _fit_points(self, nearest: Neighbours) -> Floats:
        return self._distance_to(self.n_neighbors_ + 1, nearest)

    def _score_points(self, nearest: Neighbours) -> Floats:
        return self._distance_to(self.n_neighbors_, nearest)

    def _distance_to(self, rank: int, nearest: Neighbours) -> Floats:
        """Return the distance within which `rank` training rows lie, counting copies."""
        within = self.distinct_.counts.take(nearest.positions)
        reached = (np.cumsum(within, axis=1, out=within) >= rank).argmax(axis=1)
        distances = nearest.distances[np.arange(len(reached)), reached]
        with np.errstate(over="ignore"):
            return np.asarray(np.nan_to_num(distances * (self.space_.unit or 1.0)))
