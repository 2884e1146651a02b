"""Fitting a formula whose terms and groups are given, without being led by anomalies."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.detectors.constants import RuleConstants
from rarebird.detectors.expectations.cells import ScaledCells
from rarebird.detectors.expectations.relation import UNSEEN_LEVERAGE, Formula, GroupEffect, Term

Columns = tuple[int, ...]

_ROUNDS = 4
_LEAST_PENALTY = 1e-6
UNFITTED_LEVERAGE = 10.0


def robust_spread(errors: Floats) -> float:
    """Return the standard deviation of normal errors, whatever their largest quarter does."""
    rank = 3 * len(errors) // 4
    return float(np.partition(np.abs(errors), rank)[rank]) / 1.15 + RuleConstants.min_scale


def fit_formula(
    cells: ScaledCells,
    column: int,
    logged: bool,
    terms: Sequence[Columns],
    groupings: Sequence[Columns],
    rows: Bools,
) -> Formula:
    """Fit on `rows` by iteratively reweighted least squares, with Tukey's biweight.

    Groups' offsets are random effects: shrunk by the ratio of the noise's variance to theirs.
    """
    target = cells.numbers(column, logged)[rows]
    design = np.array([np.ones(len(target)), *(cells.product(t, logged)[rows] for t in terms)])
    centres = design.mean(axis=1)
    design[1:] -= centres[1:, None]
    occupied, groups = [], []
    for columns in groupings:
        codes = cells.groups(columns)[rows]
        filled = np.bincount(codes, minlength=cells.scales.n_groups(columns)) > 0
        occupied.append(filled)
        groups.append((np.cumsum(filled) - 1)[codes])
    weights, penalties = np.ones(len(target)), [0.01] * len(groups)
    spread, settled = np.inf, False
    for remaining in reversed(range(_ROUNDS)):
        slopes, *offsets = _solve(design, groups, target, weights, penalties)
        if settled or not remaining:
            break
        shifts = [offset[group] for offset, group in zip(offsets, groups, strict=True)]
        errors = target - slopes @ design - sum(shifts)
        previous, spread = spread, robust_spread(errors)
        cutoff = cells.scales.constants.biweight_cutoff * spread
        settled = spread > 0.95 * previous or np.abs(errors).max() < cutoff
        weights = np.maximum(1 - (errors / cutoff) ** 2, 0) ** 2
        penalties = [spread**2 / (s @ s / len(s) + 1e-30) + _LEAST_PENALTY for s in shifts]
    leverages = 1 / ((design * design) @ weights + 1e-30)
    numbers = zip(terms, *(part[1:].tolist() for part in (centres, slopes, leverages)), strict=True)
    effects = []
    for at, (columns, filled) in enumerate(zip(groupings, occupied, strict=True)):
        table = np.zeros((2, len(filled)))
        table[:, filled] = offsets[at], np.bincount(groups[at], weights)
        # Where groups differ by more than their rows do, an unseen one may be anywhere.
        unseen = penalties[at] if penalties[at] > 1 else 0.5 / UNSEEN_LEVERAGE
        precisions = np.where(filled, table[1] + penalties[at], unseen)
        effect = GroupEffect(columns, table[0], 1 / precisions)
        # A group whose rows all lost their weight has no offset, and would break the rule as one.
        for code, group in enumerate(np.flatnonzero(filled)):
            if effect.leverages[group] > UNFITTED_LEVERAGE:
                own = groups[at] == code
                shifts = [offset[each[own]] for offset, each in zip(offsets, groups, strict=True)]
                offsets[at][code] += np.median(target[own] - slopes @ design[:, own] - sum(shifts))
                effect.offsets[group] = offsets[at][code]
        effects.append(effect)
    fitted = tuple(Term(*term) for term in numbers)
    return Formula(column, logged, float(slopes[0]), fitted, tuple(effects))


def _solve(
    design: Floats, groups: list[Ints], target: Floats, weights: Floats, penalties: list[float]
) -> list[Floats]:
    """Return the slopes, then each grouping's offsets, without building their 0/1 columns."""
    sizes = [len(design), *(int(group.max()) + 1 for group in groups)]
    ends = np.cumsum(sizes)
    dense, *blocks = (slice(end - size, end) for end, size in zip(ends, sizes, strict=True))
    weighted = design * weights
    gram, moments = np.zeros((ends[-1], ends[-1])), np.zeros(ends[-1])
    gram[dense, dense], moments[dense] = weighted @ design.T, weighted @ target
    for group, block in zip(groups, blocks, strict=True):
        gram[dense, block] = [np.bincount(group, line) for line in weighted]
        moments[block] = np.bincount(group, weights * target)
    for first, second in combinations_with_replacement(range(len(groups)), 2):
        height, width = sizes[first + 1], sizes[second + 1]
        both = np.bincount(groups[first] * width + groups[second], weights, height * width)
        gram[blocks[first], blocks[second]] = both.reshape(height, width)
    gram = np.triu(gram) + np.triu(gram, 1).T
    ridge = np.repeat([1e-20, *penalties], sizes) + 1e-12 * np.diag(gram)
    return np.split(np.linalg.solve(gram + np.diag(ridge), moments), ends[:-1])
