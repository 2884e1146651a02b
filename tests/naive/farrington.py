"""The improved Farrington method for one monthly series, with full design matrices."""

import numpy as np
from scipy import stats


def fit(design, counts, weights):
    means = counts + 0.5
    for _ in range(50):
        root = np.sqrt(weights * means)
        working = np.log(means) + (counts - means) / means
        coefficients = np.linalg.lstsq(design * root[:, None], working * root)[0]
        means = np.exp(design @ coefficients)
    pearson = (weights * (counts - means) ** 2 / means).sum()
    return coefficients, means, max(pearson / (len(counts) - design.shape[1]), 1)


def expected_and_threshold(series):
    """Judge the month that follows `series`."""
    lags = np.array([lag for lag in range(7, 62) if np.isfinite(series[-lag])])
    counts = series[-lags]
    seasons = np.eye(4)[(lags + 1) % 12 // 3]
    for design in (np.column_stack([seasons, lags]), seasons):
        _, means, dispersion = fit(design, counts, np.ones(len(counts)))
        scaled = design * np.sqrt(means)[:, None]
        leverage = np.diag(scaled @ np.linalg.pinv(scaled))
        anscombe = 1.5 * (counts ** (2 / 3) * means ** (-1 / 6) - np.sqrt(means))
        anscombe /= np.sqrt(dispersion * (1 - leverage))
        weights = np.where(anscombe > 2.58, anscombe**-2, 1)
        coefficients, _, dispersion = fit(design, counts, weights / weights.mean())
        mean = np.exp(coefficients[0])
        if mean <= counts.max():
            break
    if dispersion == 1:
        return mean, stats.poisson.ppf(0.99, mean)
    return mean, stats.nbinom.ppf(0.99, mean / (dispersion - 1), 1 / dispersion)
