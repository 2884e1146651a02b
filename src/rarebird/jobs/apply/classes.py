"""What `apply` found with a classifier."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarebird.core.arrays import NO_SCORES
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.findings.finding import Finding
from rarebird.jobs.findings import FindingsResult
from rarebird.jobs.result import detached, with_added_columns
from rarebird.model.base import Model
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked


@dataclass(frozen=True)
class PredictionSummary:
    """How many rows were given each class, and the first `kept` rows."""

    counts: Counter[str]
    first_rows: pl.DataFrame
    kept: int

    # A classifier ranks no rows, so later chunks need nothing from earlier ones.
    top_scores = NO_SCORES

    def __add__(self, other: "PredictionSummary") -> "PredictionSummary":
        is_full = self.first_rows.height == self.kept
        rows = self.first_rows if is_full else stacked([self.first_rows, other.first_rows])
        return PredictionSummary(self.counts + other.counts, rows.head(self.kept), self.kept)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ApplyResult(FindingsResult):
    """`rows` is the input plus `predicted` and `probability_<class>`."""

    job = "apply"

    model: Model
    first_rows: pl.DataFrame

    def preview(self) -> pl.DataFrame:
        return self.first_rows


def classify_chunk(
    model: Model, top: int, table: Table, *_position: object
) -> tuple[pl.DataFrame, PredictionSummary]:
    """Score one chunk with a classifier, to which its place in the file makes no difference."""
    added = model.score(table)
    counts = Counter(dict(added["predicted"].cast(pl.String).value_counts().iter_rows()))
    first = np.arange(min(top, added.height))
    first_rows = with_added_columns(table.rows[first], added[first], [])
    return added, PredictionSummary(counts, detached(first_rows), top)


def prediction_result(
    source_name: str,
    model: Model,
    summary: PredictionSummary,
    notes: list[Note],
    rows: pl.DataFrame,
    findings: list[Finding],
) -> ApplyResult:
    counts = dict(sorted(summary.counts.items(), key=lambda item: (-item[1], item[0])))
    n_rows = sum(counts.values())
    shares = listed([f'{count:,} "{name}"' for name, count in counts.items()])
    return ApplyResult(
        source_name=source_name,
        summary=f"Classified {counted(n_rows, 'row')}{': ' if shares else ''}{shares}.",
        rows=rows,
        metrics={"method": model.method, "rows": n_rows, "predicted": counts},
        notes=notes,
        model=model,
        ranked_findings=findings,
        first_rows=summary.first_rows,
    )
