"""A random forest (Breiman 2001), grown by scikit-learn and kept as flat arrays."""

from typing import Any, ClassVar, Literal

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.lazy_import import lazy_import
from rarebird.classifiers.preprocessing.binning import BinMapper
from rarebird.classifiers.preprocessing.repeats import merge_repeats
from rarebird.compute.decision_trees import BLANK_BIN, BinCodes, DecisionTrees
from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.method import Seed, make_rng
from rarebird.core.notes import Note
from rarebird.core.threads import thread_count


class ForestClassifier(Classifier):
    """Average many deep trees, each grown on a bootstrap sample and random choices of columns.

    It needs no tuning and takes blanks as they are, but gives no rules to read.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    min_leaf : int, default=2
        The fewest drawn rows in a leaf.
    max_samples : int, default=10_000
        The most rows drawn for one tree, which bounds the time and the model's size.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads; None uses every core. The result is the same for any number.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> ForestClassifier(random_state=0).fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    role_in_auto: ClassVar[Literal["member", "challenger"] | None] = None

    bin_mapper_: BinMapper
    trees_: DecisionTrees
    sampled_: bool

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        min_leaf: int = 2,
        max_samples: int = 10_000,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_leaf = min_leaf
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        for name in ("n_estimators", "min_leaf", "max_samples"):
            check_number(name, getattr(self, name), 1, whole=True)
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        self.bin_mapper_ = BinMapper.fit(matrix, self.encoder_.n_categories, codes, weights)
        n_rows = max(round(weights.sum()), len(matrix))
        n_drawn = min(n_rows, self.max_samples)
        self.sampled_ = bool(n_drawn < n_rows)
        if len(codes) < 2 * len(self.classes_):
            # scikit-learn warns of so many classes for the rows. Listing each twice draws alike.
            matrix, codes, weights = matrix.repeat(2, axis=0), codes.repeat(2), weights.repeat(2)
        forest = lazy_import("sklearn.ensemble").RandomForestClassifier(
            self.n_estimators,
            # By weight, because a merged row stands for all its copies.
            min_weight_fraction_leaf=min((self.min_leaf - 0.5) / n_drawn, 0.5),
            max_samples=n_drawn,
            random_state=int(make_rng(self.random_state).integers(2**31)),
            n_jobs=thread_count(self.n_jobs),
        )
        forest.fit(as_numbers(self.bin_mapper_.transform(matrix, self.n_jobs)), codes, weights)
        self.trees_ = flatten(forest, len(self.classes_))

    def _predict_proba(self, matrix: Floats) -> Floats:
        votes = np.zeros((len(matrix), len(self.classes_)))
        self.trees_.add_scores(self.bin_mapper_.transform(matrix, self.n_jobs), votes, self.n_jobs)
        votes /= votes.sum(axis=1, keepdims=True)
        return votes

    def notes(self) -> list[Note]:
        if not self.sampled_:
            return []
        text = (
            f"Each of the forest's trees grew on its own sample of {self.max_samples:,} rows, to "
            "bound the time (its parameter max_samples)."
        )
        return [Note("forest-subsampled", text, options=["params"])]

    def check(self) -> None:
        super().check()
        self.bin_mapper_.check_against(self.encoder_.n_categories)
        self.trees_.check_against(len(self.encoder_.features), len(self.classes_))
        shares = self.trees_.values
        sound = len(self.trees_.roots) and (shares >= 0).all() and shares.any(axis=1).all()
        require(sound, "the forest's leaves")


def as_numbers(binned: BinCodes) -> Floats32:
    """Return bins as scikit-learn's trees take them, with NaN for a blank."""
    numbers = binned.astype(np.float32)
    numbers[binned == BLANK_BIN] = np.nan
    return numbers


def flatten(forest: Any, n_classes: int) -> DecisionTrees:
    """Copy a `RandomForestClassifier` that was fitted on `as_numbers` and class codes."""
    return DecisionTrees.joined(
        [_flat_tree(member.tree_, forest.classes_, n_classes) for member in forest.estimators_]
    )


def _flat_tree(tree: Any, present: Ints, n_classes: int) -> DecisionTrees:
    children = np.column_stack([tree.children_left, tree.children_right])
    shares = np.zeros((tree.node_count, n_classes), dtype=np.float32)
    shares[:, present] = tree.value[:, 0]
    return DecisionTrees(
        roots=np.zeros(1, dtype=np.int32),
        first_output=np.zeros(1, dtype=np.int32),
        feature=np.maximum(tree.feature, 0).astype(np.int32),
        # A split of the blanks from all the rest has an infinite threshold.
        cut=np.clip(tree.threshold, 0, BLANK_BIN - 1).astype(np.uint8),
        blank_right=tree.missing_go_to_left == 0,
        children=np.where(children < 0, np.arange(len(children))[:, None], children).astype(
            np.int32
        ),
        values=shares,
    )
