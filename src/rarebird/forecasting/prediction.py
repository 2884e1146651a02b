"""What every forecaster gives back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import Refit


@dataclass(frozen=True)
class Prediction:
    """A row for each origin of a refit and, within it, each area.

    A forecaster of counts gives `curves` (see `quantiles`), and `points` if it has a better single
    number than their median. A forecaster of levels gives the `probabilities` of its classes, and
    the `cut`: the largest count that is not in the highest class.
    """

    curves: Floats | None = None
    points: Floats | None = None
    drivers: NDArray[np.object_] | None = None
    probabilities: Floats | None = None
    cut: float = 0.0


class Forecaster(Protocol):
    @property
    def panel(self) -> Panel: ...

    def predict(self, refit: Refit) -> Prediction:
        """Fit on what was known at the cutoff, and forecast from what was known at each origin."""
