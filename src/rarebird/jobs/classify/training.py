"""Fitting one method on some rows, with all the preparation that is learned from them."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45 import gain_ratios
from rarebird.classifiers.preprocessing.balance import class_factors
from rarebird.classifiers.preprocessing.discretisation import Cuts, Discretiser
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Floats, Ints
from rarebird.jobs.classify.methods import balance_for
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.model.classifier import predict_binned
from rarebird.model.fitting import fit_rebalanced
from rarebird.tables.encode import Encoder

_RANKED_ROWS = 100_000


@dataclass(frozen=True)
class FitSettings:
    """How every fit is made. `row_limits` and `parameters` are by method, `cuts` by feature."""

    options: ClassifyOptions
    parameters: dict[str, dict[str, Any]]
    row_limits: dict[str, int]
    cuts: dict[int, Cuts]

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a generator that is the same wherever, and whenever, a task runs."""
        return np.random.default_rng([self.options.seed, *purpose])


@dataclass(frozen=True)
class FittedPipeline:
    """An estimator that reads the features at `kept`, binned; None keeps them all."""

    estimator: Classifier
    kept: Ints | None
    bins: Discretiser
    seconds: float

    def narrowed(self, matrix: Floats) -> Floats:
        return matrix if self.kept is None else np.ascontiguousarray(matrix[:, self.kept])

    def probabilities(self, matrix: Floats) -> Floats:
        return predict_binned(self.estimator, self.bins, self.narrowed(matrix))


def fit_method(method: str, training: TrainingSet, settings: FitSettings) -> FittedPipeline:
    """Select, bin, balance and fit, on `training` alone. Every method is given the same rows."""
    options, kept, cuts = settings.options, None, settings.cuts
    if options.select is not None and options.select < len(training.encoder.features):
        kept = np.sort(rank_columns(training, settings)[0][: options.select])
        training = _narrowed(training, kept)
        cuts = {new: cuts[old] for new, old in enumerate(kept.tolist()) if old in cuts}
    bins = Discretiser.fit(training.matrix, cuts)
    start = time.thread_time()
    estimator = fit_rebalanced(
        method,
        training,
        balance_for(method, options.balance),
        options.seed,
        settings.parameters.get(method, {}),
        max_rows=settings.row_limits.get(method),
        bins=bins,
        fill=options.fill,
        recount_leaves=True,
    )
    return FittedPipeline(estimator, kept, bins, time.thread_time() - start)


def rank_columns(training: TrainingSet, settings: FitSettings) -> tuple[Ints, Floats]:
    """Return the features from the highest gain ratio down, and each feature's ratio.

    A very rare class leaves most ratios at zero, so ties go by the ratio under equal classes.
    """
    sample = training.subsampled(_RANKED_ROWS, settings.rng())
    sizes, n_classes = sample.encoder.n_categories, len(sample.classes)
    evened = class_factors("weights", sample.counts)[sample.codes]
    ratios, tie_breaks = (
        gain_ratios(sample.matrix, sizes, sample.codes, n_classes, weights)
        for weights in (sample.weights, evened / evened.mean())
    )
    return np.lexsort((-tie_breaks, -ratios)), ratios


def _narrowed(training: TrainingSet, kept: Ints) -> TrainingSet:
    features = tuple(training.encoder.features[position] for position in kept)
    encoder = Encoder(tuple(dict.fromkeys(feature.column for feature in features)), features)
    return replace(training, matrix=np.ascontiguousarray(training.matrix[:, kept]), encoder=encoder)
