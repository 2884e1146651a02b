"""Compare, choose, fit on all the training rows, and predict."""

from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.classifiers.c45 import C45Classifier, decide
from rarebird.core.arrays import Floats, Ints
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.jobs.classify.plan import plan
from rarebird.jobs.classify.problem import ClassifyData
from rarebird.jobs.classify.result import ClassifyResult, make_result
from rarebird.jobs.classify.screening import chance_notes, leakage_notes
from rarebird.jobs.classify.settings import TREE, VOTE, Options
from rarebird.jobs.classify.spellings import typed_spellings
from rarebird.jobs.classify.training import FittedPipeline, fit_method
from rarebird.jobs.classify.validation import CrossValidation, FoldPrediction, OutOfFold, voted
from rarebird.model.classifier import PROBABILITY, ClassifierModel, ModelTree
from rarebird.model.vote import VoteClassifier

HELD_OUT = "held_out"


def solve(
    problem: ClassifyData, options: Options, executor: Executor, progress: Progress
) -> ClassifyResult:
    notes = list(problem.notes)
    validation = plan(problem, options, notes)
    notes += leakage_notes(problem.examples, validation.settings.rng(3))
    # The tree runs beside any method, to be its companion.
    predictions = validation.run(tuple(dict.fromkeys([*options.members, TREE])), executor, progress)
    if options.voters:
        predictions[VOTE] = voted([predictions[name] for name in options.voters])
    progress("Comparing the methods", 0)
    candidates = {name: validation.pool(name, each) for name, each in predictions.items()}
    chosen = options.method
    if chosen == "auto":
        # A tie goes to the earlier method, and the tree is first.
        chosen = max(
            candidates, key=lambda name: validation.objective.score(candidates[name].assessment)
        )
    members = options.voters if chosen == VOTE else (chosen,)
    needed = list(dict.fromkeys([*members, TREE]))
    fitted = executor.map(fit_on_all, validation, needed, progress, "Fitting the model")
    fits = dict(zip(needed, fitted, strict=True))
    if chosen == VOTE:
        vote = VoteClassifier.of({name: fits[name].estimator for name in members})
        fits[VOTE] = replace(fits[members[0]], estimator=vote)
    model = _model(problem, validation, chosen, fits, candidates)
    progress("Predicting", 0)
    added, assessment = _predictions(
        problem, model, validation, candidates[chosen], predictions[chosen]
    )
    if options.held_share is not None:
        added = added.with_columns(pl.int_range(pl.len()).is_in(problem.judged).alias(HELD_OUT))
    notes += [*model.estimator.notes(), *chance_notes(assessment)]
    return make_result(problem, options, validation, candidates, model, added, assessment, notes)


def fit_on_all(validation: CrossValidation, method: str) -> FittedPipeline:
    return fit_method(method, validation.examples, validation.settings)


def _model(
    problem: ClassifyData,
    validation: CrossValidation,
    chosen: str,
    fits: dict[str, FittedPipeline],
    candidates: dict[str, OutOfFold],
) -> ClassifierModel:
    def decision(name: str) -> Floats | None:
        return _decision(validation, name, fits[name], candidates[name])

    tree = fits[TREE].estimator
    assert isinstance(tree, C45Classifier)
    return ClassifierModel(
        schema=problem.table.schema,
        method=chosen,
        target=problem.target.column,
        label_type=type(problem.target.labels.dtype).__name__,
        estimator=fits[chosen].estimator,
        decision=decision(chosen),
        bins=fits[chosen].bins,
        groups={k: v for k, v in problem.groups.items() if k in tree.encoder_.columns},
        spellings=typed_spellings(problem.table, tree.encoder_, problem.groups),
        companion=None if chosen == TREE else ModelTree(tree, decision(TREE), is_companion=True),
    )


def _decision(
    validation: CrossValidation, name: str, fit: FittedPipeline, candidate: OutOfFold
) -> Floats | None:
    """Return the decision rule of a method that is fitted on all the training rows."""
    objective, examples = validation.objective, validation.examples
    decision = objective.decision(name, candidate.probabilities, examples.codes)
    if name != TREE or not objective.tuned or objective.costs is not None:
        return decision
    own = fit.probabilities(examples.matrix)
    if np.isin(objective.tuned, decide(own, decision)).any():
        return decision
    # The threshold from the folds' trees lies above every leaf of this one, which would then
    # never predict the class. Tune it on this tree's own leaves instead.
    return objective.decision(name, own, examples.codes)


def _predictions(
    problem: ClassifyData,
    model: ClassifierModel,
    validation: CrossValidation,
    candidate: OutOfFold,
    predictions: list[FoldPrediction],
) -> tuple[pl.DataFrame, ClassificationMetrics]:
    """Predict each shown row by a model that never saw it, and assess the judged ones."""
    if problem.shown is not problem.table:
        added = model.score(problem.shown)
        return added, _assess(problem, model, added)
    rules = _fold_rules(validation, candidate, predictions) if model.method == TREE else None
    added = model.describe(candidate.predicted, candidate.probabilities, rules)
    others = np.setdiff1d(np.arange(len(problem.shown_codes)), problem.trained, assume_unique=True)
    if len(others):
        table = replace(
            problem.table, rows=problem.table.rows[others], values=problem.table.values[others]
        )
        added = pl.concat([added, model.score(table)])[
            np.argsort(np.append(problem.trained, others))
        ]
    is_out_of_fold = problem.judged is problem.trained
    return added, candidate.assessment if is_out_of_fold else _assess(problem, model, added)


def _fold_rules(
    validation: CrossValidation, candidate: OutOfFold, predictions: list[FoldPrediction]
) -> pl.Series:
    """Return the rule behind each out-of-fold prediction, from that fold's own tree."""
    parts = []
    for fold, (prediction, decision) in enumerate(
        zip(predictions, candidate.decisions, strict=True)
    ):
        assert prediction.tree is not None and isinstance(prediction.tree.estimator, C45Classifier)
        matrix = prediction.tree.narrowed(validation.examples.matrix[validation.folds == fold])
        parts.append(prediction.tree.estimator.explain_encoded(matrix, decision).cast(pl.String))
    by_fold: Ints = np.argsort(validation.folds, kind="stable")
    return pl.concat(parts).gather(np.argsort(by_fold))


def _assess(
    problem: ClassifyData, model: ClassifierModel, added: pl.DataFrame
) -> ClassificationMetrics:
    """Assess the model's own predictions. A class that it never learned has no probability."""
    columns = [PROBABILITY.format(label) for label in model.labels]
    probabilities = added[columns].to_numpy()[problem.judged]
    unlearned = np.zeros((len(probabilities), len(problem.class_names) - len(columns)))
    predicted = decide(np.ascontiguousarray(probabilities), model.decision)
    codes = problem.shown_codes[problem.judged]
    return ClassificationMetrics.of(codes, predicted, np.hstack([probabilities, unlearned]))
