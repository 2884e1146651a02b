"""Standing in for the counts that are unknown."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.forecasting.panel import Panel, fill_nan, nan_mean, ratio
from rarebird.forecasting.smoothing import last_known, seasonal


def filled_logs(panel: Panel) -> tuple[Floats, Floats]:
    """Impute unknown log counts, and return the variance that imputation adds to a forecast.

    A gap drifts from the last count to the season's norm. An area with no count yet takes the
    typical area's, by head of population if that is known.
    """
    logs = np.log1p(panel.observed())
    if not np.isnan(logs).any():
        return logs, np.zeros(logs.shape)
    latest, age = last_known(logs)
    norm = seasonal(logs, panel.calendar, panel.calendar.step.spanning(31))[0]
    filled = fill_nan(norm + last_known(logs - norm)[0] * 0.85**age, latest)
    filled = np.where(age == 0, latest, np.maximum(filled, 0))
    listed = np.where(panel.unlisted, np.nan, filled)
    typical = np.broadcast_to(np.expm1(nan_mean(listed, axis=1))[:, None], logs.shape)
    if panel.population is not None:
        size = last_known(panel.population)[0]
        usual_size = nan_mean(np.where(np.isnan(listed), np.nan, size), axis=1)[:, None]
        typical = typical * fill_nan(ratio(size, usual_size), 1)
    estimate = fill_nan(np.log1p(typical))
    imputation_variance = np.where(np.isnan(filled), 1.5, 1 - 0.85**age)
    return fill_nan(filled, estimate), imputation_variance
