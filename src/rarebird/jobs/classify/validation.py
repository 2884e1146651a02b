"""Cross-validation: every method on the same folds, with nothing learned from a fold's own rows."""

from dataclasses import dataclass

import numpy as np

from rarebird.classifiers.c45 import decide
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.splits import stratified_holdout
from rarebird.jobs.classify.methods import is_tree
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.jobs.classify.training import FitSettings, FittedPipeline, fit_method
from rarebird.model.vote import soft_vote

_TUNING_SHARE = 1 / 3
# With this many rows of each tuned class, a tenth of them places the threshold well, and the model
# loses too little by them to be worth fitting again.
_NO_REFIT_ROWS = 2_500
_NO_REFIT_SHARE = 0.1


@dataclass(frozen=True)
class FoldPrediction:
    """One method on one fold: its probabilities for the fold's rows, and for its tuning rows."""

    tested: Floats
    tuning: Floats
    seconds: float
    tree: FittedPipeline | None = None


@dataclass(frozen=True)
class OutOfFold:
    """One method's out-of-fold predictions. `seconds` is the CPU time of a typical fit."""

    probabilities: Floats
    predicted: Ints
    assessment: ClassificationMetrics
    seconds: float
    decisions: list[Floats | None]


@dataclass(frozen=True)
class CrossValidation:
    """`folds` gives the fold of each training row."""

    training: TrainingSet
    folds: Ints
    settings: FitSettings
    objective: ClassifyObjective

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def skips_refit(self) -> bool:
        return bool((self.training.counts[list(self.objective.tuned)] >= _NO_REFIT_ROWS).all())

    def tuning_rows(self, fold: int) -> Bools:
        """Mark the training rows of `fold` that are set aside to place its thresholds."""
        marked, outside = np.zeros(len(self.folds), dtype=np.bool_), self.folds != fold
        if self.objective.tuned:
            share = _NO_REFIT_SHARE if self.skips_refit else _TUNING_SHARE
            codes = self.training.codes[outside]
            marked[outside] = stratified_holdout(codes, share, self.settings.rng(1, fold))
        return marked

    def run(
        self, methods: tuple[str, ...], executor: Executor, progress: Progress
    ) -> dict[str, list[FoldPrediction]]:
        """Return each method's prediction on each fold."""
        tasks = [(method, fold) for fold in range(self.n_folds) for method in methods]
        predictions = list(executor.map(predict_fold, self, tasks, progress, "Cross-validating"))
        return {method: predictions[start :: len(methods)] for start, method in enumerate(methods)}

    def pool(self, method: str, predictions: list[FoldPrediction]) -> OutOfFold:
        """Turn each fold's probabilities into classes by that fold's own rule, and pool them."""
        codes = self.training.codes
        probabilities = np.empty((len(codes), len(self.training.classes)))
        predicted, decisions = np.empty_like(codes), []
        for fold, prediction in enumerate(predictions):
            decisions.append(
                self.objective.decision(method, prediction.tuning, codes[self.tuning_rows(fold)])
            )
            probabilities[self.folds == fold] = prediction.tested
            predicted[self.folds == fold] = decide(prediction.tested, decisions[-1])
        assessment = ClassificationMetrics.of(codes, predicted, probabilities)
        # The first fit also pays for importing and compiling.
        seconds = float(np.median([prediction.seconds for prediction in predictions]))
        return OutOfFold(probabilities, predicted, assessment, seconds, decisions)


def predict_fold(validation: CrossValidation, task: tuple[str, int]) -> FoldPrediction:
    """Fit one method without one fold, and predict that fold."""
    method, fold = task
    training, settings = validation.training, validation.settings
    outside, tuning = validation.folds != fold, validation.tuning_rows(fold)
    fit = fit_method(method, training[outside & ~tuning], settings)
    for_tuning = np.empty((0, len(training.classes)))
    if tuning.any():
        for_tuning = fit.probabilities(training.matrix[tuning])
        if not validation.skips_refit:
            fit = fit_method(method, training[outside], settings)
    tested = fit.probabilities(training.matrix[~outside])
    return FoldPrediction(tested, for_tuning, fit.seconds, fit if is_tree(method) else None)


def voted(members: list[list[FoldPrediction]]) -> list[FoldPrediction]:
    """Return the vote's predictions, from its members'."""
    return [
        FoldPrediction(
            tested=soft_vote([prediction.tested for prediction in predictions]),
            tuning=soft_vote([prediction.tuning for prediction in predictions]),
            seconds=sum(prediction.seconds for prediction in predictions),
        )
        for predictions in zip(*members, strict=True)
    ]
