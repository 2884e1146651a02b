"""Damped-trend Kalman filters, averaged by their recent error (dynamic model averaging)."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.kernels import kernel


def filtered(
    values: Floats,
    noise: Floats,
    weights: Floats,
    variances: Floats,
    damping: float,
    decay: float,
    sharpness: float,
) -> tuple[Floats, Floats]:
    """Return the (period, series) levels and slopes, each from values up to its own period.

    Each row of `variances` is one filter's: of the level's steps, the slope's steps, and the
    observations' noise beyond `noise`. A filter's weight is its discounted absolute one-step error
    over all series, to the power of minus `sharpness` for each period seen.
    """
    levels, slopes = np.zeros((2, *values.shape))
    states = np.full((len(variances), values.shape[1], 5), np.nan)
    values, noise, weights = map(np.ascontiguousarray, (values, noise, weights))
    errors = np.zeros(len(variances))
    _filter(
        values, noise, weights, variances, damping, decay, sharpness, states, errors, levels, slopes
    )
    return levels, slopes


@kernel
def _filter(
    values: Floats,
    noise: Floats,
    weights: Floats,
    variances: Floats,
    damping: float,
    decay: float,
    sharpness: float,
    states: Floats,
    errors: Floats,
    levels: Floats,
    slopes: Floats,
) -> None:
    """A state is a level, a slope, the level's variance, their covariance and the slope's."""
    seen = 0.0
    for period in range(len(values)):
        least, most_weight = np.inf, 0.0
        for model in range(len(variances)):
            errors[model] *= decay
            for series in range(values.shape[1]):
                state, value = states[model, series], values[period, series]
                observation_var = noise[period, series] + variances[model, 2]
                if state[0] != state[0]:
                    state[0], state[1], state[2], state[3] = value, 0.0, observation_var, 0.0
                    state[4] = variances[model, 1] / (1 - damping * damping)
                    continue
                slope = damping * state[1]
                level = state[0] + slope
                slope_var = damping * damping * state[4] + variances[model, 1]
                covariance = damping * state[3] + slope_var
                level_var = state[2] + 2 * damping * state[3] + slope_var + variances[model, 0]
                if value == value:
                    error, precision = value - level, 1 / (level_var + observation_var)
                    errors[model] += weights[period, series] * min(abs(error), 2.0)
                    most_weight = max(most_weight, weights[period, series])
                    level += level_var * precision * error
                    # A jump in reporting, or a mistyped count, is no evidence of growth.
                    slope += covariance * precision * min(max(error, -1.0), 1.0)
                    slope_var -= covariance * covariance * precision
                    covariance *= observation_var * precision
                    level_var *= observation_var * precision
                state[0], state[1], state[2] = level, slope, level_var
                state[3], state[4] = covariance, slope_var
            least = min(least, errors[model])
        seen = decay * seen + (1.0 if most_weight > 0 else 0.0)
        total = 0.0
        for model in range(len(variances)):
            share = ((least + 1e-6) / (errors[model] + 1e-6)) ** (sharpness * seen)
            total += share
            for series in range(values.shape[1]):
                levels[period, series] += share * states[model, series, 0]
                slopes[period, series] += share * states[model, series, 1]
        for series in range(values.shape[1]):
            levels[period, series] /= total
            slopes[period, series] /= total
