"""Extended Isolation Forest (Hariri, Carrasco Kind and Brunner 2019), on two columns per split."""

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.oblique import oblique_axes
from rarebird.compute.isolation.projections import Projections
from rarebird.core.arrays import Floats
from rarebird.detectors.iforest import IsolationForest

_DIRECTIONS_PER_COLUMN = 8
_MIN_DIRECTIONS, _MAX_DIRECTIONS = 96, 512


class ExtendedIsolationForest(IsolationForest):
    """An Isolation Forest with oblique splits, for columns that only mean something together.

    Each split is along a random direction in the whitened plane of two columns. The trees
    share a pool of such directions, so that a row is projected on each only once. The parameters,
    the score and the handling of blanks and categories are those of `IsolationForest`.
    """

    def _axes(self, matrix: Floats, projections: Projections, rng: np.random.Generator) -> Axes:
        n_columns = len(self.encoder_.features)
        wanted = min(max(_DIRECTIONS_PER_COLUMN * n_columns, _MIN_DIRECTIONS), _MAX_DIRECTIONS)
        return oblique_axes(matrix, projections, max(wanted, n_columns), rng)
