"""Scoring a chunk with a detector, for `detect` and `apply`. A table in memory is one chunk."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import NO_SCORES, Bools, Floats
from rarebird.core.notes import Note
from rarebird.evaluation.ranking import Tally
from rarebird.findings.drift import ColumnDrift, excused
from rarebird.jobs.detect.summary import MIN_KEPT_ROWS, LabelEvaluation, ScoredRows, ScoreSummary
from rarebird.jobs.detect.suspects import Suspects
from rarebird.jobs.detect.verdicts import marks_at, overruled, verdict_column
from rarebird.jobs.findings import displaced_lines, line_label
from rarebird.jobs.labels import Label, choose_positive, count_labels, mark_label
from rarebird.model.detector import FLAG, DetectorModel, top_reasons
from rarebird.tables.table import Table

ESTIMATED_METRICS = Note(
    "metrics-estimated",
    "AUROC, average precision and precision at k are estimates, from scores rounded to about four "
    "digits. The confusion matrix is exact.",
    options=["stream"],
)


@dataclass(frozen=True)
class DetectorScorer:
    """`in_memory` says that the chunk is the whole table: all is kept, and metrics are exact.

    What `drifts` explain stays in a row's score, but neither flags it nor is blamed for a flag.
    `verdicts` are by row number, so they are only for the table that they were given on.
    """

    model: DetectorModel
    top: int
    label: str | None = None
    positive: object = None
    in_memory: bool = False
    drifts: Mapping[str, ColumnDrift] = field(default_factory=dict)
    verdicts: Mapping[int, bool] = field(default_factory=dict)

    def __call__(
        self, table: Table, first_row: int = 0, top_scores: Floats = NO_SCORES
    ) -> tuple[pl.DataFrame, ScoreSummary]:
        label = None
        if self.label is not None:
            values, positive = table.values[table.find(self.label)], self.positive
            counts = count_labels(values, positive)
            if self.in_memory:
                positive = choose_positive(counts, values.name, positive, [])
            label = mark_label(values, str(positive))
        added, summary = self.summarise(table, None, label, first_row, top_scores)
        if summary.evaluation:
            summary = replace(summary, evaluation=replace(summary.evaluation, counts=counts))
        return added, summary

    def summarise(
        self,
        table: Table,
        scores: Floats | None,
        label: Label | None,
        first_row: int = 0,
        top_scores: Floats = NO_SCORES,
    ) -> tuple[pl.DataFrame, ScoreSummary]:
        """Return the added columns and the summary of rows, whose `scores` may be known.

        An unflagged row is explained only if it can reach the top, given earlier `top_scores`.
        """
        model, rows, features = self.model, table.rows, self.model.features(table)
        assessment = model.assess(features, scores)
        judged = scores = assessment.scores
        if self.drifts:
            table = excused(table, self.drifts)
            assessment = model.assess(model.features(table))
            judged = np.minimum(scores, assessment.scores)
        positions = np.arange(first_row, first_row + len(scores))
        marks = marks_at(self.verdicts, positions)
        flags = overruled(model.flags(judged), marks)
        reasons = top_reasons(assessment, scores, flags, self.top, top_scores)
        if self.drifts and not reasons.is_empty():
            reasons = self._despite_drift(reasons, features, flags)
        added = model.describe(scores, flags, reasons)
        if self.verdicts:
            added = added.with_columns(verdict_column(marks))
        scored = ScoredRows(positions, rows, features, added, displaced_lines(table, first_row))
        k = max(self.top, MIN_KEPT_ROWS)
        return added, ScoreSummary(
            n_flagged=int(added[FLAG].sum()),
            tally=Tally.of(scores, coarse=True),
            kept=scored if self.in_memory else scored.pruned(k),
            k=k,
            evaluation=LabelEvaluation.of(added, label, exact=self.in_memory) if label else None,
            in_memory=self.in_memory,
            suspects=Suspects.of(model, table, assessment, judged, reasons, first_row, marks),
            line_label=line_label(table),
        )

    def _despite_drift(
        self, reasons: pl.DataFrame, features: pl.DataFrame, flags: Bools
    ) -> pl.DataFrame:
        """Mend reasons that were found with the drifted cells blanked.

        Those cells are not really blank, and an unflagged row may owe its rank to them alone.
        """
        rows = reasons["row"].to_numpy()
        is_blanked = (pl.col("kind") == "blank") & pl.col("column").is_in(list(self.drifts))
        kept = reasons.filter(pl.Series(flags[rows]), ~is_blanked)
        others = np.setdiff1d(rows, kept["row"].to_numpy())
        if not len(others):
            return kept
        lines = self.model.explain(features[others])
        return pl.concat([kept, lines.with_columns(row=others[lines["row"].to_numpy()])])
