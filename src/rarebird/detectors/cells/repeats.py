"""Columns that identify a row together, such as country and year, and the rows that share them.

A wrong year that suits its row is still another row's. Only training rows are judged so: a new file
may well repeat their keys, with revised figures.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.hashing import find_hashes
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.rows import CellRows

_MAX_COLUMNS, _MAX_KEYS = 24, 3
# The search sorts about this many codes at most.
_BUDGET = 200_000
# If a key's columns were independent, a row would share it with between so many others.
_SHARERS = (0.1, 2.5)
# Chance must give this many rows that share a key, and under this share of them may do so.
_LEAST_EXPECTED, _MOST_OBSERVED = 50, 0.1
# The commonest combination may give at most this share of them, or its mere absence makes a key.
_MOST_COMMON = 0.1
# The prior odds that a row holds a slip.
_ODDS = 0.003


class _Key(NamedTuple):
    """`pairs` is (2, pair): rows that share the key. A wrong value would, by this `chance`."""

    columns: tuple[int, ...]
    pairs: Ints
    chance: float


@dataclass(frozen=True)
class Repeats:
    """The sorted `hashes` of rows that share their `columns`, and a likelihood ratio for each."""

    columns: tuple[int, ...]
    hashes: Ints
    factors: Floats

    @classmethod
    def find(
        cls, rows: CellRows, candidates: list[int], ratios: Callable[[Ints], Floats]
    ) -> tuple[Self, ...]:
        """`ratios` gives the other evidence against some of `rows`, as (column, row)."""
        found = []
        for key in islice(_unique_keys(rows, candidates), _MAX_KEYS):
            if not key.pairs.size:
                continue
            at = key.pairs.ravel()
            odds = _ODDS * ratios(at)[list(key.columns)].sum(axis=0) / len(rows.values)
            # A repeat is innocent, or the other row's fault, or else this one's.
            innocent = (len(at) - 1.5) / rows.n_rows / key.chance
            factors = 1 / (innocent + np.roll(odds, len(at) // 2))
            hashes, first = np.unique(rows.hashes[at], return_index=True)
            found.append(cls(key.columns, hashes, np.maximum(factors[first], 1)))
        return tuple(found)

    def evidence(self, rows: CellRows) -> tuple[Ints, Floats]:
        """Return the rows that share their key, and what that multiplies its cells' ratios by."""
        places, found = find_hashes(self.hashes, rows.hashes)
        at = np.flatnonzero(found)
        if len(at):
            cells = np.ix_(np.array(self.columns), at)
            at = at[(rows.values[cells] == rows.origin.values[cells]).all(axis=0)]
        return at, self.factors[places[at]]

    def check_against(self, n_columns: int) -> None:
        known = all(0 <= at < n_columns for at in self.columns)
        require(known and len(self.columns) > 1, "a key's columns")
        require(self.hashes.size and self.hashes.shape == (self.factors.size,), "a key's repeats")
        inside = (self.factors >= 1) & (self.factors < 1e15)
        require(self.factors.ndim == 1 and inside.all(), "a key's repeats")


def _unique_keys(rows: CellRows, candidates: list[int]) -> Iterator[_Key]:
    """Yield the pairs and triples of columns that far fewer rows share than chance would have."""
    if rows.n_rows <= _LEAST_EXPECTED or len(candidates) < 2:
        return
    marginals, found = rows.layout.marginals, list[set[int]]()
    # A row entered twice is a fault of another kind.
    distinct = np.unique(rows.hashes, return_index=True)[1]
    for columns, sharers in islice(_plausible(rows, candidates), _BUDGET // rows.n_rows):
        if any(key <= set(columns) for key in found):
            continue
        keys, known = np.zeros(rows.n_rows, np.int64), np.ones(rows.n_rows, np.bool_)
        for column in columns:
            size, codes = len(marginals[column].values), rows.codes(column)
            keys, known = keys * size + codes, known & (codes < size)
        at = distinct[known[distinct]]
        chance = -float(np.expm1(-sharers * len(at) / rows.n_rows))
        n_sharing, expected = (
            2 * np.count_nonzero(np.diff(np.sort(keys[at])) == 0),
            chance * len(at),
        )
        if expected >= _LEAST_EXPECTED and n_sharing <= _MOST_OBSERVED * expected:
            at = at[np.argsort(keys[at], kind="stable")]
            firsts = np.flatnonzero(np.diff(keys[at]) == 0)
            found.append(set(columns))
            yield _Key(columns, np.array([at[firsts], at[firsts + 1]]), chance)


def _plausible(rows: CellRows, candidates: list[int]) -> Iterator[tuple[tuple[int, ...], float]]:
    """Yield sets of columns with about as many combinations as rows, and their rows' sharers."""
    matches, peaks = {}, {}
    for at in candidates:
        counts = rows.layout.marginals[at].counts
        matches[at] = float(counts @ (counts - 1) / max(counts.sum() ** 2, 1))
        peaks[at] = float(counts.max() ** 2 / max(counts @ counts, 1))
    varied = sorted(sorted(matches, key=matches.__getitem__)[:_MAX_COLUMNS])
    for size in (2, 3) if len(varied) > 1 else ():
        sets = np.array(list(combinations(range(len(varied)), size)), np.int64).reshape(-1, size)
        sharers = rows.n_rows * np.array([matches[at] for at in varied])[sets].prod(axis=1)
        commonest = np.array([peaks[at] for at in varied])[sets].prod(axis=1)
        for place in np.argsort(-sharers, kind="stable").tolist():
            if _SHARERS[0] < sharers[place] < _SHARERS[1] and commonest[place] <= _MOST_COMMON:
                yield tuple(varied[at] for at in sets[place]), float(sharers[place])
