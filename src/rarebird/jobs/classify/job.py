"""Learn a label, and measure honestly how well it can be predicted."""

from dataclasses import replace

import numpy as np

from rarebird.classifiers.c45 import decide
from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.jobs.classify.blending import final_stack
from rarebird.jobs.classify.data import ClassifyData, read_data
from rarebird.jobs.classify.evaluation import Trial, ease, evaluate, hardest_first
from rarebird.jobs.classify.explaining import explained
from rarebird.jobs.classify.groups import typed_spellings
from rarebird.jobs.classify.methods import (
    BLEND,
    VOTE,
    is_tree,
    parameters_by_method,
)
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.plan import plan
from rarebird.jobs.classify.result import ClassifyResult, make_result
from rarebird.jobs.classify.screening import chance_notes, leakage_notes
from rarebird.jobs.classify.selection import MethodChoice, select
from rarebird.jobs.classify.training import FittedPipeline, fit_method
from rarebird.jobs.classify.validation import CrossValidation, OutOfFold
from rarebird.jobs.result import source_lines
from rarebird.model.blend import BlendClassifier
from rarebird.model.classifier import ClassifierModel
from rarebird.model.file import write_model
from rarebird.model.vote import VoteClassifier
from rarebird.tables.baseline import Baseline
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table


def classify(
    source: Source, *, options: ClassifyOptions, progress: Progress, executor: Executor
) -> ClassifyResult:
    """Learn the column `target` from the others."""
    # A misspelt parameter is refused before a large file is read.
    parameters_by_method(options)
    out, save = options.out, options.save
    check_format(out)
    progress("Reading the table", 0)
    data = read_data(source, options)
    check_format(out, data.output.rows.height)
    # Methods run side by side, and BLAS's sums would otherwise depend on the number of cores.
    with one_blas_thread():
        result = _learn(data, options, executor, progress)
    result = replace(result, lines=source_lines(data.output))
    if out is not None:
        progress("Writing the rows", 0)
        result.notes.extend(write_table(result.rows, out))
    if save is not None:
        result.notes.extend(write_model(result.model, save))
    return result


def _learn(
    data: ClassifyData, options: ClassifyOptions, executor: Executor, progress: Progress
) -> ClassifyResult:
    """Compare the methods, choose one, fit it on all the training rows, and predict."""
    notes = list(data.notes)
    validations = plan(data, options, notes)
    notes += leakage_notes(data.independent_rows(), validations[0].settings.rng(3))
    validation, *others = hardest_first(validations, executor, progress)
    selection = select(validation, executor, progress)
    chosen, predictions, results = selection.chosen, selection.predictions, selection.results
    trials = [Trial(validation, predictions[chosen], results[chosen])]
    # With the same inner holdouts, so that every figure describes the model that is kept.
    for other in (replace(each, training=validation.training) for each in others):
        folds = selection.combined(other, other.run(selection.members, executor, progress))
        trials.append(Trial(other, folds, other.pool(chosen, folds)))
    fit = _fit_chosen(validation, selection, executor, progress)
    trials.sort(key=lambda trial: ease(trial.result.assessment))
    model, explanation = explained(_model(data, chosen, fit, trials[0]), fit, trials[0])
    progress("Predicting", 0)
    added, evaluations = evaluate(data, model, trials)
    notes += selection.notes + model.estimator.notes()
    notes += chance_notes(
        evaluations[0].assessment, data.dependence.design_effect(data.training.codes)
    )
    return make_result(
        data, options, validation, results, model, explanation, added, evaluations, notes
    )


def _fit_chosen(
    validation: CrossValidation, selection: MethodChoice, executor: Executor, progress: Progress
) -> FittedPipeline:
    """Fit the chosen method on all the training rows."""
    chosen, members = selection.chosen, list(selection.members)
    if chosen == BLEND:
        members, stack = final_stack(validation, {n: selection.predictions[n] for n in members})
    fits = list(executor.map(fit_on_all, validation, members, progress, "Fitting the model"))
    if chosen not in (VOTE, BLEND):
        return fits[0]
    parts = {name: fit.estimator for name, fit in zip(members, fits, strict=True)}
    joined = BlendClassifier.of(parts, stack) if chosen == BLEND else VoteClassifier.of(parts)
    return replace(fits[0], estimator=joined)


def fit_on_all(validation: CrossValidation, method: str) -> FittedPipeline:
    return fit_method(method, validation.training, validation.settings)


def _model(data: ClassifyData, chosen: str, fit: FittedPipeline, lead: Trial) -> ClassifierModel:
    """The `lead` trial, the one with the lower figures, sets the calibration and the threshold."""
    validation, encoder = lead.validation, fit.estimator.encoder_
    return ClassifierModel(
        schema=data.table.schema,
        method=chosen,
        baseline=Baseline.of(data.table.values[list(encoder.columns)]),
        target=data.target.column,
        label_type=type(data.target.labels.dtype).__name__,
        estimator=fit.estimator,
        decision=_decision(validation, chosen, fit, lead.result),
        bins=fit.bins,
        groups={k: v for k, v in data.groups.items() if k in encoder.columns},
        spellings=typed_spellings(data.table, encoder, data.groups),
        companion=None,
        edges=data.target.edges,
        calibrator=lead.result.calibrator,
        positive=validation.objective.positive,
    )


def _decision(
    validation: CrossValidation, name: str, fit: FittedPipeline, out_of_fold: OutOfFold
) -> Floats | None:
    """Return the decision rule of a method that is fitted on all the training rows."""
    objective, training = validation.objective, validation.training
    raw, calibrator = out_of_fold.raw, out_of_fold.calibrator
    basis = raw if is_tree(name) else calibrator.transform(raw)
    decision = objective.decision(name, basis, validation.codes, calibrator)
    if not is_tree(name) or not objective.tuned or objective.costs is not None:
        return decision
    own = fit.probabilities(training.matrix)
    if np.isin(objective.tuned, decide(own, decision)).any():
        return decision
    # The threshold from the folds' trees lies above every leaf of this one, which would then
    # never predict the class. Tune it on this tree's own leaves instead.
    return objective.decision(name, own, training.codes, calibrator)
