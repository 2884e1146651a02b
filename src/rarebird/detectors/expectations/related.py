"""Which columns of a wide table are worth predicting from each other."""

import numpy as np

from rarebird.core.arrays import Bools, Floats, Floats32, Ints
from rarebird.core.sampling import jittered_sample
from rarebird.detectors.expectations.screening import winsorise

# Columns predict each other among this many at most, chosen from this many.
MAX_RELATED = 64
_MAX_SCREENED = 2_000
_SCREEN_ROWS = 2_000
# A looser relation shows no slip that would stand out among so many columns.
_CLOSE = 0.85
_LEAST_LOOSE = 8
_RIDGE = 1e-4
# Logs are taken of a column with less than this share of zeros and negative numbers.
_NOT_POSITIVE = 0.3
# Sums of squares of numbers this large are finite.
_LIMIT = 1e100


def related_columns(matrix: Floats, n_categories: Ints) -> Ints:
    """Return the columns that vary; in a wide table, its categories and closely related numbers.

    The closest of the other numbers fill spare places, the fewer the wider the table.
    """
    if matrix.shape[1] <= MAX_RELATED:
        return np.arange(matrix.shape[1])
    varied = np.flatnonzero(np.fmax.reduce(matrix) > np.fmin.reduce(matrix))[:_MAX_SCREENED]
    if len(varied) <= MAX_RELATED:
        return varied
    lines = np.ascontiguousarray(jittered_sample(matrix, _SCREEN_ROWS).T[varied])
    is_category = n_categories[varied] > 0
    # Rounding keeps the last digits, which vary with the CPU, from settling a tie.
    closeness = _closeness(lines, is_category).round(4)
    is_wanted = is_category | (closeness >= _CLOSE)
    n_loose = max(MAX_RELATED**2 // len(varied), _LEAST_LOOSE)
    ranked = np.argsort(-closeness - is_category / 2, kind="stable")
    ranked = np.append(ranked[is_wanted[ranked]], ranked[~is_wanted[ranked]][:n_loose])
    return np.sort(varied[ranked[:MAX_RELATED]])


def _closeness(lines: Floats, is_category: Bools) -> Floats:
    """Return each line's strongest tie to another, on the plain scale for sums and logs for ratios.

    Partial correlations find the parts of a total, each of which says little of it alone.
    """
    plain = _unit_lines(lines)
    closeness = _strongest_correlations(plain)
    positive = np.flatnonzero(np.mean(lines <= 0, axis=1) < _NOT_POSITIVE)
    if len(positive) > 1:
        logs = _unit_lines(np.log(np.where(lines[positive] > 0, lines[positive], np.nan)))
        closeness[positive] = np.maximum(closeness[positive], _strongest_correlations(logs))
    numbers = np.flatnonzero(~is_category)
    for at in np.flatnonzero(is_category)[:MAX_RELATED] if len(numbers) else ():
        ratios = _correlation_ratios(plain, lines[at])[numbers]
        closeness[numbers] = np.maximum(closeness[numbers], ratios)
        closeness[at] = max(closeness[at], ratios.max())
    return closeness


def _unit_lines(lines: Floats) -> Floats32:
    centred = winsorise(lines.clip(-_LIMIT, _LIMIT))[0]
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + 1e-150
    return centred.astype(np.float32)


def _strongest_correlations(lines: Floats32) -> Floats:
    correlations = (lines @ lines.T).astype(np.float64)
    sizes = np.abs(correlations)
    np.fill_diagonal(sizes, 0)
    # Partial correlations need more rows than columns.
    ranked = np.argsort(-sizes.max(axis=1).round(4), kind="stable")[: lines.shape[1] // 2 + 1]
    block = np.ix_(ranked, ranked)
    precision = np.linalg.inv(correlations[block] + _RIDGE * np.eye(len(ranked)))
    spreads = np.sqrt(np.abs(np.diag(precision)))
    sizes[block] = np.maximum(sizes[block], np.abs(precision) / np.outer(spreads, spreads))
    np.fill_diagonal(sizes, 0)
    return np.asarray(sizes.max(axis=1))


def _correlation_ratios(lines: Floats32, codes: Floats) -> Floats:
    """Return the root of the share of each line's variance that `codes` explain, beyond chance."""
    order = np.argsort(codes)
    _, starts, counts = np.unique(codes[order], return_index=True, return_counts=True)
    sums = np.add.reduceat(lines.take(order, axis=1), starts, axis=1)
    chance = len(counts) / len(codes)
    shares = ((sums * sums) @ (1 / counts) - chance) / max(1 - chance, 0.1)
    return np.asarray(np.sqrt(shares.clip(0, 1)))
