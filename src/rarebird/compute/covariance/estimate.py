"""The plain estimate of a covariance, and the reweighted minimum covariance determinant (MCD).

The second follows Rousseeuw and Van Driessen (1999), from a few fixed starts in place of random
ones, as Hubert, Rousseeuw and Verdonck (2012) propose. The "tightest half" is the MCD subset: the
half of the rows whose covariance has the least determinant.
"""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rarebird.compute.covariance.normal import Covariance
from rarebird.compute.reduction import marchenko_pastur_edge
from rarebird.core.arrays import Bools, Floats
from rarebird.core.sampling import random_positions
from rarebird.core.threads import map_ranges

# The search for the tightest half, and the filling of blanks, look at this many rows.
_SEARCH_ROWS = 4_000
_MAX_STEPS = 30
_FILL_STEPS = 12
_KEPT_SHARE = 0.975
_TIED_SHARE = 0.48
# The scatter of a long, narrow matrix is summed over blocks that stay in cache.
_LONG_ROWS, _FEW_COLUMNS, _BLOCK_ROWS = 20_000, 200, 4_096

# In no direction is the robust variance less than this share of the plain one, so that rows which
# break a common relation are far away, but not all equally and infinitely far.
_LEAST_SHARE = 0.001


def fit_covariance(
    scaled: Floats, *, robust: bool = True, cutoffs: Floats | float = 1e4
) -> Covariance:
    """Fit a normal to columns of about unit spread. Cells from `cutoffs` up count as blank."""
    n_rows, n_columns = scaled.shape
    if n_columns == 0:
        return Covariance(np.zeros(0), np.zeros((0, 0)))
    known = (scaled < cutoffs) & (scaled > -cutoffs)
    if n_rows <= 2 * n_columns:
        return _shrunk(np.where(known, scaled, 0.0), robust)
    rows = scaled if known.all() else _completed(np.where(known, scaled, np.nan))
    limit = _distance_limit(n_columns, len(rows))
    plain = replace(Covariance.of(*_scatter(rows)), distance_limit=limit)
    return _robust(rows, plain, _tied_columns(_sample(scaled))) if robust else plain


def _scatter(rows: Floats) -> tuple[Floats, Floats]:
    centre = np.einsum("ij->j", rows) / len(rows)

    def products(start: int, stop: int) -> Floats:
        offsets = rows[start:stop] - centre
        return np.asarray(offsets.T @ offsets)

    if len(rows) <= _LONG_ROWS or rows.shape[1] > _FEW_COLUMNS:
        return centre, products(0, len(rows)) / len(rows)
    return centre, np.sum(map_ranges(products, len(rows), _BLOCK_ROWS), axis=0) / len(rows)


def _sample(rows: Floats) -> Floats:
    size = max(_SEARCH_ROWS, 20 * rows.shape[1])
    return rows if len(rows) <= size else rows[random_positions(len(rows), size)]


def _completed(rows: Floats) -> Floats:
    """Return rows without blanks. Where nearly all are complete, those are enough.

    Otherwise blanks are drawn from a normal that is refitted a few times (stochastic EM), starting
    from the complete rows if it can, since that keeps exact relations exact. Means in place of
    draws would understate the spread, and make the rows with most blanks the tightest half.
    """
    n_columns = rows.shape[1]
    complete = rows[~np.isnan(rows).any(axis=1)]
    if len(complete) > max(0.95 * len(rows), 2 * n_columns):
        return complete
    normal = Covariance(np.zeros(n_columns), np.eye(n_columns))
    if len(complete) > 5 * n_columns:
        normal = Covariance.of(*_scatter(complete))
    sample, rng = _sample(rows), np.random.default_rng(0)
    for _ in range(_FILL_STEPS):
        normal = Covariance.of(*_scatter(normal.draw_blanks(sample, rng)))
    return normal.draw_blanks(rows, rng)


def _shrunk(rows: Floats, robust: bool) -> Covariance:
    """Fit too few rows for their columns, by averaging the eigenvalues that chance could give."""
    if robust:
        sizes = np.linalg.norm(rows - _medians(rows), axis=1)
        middle = np.median(sizes)
        rows = rows[sizes <= middle + max(5 * np.median(np.abs(sizes - middle)), 0.2 * middle)]
    (n_rows, n_columns), (centre, scatter) = rows.shape, _scatter(rows)
    # A column can be constant but for the rows just left out.
    spreads = np.sqrt(np.maximum(np.diag(scatter), _LEAST_SHARE))
    variances, axes = np.linalg.eigh(scatter / np.outer(spreads, spreads))
    chance = variances < marchenko_pastur_edge(n_rows, n_columns)
    variances[chance] = max(variances[chance].mean(), _LEAST_SHARE)
    # Each mean, spread and axis that is fitted brings the training rows nearer than new ones.
    n_fitted = 2 + np.count_nonzero(~chance)
    optimism = (n_rows + n_fitted) / max(n_rows - n_fitted, 1)
    limit = optimism * _chi_square_quantile(0.9999, n_columns)
    return Covariance(centre, axes / np.sqrt(variances) / spreads[:, None], limit, shrunk=True)


