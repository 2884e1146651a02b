"""Logs of pure noise, and the measure of episodes against labelled windows."""

import numpy as np
from scipy.signal import lfilter

JOINED_ROWS, LARGEST_SHARE = 50, 0.2


def _daily(n_rows):
    return np.sin(np.arange(n_rows) * 2 * np.pi / 24)


def _autoregressive(innovations, weight):
    return lfilter([1], [1, -weight], innovations)


# Hourly values, by the generator and the number of rows.
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy-tailed": lambda rng, n: rng.standard_t(3, n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "counts": lambda rng, n: rng.poisson(3, n),
    "rare counts": lambda rng, n: rng.poisson(0.03, n),
    "showers": lambda rng, n: (rng.random(n) < 0.1) * rng.gamma(0.6, 0.4, n).round(2),
    "autocorrelated": lambda rng, n: _autoregressive(rng.normal(size=n), 0.9),
    "autocorrelated, heavy-tailed": lambda rng, n: _autoregressive(rng.standard_t(3, n), 0.8),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "seasonal": lambda rng, n: 5 * _daily(n) + rng.normal(size=n),
    "slow wave": lambda rng, n: 3 * np.sin(np.arange(n) * 4.4 / n) + rng.normal(size=n),
    "seasonal counts": lambda rng, n: rng.poisson(10 + 9.5 * _daily(n)),
    "seasonal, lognormal": lambda rng, n: np.exp(_daily(n) + rng.normal(0, 0.5, n)),
}


def judged(rows, windows, n_rows):
    """Count true episodes, all episodes, windows found and all windows. Both are in row numbers."""
    rows = np.unique(rows)
    parts = np.split(rows, np.flatnonzero(np.diff(rows) > JOINED_ROWS) + 1) if len(rows) else []
    touched = [
        {at for at, (first, last) in enumerate(windows) if part[0] <= last and part[-1] >= first}
        for part in parts
        if part[-1] - part[0] + 1 < LARGEST_SHARE * n_rows
    ]
    return np.array([sum(map(bool, touched)), len(parts), len(set().union(*touched)), len(windows)])


def precision_recall_f1(counts):
    n_true, n_episodes, n_found, n_windows = counts
    precision, recall = n_true / max(n_episodes, 1), n_found / n_windows
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
