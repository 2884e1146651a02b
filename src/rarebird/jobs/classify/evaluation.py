"""The chosen method's predictions for the output, and its figures under each scheme."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.classifiers.c45 import C45Classifier
from rarebird.core.arrays import Floats, Ints
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.jobs.classify.data import ClassifyData
from rarebird.jobs.classify.schemes import Scheme
from rarebird.jobs.classify.validation import (
    CrossValidation,
    FoldPrediction,
    OutOfFold,
    level_shifts,
)
from rarebird.model.classifier import PREDICTED, PROBABILITY, ClassifierModel

HELD_OUT, OUT_OF_FOLD = "held_out", "out_of_fold"

_PROBE, _PROBE_ROWS = "extra-trees", 5_000


@dataclass(frozen=True)
class Trial:
    """The chosen method, cross-validated under one scheme."""

    validation: CrossValidation
    predictions: list[FoldPrediction]
    result: OutOfFold


@dataclass(frozen=True)
class Evaluation:
    """Predictions for rows that the model never saw. `folds` is None for a holdout or a test."""

    scheme: Scheme
    codes: Ints
    predicted: Ints
    probabilities: Floats
    assessment: ClassificationMetrics
    folds: Ints | None = None

    def by_fold(self) -> list[ClassificationMetrics]:
        if self.folds is None:
            return []
        return [
            ClassificationMetrics.of(self.codes[own], self.predicted[own], self.probabilities[own])
            for own in (self.folds == fold for fold in range(self.folds.max() + 1))
        ]


def ease(assessment: ClassificationMetrics) -> float:
    """Return the ROC area, by which schemes are ordered. One that has none goes last."""
    return 1.0 if assessment.roc_area is None else assessment.roc_area


def hardest_first(
    validations: list[CrossValidation], executor: Executor, progress: Progress
) -> list[CrossValidation]:
    """Order the schemes by a quick forest's ROC area. Methods are compared on the first only."""

    def area(validation: CrossValidation) -> float:
        settings = replace(
            validation.settings,
            parameters={_PROBE: {"n_estimators": 30}},
            row_limits={_PROBE: _PROBE_ROWS},
        )
        probe = replace(validation, settings=settings)
        raw = probe.gather(probe.run((_PROBE,), executor, progress)[_PROBE])
        return ease(ClassificationMetrics.of(probe.codes, raw.argmax(axis=1), raw))

    return sorted(validations, key=area) if len(validations) > 1 else validations


def evaluate(
    data: ClassifyData, model: ClassifierModel, trials: list[Trial]
) -> tuple[pl.DataFrame, list[Evaluation]]:
    """Return the columns to add to the output, and each scheme's evaluation, the lowest first."""
    if data.output is not data.table:
        added = model.score(data.output)
        return added, [_assess(data, model, added, Scheme("rows"), data.evaluated)]
    lead = trials[0]
    rules = _fold_rules(lead) if model.companion is None else None
    added = model.describe(lead.result.predicted, lead.result.probabilities, rules)
    tested = data.trained[lead.validation.splits.tested]
    others = np.setdiff1d(np.arange(len(data.output_codes)), tested, assume_unique=True)
    if len(others):
        table = replace(data.table, rows=data.table.rows[others], values=data.table.values[others])
        added = pl.concat([added, model.score(table)])[np.argsort(np.append(tested, others))]
    position = pl.int_range(pl.len())
    if len(untested := np.setdiff1d(data.trained, tested, assume_unique=True)):
        added = added.with_columns(position.is_in(untested).not_().alias(OUT_OF_FOLD))
    if not data.held_out:
        return added, list(map(_cross_validated, trials))
    evaluations = [_assess(data, model, added, *each) for each in data.held_out.items()]
    evaluations.sort(key=lambda each: ease(each.assessment))
    return added.with_columns(position.is_in(data.evaluated).alias(HELD_OUT)), evaluations


def _cross_validated(trial: Trial) -> Evaluation:
    validation, result = trial.validation, trial.result
    return Evaluation(
        validation.scheme,
        validation.codes,
        result.predicted,
        result.probabilities,
        result.assessment,
        validation.folds,
    )


def _fold_rules(trial: Trial) -> pl.Series:
    """Return the rule behind each out-of-fold prediction, from that fold's own tree."""
    validation, shifts, parts = trial.validation, level_shifts(trial.predictions), []
    for block, decision in enumerate(trial.result.decisions):
        own = validation.decided_in == block
        fold = validation.folds[own][0]
        tree = trial.predictions[fold].tree
        if shifts is not None:
            decision = shifts[fold] if decision is None else (decision.T * shifts[fold]).T
        assert tree is not None and isinstance(tree.estimator, C45Classifier)
        matrix = tree.narrowed(validation.training.matrix[validation.splits.tested[own]])
        parts.append(tree.estimator.explain_encoded(matrix, decision).cast(pl.String))
    by_block: Ints = np.argsort(validation.decided_in, kind="stable")
    return pl.concat(parts).gather(np.argsort(by_block))


def _assess(
    data: ClassifyData, model: ClassifierModel, added: pl.DataFrame, scheme: Scheme, rows: Ints
) -> Evaluation:
    """Assess the model's own predictions. A class that it never learned has no probability."""
    labels = model.labels
    learned = added[[PROBABILITY.format(label) for label in labels]].to_numpy()[rows]
    probabilities = np.pad(learned, ((0, 0), (0, len(data.class_names) - len(labels))))
    predicted = added[PREDICTED].gather(rows).cast(pl.String)
    predicted = predicted.replace_strict(labels.cast(pl.String), range(len(labels)))
    codes, chosen = data.output_codes[rows], predicted.cast(pl.Int64).to_numpy()
    assessment = ClassificationMetrics.of(codes, chosen, probabilities)
    return Evaluation(scheme, codes, chosen, probabilities, assessment)
