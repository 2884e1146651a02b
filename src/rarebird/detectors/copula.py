"""Noise of any shape and correlation, as a Gaussian copula, and the scores beyond it."""

import math

import numpy as np

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.quantiles import chi_square_quantile, normal_quantiles
from rarebird.core.arrays import Bools, Floats

_CHANCE = 0.001
_MAX_COLUMNS = 100
# Columns that copy each other leave directions with next to no variance.
_LEAST_VARIANCE = 0.05
_LEAST_SHARE, _STANDARD_ERRORS = 1 / 3, 3
# A flagged score is this much of the way from the median to the quantile `_TOP`.
_LEAST_WAY, _TOP = 0.6, 0.998


def copula_threshold(rows: Floats, scores: Floats) -> float:
    """Return the lowest score from which a third of the rows are outliers of the copula.

    They must also be more than chance gives. If there is no such score, return infinity.
    """
    order = np.argsort(-scores, kind="stable")
    is_outlier, expected = _outliers(rows)[order], _CHANCE * len(rows)
    counts = np.cumsum(is_outlier)
    is_enough = is_outlier & (counts >= _LEAST_SHARE * np.arange(1, len(rows) + 1))
    is_enough &= counts > expected + _STANDARD_ERRORS * math.sqrt(expected) + 1
    if not is_enough.any():
        return math.inf
    median, top = np.quantile(scores, [0.5, _TOP])
    return float(max(scores[order[is_enough][-1]], median + _LEAST_WAY * (top - median)))


def _outliers(rows: Floats) -> Bools:
    """Mark the rows whose normal scores are far by Mahalanobis distance."""
    columns = rows.T[(rows != rows[0]).any(axis=0)]
    columns = columns[:: len(columns) // _MAX_COLUMNS + 1]
    if len(columns) < 2:
        return np.zeros(len(rows), dtype=np.bool_)
    rng, normal = np.random.default_rng(0), np.empty(columns.shape)
    for column, line in zip(columns, normal, strict=True):
        # Ties are broken at random, which makes counts normal too. A blank may have any rank.
        shuffled = rng.permutation(len(rows))
        values, known = column[shuffled], column[~np.isnan(column)]
        if 0 < len(known) < len(rows):
            values = np.where(np.isnan(values), rng.choice(known, len(rows)), values)
        line[shuffled[values.argsort(kind="stable")]] = normal_quantiles(len(rows))
    with one_blas_thread():
        variances, axes = np.linalg.eigh(normal @ normal.T / len(rows))
        squares = (1 / np.maximum(variances, _LEAST_VARIANCE)) @ (axes.T @ normal) ** 2
    return np.asarray(squares > chi_square_quantile(1 - _CHANCE, len(columns)))
