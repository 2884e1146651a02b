"""A fitted detector, with its threshold and the scores that give ranks their meaning."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rarebird.core.arrays import NO_SCORES, Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.base import Assessment, Detector
from rarebird.model.base import Model
from rarebird.model.ranks import Ranks
from rarebird.tables.frames import all_null
from rarebird.tables.schema import DurationForm
from rarebird.tables.table import Table

SCORE, RANK, FLAG = "anomaly_score", "anomaly_rank", "anomaly_flag"
REASONS, P_VALUE, VERDICT = "anomaly_reasons", "anomaly_p_value", "anomaly_verdict"
EXPLAINED_ROWS = 20
REASON_BREAK = " | "


@dataclass(frozen=True, repr=False)
class DetectorModel(Model):
    """Rows that score above `threshold` are flagged.

    `held_out` ranks normal rows that the detector never saw, where there are any, for p-values.
    `verdicts` maps a row's number in the training file, from 1, to whether it is an anomaly.
    """

    estimator: Detector
    threshold: float
    ranks: Ranks
    held_out: Ranks | None = None
    verdicts: dict[int, bool] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.estimator.encoder_.columns

    def score(self, table: Table, top: int = EXPLAINED_ROWS) -> pl.DataFrame:
        assessment = self.assess(self.features(table))
        flags = self.flags(scores := assessment.scores)
        return self.describe(scores, flags, top_reasons(assessment, scores, flags, top))

    def assess(self, features: pl.DataFrame, scores: Floats | None = None) -> Assessment:
        return self.estimator.assess(features, scores, self.durations)

    def features(self, table: Table) -> pl.DataFrame:
        """Return the columns of `table` that the detector reads."""
        present = set(table.values.columns) - set(self.columns)
        return table.values[
            [*self.columns, *filter(present.__contains__, self.estimator.optional_columns)]
        ]

    def describe(self, scores: Floats, flags: Bools, lines: pl.DataFrame) -> pl.DataFrame:
        """Return the added columns for scored rows, given the `lines` of their `top_reasons`."""
        reasons, clauses = all_null(len(scores), pl.String), defaultdict(list)
        if not lines.is_empty():
            for row, clause in zip(lines["row"].to_list(), lines["reason"].to_list(), strict=True):
                clauses[row].append(clause)
            rows = sorted(clauses)
            reasons = reasons.scatter(rows, [REASON_BREAK.join(clauses[row]) for row in rows])
        added = {SCORE: scores, RANK: self.ranks.place(scores), FLAG: flags, REASONS: reasons}
        if self.held_out is not None:
            added[P_VALUE] = self.held_out.p_values(scores)
        return pl.DataFrame(added)

    def explain(self, features: pl.DataFrame) -> pl.DataFrame:
        """Return the detector's reasons, with durations written as the table writes them."""
        return self.estimator.explain(features, durations=self.durations)

    @property
    def durations(self) -> dict[str, DurationForm]:
        return {column.name: column.duration for column in self.schema.columns if column.duration}

    def flags(self, scores: Floats) -> Bools:
        return scores > self.ranks.highest_tied(self.threshold)

    def holds_training_rows(self) -> bool:
        return self.estimator.holds_training_rows()

    def check(self) -> None:
        require(not math.isnan(self.threshold), "the threshold")
        require(set(self.columns) <= {column.name for column in self.schema.columns}, "the columns")


def top_reasons(
    assessment: Assessment, scores: Floats, flags: Bools, top: int, rivals: Floats = NO_SCORES
) -> pl.DataFrame:
    """Explain the flagged rows, and those in the `top` once earlier `rivals` are counted."""
    leading = highest(np.append(rivals, scores), max(top, EXPLAINED_ROWS)) - len(rivals)
    explained = np.union1d(np.flatnonzero(flags), leading[leading >= 0])
    if not len(explained):
        return pl.DataFrame()
    lines = assessment.explain(explained)
    return lines.replace_column(0, pl.Series("row", explained[lines["row"].to_numpy()]))


def highest(scores: Floats, count: int) -> Ints:
    """Return the positions of the `count` highest scores: highest first, then earliest first."""
    cut = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    candidates = np.flatnonzero(scores >= cut)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:count]]
