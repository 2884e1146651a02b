"""The interface that every forecaster shares."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.progress import Progress
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import Refit

if TYPE_CHECKING:
    from rarebird.forecasting.alarms.rule import AlarmRule

LEVEL_NAMES = {2: ("none", "some"), 3: ("none", "low", "high")}
THRESHOLD_LEVELS = ("low", "high")


@dataclass(frozen=True)
class Prediction:
    """A row for each origin of a refit and, within it, each area.

    A forecaster of counts gives `curves` (see `quantiles`), and `points` if it has a better single
    number than their median. A forecaster of levels gives the `probabilities` of its classes, and
    the `cut`: the largest count that is not in the highest class, which is each row's own if it is
    the outbreak threshold. `levels` are the predicted classes, where they are not the likeliest.
    """

    curves: Floats | None = None
    points: Floats | None = None
    drivers: NDArray[np.object_] | None = None
    probabilities: Floats | None = None
    cut: Floats | float = 0.0
    levels: Ints | None = None

    @property
    def level_names(self) -> tuple[str, ...]:
        assert self.probabilities is not None
        return THRESHOLD_LEVELS if np.ndim(self.cut) else LEVEL_NAMES[self.probabilities.shape[1]]


@dataclass(kw_only=True)
class Forecaster:
    """A forecaster supplies `predict`, and declares what it can do.

    Its dataclass fields are the options of the forecast job that it takes, under the same names;
    the job refuses the others. It must pickle, because refits may run on a cluster.
    """

    predicts_counts: ClassVar[bool] = True
    predicts_classes: ClassVar[bool] = False

    def prepare(self, panel: Panel, horizon: int, progress: Progress) -> None:
        """Compute what all refits share. No period's features may depend on a later period."""
        self.panel = panel

    def follow(self, rule: "AlarmRule") -> None:
        """Take the thresholds that make an outbreak."""
        self.rule = rule

    def predict(self, refit: Refit) -> Prediction:
        """Fit on what was known at the cutoff, and forecast from what was known at each origin."""
        raise NotImplementedError


def count_levels(counts: Floats, cut: Floats | float, n_levels: int) -> Ints:
    """Return each count's position in `LEVEL_NAMES`."""
    return np.where(counts > cut, n_levels - 1, (counts > 0) * (n_levels - 2)).astype(np.int64)
