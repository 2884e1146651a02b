"""How surprising each category of a column is."""

import numpy as np

from rarebird.core.arrays import Floats, Ints


def category_counts(codes: Floats, n_categories: int) -> Ints:
    """Count each code, blanks aside. The last count, that of unseen categories, is zero."""
    return np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=n_categories + 1)


def category_surprises(counts: Ints) -> Floats:
    """Return minus the log of each category's share.

    An unseen category is rarer than one seen once by the chance of meeting a new one, which is
    about the share of rows with a category of their own (Good and Turing). So it is no surprise
    in a column of identifiers.
    """
    total = max(counts.sum(), 1)
    novelty = min((np.count_nonzero(counts == 1) + 0.5) / total, 1)
    return -np.log(np.where(counts > 0, counts, novelty) / total)


def look_up(table: Floats, codes: Floats, blank: float) -> Floats:
    """Return `table[code]` for each cell, and `blank` for a blank."""
    positions = np.where(np.isnan(codes), len(table), codes).astype(np.int64)
    return np.append(table, blank)[positions]
