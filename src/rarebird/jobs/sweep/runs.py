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
from rarebird.jobs.sweep.options import SweepOptions
from rarebird.model.registry import DETECTORS, make_method
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import take_rows


class Study(NamedTuple):
    """One method on one file under one protocol."""

    file: str
    method: str
    protocol: str


class SweepRun(NamedTuple):
    """The grid is empty for a method that is no forest."""

    study: Study
    repeat: int
    trees: tuple[int, ...]
    sample_sizes: tuple[int, ...]


@dataclass(frozen=True)
class SweepData:
    """The options, and by file name the columns to learn from and the label."""

    options: SweepOptions
    features: dict[str, pl.DataFrame]
    labels: dict[str, Label]

    def runs(self, study: Study) -> list[SweepRun]:
        """List a study's runs over the whole grid; just one where nothing is drawn at random."""
        detector, options = self.new_detector(study), self.options
        trees, sizes = (
            tuple(sorted(map(int, options.values(name)))) if detector.is_forest else ()
            for name in ("trees", "sample_size")
        )
        varies = study.protocol == "holdout" or "random_state" in detector.get_params()
        return [
            SweepRun(study, repeat, trees, sizes)
            for repeat in range(options.repeats if varies else 1)
        ]

    def split(self, study: Study, repeat: int) -> tuple[Ints, Ints]:
        """Return the rows to fit and the rows to score. Only labelled rows are scored."""
        label = self.labels[study.file]
        all_rows, scored = np.arange(len(label.known)), np.flatnonzero(label.known)
        if study.protocol == "all":
            fitted = all_rows
        elif study.protocol == "clean":
            fitted = np.flatnonzero(label.known & ~label.is_anomaly)
        else:
            scored = self._held_out(label, repeat)
            fitted = np.delete(all_rows, scored)
        if len(fitted) < MIN_ROWS:
            raise InputError(
                f'The protocol "{study.protocol}" leaves {counted(len(fitted), "row")} of '
                f"{study.file} to learn from. It takes at least {MIN_ROWS}."
            )
        return fitted, scored

    def new_detector(self, study: Study, seed: int = 0) -> Detector:
        """Build the study's method with those of the user's parameters that it has."""
        detector: Detector = make_method(study.method, DETECTORS, seed)
        if detector.takes_clean:
            detector.set_params(clean=study.protocol == "clean")
        known, given = detector.get_params(), self.options.params or {}
        return detector.set_params(**{name: given[name] for name in given if name in known})

    def _held_out(self, label: Label, repeat: int) -> Ints:
        """Draw the same share of each class, and at least one row of each."""
        rng = np.random.default_rng([self.options.seed, repeat, 1])
        classes = map(np.flatnonzero, (label.is_anomaly, label.known & ~label.is_anomaly))
        held = [
            rng.permutation(rows)[: max(round(self.options.holdout * len(rows)), 1)]
            for rows in classes
        ]
        return np.sort(np.concatenate(held))


def run_aucs(data: SweepData, run: SweepRun) -> Floats:
    """Return the run's AUC for each sample size and, within it, each number of trees."""
    scored, lines = _score(data, run)
    truth = data.labels[run.study.file].is_anomaly[scored]
    return np.array([Tally.of(scores, truth).auroc() for scores in lines])


def run_scores(data: SweepData, run: SweepRun) -> tuple[Ints, Floats]:
    """Return the rows that a run of one setting scores, and their scores."""
    scored, lines = _score(data, run)
    return scored, next(lines)


def _score(data: SweepData, run: SweepRun) -> tuple[Ints, Iterator[Floats]]:
    options, study = data.options, run.study
    fitted, scored = data.split(study, run.repeat)
    seed = int(np.random.default_rng([options.seed, run.repeat]).integers(2**31))
    detector = data.new_detector(study, seed)
    fitted = fitted[lowest_hashed(fitted, detector.job_fit_rows or len(fitted), options.seed)]
    train, test = (take_rows(data.features[study.file], rows) for rows in (fitted, scored))
    if detector.is_forest:
        return scored, _forest_scores(detector, train, test, run)
    return scored, iter([detector.fit(train).anomaly_scores(test)])


def _forest_scores(
    forest: Detector, train: pl.DataFrame, test: pl.DataFrame, run: SweepRun
) -> Iterator[Floats]:
    """Grow the most trees once for each sample size: the first T of them are a forest of T."""
    encoder = Encoder.fit(train)
    matrix = encoder.transform(train, "any")
    unseen = matrix if test is train else encoder.transform(test, "any")
    for size in run.sample_sizes:
        forest.set_params(n_estimators=run.trees[-1], max_samples=size)
        yield from forest.fit_encoded(matrix, encoder).staged_scores(unseen, run.trees)
