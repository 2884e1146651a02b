"""What `detect` found, or what `apply` found with a detector."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.findings.cells import CELL_TYPES
from rarebird.findings.finding import Finding
from rarebird.jobs.detect.fitting import DetectorFit
from rarebird.jobs.detect.summary import LabelEvaluation, ScoredRows, ScoreSummary
from rarebird.jobs.findings import FindingsResult
from rarebird.jobs.labels import Label
from rarebird.jobs.result import detached, with_added_columns
from rarebird.jobs.streaming.chunks import ChunkPlan
from rarebird.model.detector import DetectorModel
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked


class TableToScore(NamedTuple):
    """A table in memory, with its label and its findings of rows `together`."""

    table: Table
    label: Label | None
    together: list[Finding]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DetectResult(FindingsResult):
    """`rows` holds every input row, in order; for a streamed file it is made when first asked for.

    `review` needs `fit`, which is None in `apply`, and `source`, set by `detect` in memory.
    A streamed file has a `plan`.
    """

    job = "detect"

    model: DetectorModel
    score_summary: ScoreSummary
    top: int
    fit: DetectorFit | None
    source: TableToScore | None
    plan: ChunkPlan | None

    @property
    def cells(self) -> pl.DataFrame:
        """A line for each suspect cell, whether or not its row is flagged, in order of row."""
        return self.score_summary.suspects.cells.select(*CELL_TYPES)

    @property
    def scored(self) -> ScoredRows | None:
        """Every row with its features, unless the file was streamed."""
        return self.score_summary.kept if self.score_summary.in_memory else None

    def rows_at(self, numbers: Sequence[int]) -> pl.DataFrame | None:
        """Return the input's rows of these rising numbers, from 1, unless they came from a pipe."""
        positions = np.array(numbers, np.int64) - 1
        if self.scored is not None:
            return self.scored.rows[positions]
        if self.plan is None or not len(positions):
            return None
        starts = [chunk.first_row for chunk in self.plan.chunks[1:]]
        parts = zip(
            self.plan.chunks, np.split(positions, positions.searchsorted(starts)), strict=True
        )
        return stacked([detached(c.read().rows[at - c.first_row]) for c, at in parts if len(at)])

    def preview(self) -> pl.DataFrame:
        shown = self.score_summary.top[: self.top]
        return with_added_columns(shown.rows, shown.added, [])


def detect_result(
    source_name: str,
    model: DetectorModel,
    summary: ScoreSummary,
    notes: list[Note],
    rows: pl.DataFrame,
    top: int,
    findings: Sequence[Finding],
    fit: DetectorFit | None = None,
    source: TableToScore | None = None,
    plan: ChunkPlan | None = None,
) -> DetectResult:
    metrics = {
        "method": model.method,
        "rows": summary.n_rows,
        "flagged": summary.n_flagged,
        "findings": len(findings),
        "threshold": model.threshold,
        **model.estimator.threshold_metrics(model.threshold),
        **(_label_metrics(summary.evaluation) if summary.evaluation else {}),
    }
    return DetectResult(
        source_name=source_name,
        summary=_sentence(
            summary, len(findings), stands_apart=fit is not None and not fit.options.threshold_rules
        ),
        rows=rows,
        metrics=metrics,
        notes=list(dict.fromkeys(notes + summary.suspects.notes())),
        model=model,
        score_summary=summary,
        top=top,
        fit=fit,
        source=source,
        plan=plan,
        ranked_findings=findings,
    )


def _label_metrics(evaluation: LabelEvaluation) -> dict[str, Any]:
    """Measure the ranking and the flags. In precision at k, k is the number of anomalies."""
    tally, confusion = evaluation.tally, evaluation.confusion
    k = int(tally.positives.sum())
    rankable = tally.has_both_classes
    return {
        "label": evaluation.column,
        "positive": evaluation.positive,
        "auroc": tally.auroc() if rankable else None,
        "average_precision": tally.average_precision() if rankable else None,
        "k": k,
        "precision_at_k": tally.precision_at(k) if rankable else None,
        "precision": confusion.precision,
        "recall": confusion.recall,
        "f1": confusion.f1,
        "confusion_matrix": asdict(confusion),
    }


def _sentence(summary: ScoreSummary, n_findings: int, *, stands_apart: bool) -> str:
    flagged, n_rows = summary.n_flagged, summary.n_rows
    if not n_rows:
        return "There are no rows to score."
    verbs = ("stands apart", "stand apart") if stands_apart else ("is flagged", "are flagged")
    rows = counted(n_rows, "row")
    lead = f"{counted(n_findings, 'finding')} to look into"
    if not flagged and n_findings:
        return f"{lead} among {rows}."
    if not flagged:
        return f"No row {verbs[0]} among {rows}. The most unusual are shown all the same."
    share = f"{100 * flagged / n_rows:.3g}" if flagged > n_rows / 1e6 else "under 0.0001"
    return f"{flagged:,} of {rows} ({share}%) {verbs[flagged > 1]}, with {lead}."
