"""Cross-validation: every method on the same folds, with nothing learned from a fold's own rows."""

import math
from dataclasses import dataclass

import numpy as np

from rarebird.classifiers.c45 import decide
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.evaluation.calibration import Calibrator
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.splits import Splits
from rarebird.jobs.classify.methods import BLEND, is_tree
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.jobs.classify.schemes import Scheme
from rarebird.jobs.classify.training import FitSettings, FittedPipeline, fit_method
from rarebird.model.vote import soft_vote

_NO_FLOOR = 1e-14
_LEVEL_ROWS = 2_000


@dataclass(frozen=True)
class FoldPrediction:
    """One method on one fold: its probabilities for the fold's rows, before calibration.

    Under validation by time, `level` is its mean for the same few of the latest rows.
    """

    tested: Floats
    seconds: float
    tree: FittedPipeline | None = None
    level: Floats | None = None


@dataclass(frozen=True)
class OutOfFold:
    """One method's predictions for the tested rows. `seconds` is the CPU time of a typical fit.

    `probabilities` are the `raw` ones calibrated, and `decisions` has each block's rule; neither
    was fitted to the row that it is used on. `calibrator` is fitted to all, for the final model.
    """

    raw: Floats
    probabilities: Floats
    predicted: Ints
    assessment: ClassificationMetrics
    seconds: float
    decisions: list[Floats | None]
    calibrator: Calibrator


@dataclass(frozen=True)
class CrossValidation:
    """The training rows, and how one `scheme` splits them."""

    training: TrainingSet
    splits: Splits
    settings: FitSettings
    objective: ClassifyObjective
    scheme: Scheme

    @property
    def n_folds(self) -> int:
        return self.splits.n_folds

    @property
    def codes(self) -> Ints:
        """The classes of the tested rows."""
        return self.training.codes[self.splits.tested]

    @property
    def folds(self) -> Ints:
        """The folds of the tested rows."""
        return self.splits.folds[self.splits.tested]

    @property
    def decided_in(self) -> Ints:
        """The blocks of tested rows that share a rule: the folds, unless there is only one."""
        return self.folds if self.n_folds > 1 else self.splits.parts

    def run(
        self, methods: tuple[str, ...], executor: Executor, progress: Progress
    ) -> dict[str, list[FoldPrediction]]:
        """Return each method's prediction on each fold."""
        tasks = [(method, fold) for fold in range(self.n_folds) for method in methods]
        done = self.predict(tasks, executor, progress)
        return {name: [done[name, fold] for fold in range(self.n_folds)] for name in methods}

    def predict(
        self, tasks: list[tuple[str, int]], executor: Executor, progress: Progress
    ) -> dict[tuple[str, int], FoldPrediction]:
        """Run each pair of a method and a fold."""
        predictions = executor.map(predict_fold, self, tasks, progress, "Cross-validating")
        return dict(zip(tasks, predictions, strict=True))

    def gather(self, predictions: list[FoldPrediction]) -> Floats:
        """Join the folds' probabilities, in the order of the tested rows."""
        joined = np.empty((len(self.splits.tested), len(self.training.classes)))
        joined[np.argsort(self.folds, kind="stable")] = np.vstack([p.tested for p in predictions])
        if (shifts := level_shifts(predictions)) is not None:
            joined *= shifts[self.folds]
            joined /= joined.sum(axis=1, keepdims=True)
        return joined

    def pool(self, method: str, predictions: list[FoldPrediction]) -> OutOfFold:
        """Calibrate and decide each fold by what the other folds show, and assess them together."""
        raw, codes, parts = self.gather(predictions), self.codes, self.splits.parts
        tilt, learned = self.objective.tilt(method), self.learned()

        def calibrate(rows: Bools) -> Calibrator:
            # A blend's weights are its calibration. Cross-fitting a second would double the noise.
            if method == BLEND:
                return Calibrator(1.0, np.ones(len(tilt)), _NO_FLOOR)
            return Calibrator.fit(raw[rows], codes[rows], tilt)

        calibrator = calibrate(learned)
        probabilities, calibrators = np.empty_like(raw), []
        for part in range(parts.max() + 1):
            calibrators.append(calibrate(learned & (parts != part)))
            probabilities[parts == part] = calibrators[-1].transform(raw[parts == part])
        basis = raw if is_tree(method) else probabilities
        predicted, decisions = np.empty_like(codes), []
        for block in range(self.decided_in.max() + 1):
            own = self.decided_in == block
            rule = self.objective.decision(
                method, basis[~own], codes[~own], calibrators[parts[own][0]]
            )
            predicted[own] = decide(basis[own], rule)
            decisions.append(rule)
        assessment = ClassificationMetrics.of(codes, predicted, probabilities)
        # The first fit also pays for importing and compiling.
        seconds = float(np.median([prediction.seconds for prediction in predictions]))
        return OutOfFold(raw, probabilities, predicted, assessment, seconds, decisions, calibrator)

    def learned(self) -> Bools:
        """Mark the tested rows whose class their fold's model had met, as the final model has."""
        codes, n_classes = self.training.codes, len(self.training.classes)
        counts = [
            np.bincount(codes[self.splits.train(fold)], minlength=n_classes)
            for fold in range(self.n_folds)
        ]
        return np.array(counts)[self.folds, self.codes] > 0


def predict_fold(validation: CrossValidation, task: tuple[str, int]) -> FoldPrediction:
    """Fit one method without one fold, and predict that fold."""
    method, fold = task
    training, splits = validation.training, validation.splits
    fit = fit_method(method, training[splits.train(fold)], validation.settings)
    tested = fit.probabilities(training.matrix[splits.test(fold)])
    level = None
    if splits.is_forward:
        latest = np.flatnonzero(splits.test(splits.n_folds - 1))
        latest = latest[:: math.ceil(len(latest) / _LEVEL_ROWS)]
        level = fit.probabilities(training.matrix[latest]).mean(axis=0) + 0.5 / len(latest)
    return FoldPrediction(tested, fit.seconds, fit if is_tree(method) else None, level)


def level_shifts(predictions: list[FoldPrediction]) -> Floats | None:
    """Return multipliers by [fold, class] that bring each fold's model to the level of the last.

    Where a class grows commoner, each model is higher than the one before. Pooled as they are, they
    would rank later rows above earlier ones, a skill that the one saved model does not have.
    """
    levels = np.array([each.level for each in predictions if each.level is not None])
    return levels[-1] / levels if len(levels) else None


def voted(members: list[list[FoldPrediction]]) -> list[FoldPrediction]:
    """Return the vote's predictions, from its members'."""

    def joined(predictions: tuple[FoldPrediction, ...]) -> FoldPrediction:
        levels = [each.level for each in predictions if each.level is not None]
        return FoldPrediction(
            tested=soft_vote([each.tested for each in predictions]),
            seconds=sum(each.seconds for each in predictions),
            level=np.mean(levels, axis=0) if levels else None,
        )

    return list(map(joined, zip(*members, strict=True)))
