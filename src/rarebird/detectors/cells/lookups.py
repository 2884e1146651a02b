"""Values that go with a key: a town's county, a patient's sex, a vendor's regular fee."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from rarebird.compute.hashing import find_hashes
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.marginal import SLIP_RATE
from rarebird.detectors.cells.rows import CellRows

_CONCENTRATIONS = 10.0 ** np.arange(-3, 3.1, 0.5)
_DISCOUNTS = (0.0, 0.2, 0.5, 0.8)
_MAX_LOOKUPS = 2
_TRIED = 4
# The log likelihood that a lookup must add: in all, and for each row.
_LEAST_GAIN, _LEAST_MEAN_GAIN = 10.0, 0.002
# A key is no use if, of so many pairs of rows that share it, less than this share agree.
_MANY_PAIRS, _LEAST_AGREEING = 1_000, 0.005
_SHIFT = 32


@dataclass(frozen=True)
class Lookup:
    """A Pitman-Yor process for each value of `key`, around the probabilities found without it.

    `pairs` holds the key's code in its high half and the value's in its low half, in order. The
    less the `concentration`, the nearer this is to a functional dependency. The greater the
    `discount`, the more a key that has many values already is expected to have others.
    """

    key: int
    pairs: Ints
    counts: Ints
    concentration: float = 1.0
    discount: float = 0.0

    @classmethod
    def count(cls, rows: CellRows, key: int, column: int) -> Self:
        keys, codes, marginals = rows.codes(key), rows.codes(column), rows.layout.marginals
        known = (keys < len(marginals[key].values)) & (codes < len(marginals[column].values))
        # A last pair that matches nothing keeps the arrays from being empty.
        pairs = np.append((keys << _SHIFT | codes)[known], 1 << 62)
        return cls(key, *np.unique(pairs, return_counts=True))

    def tallies(self, rows: CellRows, column: int, at: Ints | slice, codes: Ints) -> Floats:
        """Count the other rows with the key of each row `at`: those with these `codes`, and all.

        Last comes the number of different values that they have.
        """
        keys, origin = rows.codes(self.key)[at], rows.origin
        places, found = find_hashes(self.pairs, keys << _SHIFT | codes)
        totals, kinds = self._totals.take(keys, axis=1, mode="clip")
        own_codes = origin.codes(column)[at]
        own = rows.in_training[at] & (keys == origin.codes(self.key)[at])
        own &= own_codes < len(rows.layout.marginals[column].values)
        counts, is_own = self.counts[places] * found, own & (codes == own_codes)
        # Whatever value is tried, the row's own is left out of the key's different values.
        own_counts = counts
        if not np.array_equal(codes, own_codes):
            own_counts = self.counts[find_hashes(self.pairs, keys << _SHIFT | own_codes)[0]]
        return np.maximum([counts - is_own, totals - own, kinds - (own & (own_counts == 1))], 0.0)

    def updated(self, masses: Floats, tallies: Floats, is_new: Bools) -> Floats:
        """A household's rows bear each other out in training, but a new one brings its own values.

        So a row that `is_new` gets at least the concentration that its key's variety implies.
        """
        implied = is_new * (tallies[2] - 1) / np.log(tallies[1] + 2)
        return _updated(masses, tallies, np.maximum(self.concentration, implied), self.discount)

    def commonest(self, keys: Ints) -> Ints:
        """Return the code that goes most often with each key, or any code for an unknown key."""
        order = np.lexsort((-self.counts, self.pairs >> _SHIFT))
        firsts = np.searchsorted(self.pairs, keys << _SHIFT)
        return np.asarray(self.pairs[order[firsts]] & (1 << _SHIFT) - 1)

    @cached_property
    def odds_of_new(self) -> float:
        """The odds that a new key brings a value that no key has (Good-Turing, over the pairs)."""
        n_keys = np.bincount(self.pairs[:-1] & (1 << _SHIFT) - 1)
        return float(np.count_nonzero(n_keys == 1) / (n_keys[n_keys > 1].sum() + 1))

    @cached_property
    def _totals(self) -> Floats:
        keys = self.pairs[:-1] >> _SHIFT
        size = int(keys.max(initial=0)) + 2
        sums = np.bincount(keys, self.counts[:-1], size), np.bincount(keys, minlength=size)
        return np.array(sums, np.float64)

    def check_against(self, sizes: list[int], column: int) -> None:
        require(0 <= self.key < len(sizes) and 1e-9 < self.concentration < 1e9, "a lookup")
        require(0 <= self.discount < 1, "a lookup's discount")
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

    def lookups(self, column: int, masses: Floats, alone: Floats) -> tuple[Lookup, ...]:
        """Add the keys that most raise `masses`: the probabilities of the sample's own values."""
        codes, known = self.sample.codes(column), np.flatnonzero(~np.isnan(masses))
        if column not in self.keys or not len(known):
            return ()
        masses, slips, partners = masses[known], SLIP_RATE * alone[known], self.partners[:, known]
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
            gain, *best, key = max((*_fit(masses, slips, t), key) for key, t in tallies.items())
            if gain < max(_LEAST_GAIN, _LEAST_MEAN_GAIN * len(known)):
                break
            chosen.append(Lookup(key, counted[key].pairs, counted[key].counts, *best))
            masses = _updated(masses, tallies.pop(key), *best)
        return tuple(chosen)


def _updated(
    masses: Floats | float, tallies: Floats, concentration: Floats | float, discount: float
) -> Floats:
    same, total, kinds = tallies
    seen = np.maximum(same - discount, 0)
    return np.asarray(
        (seen + (concentration + discount * kinds) * masses) / (total + concentration)
    )


def _fit(masses: Floats, slips: Floats, tallies: Floats) -> tuple[float, float, float]:
    """Return the best gain in leave-one-out log likelihood, and its concentration and discount."""
    # Single precision is twice as quick, and enough to choose by.
    parts = masses, slips + 1e-35, tallies, _CONCENTRATIONS[:, None]
    masses, slips, tallies, grid = (cast("Floats", part.astype(np.float32)) for part in parts)
    before = masses + slips
    best = (-np.inf, 1.0, 0.0)
    for discount in _DISCOUNTS:
        after = _updated(masses, tallies, grid, discount) + slips
        gains = np.log(after / before).sum(axis=1, dtype=np.float64)
        if gains.max() <= max(best[0], 0):
            break
        best = float(gains.max()), float(_CONCENTRATIONS[gains.argmax()]), discount
    return best
