"""Fitting a registered classifier on rebalanced rows, for `classify` and `forecast` alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.classifiers.imputing import ImputingClassifier
from rarebird.classifiers.preprocessing.balance import class_factors, rebalance
from rarebird.classifiers.preprocessing.discretisation import Discretiser
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Ints
from rarebird.evaluation.calibration import Calibrator
from rarebird.model.registry import CLASSIFIERS, make_method

_BLOCKS, _BLOCK_ROWS, _FEWEST_CALIBRATED_ROWS = 3, 5_000, 30


def fit_rebalanced(
    method: str,
    training: TrainingSet,
    balance: str,
    seed: int,
    params: Mapping[str, Any],
    *,
    max_rows: int | None = None,
    bins: Discretiser | None = None,
    fill: str = "auto",
    recount_leaves: bool = False,
) -> Classifier:
    """Rebalance, subsample to `max_rows`, discretise, impute and fit, in that order.

    Rebalancing tilts the probabilities toward the rare classes. With `recount_leaves` a tree's
    leaves count real rows instead, and the caller owes its decisions the prior correction.
    """
    rng = np.random.default_rng(seed)
    balanced = rebalance(training, balance, rng)
    balanced = balanced.subsampled(max_rows or len(balanced), rng)
    if bins is not None:
        balanced = replace(balanced, matrix=bins.transform(balanced.matrix))
    classifier: Classifier = make_method(method, CLASSIFIERS, seed, params)
    if recount_leaves and isinstance(classifier, C45Classifier):
        if len(training.classes) == 2 and "min_leaf" not in params:
            # However much a rare row weighs, one alone must not make a leaf.
            classifier.min_leaf = max(2.0, 1.5 * float(balanced.weights.max()))
        return _recounted(balanced.fit(classifier), balanced, training.counts)
    if fill != "auto" and classifier.imputes_blanks:
        classifier = ImputingClassifier(estimator=classifier, likely=fill == "likely")
    return balanced.fit(classifier)


def fit_calibrator(
    method: str, training: TrainingSet, balance: str, seed: int, params: Mapping[str, Any]
) -> Calibrator:
    """Calibrate `fit_rebalanced` on rows in order of time, each third predicted from the others."""
    blocks = np.arange(len(training)) * _BLOCKS // len(training)
    probabilities = np.zeros((len(training), len(training.classes)))
    usable = np.zeros(len(training), dtype=np.bool_)
    for block in range(_BLOCKS if len(training) >= _FEWEST_CALIBRATED_ROWS else 0):
        own, others = blocks == block, training[blocks != block]
        if np.count_nonzero(others.counts) > 1:
            fitted = fit_rebalanced(method, others, balance, seed, params, max_rows=_BLOCK_ROWS)
            probabilities[own] = fitted.predict_encoded(training.matrix[own])
            usable[own] = others.counts[training.codes[own]] > 0
    tilt = np.where(training.counts > 0, class_factors(balance, training.counts), 1)
    # Without the block that holds all of a class, the rest would understate its rate.
    usable &= usable.all()
    return Calibrator.fit(probabilities[usable], training.codes[usable], tilt)


def _recounted(tree: C45Classifier, balanced: TrainingSet, true_counts: Ints) -> C45Classifier:
    """Undo the balancing in a grown tree's counts, so that its rules speak of real rows."""
    totals = np.bincount(balanced.codes, balanced.weights, len(true_counts))
    if not np.array_equal(totals, true_counts):
        scales = true_counts / np.where(totals > 0, totals, 1)
        tree.tree_ = replace(tree.tree_, counts=tree.tree_.counts * scales)
    return tree
