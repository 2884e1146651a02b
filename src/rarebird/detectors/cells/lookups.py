"""Values that go with a key: a town's county, a patient's sex, a vendor's regular fee."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rarebird.compute.hashing import find_hashes
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.rows import CellRows

_CONCENTRATIONS = 10.0 ** np.arange(-3, 3.1, 0.5)
_MAX_LOOKUPS = 2
_TRIED = 4
# The log likelihood that a lookup must add: in all, and for each row.
_LEAST_GAIN, _LEAST_MEAN_GAIN = 10.0, 0.002
# A key is no use if, of so many pairs of rows that share it, less than this share agree.
_MANY_PAIRS, _LEAST_AGREEING = 1_000, 0.005
_SHIFT = 32


@dataclass(frozen=True)
class Lookup:
    """A Dirichlet process for each value of `key`, around the probabilities found without it.

    `pairs` holds the key's code in its high half and the value's in its low half, in order. The
    less the `concentration`, the nearer this is to a functional dependency.
    """

    key: int
    pairs: Ints
    counts: Ints
    concentration: float

    @classmethod
    def count(cls, rows: CellRows, key: int, column: int, concentration: float = 1.0) -> Self:
        keys, codes, marginals = rows.codes(key), rows.codes(column), rows.layout.marginals
        known = (keys < len(marginals[key].values)) & (codes < len(marginals[column].values))
        # A last pair that matches nothing keeps the arrays from being empty.
        pairs = np.append((keys << _SHIFT | codes)[known], 1 << 62)
        return cls(key, *np.unique(pairs, return_counts=True), concentration)

    def tallies(self, rows: CellRows, column: int, at: Ints | slice, codes: Ints) -> Floats:
        """Count the other rows with the key of each row `at`: those with these `codes`, and all."""
        keys, origin = rows.codes(self.key)[at], rows.origin
        places, found = find_hashes(self.pairs, keys << _SHIFT | codes)
        totals = self._totals[np.minimum(keys, len(self._totals) - 1)]
        own_codes = origin.codes(column)[at]
        own = rows.in_training[at] & (keys == origin.codes(self.key)[at])
        own &= own_codes < len(rows.layout.marginals[column].values)
        same = self.counts[places] * found - (own & (codes == own_codes))
        return np.maximum([same, totals - own], 0.0)

    def updated(self, masses: Floats, tallies: Floats) -> Floats:
        same, total = tallies
        return np.asarray((same + self.concentration * masses) / (total + self.concentration))

    def commonest(self, keys: Ints) -> Ints:
        """Return the code that goes most often with each key, or any code for an unknown key."""
        order = np.lexsort((-self.counts, self.pairs >> _SHIFT))
        firsts = np.searchsorted(self.pairs, keys << _SHIFT)
        return np.asarray(self.pairs[order[firsts]] & (1 << _SHIFT) - 1)

    @cached_property
    def _totals(self) -> Floats:
        return np.append(np.bincount(self.pairs[:-1] >> _SHIFT, self.counts[:-1]), 0.0)

    def check_against(self, sizes: list[int], column: int) -> None:
        require(0 <= self.key < len(sizes) and 1e-9 < self.concentration < 1e9, "a lookup")
        require(self.pairs.ndim == 1 and self.pairs.shape == self.counts.shape, "a lookup's size")
        require(self.pairs.size and self.pairs[-1] == 1 << 62, "a lookup's end")
        keys, codes = np.divmod(self.pairs[:-1], 1 << _SHIFT)
        inside = (keys >= 0) & (keys < sizes[self.key]) & (codes < sizes[column])
        require(inside.all() and 0 < self.counts.min() <= self.counts.max() < 1e15, "a lookup")


class LookupSearch:
    """Chooses keys by the `sample`, and counts their values in the whole `table`."""

    def __init__(self, sample: CellRows, table: CellRows, keys: list[int]) -> None:
        self.sample, self.table, self.keys = sample, table, keys
        # Each row is paired with the next that has its key.
        self.partners = np.empty((len(keys), sample.n_rows), dtype=np.int64)
        for line, key in enumerate(keys):
            codes = sample.codes(key)
            order = np.argsort(codes, kind="stable")
            following = np.roll(order, -1)
            paired = (codes[order] == codes[following]) & ~np.isnan(sample.values[key, order])
            self.partners[line, order] = np.where(paired, following, -1)

    def lookups(self, column: int, masses: Floats) -> tuple[Lookup, ...]:
        """Add the keys that most raise `masses`: the probabilities of the sample's own values."""
        codes, known = self.sample.codes(column), np.flatnonzero(~np.isnan(masses))
        if column not in self.keys or not len(known):
            return ()
        masses, partners = masses[known], self.partners[:, known]
        hits = np.log(0.8 + 0.2 / masses)
        paired, agree = partners >= 0, codes[partners] == codes[known]
        promise = np.where(agree, hits, np.log(0.8)) * paired
        order = np.argsort(-promise.sum(axis=1), kind="stable")
        n_pairs, n_agreeing = paired.sum(axis=1), (paired & agree).sum(axis=1)
        is_useless = (n_pairs >= _MANY_PAIRS) & (n_agreeing < _LEAST_AGREEING * n_pairs)
        ranked = [at for at in order if self.keys[at] != column][:_TRIED]
        tried = [self.keys[at] for at in ranked if not is_useless[at]]
        counted = {key: Lookup.count(self.table, key, column) for key in tried}
        tallies = {
            k: c.tallies(self.sample, column, known, codes[known]) for k, c in counted.items()
        }
        chosen: list[Lookup] = []
        while tallies and len(chosen) < _MAX_LOOKUPS:
            gain, concentration, key = max((*_fit(masses, t), key) for key, t in tallies.items())
            if gain < max(_LEAST_GAIN, _LEAST_MEAN_GAIN * len(known)):
                break
            chosen.append(Lookup(key, counted[key].pairs, counted[key].counts, concentration))
            masses = chosen[-1].updated(masses, tallies.pop(key))
        return tuple(chosen)


def _fit(masses: Floats, tallies: Floats) -> tuple[float, float]:
    """Return the best gain in leave-one-out log likelihood, and the concentration that gives it."""
    same, total = (
        np.minimum(tallies[0] / masses, 1e30).astype(np.float32),
        tallies[1].astype(np.float32),
    )
    grid = _CONCENTRATIONS[:, None].astype(np.float32)
    # Slips are what is sought, so the few rows that break a rule must not loosen it.
    gains = np.log(np.maximum((same + grid) / (total + grid), 1e-3)).sum(axis=1, dtype=np.float64)
    return float(gains.max()), float(_CONCENTRATIONS[gains.argmax()])
