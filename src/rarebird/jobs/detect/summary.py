"""What a result keeps of its scored rows. The summaries of consecutive chunks add up."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import lowest_hashed
from rarebird.evaluation.ranking import Confusion, Tally
from rarebird.jobs.detect.suspects import Suspects
from rarebird.jobs.labels import Label, LabelCounts
from rarebird.jobs.result import detached
from rarebird.model.detector import FLAG, SCORE, highest
from rarebird.tables.widen import stacked

MIN_KEPT_ROWS = 100
_CHART_ROWS, _CHART_CELLS = 3_000, 500_000


@dataclass(frozen=True)
class ScoredRows:
    """Some `rows` of a table, their `positions` from 0, and the columns that the model `added`.

    `lines` are their places in the source, where their positions wouldn't lead there.
    """

    positions: Ints
    rows: pl.DataFrame
    features: pl.DataFrame
    added: pl.DataFrame
    lines: pl.Series

    @property
    def scores(self) -> Floats:
        return self.added[SCORE].to_numpy()

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, picked: Ints | slice) -> "ScoredRows":
        return ScoredRows(*(part[picked] for part in vars(self).values()))

    def __add__(self, other: "ScoredRows") -> "ScoredRows":
        return ScoredRows(
            np.append(self.positions, other.positions),
            stacked([self.rows, other.rows]),
            stacked([self.features, other.features]),
            pl.concat([self.added, other.added]),
            pl.concat([self.lines, other.lines]),
        )

    def top(self, k: int) -> "ScoredRows":
        return self[highest(self.scores, k)]

    def chart_sample(self) -> Ints:
        size = min(_CHART_ROWS, max(_CHART_CELLS // self.rows.width, MIN_KEPT_ROWS))
        return lowest_hashed(self.positions, size, seed=0)

    def pruned(self, k: int) -> "ScoredRows":
        """Copy the top `k` rows, the bottom `k` and the charts' sample, in the table's order."""
        extremes = np.append(highest(self.scores, k), highest(-self.scores, k))
        kept = self[np.union1d(extremes, self.chart_sample())]
        return replace(kept, rows=detached(kept.rows), features=detached(kept.features))


@dataclass(frozen=True)
class LabelEvaluation:
    """How scores and flags compare with a label. `counts` is filled where it was read by chunk."""

    column: str
    positive: str
    tally: Tally
    confusion: Confusion
    normal_weight: float
    counts: LabelCounts = field(default_factory=LabelCounts)

    @classmethod
    def of(cls, added: pl.DataFrame, label: Label, *, exact: bool = True) -> Self:
        tally, weight = label.tally(added[SCORE].to_numpy(), coarse=not exact), label.normal_weight
        confusion = Confusion.of(label.is_anomaly[label.known], added[FLAG].to_numpy()[label.known])
        return cls(label.column, label.positive, tally, confusion.weighted(weight), weight)

    def __add__(self, other: "LabelEvaluation") -> "LabelEvaluation":
        tally, confusion = self.tally + other.tally, self.confusion + other.confusion
        return replace(self, tally=tally, confusion=confusion, counts=self.counts + other.counts)


@dataclass(frozen=True)
class ScoreSummary:
    """`kept` has every row of a table in memory, and of a streamed one those `pruned` to `k`."""

    n_flagged: int
    tally: Tally
    kept: ScoredRows
    k: int
    evaluation: LabelEvaluation | None
    in_memory: bool
    suspects: Suspects
    line_label: str

    @property
    def n_rows(self) -> int:
        return int(self.tally.rows.sum())

    @property
    def top_scores(self) -> Floats:
        return self.kept.scores[highest(self.kept.scores, self.k)]

    @cached_property
    def top(self) -> ScoredRows:
        return self.kept.top(self.k)

    @cached_property
    def bottom(self) -> ScoredRows:
        return self.kept[highest(-self.kept.scores, self.k)]

    @cached_property
    def sample(self) -> ScoredRows:
        return self.kept[self.kept.chart_sample()]

    def __add__(self, other: "ScoreSummary") -> "ScoreSummary":
        return replace(
            self,
            n_flagged=self.n_flagged + other.n_flagged,
            tally=self.tally + other.tally,
            kept=(self.kept + other.kept).pruned(self.k),
            evaluation=self.evaluation and other.evaluation and self.evaluation + other.evaluation,
            suspects=self.suspects + other.suspects,
        )