def _tied_columns(rows: Floats) -> Bools:
    """Mark the columns in which one value is so common that the tightest half has no other."""
    ordered, counts = np.sort(rows, axis=0), (~np.isnan(rows)).sum(axis=0)
    # So common a value is one of the terciles.
    terciles = np.take_along_axis(ordered, np.array([counts // 3, 2 * counts // 3]), axis=0)
    return np.asarray((rows == terciles[:, None]).sum(axis=1).max(axis=0) > _TIED_SHARE * counts)


def _robust(rows: Floats, plain: Covariance, tied: Bools) -> Covariance:
    """Fit the rows that lie near the tightest half, in what the `tied` columns leave unexplained.

    A mostly-zero or 0/1 column has no spread in the tightest half, which would put every row with
    its other values far away.
    """
    whitened, unwhitener = plain.whiten(rows), plain.unwhitener
    axes, lengths, _ = np.linalg.svd(unwhitener[:, tied])
    free = axes[:, np.count_nonzero(lengths > 1e-3) :]
    # Nor is there anything to search in directions in which no row varies.
    variances, rotation = np.linalg.eigh(_scatter(whitened @ free)[1])
    free = free @ rotation[:, variances > 0.01]
    if not free.size:
        return plain
    kept = whitened[_mcd_support(whitened @ free)]
    centre, scatter = _scatter(kept)
    # Cutting off the tail narrowed the free directions by this factor.
    cut = _chi_square_quantile(_KEPT_SHARE, free.shape[1])
    consistency = _chi_square_share(cut, free.shape[1] + 2) / _KEPT_SHARE
    widen = np.eye(len(free)) + (consistency**-0.5 - 1) * free @ free.T
    inner = Covariance.of(centre, widen @ scatter @ widen, _LEAST_SHARE)
    limit = _distance_limit(rows.shape[1], len(kept))
    return Covariance(plain.centre + centre @ unwhitener, plain.whitener @ inner.whitener, limit)


def _mcd_support(rows: Floats) -> Bools:
    """Mark the rows that a normal fitted to the tightest half explains. `rows` are whitened."""
    sample, n_columns = _sample(rows), rows.shape[1]
    halves = [_c_steps(sample, start, 2) for start in _starts(sample)]
    best = min(halves, key=lambda half: half.log_determinant)
    normal = _c_steps(sample, best.squared_distances(sample), _MAX_STEPS)
    distances = normal.squared_distances(rows)
    cut = _chi_square_quantile(_KEPT_SHARE, n_columns) / _chi_square_quantile(0.5, n_columns)
    # Rows outside the half look further than they are, the more so the fewer rows per column.
    cut *= (len(sample) + n_columns) / (len(sample) - n_columns)
    return np.asarray(distances <= cut * np.median(distances))


def _starts(rows: Floats) -> list[Floats]:
    """Return several rough measures of how far out each row is, each fooled by different data."""
    offsets = rows - _medians(rows)
    lengths = np.linalg.norm(offsets, axis=1)
    signs = offsets / np.maximum(lengths, 1e-12)[:, None]
    starts = [lengths]
    # Outliers in a group stand out along an axis of a scatter that weighs far rows less, or more.
    for weighted in (signs, offsets * lengths[:, None], np.tanh(offsets)):
        rotated = offsets @ np.linalg.eigh(weighted.T @ weighted)[1]
        rotated = np.abs(rotated - _medians(rotated))
        spreads = np.maximum(_medians(rotated), _LEAST_SHARE)
        starts.append(np.linalg.norm(rotated / spreads, axis=1))
    return starts


def _medians(rows: Floats) -> Floats:
    """`np.median` of each column, by way of NumPy's sort, which is vectorised and much faster."""
    ordered = np.array(rows.T, order="C")
    ordered.sort()
    return np.asarray((ordered[:, (len(rows) - 1) // 2] + ordered[:, len(rows) // 2]) / 2)


def _c_steps(rows: Floats, distances: Floats, n_steps: int) -> Covariance:
    """Fit the nearest half of the rows, and repeat; each step lowers the determinant."""
    size = (len(rows) + rows.shape[1] + 1) // 2
    previous = math.inf
    for remaining in reversed(range(n_steps)):
        centre, scatter = _scatter(rows[np.argpartition(distances, size - 1)[:size]])
        normal = Covariance.of(centre, scatter, _LEAST_SHARE)
        if not remaining or normal.log_determinant > previous - 1e-4:
            break
        previous, distances = normal.log_determinant, normal.squared_distances(rows)
    return normal


def _distance_limit(n_columns: int, n_rows: int) -> float:
    """Return a squared distance that about one new normal row in 1,000 passes (Hotelling's T²)."""
    low_variance = _chi_square_quantile(0.05, max(n_rows - n_columns, 2))
    return _chi_square_quantile(0.998, n_columns) * (n_rows + 1) / low_variance


def _chi_square_quantile(share: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation, which spares importing SciPy."""
    variance = 2 / (9 * freedom)
    return freedom * NormalDist(1 - variance, math.sqrt(variance)).inv_cdf(share) ** 3


def _chi_square_share(value: float, freedom: float) -> float:
    variance = 2 / (9 * freedom)
    return NormalDist(1 - variance, math.sqrt(variance)).cdf(math.cbrt(value / freedom))
