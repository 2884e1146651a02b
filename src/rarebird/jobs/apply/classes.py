"""What `apply` found with a classifier."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarebird.core.arrays import NO_SCORES
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed, percent
from rarebird.findings.finding import Finding
from rarebird.jobs.apply.labelled import Judgement, LabelledRows, judge
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.findings import FindingsResult
from rarebird.jobs.result import detached, with_added_columns
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked


@dataclass(frozen=True)
class PredictionSummary:
    """How many rows were given each class, and the first `kept` rows."""

    counts: Counter[str]
    first_rows: pl.DataFrame
    kept: int
    labelled: LabelledRows | None

    # A classifier ranks no rows, so later chunks need nothing from earlier ones.
    top_scores = NO_SCORES

    def __add__(self, other: "PredictionSummary") -> "PredictionSummary":
        is_full = self.first_rows.height == self.kept
        rows = self.first_rows if is_full else stacked([self.first_rows, other.first_rows])
        labelled = self.labelled and other.labelled and self.labelled + other.labelled
        counts = self.counts + other.counts
        return PredictionSummary(counts, rows.head(self.kept), self.kept, labelled)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ApplyResult(FindingsResult):
    """`rows` is the input plus `predicted` and `probability_<class>`."""

    job = "apply"

    model: ClassifierModel
    first_rows: pl.DataFrame
    judgement: Judgement | None

    def preview(self) -> pl.DataFrame:
        return self.first_rows


def classify_chunk(
    model: ClassifierModel,
    top: int,
    label: str | None,
    table: Table,
    first_row: int = 0,
    *_rivals: object,
) -> tuple[pl.DataFrame, PredictionSummary]:
    """Score one chunk with a classifier."""
    added = model.score(table)
    counts = Counter(dict(added["predicted"].cast(pl.String).value_counts().iter_rows()))
    first = np.arange(min(top, added.height))
    first_rows = with_added_columns(table.rows[first], added[first], [])
    labelled = None if label is None else LabelledRows.of(model, table, label, added, first_row)
    return added, PredictionSummary(counts, detached(first_rows), top, labelled)


def prediction_result(
    source_name: str,
    model: ClassifierModel,
    options: ApplyOptions,
    summary: PredictionSummary,
    notes: list[Note],
    rows: pl.DataFrame,
    findings: list[Finding],
) -> ApplyResult:
    counts = dict(sorted(summary.counts.items(), key=lambda item: (-item[1], item[0])))
    n_rows = sum(counts.values())
    shares = listed([f'{count:,} "{name}"' for name, count in counts.items()])
    sentence = f"Classified {counted(n_rows, 'row')}{': ' if shares else ''}{shares}."
    if findings:
        sentence = f"{sentence[:-1]}, with {counted(len(findings), 'finding')} to look into."
    metrics = {"method": model.method, "rows": n_rows, "predicted": counts}
    judgement = None
    if options.label is not None and summary.labelled and n_rows:
        judgement = judge(model, summary.labelled, options.label, options.positive, n_rows, notes)
        metrics |= judgement.metrics()
        sentence += f" {_verdict(judgement)}"
    return ApplyResult(
        source_name=source_name,
        summary=sentence,
        rows=rows,
        metrics=metrics | {"findings": len(findings)},
        notes=[*model.notes(), *notes],
        model=model,
        ranked_findings=findings,
        first_rows=summary.first_rows,
        judgement=judgement,
    )


def _verdict(judgement: Judgement) -> str:
    confusion, code = judgement.assessment.confusion, judgement.positive
    found, present = confusion[code, code], confusion[code].sum()
    return (
        f"Accuracy is {percent(judgement.assessment.accuracy)}. Of {counted(present, 'row')} of "
        f'"{judgement.class_names[code]}" it found {found:,}, with '
        f"{counted(confusion[:, code].sum() - found, 'false alarm')}."
    )
