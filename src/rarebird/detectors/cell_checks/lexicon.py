"""The values that recur in a column, and the rare spellings that lie near them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from rarebird.core.arrays import Ints
from rarebird.core.checks import require
from rarebird.detectors.cell_checks.constants import SpellingConstants
from rarebird.detectors.cell_checks.edits import Difference, difference

_MOST_VALUES, _MOST_TARGETS, _PROBES = 5_000, 500, 200
_LEAST_COUNT = 3
_LONGEST = 300
_BLOCK = 4_096
_NUMBER = re.compile(r"\d+")


class Match(NamedTuple):
    """The place of the value that was likely meant, and the log odds that it was."""

    target: int
    strength: float


@dataclass(frozen=True)
class Lexicon:
    """Values seen twice or more, commonest first. Any other is taken to have `floor` rows.

    So a value seen once in training is judged as a new one is, and need not be stored. `prior` is
    the log odds of a typo that the column lends: high where rare values are mostly near spellings,
    and low where many are new names or where common values resemble each other. The first
    `n_targets` values are common enough to have a rare one called their misspelling.
    """

    values: tuple[str, ...]
    counts: Ints
    floor: int
    prior: float
    n_targets: int
    constants: SpellingConstants

    @classmethod
    def fit(cls, tally: pl.DataFrame) -> Self:
        """Learn from a frame of distinct `value`s and their `count`s."""
        recurring = tally.filter(pl.col("count") > 1, pl.col("value").str.len_bytes() <= _LONGEST)
        recurring = recurring.sort("count", "value", descending=[True, False])
        floor = recurring["count"][_MOST_VALUES] if recurring.height > _MOST_VALUES else 1
        kept = recurring.head(_MOST_VALUES)
        counts = kept["count"].to_numpy().astype(np.int64)
        n_targets = min(int((counts >= _LEAST_COUNT * floor).sum()), _MOST_TARGETS)
        draft = cls(tuple(kept["value"]), counts, floor, 0.0, n_targets, SpellingConstants())
        if not n_targets:
            return draft
        prior = draft._prior(tally.filter(pl.col("count") <= 2)["value"])
        # Even the closest likeness cannot make up for a target that is rarer than this.
        least = math.exp(-prior - Difference(1, math.inf, False).closeness(draft.constants))
        return replace(draft, prior=prior, n_targets=min(n_targets, int((counts > least).sum())))

    @cached_property
    def places(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(self.values)}

    @cached_property
    def enum(self) -> pl.Enum:
        return pl.Enum(self.values)

    @property
    def most_misspelt(self) -> float:
        """The most rows that a value can have and be taken for a misspelling."""
        return max(self.counts[0] / self.constants.min_ratio, self.floor) if self.n_targets else 0

    def count(self, value: str) -> int:
        place = self.places.get(value)
        return self.floor if place is None else int(self.counts[place])

    def matches(self, values: Sequence[str]) -> dict[str, Match]:
        """Return the likeliest source of each of `values` that is near a far commoner one."""
        if not self.n_targets:
            return {}
        tuned, most = self.constants, self.most_misspelt
        found: dict[str, Match] = {}
        for value, target, closeness in self._near([v for v in values if self.count(v) <= most]):
            ours, theirs = self.count(value), self.counts[target]
            if ours == 1 or theirs >= tuned.min_ratio * ours:
                strength = self.prior + closeness + math.log(theirs / ours**tuned.repeat_power)
                if value not in found or strength > found[value].strength:
                    found[value] = Match(target, strength)
        return found

    def check(self) -> None:
        require(self.counts.shape == (len(self.values),), "a column's spellings")
        require(0 <= self.n_targets <= len(self.values), "a column's spellings")
        require(self.floor > 0 and bool((self.counts > 0).all()), "a column's spellings")
        require(math.isfinite(self.prior) and self.constants.max_edited < 1, "a column's spellings")

    def _near(self, values: Sequence[str]) -> Iterator[tuple[str, int, float]]:
        """Yield each value with its nearest few targets, and its closeness to each."""
        targets = [target.lower() for target in self.values[: self.n_targets]]
        tuned, longest = self.constants, 2 * max(map(len, targets))
        series: dict[str, int] = {}
        theirs = np.array([series.setdefault(_NUMBER.sub("0", t), len(series)) for t in targets])
        for start in range(0, len(values), _BLOCK):
            block = values[start : start + _BLOCK]
            lowered = [value[:longest].lower() for value in block]
            apart = cdist(
                lowered, targets, scorer=OSA.normalized_distance, score_cutoff=tuned.max_edited
            )
            # Values that differ only in their numbers are variants, and may be thousands.
            own = np.array([series.get(_NUMBER.sub("0", value.lower()), -1) for value in block])
            is_open = (apart > 0) & (apart < 1) & (own[:, None] != theirs)
            for at in np.flatnonzero(is_open.any(axis=1)).tolist():
                for target in np.argsort(apart[at], kind="stable")[: tuned.n_candidates].tolist():
                    if is_open[at, target]:
                        closeness = difference(block[at], targets[target]).closeness(tuned)
                        if closeness > -math.inf:
                            yield block[at], target, closeness

    def _prior(self, rare: pl.Series) -> float:
        probes = rare.sort().gather_every(len(rare) // _PROBES + 1).to_list()
        near = {value for value, _, closeness in self._near(probes) if closeness > -3.5}
        n_near = len(near) * len(rare) / max(len(probes), 1)
        common = self.values[: min(self.n_targets, _PROBES)]
        alike, misspelt = set(), set()
        for value, target, closeness in self._near(common):
            ratio = self.counts[target] / self.count(value)
            if ratio >= self.constants.min_ratio**2:
                misspelt.add(value)
            elif closeness > -2.5 and max(ratio, 1 / ratio) < self.constants.min_ratio:
                alike.add(value)
        # Typos that recur resemble each other, and say nothing of the true values.
        alike -= misspelt
        crowding = math.log1p(100 * len(alike) / len(common))
        return 0.8 * math.log(max(n_near, 1) / (1 + len(rare) - n_near)) - crowding - 1.5


def tally_of(text: pl.Series) -> pl.DataFrame:
    """Count each distinct `value`, in no particular order."""
    return text.drop_nulls().alias("value").value_counts()
