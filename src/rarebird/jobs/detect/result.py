"""What `detect` found, or what `apply` found with a detector."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.jobs.detect.fitting import DetectorFit
from rarebird.jobs.detect.summary import LabelEvaluation, ScoredRows, ScoreSummary
from rarebird.jobs.labels import Label
from rarebird.jobs.result import Result, with_added_columns
from rarebird.model.detector import DetectorModel


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DetectResult(Result):
    """`rows` holds every input row, in order; for a streamed file it is made when first asked for.

    `review` needs `fit`, which is None in `apply`, and `label`, which only `detect` in memory sets.
    """

    job = "detect"

    model: DetectorModel
    score_summary: ScoreSummary
    top: int
    fit: DetectorFit | None
    label: Label | None

    @property
    def scored(self) -> ScoredRows | None:
        """Every row with its features, unless the file was streamed."""
        return self.score_summary.kept if self.score_summary.in_memory else None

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
    fit: DetectorFit | None = None,
    label: Label | None = None,
) -> DetectResult:
    metrics = {
        "method": model.method,
        "rows": summary.n_rows,
        "flagged": summary.n_flagged,
        "threshold": model.threshold,
        **model.estimator.threshold_metrics(model.threshold),
        **(_label_metrics(summary.evaluation) if summary.evaluation else {}),
    }
    return DetectResult(
        source_name=source_name,
        summary=_sentence(
            summary, stands_apart=fit is not None and not fit.options.threshold_rules
        ),
        rows=rows,
        metrics=metrics,
        notes=list(dict.fromkeys(notes)),
        model=model,
        score_summary=summary,
        top=top,
        fit=fit,
        label=label,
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


def _sentence(summary: ScoreSummary, *, stands_apart: bool) -> str:
    flagged, n_rows = summary.n_flagged, summary.n_rows
    if not n_rows:
        return "There are no rows to score."
    verbs = ("stands apart", "stand apart") if stands_apart else ("is flagged", "are flagged")
    rows = counted(n_rows, "row")
    if not flagged:
        return f"No row {verbs[0]} among {rows}. The most unusual are shown all the same."
    share = f"{100 * flagged / n_rows:.3g}" if flagged > n_rows / 1e6 else "under 0.0001"
    return f"{flagged:,} of {rows} ({share}%) {verbs[flagged > 1]}."
