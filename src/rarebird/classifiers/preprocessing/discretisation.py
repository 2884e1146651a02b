"""Discretisation: equal-frequency or given ranges, each of which holds its upper edge."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.binning import quantile_cuts
from rarebird.core.arrays import Floats
from rarebird.core.checks import require

# A number of ranges with about equally many rows, or the edges between the ranges.
Cuts = int | tuple[float, ...]


def find_edges(values: Floats, cuts: Cuts) -> Floats:
    """Return the edges in order. Tied values can leave fewer ranges than were asked for."""
    if not isinstance(cuts, int):
        return np.unique(np.array(cuts, dtype=np.float64))
    return quantile_cuts(values[np.isfinite(values)], cuts)[0]


@dataclass(frozen=True)
class Discretiser:
    """Replaces a number by the one that stands for its range, so that ranges keep their order.

    `steps` holds, by feature, the edges and then the value that stands for all above the last.
    """

    steps: dict[int, Floats]

    @classmethod
    def fit(cls, matrix: Floats, cuts: Mapping[int, Cuts]) -> Self:
        steps = {}
        for feature, how in cuts.items():
            values = matrix[:, feature]
            if len(edges := find_edges(values, how)):
                above = np.sort(values[np.isfinite(values) & (values > edges[-1])])
                top = above[len(above) // 2] if len(above) else np.nextafter(edges[-1], np.inf)
                steps[feature] = np.append(edges, top)
        return cls(steps)

    def transform(self, matrix: Floats) -> Floats:
        """Return the matrix with its numbers replaced; blanks stay blank."""
        binned = matrix.copy() if self.steps else matrix
        for feature, steps in self.steps.items():
            values = matrix[:, feature]
            snapped = steps[np.searchsorted(steps[:-1], values)]
            binned[:, feature] = np.where(np.isnan(values), np.nan, snapped)
        return binned

    def check_against(self, is_number: list[bool]) -> None:
        for feature, steps in self.steps.items():
            require(0 <= feature < len(is_number) and is_number[feature], "the binned columns")
            require(steps.ndim == 1 and len(steps) and np.isfinite(steps).all(), "the bins")
