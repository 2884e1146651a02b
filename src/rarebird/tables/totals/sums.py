"""Whether numbers are the sums of others, rounding aside, and how unlikely that is by chance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints

_DECIMALS = 6
_MOST_ROUNDING = 0.03
# No one sum counts for more than this, in nats: real amounts repeat more than random ones do.
_MOST_EVIDENCE = 10.0


@dataclass(frozen=True)
class Amounts:
    """A column's numbers with blanks as zeros, all multiples of `step`: 0.01, 1 or 50."""

    values: Floats
    filled: Bools
    step: float

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        values = cells.to_numpy().astype(np.float64)
        filled = np.isfinite(values)
        values[~filled] = 0
        return cls(values, filled, _step(values, 1e-7 if cells.dtype == pl.Float32 else 1e-12))

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.values[rows], self.filled[rows], self.step)

    @cached_property
    def before(self) -> Floats:
        """The sum of the values before each position, and then the sum of them all."""
        return running(self.values)

    def may_add_up(self, starts: Ints, ends: Ints, share: float) -> bool:
        """Tell, more quickly than `compare`, whether this share of `ends` may total their runs."""
        totals = self.values[ends]
        error = np.abs(self.before[ends] - self.before[starts] - totals)
        near = (error <= 2 * _MOST_ROUNDING * np.abs(totals) + 1e-9) & (totals != 0)
        return bool(np.count_nonzero(near) >= max(share * np.count_nonzero(totals), 1))

    def slack(self, totals: Floats, n_parts: Floats | Ints) -> Floats:
        """Return how far rounding may put each total from the sum of its rounded parts."""
        # Three standard deviations of the errors, or their worst case where that is less.
        step = min(self.step, 1.0)
        rounding = step * np.minimum(0.87 * np.sqrt(n_parts + 1), (n_parts + 1) / 2 + 0.01)
        # A total may be rounded to a whole number though its parts are not.
        rounding = rounding + 0.5 * ((step < 1) & (totals == np.round(totals)))
        sizes = np.abs(totals)
        slack: Floats = np.minimum(rounding, _MOST_ROUNDING * sizes) + 1e-7 * sizes + 1e-9
        return slack

    def compare(self, totals: Floats, sums: Floats, n_parts: Floats | Ints) -> tuple[Bools, Floats]:
        """Tell which totals match, and the evidence of each: minus the log of its chance.

        A number that is no total hits a sum about once in as many tries as it has steps. Zeros
        and copies of a single number are no evidence.
        """
        error = np.abs(totals - sums)
        matches = error <= self.slack(totals, n_parts)
        odds = np.maximum(np.abs(totals) / (self.step + 2 * error), 1)
        return matches, np.minimum(np.log(odds), _MOST_EVIDENCE) * (matches & (n_parts > 1))


def _step(values: Floats, precision: float) -> float:
    sample = np.abs(values[:: len(values) // 500 + 1])
    sample = sample[sample < 1e12]
    for decimals in range(_DECIMALS + 1):
        scaled = sample * 10**decimals
        whole = np.round(scaled)
        if (np.abs(scaled - whole) <= precision * scaled).all():
            return float(max(int(np.gcd.reduce(whole.astype(np.int64))), 1) / 10**decimals)
    return float(10**-_DECIMALS)


def running(values: Floats | Bools) -> Floats:
    """Return the sum of the values before each position, and then the sum of them all."""
    return np.concatenate([[0.0], np.cumsum(values, dtype=np.float64)])
