"""The boosting loop (Friedman 2002), on the log loss."""

import math

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.boosting.grow import Grower, Limits
from rarebird.classifiers.levels import Leveller
from rarebird.classifiers.repeats import merge_repeats
from rarebird.compute.decision_trees import DecisionTrees, Levels
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.method import Seed, make_rng
from rarebird.evaluation.calibration import sigmoid, softmax

_ROW_SHARE = 0.7
_RIDGE = 1.0
_MIN_HESSIAN = 0.5
# Up to this many columns, every tree sees them all.
_FEW_COLUMNS = 6
# The log odds of a class that has no training rows.
_ABSENT = -50.0
# Boosting ends after this many rounds in a row in which no tree found a split.
_IDLE_ROUNDS = 10


class BoostingClassifier(Classifier):
    """Add up small trees, each fitted to what those before it got wrong.

    It is often the most accurate method on thousands of rows, and takes blanks as they are.

    Parameters
    ----------
    n_estimators : int, default=250
        The most rounds. A round grows one tree, or with three classes or more one for each.
    learning_rate : float, default=0.06
        How much of each tree's correction is kept.
    max_depth : int, default=6
    min_gain : float, default=2.0
        What a split must gain, on the scale of a chi-squared statistic. Higher is more cautious.
    max_features : float, default=0.5
        The share of the columns that one tree may use. It also sees a random 70% of the rows.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads for predicting; None uses every core.
    """

    leveller_: Leveller
    baseline_: Floats
    trees_: DecisionTrees

    def __init__(
        self,
        *,
        n_estimators: int = 250,
        learning_rate: float = 0.06,
        max_depth: int = 6,
        min_gain: float = 2.0,
        max_features: float = 0.5,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_gain = min_gain
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("max_depth", self.max_depth, 1, 16, whole=True)
        check_number("min_gain", self.min_gain, 0)
        check_number("max_features", self.max_features, 0, 1)
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        self.leveller_ = Leveller.fit(matrix, self.encoder_.n_categories, codes, weights)
        shares = np.bincount(codes, weights, len(self.classes_)) / weights.sum()
        self.baseline_ = np.log(np.maximum(shares, math.exp(_ABSENT)))
        self.trees_ = self._boost(self.leveller_.transform(matrix, self.n_jobs), codes, weights)

    def _boost(self, levels: Levels, codes: Ints, weights: Floats) -> DecisionTrees:
        rng = make_rng(self.random_state)
        n_rows, n_columns = levels.shape
        n_chosen = max(round(self.max_features * n_columns), min(n_columns, _FEW_COLUMNS))
        limits = Limits(int(self.max_depth), _RIDGE, _MIN_HESSIAN, float(self.min_gain))
        grower = Grower(levels, n_chosen, limits)
        scores = np.tile(self.baseline_, (n_rows, 1))
        two_classes = len(self.classes_) == 2
        outputs = [1] if two_classes else np.unique(codes).tolist()
        slopes = np.empty((n_rows, 2))
        trees: list[DecisionTrees] = []
        last_split = 0
        for done in range(self.n_estimators):
            fitted = (
                [sigmoid(scores[:, 1] - scores[:, 0])]
                if two_classes
                else softmax(scores).T[outputs]
            )
            rows = np.flatnonzero(rng.random(n_rows) < _ROW_SHARE).astype(np.int32)
            for output, probability in zip(outputs, fitted, strict=True):
                np.multiply(weights, probability - (codes == output), out=slopes[:, 0])
                np.multiply(weights, probability * (1 - probability), out=slopes[:, 1])
                chosen = rng.permutation(n_columns)[:n_chosen]
                tree = grower.grow(slopes, rows.copy(), chosen, self.learning_rate, output)
                tree.add_scores(levels, scores, n_jobs=1)
                trees.append(tree)
                last_split = done if len(tree.feature) > 1 else last_split
            if done - last_split >= _IDLE_ROUNDS:
                break
        return DecisionTrees.joined(trees)

    def _predict_proba(self, matrix: Floats) -> Floats:
        scores = np.tile(self.baseline_, (len(matrix), 1))
        self.trees_.add_scores(self.leveller_.transform(matrix, self.n_jobs), scores, self.n_jobs)
        return softmax(scores)

    def check(self) -> None:
        super().check()
        self.leveller_.check_against(self.encoder_.n_categories)
        self.trees_.check_against(len(self.encoder_.features), len(self.classes_))
        sound = self.baseline_.shape == self.classes_.shape and np.isfinite(self.baseline_).all()
        require(sound, "the boosting baseline")
