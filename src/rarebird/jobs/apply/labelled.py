"""Judging a saved classifier by the true classes of new rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from rarebird.classifiers.preprocessing.targets import BLANK
from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.limits import JUDGED_CELLS
from rarebird.core.notes import Note
from rarebird.core.sampling import lowest_hashed
from rarebird.core.words import counted, listed
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.jobs.classify.target import TargetColumn
from rarebird.model.classifier import PREDICTED, PROBABILITY, ClassifierModel
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, quoted

_OTHER = "(not in training)"


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a label, of `n_labelled` in all. Those of chunks add up.

    A class that training did not have is among the `unknown`, and has the code after the last.
    """

    positions: Ints
    codes: Ints
    predicted: Ints
    probabilities: Floats
    n_labelled: int
    unknown: frozenset[str]

    @classmethod
    def of(
        cls, model: ClassifierModel, table: Table, label: str, added: pl.DataFrame, first_row: int
    ) -> Self:
        target = target_of(model, table.find(label))
        codes, unknown = target.codes(table)
        known, names = np.flatnonzero(codes != BLANK), list(as_text(model.labels))
        predicted = as_text(added[PREDICTED]).cast(pl.Enum(names)).to_physical().to_numpy()
        probabilities = added[[PROBABILITY.format(label) for label in model.labels]].to_numpy()
        return cls(
            known + first_row,
            np.minimum(codes[known], len(names)),
            predicted[known].astype(np.int64),
            probabilities[known],
            len(known),
            frozenset(unknown),
        )._bounded()

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.append(self.positions, other.positions),
            np.append(self.codes, other.codes),
            np.append(self.predicted, other.predicted),
            np.vstack([self.probabilities, other.probabilities]),
            self.n_labelled + other.n_labelled,
            self.unknown | other.unknown,
        )._bounded()

    def _bounded(self) -> Self:
        kept = lowest_hashed(self.positions, JUDGED_CELLS // self.probabilities.shape[1], 0)
        return replace(
            self,
            positions=self.positions[kept],
            codes=self.codes[kept],
            predicted=self.predicted[kept],
            probabilities=self.probabilities[kept],
        )


@dataclass(frozen=True)
class Judgement:
    """How the predictions did. `positive` is the code of the class of most interest."""

    label: str
    class_names: list[str]
    positive: int
    assessment: ClassificationMetrics

    def metrics(self) -> dict[str, Any]:
        whole, own = self.assessment, self.assessment.classes[self.positive]
        return {
            "label": self.label,
            "positive": self.class_names[self.positive],
            "judged_rows": whole.n_rows,
            "accuracy": whole.accuracy,
            "baseline_accuracy": max(each.rows for each in whole.classes) / whole.n_rows,
            "kappa": whole.kappa,
            "recall": own.tpr,
            "precision": own.ppv,
            "f1": own.f1,
            "auroc": own.roc_area,
            "average_precision": own.pr_area,
            "log_loss": whole.log_loss,
            "brier": whole.brier,
            "classes": self.class_names,
            "confusion_matrix": whole.confusion.tolist(),
        }


def target_of(model: ClassifierModel, column: str) -> TargetColumn:
    """Describe `column` as holding the model's classes, or the numbers that they are ranges of."""
    return TargetColumn(column, model.labels, tuple(as_text(model.labels)), edges=model.edges)


def judge(
    model: ClassifierModel,
    rows: LabelledRows,
    label: str,
    positive: int,
    n_rows: int,
    notes: list[Note],
) -> Judgement:
    """Measure the predictions. `positive` is the code of the class of most interest."""
    names, probabilities = target_of(model, label).names, rows.probabilities
    counts = np.bincount(rows.codes, minlength=len(names))[: len(names)]
    unknown = listed(list(map(quoted, sorted(rows.unknown))), 3)
    if not counts.any():
        raise InputError(
            f"The label {quoted(label)} holds {unknown or 'only blanks'}, but the model's classes "
            f"are {listed(list(map(quoted, names)))}."
        )
    if rows.unknown:
        text = (
            f"{quoted(label)} has classes that training did not: {unknown}. They count as errors."
        )
        notes.append(Note("new-test-classes", text, "warning"))
        names, probabilities = [*names, _OTHER], np.pad(probabilities, ((0, 0), (0, 1)))
    if blank := n_rows - rows.n_labelled:
        text = f"Metrics leave out {counted(blank, 'row')} with a blank {quoted(label)}."
        notes.append(Note("blank-labels", text))
    if len(rows.codes) < rows.n_labelled:
        text = f"Metrics are from a seeded sample of {len(rows.codes):,} of the labelled rows."
        notes.append(Note("metrics-estimated", text))
    assessment = ClassificationMetrics.of(rows.codes, rows.predicted, probabilities)
    return Judgement(label, names, positive, assessment)
