"""One run of one study: the tasks that an executor shares out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.sampling import lowest_hashed
from rarebird.core.words import counted
from rarebird.detectors.base import MIN_ROWS, Detector
from rarebird.evaluation.ranking import Tally
from rarebird.jobs.labels import Label
from rarebird.jobs.sweep.plan import Plan
from rarebird.tables.encode import Encoder


class Study(NamedTuple):
    """One method on one file under one protocol."""

    file: str
    method: str
    protocol: str


class Run(NamedTuple):
    """The grid is empty for a method that is no forest."""

    study: Study
    repeat: int
    trees: tuple[int, ...]
    sample_sizes: tuple[int, ...]


@dataclass(frozen=True)
class Inputs:
    """The plan, and by file name the columns to learn from and the label."""

    plan: Plan
    features: dict[str, pl.DataFrame]
    labels: dict[str, Label]

    def runs(self, study: Study) -> list[Run]:
        """List a study's runs over the whole grid; just one where nothing is drawn at random."""
        plan = self.plan
        detector = plan.new_detector(study.method, study.protocol)
        grid = (plan.trees, plan.sample_sizes) if detector.is_forest else ((), ())
        varies = study.protocol == "holdout" or "random_state" in detector.get_params()
        return [Run(study, repeat, *grid) for repeat in range(plan.repeats if varies else 1)]

    def split(self, study: Study, repeat: int) -> tuple[Ints, Ints]:
        """Return the rows to fit and the rows to score. Only labelled rows are scored."""
        label = self.labels[study.file]
        everyone, scored = np.arange(len(label.known)), np.flatnonzero(label.known)
        if study.protocol == "all":
            fitted = everyone
        elif study.protocol == "clean":
            fitted = np.flatnonzero(label.known & ~label.is_anomaly)
        else:
            scored = self._held_out(label, repeat)
            fitted = np.delete(everyone, scored)
        if len(fitted) < MIN_ROWS:
            raise InputError(
                f'The protocol "{study.protocol}" leaves {counted(len(fitted), "row")} of '
                f"{study.file} to learn from. It takes at least {MIN_ROWS}."
            )
        return fitted, scored

    def most_rows(self, study: Study) -> int | None:
        """Return the most rows that a job lets this method learn from, if it has a limit."""
        detector = self.plan.new_detector(study.method, study.protocol)
        return detector.job_fit_rows

    def _held_out(self, label: Label, repeat: int) -> Ints:
        """Draw the same share of each class, and at least one row of each."""
        rng = np.random.default_rng([self.plan.seed, repeat, 1])
        classes = map(np.flatnonzero, (label.is_anomaly, label.known & ~label.is_anomaly))
        held = [
            rng.permutation(rows)[: max(round(self.plan.holdout * len(rows)), 1)]
            for rows in classes
        ]
        return np.sort(np.concatenate(held))


def run_aucs(inputs: Inputs, run: Run) -> Floats:
    """Return the run's AUC for each sample size and, within it, each number of trees."""
    scored, lines = _score(inputs, run)
    truth = inputs.labels[run.study.file].is_anomaly[scored]
    return np.array([Tally.of(scores, truth).auroc() for scores in lines])


def run_scores(inputs: Inputs, run: Run) -> tuple[Ints, Floats]:
    """Return the rows that a run of one setting scores, and their scores."""
    scored, lines = _score(inputs, run)
    return scored, next(lines)


def _score(inputs: Inputs, run: Run) -> tuple[Ints, Iterator[Floats]]:
    plan, study = inputs.plan, run.study
    fitted, scored = inputs.split(study, run.repeat)
    seed = int(np.random.default_rng([plan.seed, run.repeat]).integers(2**31))
    fitted = fitted[lowest_hashed(fitted, inputs.most_rows(study) or len(fitted), plan.seed)]
    train, test = (_take(inputs.features[study.file], rows) for rows in (fitted, scored))
    detector = plan.new_detector(study.method, study.protocol, seed)
    if detector.is_forest:
        return scored, _forest_scores(detector, train, test, run)
    return scored, iter([detector.fit(train).anomaly_scores(test)])


def _forest_scores(
    forest: Detector, train: pl.DataFrame, test: pl.DataFrame, run: Run
) -> Iterator[Floats]:
    """Grow the most trees once for each sample size: the first T of them are a forest of T."""
    encoder = Encoder.fit(train)
    matrix = encoder.transform(train, "any")
    unseen = matrix if test is train else encoder.transform(test, "any")
    for size in run.sample_sizes:
        forest.set_params(n_estimators=run.trees[-1], max_samples=size)
        yield from forest.fit_encoded(matrix, encoder).staged_scores(unseen, run.trees)


def _take(features: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    return features if len(rows) == features.height else features[rows]
