"""The forecast for all areas together.

The areas' forecasts are joined by a one-factor Gaussian copula. Adding their quantiles would take
their errors to be identical, and adding their variances would take them to be independent.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from rarebird.core.arrays import Floats
from rarebird.forecasting.panel import fill_nan
from rarebird.forecasting.quantiles import GRID, HIGHEST, at_scores
from rarebird.forecasting.smoothing import lagged, smoothed

_SCORES = np.linspace(-3.6, 3.6, 49)
_DENSITY = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_PRIOR_CORRELATION, _PRIOR_PERIODS = 0.5, 8
_MEMORY = 104
# Large errors, as when a wave turns, are shared more widely than the usual ones.
_TAIL_ALLOWANCE = 0.25


def error_correlation(counts: Floats, horizon: int) -> float:
    """Estimate the correlation between areas' errors from their past changes over `horizon`."""
    recent = counts[-_MEMORY - horizon :]
    roots = np.sqrt(recent)
    changes = fill_nan(roots - smoothed(lagged(roots, horizon), 0.5))[horizon:]
    sizes = np.sqrt((changes**2).sum(axis=0))
    own = (sizes**2).sum()
    pairs = sizes.sum() ** 2 - own
    if pairs <= 1e-9 * own:
        return _PRIOR_CORRELATION
    found = ((changes.sum(axis=1) ** 2).sum() - own) / pairs
    weight = len(changes) / (len(changes) + _PRIOR_PERIODS * horizon)
    usual = np.clip(weight * found + (1 - weight) * _PRIOR_CORRELATION, 0, 0.95)
    return float(usual + _TAIL_ALLOWANCE * (1 - usual))


def total_curve(curves: Floats, correlation: float) -> Floats:
    """Return the curve of the sum of (area, level) `curves`."""
    if len(curves) == 1:
        return np.array(curves[0])
    nodes, weights = hermegauss(9)
    weights /= weights.sum()
    scores = np.sqrt(correlation) * _SCORES[:, None] + np.sqrt(1 - correlation) * nodes
    counts = np.rint(np.expm1(np.clip(at_scores(curves, scores.ravel()), 0, HIGHEST)))
    counts = counts.reshape(len(curves), *scores.shape)
    means = counts @ weights
    variance = ((counts - means[..., None]) ** 2 @ weights).sum(axis=0)
    # Given the shared factor the areas are independent, and one plus their sum is about lognormal.
    mean = 1 + means.sum(axis=0)
    spread = np.log1p(variance / mean**2)[:, None]
    logs = (np.log(mean)[:, None] - spread / 2 + np.sqrt(spread) * _SCORES).ravel()
    order = np.argsort(logs, kind="stable")
    masses = np.outer(_DENSITY, _DENSITY).ravel()[order]
    curve: Floats = np.interp(GRID, np.cumsum(masses) - masses / 2, logs[order])
    return curve
