"""The little that a result needs to remember about scored rows, however many there were."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import lowest_hashed
from rarebird.evaluation.ranking import Confusion, Tally
from rarebird.jobs.labels import Label, mark_label
from rarebird.jobs.result import detached
from rarebird.model.detector import FLAG, RANK, SCORE, DetectorModel, highest
from rarebird.model.ranks import Ranks
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked

KEPT_ROWS = 100
_SAMPLE_ROWS, _SAMPLE_CELLS = 3_000, 500_000


@dataclass(frozen=True)
class Scored:
    """Some rows: `positions` from 0, output `rows`, `features`, and what it `added`."""

    positions: Ints
    rows: pl.DataFrame
    features: pl.DataFrame
    added: pl.DataFrame

    @property
    def scores(self) -> Floats:
        return self.added[SCORE].to_numpy()

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, picked: Ints | slice) -> "Scored":
        return Scored(*(part[picked] for part in vars(self).values()))

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(
            np.append(self.positions, other.positions),
            stacked([self.rows, other.rows]),
            stacked([self.features, other.features]),
            pl.concat([self.added, other.added]),
        )

    def strangest(self, count: int) -> "Scored":
        return self[highest(self.scores, count)]

    def sampled(self) -> Ints:
        """Return where the rows are that charts draw."""
        size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // self.rows.width, KEPT_ROWS))
        return lowest_hashed(self.positions, size, seed=0)

    def notable(self, count: int) -> "Scored":
        """Keep the `count` strangest and most ordinary rows and the sample, in order."""
        extremes = np.append(highest(self.scores, count), highest(-self.scores, count))
        return self[np.union1d(extremes, self.sampled())]

    def detached(self) -> "Scored":
        return Scored(self.positions, detached(self.rows), detached(self.features), self.added)

    def ranked(self, ranks: Ranks) -> "Scored":
        return replace(self, added=with_ranks(ranks, self.added))


@dataclass(frozen=True)
class Judgement:
    """How the scores and flags compare with a label."""

    tally: Tally
    confusion: Confusion

    @classmethod
    def of(cls, added: pl.DataFrame, label: Label, *, coarse: bool = False) -> Self:
        scores, flags = (added[name].to_numpy()[label.known] for name in (SCORE, FLAG))
        truth = label.is_anomaly[label.known]
        return cls(Tally.of(scores, truth, coarse=coarse), Confusion.of(truth, flags))

    def __add__(self, other: "Judgement") -> "Judgement":
        return Judgement(self.tally + other.tally, self.confusion + other.confusion)


@dataclass(frozen=True)
class Digest:
    """The digests of consecutive chunks add up to that of the whole file.

    `notable` holds the `kept` strangest and most ordinary rows, and a sample of all.
    """

    n_flagged: int
    tally: Tally
    notable: Scored
    judgement: Judgement | None
    kept: int

    @classmethod
    def of(cls, scored: Scored, label: Label | None, top: int, *, chunk: bool = False) -> Self:
        kept = max(top, KEPT_ROWS)
        return cls(
            int(scored.added[FLAG].sum()),
            Tally.of(scored.scores, coarse=True),
            scored.notable(kept).detached() if chunk else scored.notable(kept),
            Judgement.of(scored.added, label, coarse=chunk) if label else None,
            kept,
        )

    @property
    def n_rows(self) -> int:
        return int(self.tally.rows.sum())

    @property
    def leaders(self) -> Floats:
        scores = self.notable.scores
        return scores[highest(scores, self.kept)]

    @cached_property
    def top(self) -> Scored:
        return self.notable.strangest(self.kept)

    @cached_property
    def bottom(self) -> Scored:
        return self.notable[highest(-self.notable.scores, self.kept)]

    @cached_property
    def sample(self) -> Scored:
        return self.notable[self.notable.sampled()]

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(
            self.n_flagged + other.n_flagged,
            self.tally + other.tally,
            (self.notable + other.notable).notable(self.kept).detached(),
            self.judgement and other.judgement and self.judgement + other.judgement,
            self.kept,
        )


def score_chunk(
    model: DetectorModel,
    top: int,
    label: Label | None,
    table: Table,
    first_row: int,
    leaders: Floats,
) -> tuple[pl.DataFrame, Digest]:
    """Score one chunk of a large table. Only the column and positive value of `label` are used.

    A row that is not flagged is explained only if it may be in the top, beside earlier `leaders`.
    """
    features = model.features(table)
    added = model.describe(features, model.estimator.anomaly_scores(features), top, leaders)
    scored = Scored(np.arange(first_row, first_row + added.height), table.rows, features, added)
    own_label = label and mark_label(table.values[table.find(label.column)], label.positive)
    return added, Digest.of(scored, own_label, top, chunk=True)


def with_ranks(ranks: Ranks, rows: pl.DataFrame) -> pl.DataFrame:
    """Return scored rows with their ranks taken from `ranks`."""
    return rows.with_columns(pl.Series(RANK, ranks.place(rows[SCORE].to_numpy())))
