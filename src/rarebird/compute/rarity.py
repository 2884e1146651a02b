"""How surprising each category of a column is, an unseen one included.

All three measures rest on the Good-Turing estimate (Good 1953): the chance of meeting a new
category is about the share of rows whose category occurs once. So a new one is no surprise in a
column of identifiers.
"""

import numpy as np

from rarebird.core.arrays import Floats, Ints

# A forest penalises a new category only where fewer than this share of rows would bring one.
_USUAL_NOVELTY = 0.02


def category_counts(codes: Floats, n_categories: int) -> Ints:
    """Count each code, blanks aside. The last count, that of unseen categories, is zero."""
    return np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=n_categories + 1)


def category_surprises(counts: Ints) -> Floats:
    """Return minus the log of each category's share. An unseen one counts as part of a row."""
    total = max(counts.sum(), 1)
    novelty = min((_n_singletons(counts) + 0.5) / total, 1)
    return -np.log(np.where(counts > 0, counts, novelty) / total)


def unseen_penalties(counts: Ints) -> Floats:
    """Return what a forest adds for each category: nothing, unless it is unseen."""
    novelty = (_n_singletons(counts) + 1) / (counts.sum() + 1)
    return np.where(counts == 0, max(2 * np.log(_USUAL_NOVELTY / novelty), 0.0), 0.0)


def tail_surprises(counts: Ints, closed_set_weight: float, unseen_count: float) -> Floats:
    """Return minus the log of the share of rows whose category is at least as rare as each.

    Where few categories occur once, the set is closed, and an unseen or lone one counts extra.
    """
    ordered, total = np.sort(counts), max(int(counts.sum()), 1)
    as_rare = np.cumsum(ordered)[np.searchsorted(ordered, counts.clip(1), "right") - 1]
    other_singletons = _n_singletons(counts) - (counts == 1)
    mean_count = total / max(int(np.count_nonzero(counts)), 1)
    extra = closed_set_weight * np.log(mean_count) / (1 + other_singletons / 2)
    shares = np.maximum(as_rare - unseen_count * (counts == 0), unseen_count) / total
    return np.asarray(np.where(counts <= 1, extra, 0) - np.log(shares))


def _n_singletons(counts: Ints) -> int:
    return int(np.count_nonzero(counts == 1))


def look_up(table: Floats, codes: Floats, blank: float) -> Floats:
    """Return `table[code]` for each cell, and `blank` for a blank."""
    positions = np.where(np.isnan(codes), len(table), codes).astype(np.int64)
    return np.append(table, blank)[positions]
