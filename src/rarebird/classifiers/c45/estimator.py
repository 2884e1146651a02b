"""The C4.5 estimator."""

from typing import Any

import numpy as np
import polars as pl

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45.decision import Costs, decide
from rarebird.classifiers.c45.formatting import TreeFormatter
from rarebird.classifiers.c45.growth import C45Grower, split_params
from rarebird.classifiers.c45.pruning import prune
from rarebird.classifiers.c45.sql import merits, tested_features, tree_probabilities
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.classifiers.preprocessing.targets import ClassWeight
from rarebird.classifiers.sql.cells import CellFormats, read_inputs
from rarebird.classifiers.sql.query import Query
from rarebird.classifiers.sql.scores import select_statement
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, check_number, require
from rarebird.core.errors import InputError
from rarebird.core.threads import thread_count

# Growth keeps a row's number and two flags in 31 bits.
MAX_ROWS = 500_000_000


class C45Classifier(Classifier):
    """Quinlan's C4.5 decision tree. At its defaults it gives the tree of Weka's J48.

    A category splits into a branch per value, a number at a threshold, and a row with a blank goes
    down every branch in part. Pruning counts errors, so a very rare class is pruned away unless it
    is given weight: pass `class_weight="balanced"`.

    The exports take `costs`, which changes how probabilities become a class: either a multiplier
    for each of `classes_`, or a matrix with the cost of each [actual, predicted] pair.

    Parameters
    ----------
    confidence : float, default=0.25
        Smaller values prune more. At most 0.5.
    min_leaf : float, default=2
        The weight that two branches of a split must each hold.
    criterion : {"gain_ratio", "hellinger"}, default="gain_ratio"
        Hellinger distance judges a split by the share of each class that it sets apart, so the
        classes' sizes do not sway it.
    prune : bool, default=True
        Whether to prune at all.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each row's weight by its class's.
    n_jobs : int or None, default=None
        Threads; None means every core. The tree is the same on any number.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> print(C45Classifier().fit(X, y).to_text())
    x0 <= 3: low (3.0)
    x0 > 3: high (3.0)
    """

    title = "The C4.5 tree"
    role_in_auto = None
    compared_rows = 40_000

    tree_: C45Tree

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_leaf: float = 2,
        criterion: str = "gain_ratio",
        prune: bool = True,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.criterion = criterion
        self.prune = prune
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @property
    def n_leaves_(self) -> int:
        """The number of leaves, counting empty ones as J48 does."""
        return int(np.count_nonzero(self.tree_.n_children == 0))

    @property
    def n_nodes_(self) -> int:
        """The number of tests and leaves: J48's "size of the tree"."""
        return len(self.tree_)

    @property
    def feature_importances_(self) -> Floats:
        """Each input column's share of the entropy that the tree's tests remove."""
        tree, columns = self.tree_, self.encoder_.columns
        shares = tree.counts / np.maximum(tree.weight, 1e-300)[:, None]
        entropy = -(tree.counts * np.log2(np.maximum(shares, 1e-300))).sum(axis=1)
        gains = entropy - np.bincount(tree.parent[1:], entropy[1:], len(tree))
        owners = np.array([columns.index(feature.column) for feature in self.encoder_.features])
        tests = tree.n_children > 0
        totals = np.bincount(owners[tree.column[tests]], gains[tests].clip(0), len(columns))
        return np.asarray(totals / (totals.sum() or 1), np.float64)

    @property
    def depth_(self) -> int:
        """The most tests on the way to a leaf."""
        return int(self.tree_.depth[-1])

    def to_text(self, costs: Costs = None) -> str:
        """Return the tree as J48 prints it: each leaf with its class, weight and errors."""
        return self.formatter(costs).text(self.declared_ if costs is None else ())

    def to_rules(self, costs: Costs = None) -> str:
        """Return an if-then rule per line, with coverage and confidence, the widest first."""
        return self.formatter(costs).rules()

    def rule_table(self, costs: Costs = None) -> pl.DataFrame:
        """Return the rules as a frame: rule, if, then, rows, coverage and confidence."""
        return self.formatter(costs).rule_table()

    def to_dot(self, costs: Costs = None) -> str:
        """Return the tree in Graphviz's language."""
        return self.formatter(costs).dot()

    def to_sql(self, table: str = "data", costs: Costs = None, probabilities: bool = False) -> str:
        """Return a SELECT that adds `input_row` and `predicted` to the rows of `table`.

        With `probabilities` it also adds `probability_<class>`.
        """
        self._check_fitted()
        query, labels = Query(), self.classes_.tolist()
        features = {f: self.encoder_.features[f] for f in tested_features(self.tree_).tolist()}
        inputs = read_inputs(query, table, features, CellFormats())
        shares = tree_probabilities(query, inputs, self.tree_)
        ranked = merits(query, shares, costs, len(labels))
        return select_statement(query, inputs, labels, ranked, shares if probabilities else None)

    def explain(self, X: Any, costs: Costs = None) -> pl.Series:
        """Return the rule behind each row's prediction."""
        return self.explain_encoded(self._encoded(X), costs)

    def explain_encoded(self, matrix: Floats, costs: Costs = None) -> pl.Series:
        """Do as `explain`, for a matrix that `encoder_` made."""
        stops, probabilities = self.tree_.descend(matrix, self.n_jobs)
        return self.formatter(costs).reasons(stops, decide(probabilities, costs))

    def formatter(self, costs: Costs = None) -> TreeFormatter:
        """Return the tree with its tests and classes in words, for writing other views of it."""
        self._check_fitted()
        return TreeFormatter(self.tree_, self.encoder_.features, self.classes_, costs)

    def check(self) -> None:
        super().check()
        self.tree_.check_columns(self.encoder_.n_categories)
        require(self.tree_.counts.shape[1] == len(self.classes_), "the tree's classes")

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        check_number("confidence", self.confidence, 1e-12, 0.5)
        check_number("min_leaf", self.min_leaf, 0.001)
        check_choice("criterion", self.criterion, ("gain_ratio", "hellinger"))
        if len(matrix) > MAX_ROWS:
            raise InputError(f"C4.5 takes at most {MAX_ROWS:,} rows. Fit it on a sample.")
        matrix = np.require(matrix, np.float64, ("C", "W"))
        n_categories = self.encoder_.n_categories
        n_classes = len(self.classes_)
        n_declared = max(len(self.declared_), n_classes)
        hellinger = self.criterion == "hellinger"
        params = split_params(n_categories, weights, n_declared, self.min_leaf, hellinger)
        grower = C45Grower.at_root(matrix, n_categories, codes, weights, params, self.n_jobs)
        nodes = grower.grow(self.n_jobs)
        del grower
        confidence = self.confidence if self.prune else None
        counts = prune(nodes, matrix, codes, weights, n_classes, confidence)
        self.tree_ = C45Tree.from_nodes(nodes, counts)

    def _predict_proba(self, matrix: Floats) -> Floats:
        return self.tree_.descend(matrix, self.n_jobs)[1]


def gain_ratios(
    matrix: Floats, n_categories: Ints, codes: Ints, n_classes: int, weights: Floats | None = None
) -> Floats:
    """Return each column's gain ratio at the root of a tree, or 0 where it has no split."""
    weights = np.ones(len(codes)) if weights is None else weights
    matrix = np.require(matrix, np.float64, ("C", "W"))
    params = split_params(n_categories, weights, n_classes, 2, hellinger=False)
    grower = C45Grower.at_root(matrix, n_categories, codes, weights, params, None)
    if not grower.stores.state["n_tasks"]:
        return np.zeros(matrix.shape[1])
    ratios: Floats = np.maximum(grower.score_last(thread_count())["ratio"], 0.0)
    return ratios
