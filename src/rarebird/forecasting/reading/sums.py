"""Finding, by arithmetic alone, the series that are sums of other series."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.special import chdtr

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.panel import fill_nan

_MOST_ROWS = 2_000
_MOST_TOTALS = 120
_MOST_REGRESSORS = 250
# How far the stand-in for a suppressed count may be from the truth.
_SUPPRESSION_SLACK = 5


def find_sums(counts: Floats) -> dict[int, Ints]:
    """Map each column that is the sum of other columns to those, the smallest sum first.

    `counts` is (row, series), NaN where unknown, with the series in the file's order. A sum is
    never listed as a part: a nation's parts are its states, and not their regions.

    >>> parts = np.random.default_rng(0).poisson(9.0, (20, 3))
    >>> find_sums(np.column_stack([parts, parts.sum(axis=1)]).astype(float))
    {3: array([0, 1, 2])}
    """
    counts = counts[np.nansum(counts, axis=1) > 0][-_MOST_ROWS:]
    found: dict[int, Ints] = {}
    if counts.shape[1] < 3 or len(counts) < 4:
        return found
    is_part = np.ones(counts.shape[1], bool)
    for total in np.argsort(np.nansum(counts, axis=0), kind="stable")[2:][-_MOST_TOTALS:]:
        own = counts[np.isfinite(counts[:, total])]
        sizes = np.nansum(own, axis=0)
        exceeds = (own > own[:, [total]] * 1.02 + _SUPPRESSION_SLACK).sum(axis=0) > 0.05 * len(own)
        pool = np.flatnonzero(is_part & ~exceeds & (sizes < sizes[total]))
        if len(pool) < 2 or sizes[pool].sum() < 0.7 * sizes[total]:
            continue
        for parts in _likely_parts(fill_nan(own), int(total), pool):
            if len(parts) > 1 and is_sum(own[:, total], own[:, parts], len(parts) < len(pool)):
                found[int(total)], is_part[total] = parts, False
                break
    return found


def upper_level(counts: Floats, orders: Sequence[Ints]) -> Ints:
    """Return the few columns that, between them, count again all that the many others do.

    This finds the states among thousands of counties, without finding which lie in which. They
    are looked for at the start of each of the `orders`.
    """
    filled = fill_nan(counts)
    sizes = filled.sum(axis=0)
    best, least = np.empty(0, np.int64), np.inf
    for order, n_levels in product(orders, (2, 3, 4)):
        length = int(np.abs(sizes[order].cumsum() - sizes.sum() / n_levels).argmin()) + 1
        upper, lower = order[:length], order[length:]
        repeated = filled[:, upper].sum(axis=1) * (n_levels - 1)
        misfit = np.abs(repeated - filled[:, lower].sum(axis=1)).sum()
        if misfit < least and 5 * length <= len(order) and is_sum(repeated, counts[:, lower], True):
            best, least = upper, misfit
    return best


def is_sum(total: Floats, parts: Floats, is_selected: bool = False) -> bool:
    """Tell whether `total` is the sum of the columns of `parts`, exactly or nearly.

    Parts that were selected for their fit need stronger evidence.
    """
    summed = np.nansum(parts, axis=1)
    telling = np.isfinite(total) & np.isfinite(parts).any(axis=1) & (total + summed > 0)
    complete = telling & np.isfinite(parts[:, np.isfinite(parts).any(axis=0)]).all(axis=1)
    rows = complete if complete.sum() >= max(12, telling.sum() / 4) else telling
    total, summed, parts = total[rows], summed[rows], fill_nan(parts[rows])
    if ((parts > 0).sum(axis=1) > 1).sum() < (8 if is_selected else 4) or np.ptp(total) == 0:
        return False
    if (np.abs(total - summed) <= 1e-8 + 1e-9 * np.abs(summed)).mean() >= 0.9:
        return True
    if not 0.7 <= summed.sum() / max(total.sum(), 1) <= 1.15:
        return False
    largest = parts[:, parts.sum(axis=0).argmax()]
    # Running totals are smooth whatever they count, so it is their rises that must agree.
    if ((rises := np.diff(total)) < 0).sum() < 0.2 * (rises > 0).sum():
        total, summed, largest = (np.diff(each).clip(0) for each in (total, summed, largest))
    return _is_near_sum(total, summed, largest, 1e-8 if is_selected else 1e-4)


def _is_near_sum(total: Floats, summed: Floats, largest: Floats, level: float) -> bool:
    """A city as large as the rest of its country differs from it by Poisson noise at the least.

    A total that also holds cases of unknown place, or suppressed ones, follows its parts far more
    closely than that, and than they follow each other.
    """
    if len(total) < 8 or np.ptp(total) == 0 or np.ptp(summed) == 0:
        return False
    own, among_parts = _dispersion(total, summed), _dispersion(largest, summed - largest)
    if own > 0.5 * among_parts or np.corrcoef(total, summed)[0, 1] < 0.75:
        return False
    degrees = len(total) - 1
    if own < 0.5 and among_parts > 0.3 and chdtr(degrees, own * degrees) < level:
        return True
    is_close = (summed <= total) & (total <= 1.05 * summed + 1)
    return bool(among_parts > max(1, 5 * own) and degrees >= 12 and is_close.mean() >= 0.95)


def _dispersion(first: Floats, second: Floats) -> float:
    """Pearson's statistic for a constant ratio: about 1 for independent Poisson counts."""
    both = first + second
    share = first.sum() / max(both.sum(), 1)
    if not 0 < share < 1:
        return np.inf
    residuals = (first - share * both)[both > 0]
    return float(np.mean(residuals**2 / (both[both > 0] * share * (1 - share))))


def _likely_parts(counts: Floats, total: int, pool: Ints) -> Iterator[Ints]:
    """Try all smaller series, those listed just before or after, then a regression's choice."""
    yield pool
    sizes = counts.sum(axis=0)
    for run in (pool[pool > total], pool[pool < total][::-1]):
        length = int(np.searchsorted(sizes[run].cumsum(), sizes[total], side="right"))
        if length < len(pool):
            yield np.sort(run[:length])
    # A region of one state repeats that state.
    firsts = {counts[:, at].tobytes(): at for at in pool[::-1].tolist()}
    pool = np.sort(list(firsts.values()))
    if len(pool) <= min(_MOST_REGRESSORS, 3 * len(counts)):
        from scipy.optimize import nnls

        rows = counts[-max(200, 2 * len(pool)) :]
        rows = rows / np.sqrt(rows[:, [total]] + 1)
        try:
            weights = nnls(rows[:, pool], rows[:, total], maxiter=30 * len(pool))[0]
        except RuntimeError:  # No convergence, and so no evident sum.
            return
        yield pool[weights > 0.5]
