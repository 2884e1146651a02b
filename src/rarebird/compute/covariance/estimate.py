"""The plain estimate of a covariance, and the reweighted minimum covariance determinant.

The second follows Rousseeuw and Van Driessen (1999), from a few fixed starts in place of random
ones, as Hubert, Rousseeuw and Verdonck (2012) propose.
"""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rarebird.compute.covariance.normal import Covariance
from rarebird.core.arrays import Floats

# The search for the tightest half, and the filling of blanks, look at this many rows.
_SEARCH_ROWS = 4_000
_MAX_STEPS = 30
_FILL_STEPS = 12
_KEPT_SHARE = 0.975

# In no direction is the robust variance less than this share of the plain one. Half of the rows
# often agree exactly, say on a 0/1 column, which does not put the others infinitely far away.
_LEAST_SHARE = 0.01


def fit_covariance(
    scaled: Floats, *, robust: bool = True, wild: Floats | float = 1e4
) -> Covariance:
    """Fit a normal to columns of about unit spread. Cells of size `wild` or more count as blank."""
    n_rows, n_columns = scaled.shape
    if n_columns == 0:
        return Covariance(np.zeros(0), np.zeros((0, 0)))
    known = np.abs(scaled) < wild
    if n_rows <= 2 * n_columns:
        return _shrunk(np.where(known, scaled, 0.0), robust)
    rows, hidden = _completed(scaled if known.all() else np.where(known, scaled, np.nan))
    plain = _moments(rows, hidden)
    if not robust:
        return plain
    whitened = plain.whiten(rows)
    inner = _reweighted(whitened, plain.whitener.T @ hidden @ plain.whitener)
    centre = plain.centre + np.linalg.solve(plain.whitener.T, inner.centre)
    return Covariance(centre, plain.whitener @ inner.whitener)


def _scatter(rows: Floats) -> tuple[Floats, Floats]:
    centre = np.einsum("ij->j", rows) / len(rows)
    offsets = rows - centre
    return centre, offsets.T @ offsets / len(rows)


def _moments(rows: Floats, hidden: Floats) -> Covariance:
    centre, scatter = _scatter(rows)
    return Covariance.of(centre, scatter + hidden)


def _sample(rows: Floats) -> Floats:
    size = max(_SEARCH_ROWS, 20 * rows.shape[1])
    if len(rows) <= size:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), size, replace=False)]


def _completed(rows: Floats) -> tuple[Floats, Floats]:
    """Return rows without blanks, and the covariance that filling them hides.

    Where nearly all rows are complete, those are enough. Otherwise expectation-maximisation fills
    the blanks, starting from the complete rows if it can, since that keeps exact relations exact.
    """
    n_columns = rows.shape[1]
    hidden = np.zeros((n_columns, n_columns))
    complete = rows[~np.isnan(rows).any(axis=1)]
    if len(complete) > max(0.95 * len(rows), 2 * n_columns):
        return complete, hidden
    normal = Covariance(np.zeros(n_columns), np.eye(n_columns))
    sample = _sample(rows)
    if len(complete) > 5 * n_columns:
        normal = _moments(complete, hidden)
    for _ in range(_FILL_STEPS):
        normal = _moments(normal.fill(sample), normal.fill_scatter(sample))
    return normal.fill(rows), normal.fill_scatter(sample)


def _shrunk(rows: Floats, robust: bool) -> Covariance:
    """Fit too few rows for their columns: keep the share of correlation that chance cannot give."""
    if robust:
        sizes = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
        middle = np.median(sizes)
        rows = rows[sizes <= middle + max(5 * np.median(np.abs(sizes - middle)), 0.2 * middle)]
    centre, scatter = _scatter(rows)
    # A column can be constant but for the rows just left out.
    variances = np.maximum(np.diag(scatter), _LEAST_SHARE)
    n_varied = np.count_nonzero(np.diag(scatter) > _LEAST_SHARE)
    np.fill_diagonal(scatter, 0)
    found = np.sum(scatter**2 / np.outer(variances, variances))
    by_chance = n_varied * (n_varied - 1) / max(len(rows) - 1, 1)
    shrinkage = max(by_chance / found, 0.1) if found > by_chance else 1.0
    normal = Covariance.of(centre, (1 - shrinkage) * scatter + np.diag(variances))
    return replace(normal, shrinkage=float(shrinkage))


def _reweighted(rows: Floats, hidden: Floats) -> Covariance:
    """Fit all rows that lie near the tightest half. `rows` have the identity as covariance."""
    sample = _sample(rows)
    halves = [_concentrate(sample, start, hidden, 2) for start in _starts(sample)]
    best = min(halves, key=lambda half: half.log_determinant)
    normal = _concentrate(sample, best.squared_distances(sample), hidden, _MAX_STEPS)
    # Directions in which no row varies add nothing to a distance.
    freedom = max(float(np.mean(sample**2) * sample.shape[1]), 1.0)
    distances = normal.squared_distances(rows)
    cut = _chi_square_quantile(_KEPT_SHARE, freedom)
    kept = distances <= cut * np.median(distances) / _chi_square_quantile(0.5, freedom)
    centre, scatter = _scatter(rows[kept])
    # Cutting off the tail narrows the rest by this factor.
    scatter *= _KEPT_SHARE / _chi_square_share(cut, freedom + 2)
    return Covariance.of(centre, scatter + hidden, _LEAST_SHARE)


def _starts(rows: Floats) -> list[Floats]:
    """Return several rough measures of how far out each row is, each fooled by different data."""
    offsets = rows - np.median(rows, axis=0)
    lengths = np.linalg.norm(offsets, axis=1)
    signs = offsets / np.maximum(lengths, 1e-12)[:, None]
    starts = [lengths]
    # Outliers in a group stand out along an axis of a scatter that weighs far rows less, or more.
    for weighted in (signs, offsets * lengths[:, None], np.tanh(offsets)):
        turned = offsets @ np.linalg.eigh(weighted.T @ weighted)[1]
        turned = np.abs(turned - np.median(turned, axis=0))
        spreads = np.maximum(np.median(turned, axis=0), _LEAST_SHARE)
        starts.append(np.linalg.norm(turned / spreads, axis=1))
    return starts


def _concentrate(rows: Floats, distances: Floats, hidden: Floats, n_steps: int) -> Covariance:
    """Fit the nearest half of the rows, and repeat; each step lowers the determinant."""
    size = (len(rows) + rows.shape[1] + 1) // 2
    previous = math.inf
    for _ in range(n_steps):
        centre, scatter = _scatter(rows[np.argpartition(distances, size - 1)[:size]])
        normal = Covariance.of(centre, scatter + hidden, _LEAST_SHARE)
        if normal.log_determinant > previous - 1e-4:
            break
        previous, distances = normal.log_determinant, normal.squared_distances(rows)
    return normal


def _chi_square_quantile(share: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation, which spares importing SciPy."""
    variance = 2 / (9 * freedom)
    return freedom * NormalDist(1 - variance, math.sqrt(variance)).inv_cdf(share) ** 3


def _chi_square_share(value: float, freedom: float) -> float:
    variance = 2 / (9 * freedom)
    return NormalDist(1 - variance, math.sqrt(variance)).cdf(math.cbrt(value / freedom))
