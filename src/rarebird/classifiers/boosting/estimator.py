"""Stochastic gradient boosting (Friedman 2002) on the log loss, with early stopping."""

import math
from dataclasses import replace

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.boosting.run import BoostingRun
from rarebird.classifiers.preprocessing.binning import BinMapper
from rarebird.classifiers.preprocessing.repeats import divide_repeats, merge_repeats, merged_groups
from rarebird.compute.decision_trees import BinCodes, DecisionTrees
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.method import Seed, make_rng
from rarebird.evaluation.calibration import softmax
from rarebird.evaluation.splits import stratified_folds

# The log odds of a class that has no training rows.
_ABSENT = -50.0
_FEWEST_ROUNDS = 25
_PATIENCE = 20
_DIVIDED_ROWS = 100_000
# A small table can't spare rows, so each fold is held out from one of several runs.
_SMALL_ROWS, _SMALL_FOLDS, _LARGE_FOLDS = 15_000, 4, 10
_SMALL_DEPTH, _LARGE_DEPTH = 4, 6
# A class costs as much as more rows do, so with many there is time for one run only.
_SMALL_CELLS = 60_000


class BoostingClassifier(Classifier):
    """Add up small trees, each fitted to what those before it got wrong.

    It stops when held-out rows no longer gain. A small table is boosted four times, holding out a
    different quarter each time, and the runs are averaged. It is often the most accurate method on
    thousands of rows, and takes blanks as they are.

    Parameters
    ----------
    n_estimators : int, default=300
        The most rounds. A round grows one tree, or with three classes or more one for each.
    learning_rate : float, default=0.08
        How much of each tree's correction is kept.
    max_depth : int or None, default=None
        None is 4 up to 15,000 rows, and 6 beyond.
    max_features : float, default=0.4
        The share of the columns that one tree may use. It also sees a random 60% of the rows.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads for predicting; None uses every core.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> BoostingClassifier(random_state=0).fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    title = "Boosting"
    fits_per_class = True
    gains_by_rebalancing = False

    bin_mapper_: BinMapper
    baseline_: Floats
    trees_: DecisionTrees

    def __init__(
        self,
        *,
        n_estimators: int = 300,
        learning_rate: float = 0.08,
        max_depth: int | None = None,
        max_features: float = 0.4,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        self._fit(matrix, codes, weights, groups)

    def _fit(
        self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints | None = None
    ) -> None:
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, 16, whole=True)
        check_number("max_features", self.max_features, 0, 1)
        given = matrix
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        self.bin_mapper_ = BinMapper.fit(matrix, self.encoder_.n_categories, codes, weights)
        shares = np.bincount(codes, weights, len(self.classes_)) / weights.sum()
        self.baseline_ = np.log(np.maximum(shares, math.exp(_ABSENT)))
        matrix, codes, weights = divide_repeats(matrix, codes, weights, _DIVIDED_ROWS)
        binned = self.bin_mapper_.transform(matrix, self.n_jobs)
        self.trees_ = self._boost(binned, codes, weights, merged_groups(matrix, given, groups))

    def _boost(
        self, binned: BinCodes, codes: Ints, weights: Floats, groups: Ints | None
    ) -> DecisionTrees:
        rng = make_rng(self.random_state)
        depth = self.max_depth or (_SMALL_DEPTH if len(codes) <= _SMALL_ROWS else _LARGE_DEPTH)
        shape = (self.baseline_, int(depth), self.max_features)
        runs = [
            BoostingRun(binned, codes, weights, held, *shape, rng)
            for held in _held_out(codes, rng, groups)
        ]
        losses: list[float] = []
        for done in range(self.n_estimators):
            losses.append(sum(run.add_round(float(self.learning_rate)) for run in runs))
            best = max(int(np.argmin(losses)), _FEWEST_ROUNDS)
            if done - best >= _PATIENCE:
                break
        joined = DecisionTrees.joined([run.trees(best + 1) for run in runs])
        return replace(joined, values=joined.values / np.float32(len(runs)))

    def _predict_proba(self, matrix: Floats) -> Floats:
        scores = np.tile(self.baseline_, (len(matrix), 1))
        self.trees_.add_scores(self.bin_mapper_.transform(matrix, self.n_jobs), scores, self.n_jobs)
        return softmax(scores)

    def check(self) -> None:
        super().check()
        self.bin_mapper_.check_against(self.encoder_.n_categories)
        self.trees_.check_against(len(self.encoder_.features), len(self.classes_))
        sound = self.baseline_.shape == self.classes_.shape and np.isfinite(self.baseline_).all()
        require(sound, "the boosting baseline")


def _held_out(codes: Ints, rng: np.random.Generator, groups: Ints | None) -> list[Bools]:
    if len(codes) > _SMALL_ROWS or len(codes) * len(np.unique(codes)) > _SMALL_CELLS:
        return [stratified_folds(codes, _LARGE_FOLDS, rng, groups) == 0]
    folds = stratified_folds(codes, _SMALL_FOLDS, rng, groups)
    return [folds == fold for fold in range(_SMALL_FOLDS)]
