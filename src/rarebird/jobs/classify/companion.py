"""The companion: a tree small enough to read, which mimics the model that predicts.

It is grown on the model's out-of-fold predictions, because on its own training rows a forest only
repeats their labels. Its leaves then count the real labels, so that a rule's confidence is true.
"""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from rarebird.classifiers.c45 import C45Classifier, decide
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.evaluation.decisions import tune_multipliers
from rarebird.jobs.classify.small_tree import grow_small_tree, recounted, with_tests
from rarebird.model.classifier import ModelTree

MOST_LEAVES = 30
_MOST_ROWS = 10_000
# A rule for the class of interest is this much surer than its base rate, in odds.
_LEAST_LIFT = 1.25


@dataclass(frozen=True)
class Agreement:
    """The share of rows on which the tree says what the model does, overall and for one class.

    `of_positive` is among the rows that the model gives that class, and `when_positive` among
    those that the tree does; each is None if there are none.
    """

    leaves: int
    agreement: float
    of_positive: float | None
    when_positive: float | None
    positive_rules: int


def grow_companion(
    training: TrainingSet,
    tested: Ints,
    said: Ints,
    positive: int,
    columns: list[str],
    discretised: Container[int],
    rng: np.random.Generator,
) -> tuple[ModelTree, Agreement]:
    """Mimic a model that `said` these classes for the rows of `training` at `tested`.

    The tree may test these `columns`, and the `discretised` features only at their edges.
    """
    mimicked = replace(training[tested], codes=said, weights=np.ones(len(said)))
    sample = mimicked.subsampled(_MOST_ROWS, rng)
    # Halfway to equal classes: the rare one gets rules, which still seldom contradict the model.
    sample = sample.reweighted(1 / np.sqrt(mimicked.counts[sample.codes].astype(np.float64)))
    features = np.flatnonzero([each.column in columns for each in training.encoder.features])
    tree = recounted(
        grow_small_tree(sample, features, MOST_LEAVES, discretised), training.matrix, training.codes
    )
    estimator = C45Classifier()
    estimator.encoder_, estimator.classes_ = training.encoder, training.classes
    estimator.declared_ = training.declared
    decision = _decision(tree, tree.descend(mimicked.matrix, None)[1], said, positive)
    estimator.tree_ = tree = with_tests(tree, _changes_class(tree, decision))
    echoed = decide(estimator.predict_encoded(mimicked.matrix), decision)
    same, leaves = echoed == said, tree.n_children == 0
    of, when = (same[each == positive] for each in (said, echoed))
    rules = leaves & (tree.weight > 0) & (decide(tree.probabilities, decision) == positive)
    agreement = Agreement(
        int(leaves.sum()),
        float(same.mean()),
        float(of.mean()) if len(of) else None,
        float(when.mean()) if len(when) else None,
        int(rules.sum()),
    )
    return ModelTree(estimator, decision, is_companion=True, calibrator=None), agreement


def _decision(tree: C45Tree, shares: Floats, said: Ints, positive: int) -> Floats:
    """Return the multipliers that best repeat the model's choice of the class of interest."""
    multipliers = np.ones(shares.shape[1])
    if 0 < np.count_nonzero(said == positive) < len(said):
        multipliers = tune_multipliers(shares, said, (positive,))
    own = tree.probabilities[:, positive]
    odds = _LEAST_LIFT * own[0] / max(1 - own[0], 1e-12)
    is_weak = (own < odds / (1 + odds)) & (own[0] < 0.5)
    while (is_weak & (decide(tree.probabilities, multipliers) == positive)).any():
        multipliers[positive] *= 0.9
    return multipliers


def _changes_class(tree: C45Tree, decision: Floats) -> Bools:
    """Mark the tests below which the class is not always the same."""
    classes, changes = decide(tree.probabilities, decision), np.zeros(len(tree), np.bool_)
    for node in range(len(tree) - 1, 0, -1):
        parent = tree.parent[node]
        changes[parent] |= changes[node] | (classes[node] != classes[parent])
    return changes
