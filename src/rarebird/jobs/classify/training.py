"""Fitting one method on some rows, with all the preparation that is learned from them."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarebird.classifiers.balance import class_factors, rebalance
from rarebird.classifiers.base import Classifier
from rarebird.classifiers.bins import Bins, Cuts
from rarebird.classifiers.c45 import C45Classifier, gain_ratios
from rarebird.classifiers.examples import Examples
from rarebird.classifiers.filled import FilledClassifier
from rarebird.core.arrays import Floats, Ints
from rarebird.jobs.classify.options import TREE
from rarebird.model.classifier import predict_binned
from rarebird.model.registry import CLASSIFIERS, make_method
from rarebird.tables.encode import Encoder

# The other methods take blanks as they are.
NEEDS_FILLING = ("backprop", "svm")

_RANKED_ROWS = 100_000


@dataclass(frozen=True)
class Recipe:
    """How every fit is made. `row_limits` and `parameters` are by method, `cuts` by feature."""

    parameters: dict[str, dict[str, Any]]
    row_limits: dict[str, int]
    balance: str
    fill: str
    cuts: dict[int, Cuts]
    select: int | None
    seed: int

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a generator that is the same wherever, and whenever, a task runs."""
        return np.random.default_rng([self.seed, *purpose])


@dataclass(frozen=True)
class Fit:
    """An estimator that reads the features at `kept`, binned; None keeps them all."""

    estimator: Classifier
    kept: Ints | None
    bins: Bins
    seconds: float

    def narrowed(self, matrix: Floats) -> Floats:
        return matrix if self.kept is None else np.ascontiguousarray(matrix[:, self.kept])

    def probabilities(self, matrix: Floats) -> Floats:
        return predict_binned(self.estimator, self.bins, self.narrowed(matrix))


def fit_method(method: str, examples: Examples, recipe: Recipe) -> Fit:
    """Select, bin, balance and fit, on `examples` alone. Every method is given the same rows."""
    kept, cuts = None, recipe.cuts
    if recipe.select is not None and recipe.select < len(examples.encoder.features):
        kept = np.sort(rank_columns(examples, recipe)[0][: recipe.select])
        examples = _narrowed(examples, kept)
        cuts = {new: cuts[old] for new, old in enumerate(kept.tolist()) if old in cuts}
    bins = Bins.fit(examples.matrix, cuts)
    rng, true_counts = recipe.rng(), examples.counts
    examples = rebalance(examples, recipe.balance, rng)
    examples = examples.thinned(recipe.row_limits.get(method, len(examples)), rng)
    parameters = recipe.parameters.get(method, {})
    if method == TREE and len(examples.classes) == 2:
        # However much a rare row weighs, one alone must not make a leaf.
        parameters = {"min_leaf": max(2.0, 1.5 * float(examples.weights.max()))} | parameters
    estimator = make_method(method, CLASSIFIERS, recipe.seed, parameters)
    if recipe.fill != "auto" and method in NEEDS_FILLING:
        estimator = FilledClassifier(estimator=estimator, likely=recipe.fill == "likely")
    start = time.thread_time()
    replace(examples, matrix=bins.transform(examples.matrix)).teach(estimator)
    if isinstance(estimator, C45Classifier):
        _count_true_rows(estimator, examples, true_counts)
    return Fit(estimator, kept, bins, time.thread_time() - start)


def rank_columns(examples: Examples, recipe: Recipe) -> tuple[Ints, Floats]:
    """Return the features from the highest gain ratio down, and each feature's ratio.

    A very rare class leaves most ratios at zero, so ties go by the ratio under equal classes.
    """
    sample = examples.thinned(_RANKED_ROWS, recipe.rng())
    sizes, n_classes = sample.encoder.n_categories, len(sample.classes)
    evened = class_factors("weights", sample.counts)[sample.codes]
    ratios, tie_breaks = (
        gain_ratios(sample.matrix, sizes, sample.codes, n_classes, weights)
        for weights in (sample.weights, evened / evened.mean())
    )
    return np.lexsort((-tie_breaks, -ratios)), ratios


def _count_true_rows(tree: C45Classifier, taught: Examples, true_counts: Ints) -> None:
    """Undo the balancing in a grown tree's counts, so that its rules speak of real rows."""
    totals = np.bincount(taught.codes, taught.weights, len(true_counts))
    if not np.array_equal(totals, true_counts):
        scales = true_counts / np.where(totals > 0, totals, 1)
        tree.tree_ = replace(tree.tree_, counts=tree.tree_.counts * scales)


def _narrowed(examples: Examples, kept: Ints) -> Examples:
    features = tuple(examples.encoder.features[position] for position in kept)
    encoder = Encoder(tuple(dict.fromkeys(feature.column for feature in features)), features)
    return replace(examples, matrix=np.ascontiguousarray(examples.matrix[:, kept]), encoder=encoder)
