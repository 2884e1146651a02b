"""A tree and a decision rule in SQL, with the arithmetic of `C45Tree.descend` and `decide`.

A recursive query walks the tree. Nested CASEs could not send a blank down several branches, and
SQLite refuses them beyond a few dozen levels.
"""

import numpy as np

from rarebird.classifiers.c45.decision import SNAP, Costs, checked_costs
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.classifiers.sql.cells import ROW, Inputs
from rarebird.classifiers.sql.query import LARGEST, Query, double, slot
from rarebird.classifiers.sql.scores import SCORES, by_class, summed
from rarebird.core.arrays import Ints


def tested_features(tree: C45Tree) -> Ints:
    return np.unique(tree.column[tree.n_children > 0])


def tree_probabilities(query: Query, inputs: Inputs, tree: C45Tree) -> str:
    tests, children = np.flatnonzero(tree.n_children), np.arange(1, len(tree))
    test = query.values(
        "test",
        node=tests,
        feature=tree.column[tests],
        is_cut=np.where(np.isnan(tree.threshold[tests]), 0, 1),
        threshold=np.nan_to_num(tree.threshold[tests], neginf=-LARGEST),
    )
    shared = children[tree.share[children] > 0]
    # A blank takes the branches numbered -1.
    branch = query.values(
        "branch",
        node=tree.parent[np.append(children, shared)],
        taken=np.append(children - tree.first_child[tree.parent[1:]], np.full(len(shared), -1)),
        child=np.append(children, shared),
        part=np.append(np.ones(len(children)), tree.share[shared]),
    )
    leaves, classes = np.nonzero(tree.probabilities * (tree.n_children == 0)[:, None])
    leaf = query.values("leaf", node=leaves, code=classes, p=tree.probabilities[leaves, classes])
    cells = query.step("slot", "slot, x", f"SELECT {slot('id', 'feature')}, x FROM {inputs.cells}")
    # CROSS JOIN fixes the order of a join in SQLite, which then indexes the inner tables.
    walk = query.recursion(
        "walk",
        "id, node, part",
        f"SELECT {ROW}, 0, {double(1.0)} FROM {inputs.rows}",
        "SELECT walk.id, b.child, walk.part * b.part\n"
        f"  FROM walk CROSS JOIN {test} t CROSS JOIN {cells} c CROSS JOIN {branch} b\n"
        f"  WHERE t.node = walk.node AND c.slot = {slot('walk.id', 't.feature')}\n"
        "    AND b.node = walk.node AND b.taken = CASE WHEN c.x IS NULL THEN -1\n"
        "      WHEN t.is_cut = 0 THEN CAST(c.x AS INTEGER)\n"
        "      WHEN c.x > t.threshold THEN 1 ELSE 0 END",
    )
    reached = (
        f"SELECT w.id, l.code, {_snapped('w.part * l.p')} "
        f"FROM {walk} w CROSS JOIN {leaf} l WHERE l.node = w.node"
    )
    return summed(query, inputs, np.zeros(tree.counts.shape[1]), [reached])


def merits(query: Query, probabilities: str, costs: Costs, n_classes: int) -> str:
    """Score the classes so that `decide` would take the highest."""
    checked = checked_costs(costs, n_classes)
    if checked.ndim == 1:
        select = f"SELECT id, class, p * {by_class(checked)} FROM {probabilities}"
    else:
        actual, chosen = np.indices(checked.shape).reshape(2, -1)
        prices = query.values("cost", actual=actual, chosen=chosen, price=checked.ravel())
        select = (
            f"SELECT s.id, c.chosen, -SUM({_snapped('s.p * c.price')}) FROM {probabilities} s\n"
            f"  CROSS JOIN {prices} c WHERE c.actual = s.class GROUP BY s.id, c.chosen"
        )
    return query.step("merit", SCORES, select)


def _snapped(share: str) -> str:
    return f"({share} + {double(SNAP)}) - {double(SNAP)}"
