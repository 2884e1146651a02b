"""The endemic channel: the season's mean plus two standard deviations."""

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.baselines import History
from rarebird.forecasting.panel import mean_and_variance
from rarebird.forecasting.schedule import Refit

# One or two cases where there were none are not yet an outbreak.
_LEAST_THRESHOLD = 2.0


def endemic_channel(history: History, origins: Ints, horizon: int) -> tuple[Floats, Floats]:
    """Return the (origin, area) mean and the top of the channel, `horizon` periods on."""
    samples = history.same_season(Refit(0, origins, horizon))
    mean, variance = mean_and_variance(samples.reshape(len(origins), history.panel.n_areas, -1))
    # A few equal counts show less spread than chance alone would give.
    top = mean + 2 * np.sqrt(np.maximum(variance, mean))
    return mean, np.maximum(np.floor(top + 1e-9), _LEAST_THRESHOLD)
