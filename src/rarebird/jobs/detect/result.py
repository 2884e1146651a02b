"""What `detect` found, or what `apply` found with a detector."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.detect.digest import Digest, Judgement, Scored
from rarebird.jobs.detect.fitting import Trained
from rarebird.jobs.labels import Label
from rarebird.jobs.result import Result, on_demand, with_added_columns
from rarebird.model.detector import DetectorModel


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DetectResult(Result):
    """`rows` holds every input row, in order; for a streamed file it is made when first asked for.

    `scored` is None for such a file. `label.known` marks the rows that the metrics describe.
    """

    job = "detect"

    model: DetectorModel
    digest: Digest
    scored: Scored | None
    label: Label | None
    top: int
    trained: Trained | None

    def preview(self) -> pl.DataFrame:
        shown = self.digest.top[: self.top]
        return with_added_columns(shown.rows, shown.added, [])


def make_result(
    source_name: str,
    model: DetectorModel,
    digest: Digest,
    notes: list[str],
    top: int,
    rows: Scored | Callable[[], pl.DataFrame],
    label: Label | None = None,
    trained: Trained | None = None,
) -> DetectResult:
    """Sum up a digest. `trained` is None where the model was fitted on another table."""
    stands_apart = trained is not None and not trained.settings.rules
    scored = rows if isinstance(rows, Scored) else None
    metrics = {
        "method": model.method,
        "rows": digest.n_rows,
        "flagged": digest.n_flagged,
        "threshold": model.threshold,
    }
    metrics |= model.estimator.threshold_metrics(model.threshold)
    if label and digest.judgement:
        metrics |= {"label": label.column, "positive": label.positive}
        metrics |= label_metrics(digest.judgement)
    return DetectResult(
        source_name=source_name,
        summary=_summary(digest, stands_apart),
        rows=with_added_columns(rows.rows, rows.added, notes)
        if isinstance(rows, Scored)
        else on_demand(rows),
        metrics=metrics,
        notes=list(dict.fromkeys(notes)),
        model=model,
        digest=digest,
        scored=scored,
        label=label,
        top=top,
        trained=trained,
    )


def label_metrics(judgement: Judgement) -> dict[str, Any]:
    """Measure the ranking and the flags. In precision at k, k is the number of anomalies."""
    tally, confusion = judgement.tally, judgement.confusion
    k = int(tally.positives.sum())
    rankable = tally.has_both_classes
    return {
        "auroc": tally.auroc() if rankable else None,
        "average_precision": tally.average_precision() if rankable else None,
        "k": k,
        "precision_at_k": tally.precision_at(k) if rankable else None,
        "precision": confusion.precision,
        "recall": confusion.recall,
        "f1": confusion.f1,
        "confusion_matrix": asdict(confusion),
    }


def _summary(digest: Digest, stands_apart: bool) -> str:
    flagged, rows = digest.n_flagged, counted(digest.n_rows, "row")
    if not digest.n_rows:
        return "There are no rows to score."
    if not flagged:
        verdict = "No row stands apart" if stands_apart else "No row is flagged"
        return f"{verdict} among {rows}. The most unusual are shown all the same."
    verbs = ("stands apart", "stand apart") if stands_apart else ("is flagged", "are flagged")
    share = (
        f"{100 * flagged / digest.n_rows:.3g}" if flagged > digest.n_rows / 1e6 else "under 0.0001"
    )
    return f"{flagged:,} of {rows} ({share}%) {verbs[flagged > 1]}."
