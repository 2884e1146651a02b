"""Telling coincidences from rows that match for a reason."""

import math

import numpy as np

from rarebird.core.arrays import Floats

# The share of reported matches that may be coincidences, and the chance that all of them are.
_FALSE_DISCOVERIES, _FALSE_ALARM = 0.1, 0.005


def strengths_of_matches(rates: Floats, all_rates: Floats, weight: float = 1.0) -> Floats:
    """Return the strength of each match, or 0 for one that may well be a coincidence.

    A rate is the number of rows that would match a row by chance. `all_rates` are those of every
    row, or of a sample in which each stands for `weight`. As in the Benjamini-Hochberg procedure,
    the least likely matches are kept, as far down as they outnumber those that chance would give.
    """
    rising, every = np.sort(rates), np.sort(all_rates)
    totals = np.append(0, np.cumsum(every)) * weight / 2
    # A match's own rows count, though a sample may lack them.
    by_chance = np.maximum(totals[np.searchsorted(every, 2 * rising, "right")] + rising, 1e-300)
    found = np.arange(1, len(rates) + 1)
    log_factorials = np.cumsum(np.log(found))
    log_tail = found * np.log(by_chance) - log_factorials
    holds = (by_chance <= _FALSE_DISCOVERIES * found) & (log_tail <= math.log(_FALSE_ALARM))
    if not holds.any():
        return np.zeros(len(rates))
    strengths = np.maximum(-np.log10(np.maximum(rates, 1e-300)), 2.0)
    return np.where(rates <= rising[np.flatnonzero(holds)[-1]], strengths, 0.0)


def binomial_strength(count: int, total: int, share: float) -> float:
    """Return minus log10 of Chernoff's bound on `count` or more of `total`, each with `share`."""
    if count <= total * share:
        return 0.0
    parts = ((count, share), (total - count, 1 - share))
    return sum(n * math.log10(n / total / chance) for n, chance in parts if n)
