"""What `apply` found with a classifier."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from rarebird.core.arrays import NO_SCORES
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed, percent
from rarebird.findings.finding import Finding
from rarebird.jobs.apply.labelled import Judgement, LabelledRows, judge
from rarebird.jobs.apply.options import ApplyOptions
from rarebird.jobs.findings import FindingsResult
from rarebird.jobs.likeliest import Likeliest
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.table import Table


@dataclass(frozen=True)
class PredictionSummary:
    """How many rows were given each class, and those likeliest of the class of interest."""

    counts: Counter[str]
    likeliest: Likeliest
    labelled: LabelledRows | None

    # Rows are explained at the end, so later chunks need nothing from earlier ones.
    top_scores = NO_SCORES

    def __add__(self, other: "PredictionSummary") -> "PredictionSummary":
        labelled = self.labelled and other.labelled and self.labelled + other.labelled
        counts = self.counts + other.counts
        return PredictionSummary(counts, self.likeliest + other.likeliest, labelled)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ApplyResult(FindingsResult):
    """`rows` is the input plus `predicted` and `probability_<class>`.

    `likeliest` has the rows likeliest to be of the class `positive`, a code, with `reasons`.
    """

    job = "apply"

    model: ClassifierModel
    positive: int
    likeliest: pl.DataFrame
    judgement: Judgement | None

    def preview(self) -> pl.DataFrame:
        return self.likeliest


def classify_chunk(
    model: ClassifierModel,
    top: int,
    positive: int,
    label: str | None,
    table: Table,
    first_row: int = 0,
    *_rivals: object,
) -> tuple[pl.DataFrame, PredictionSummary]:
    """Score one chunk with a classifier."""
    added = model.score(table)
    counts = Counter(dict(added["predicted"].cast(pl.String).value_counts().iter_rows()))
    likeliest = Likeliest.of(model, table, added, positive, top, first_row)
    labelled = None if label is None else LabelledRows.of(model, table, label, added, first_row)
    return added, PredictionSummary(counts, likeliest, labelled)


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
        positive = summary.likeliest.code
        judgement = judge(model, summary.labelled, options.label, positive, n_rows, notes)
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
        positive=summary.likeliest.code,
        likeliest=summary.likeliest.explained(model),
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
