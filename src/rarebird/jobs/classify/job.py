"""Learn a label, and measure honestly how well it can be predicted."""

from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.classifiers.c45 import C45Classifier, decide
from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.jobs.classify.data import ClassifyData, read_data
from rarebird.jobs.classify.groups import typed_spellings
from rarebird.jobs.classify.methods import TREE, VOTE, is_tree, parameters_by_method, voting_methods
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.plan import plan
from rarebird.jobs.classify.result import ClassifyResult, make_result
from rarebird.jobs.classify.screening import chance_notes, leakage_notes
from rarebird.jobs.classify.training import FittedPipeline, fit_method
from rarebird.jobs.classify.validation import CrossValidation, FoldPrediction, OutOfFold, voted
from rarebird.model.classifier import PROBABILITY, ClassifierModel, ModelTree
from rarebird.model.file import write_model
from rarebird.model.vote import VoteClassifier
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table

HELD_OUT = "held_out"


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
    validation = plan(data, options, notes)
    notes += leakage_notes(data.training, validation.settings.rng(3))
    # The tree runs beside any method, to be its companion.
    methods = tuple(dict.fromkeys([*validation.settings.parameters, TREE]))
    predictions = validation.run(methods, executor, progress)
    if voters := voting_methods(options):
        predictions[VOTE] = voted([predictions[name] for name in voters])
    progress("Comparing the methods", 0)
    results = {name: validation.pool(name, each) for name, each in predictions.items()}
    chosen = options.method
    if chosen == "auto":
        # A tie goes to the earlier method, and the tree is first.
        chosen = max(results, key=lambda name: validation.objective.score(results[name].assessment))
    members = voters if chosen == VOTE else (chosen,)
    needed = list(dict.fromkeys([*members, TREE]))
    fitted = executor.map(fit_on_all, validation, needed, progress, "Fitting the model")
    fits = dict(zip(needed, fitted, strict=True))
    if chosen == VOTE:
        vote = VoteClassifier.of({name: fits[name].estimator for name in members})
        fits[VOTE] = replace(fits[members[0]], estimator=vote)
    model = _model(data, validation, chosen, fits, results)
    progress("Predicting", 0)
    added, assessment = _predictions(data, model, validation, results[chosen], predictions[chosen])
    if options.holdout is not None:
        added = added.with_columns(pl.int_range(pl.len()).is_in(data.evaluated).alias(HELD_OUT))
    notes += [*model.estimator.notes(), *chance_notes(assessment)]
    return make_result(data, options, validation, results, model, added, assessment, notes)


def fit_on_all(validation: CrossValidation, method: str) -> FittedPipeline:
    return fit_method(method, validation.training, validation.settings)


def _model(
    data: ClassifyData,
    validation: CrossValidation,
    chosen: str,
    fits: dict[str, FittedPipeline],
    results: dict[str, OutOfFold],
) -> ClassifierModel:
    def decision(name: str) -> Floats | None:
        return _decision(validation, name, fits[name], results[name])

    tree = fits[TREE].estimator
    assert isinstance(tree, C45Classifier)
    return ClassifierModel(
        schema=data.table.schema,
        method=chosen,
        target=data.target.column,
        label_type=type(data.target.labels.dtype).__name__,
        estimator=fits[chosen].estimator,
        decision=decision(chosen),
        bins=fits[chosen].bins,
        groups={k: v for k, v in data.groups.items() if k in tree.encoder_.columns},
        spellings=typed_spellings(data.table, tree.encoder_, data.groups),
        companion=None if is_tree(chosen) else ModelTree(tree, decision(TREE), is_companion=True),
    )


def _decision(
    validation: CrossValidation, name: str, fit: FittedPipeline, out_of_fold: OutOfFold
) -> Floats | None:
    """Return the decision rule of a method that is fitted on all the training rows."""
    objective, training = validation.objective, validation.training
    decision = objective.decision(name, out_of_fold.probabilities, training.codes)
    if not is_tree(name) or not objective.tuned or objective.costs is not None:
        return decision
    own = fit.probabilities(training.matrix)
    if np.isin(objective.tuned, decide(own, decision)).any():
        return decision
    # The threshold from the folds' trees lies above every leaf of this one, which would then
    # never predict the class. Tune it on this tree's own leaves instead.
    return objective.decision(name, own, training.codes)


def _predictions(
    data: ClassifyData,
    model: ClassifierModel,
    validation: CrossValidation,
    out_of_fold: OutOfFold,
    predictions: list[FoldPrediction],
) -> tuple[pl.DataFrame, ClassificationMetrics]:
    """Predict each output row by a model that never saw it, and assess the evaluated ones."""
    if data.output is not data.table:
        added = model.score(data.output)
        return added, _assess(data, model, added)
    rules = _fold_rules(validation, out_of_fold, predictions) if model.companion is None else None
    added = model.describe(out_of_fold.predicted, out_of_fold.probabilities, rules)
    others = np.setdiff1d(np.arange(len(data.output_codes)), data.trained, assume_unique=True)
    if len(others):
        table = replace(data.table, rows=data.table.rows[others], values=data.table.values[others])
        added = pl.concat([added, model.score(table)])[np.argsort(np.append(data.trained, others))]
    is_out_of_fold = data.evaluated is data.trained
    return added, out_of_fold.assessment if is_out_of_fold else _assess(data, model, added)


def _fold_rules(
    validation: CrossValidation, out_of_fold: OutOfFold, predictions: list[FoldPrediction]
) -> pl.Series:
    """Return the rule behind each out-of-fold prediction, from that fold's own tree."""
    parts = []
    for fold, decision in enumerate(out_of_fold.decisions):
        tree = predictions[fold].tree
        assert tree is not None and isinstance(tree.estimator, C45Classifier)
        matrix = tree.narrowed(validation.training.matrix[validation.folds == fold])
        parts.append(tree.estimator.explain_encoded(matrix, decision).cast(pl.String))
    by_fold: Ints = np.argsort(validation.folds, kind="stable")
    return pl.concat(parts).gather(np.argsort(by_fold))


def _assess(
    data: ClassifyData, model: ClassifierModel, added: pl.DataFrame
) -> ClassificationMetrics:
    """Assess the model's own predictions. A class that it never learned has no probability."""
    columns = [PROBABILITY.format(label) for label in model.labels]
    probabilities = added[columns].to_numpy()[data.evaluated]
    unlearned = np.zeros((len(probabilities), len(data.class_names) - len(columns)))
    predicted = decide(np.ascontiguousarray(probabilities), model.decision)
    codes = data.output_codes[data.evaluated]
    return ClassificationMetrics.of(codes, predicted, np.hstack([probabilities, unlearned]))
