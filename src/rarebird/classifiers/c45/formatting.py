"""A tree in words: indented text, rules, the reason for a row's class, and DOT."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.classifiers.c45.decision import Costs, decide
from rarebird.classifiers.c45.numerics import EPS
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.core.arrays import Ints
from rarebird.core.words import percent
from rarebird.tables.encode import Feature

# Per column tested on the way to a node: the branches that bound it from below and from above.
_Bounds = dict[int, tuple[int, int]]
_UNBOUNDED = 0

# A name stays on its line, and cannot steer a terminal.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


class TreeFormatter:
    """Names a tree's tests, branches and leaves. `predicted` is each node's class under `costs`."""

    def __init__(
        self, tree: C45Tree, features: Sequence[Feature], classes: NDArray[Any], costs: Costs
    ) -> None:
        self.tree, self.features = tree, features
        self.classes = [str(label).translate(_CONTROLS) for label in classes]
        self.predicted = decide(tree.probabilities, costs)
        self._bounds: dict[int, _Bounds] = {0: {}}
        self._ranges: dict[tuple[int, int], str] = {}

    def tested(self, node: int) -> str:
        """Return the name of the column that a node tests."""
        return self.features[int(self.tree.column[node])].name.translate(_CONTROLS)

    def branch(self, node: int) -> str:
        """Return what leads to a node from its parent, such as "<= 2.5" or "= sunny"."""
        parent = self.tree.parent[node]
        number = node - self.tree.first_child[parent]
        categories = self.features[self.tree.column[parent]].categories
        if categories:
            return f"= {categories[number].translate(_CONTROLS)}"
        return f"{'>' if number else '<='} {self._threshold_above(node)}"

    def test(self, node: int) -> str:
        """Return the condition that leads to a node from its parent."""
        return f"{self.tested(self.tree.parent[node])} {self.branch(node)}"

    def confidence(self, node: int) -> float:
        """Return the share of a node's training weight that is in its predicted class."""
        return float(self.tree.probabilities[node, self.predicted[node]])

    def preorder(self) -> Iterator[int]:
        """Yield every node, each before its children."""
        stack = [0]
        while stack:
            yield (node := stack.pop())
            stack.extend(reversed(self.tree.children(node)))

    def text(self, tie_order: Sequence[str] = ()) -> str:
        """Return J48's layout. A leaf whose classes tie names the first of them in `tie_order`."""
        tree, labels = self.tree, self.predicted
        places = {name: place for place, name in enumerate(tie_order)}
        if places:
            order = np.argsort([places.get(name, 0) for name in self.classes], kind="stable")
            labels = order[tree.probabilities[:, order].argmax(axis=1)]
        lines = []
        for node in self.preorder():
            line = "|   " * (tree.depth[node] - 1) + self.test(node) if node else ""
            if not tree.n_children[node]:
                line += f": {self._outcome(node, labels[node])}"
            lines.append(line)
        return "\n".join(filter(None, lines))

    def rule_table(self) -> pl.DataFrame:
        leaves = self._ruled_leaves
        rows = self.tree.weight[leaves]
        return pl.DataFrame(
            {
                "rule": np.arange(1, len(leaves) + 1),
                "if": [self._conditions(leaf) or "true" for leaf in leaves.tolist()],
                "then": [self.classes[label] for label in self.predicted[leaves].tolist()],
                "rows": rows,
                "coverage": rows / self.tree.weight[0],
                "confidence": self.tree.probabilities[leaves, self.predicted[leaves]],
            }
        )

    def rules(self) -> str:
        return "\n".join(
            f"Rule {rule}: IF {condition} THEN {then} "
            f"(coverage {_percent(coverage)}, confidence {_percent(confidence)})"
            for rule, condition, then, _, coverage, confidence in self.rule_table().iter_rows()
        )

    def reasons(self, stops: Ints, labels: Ints) -> pl.Series:
        """Word the rule for rows that stopped at `stops` and were given `labels`."""
        keys = stops * len(self.classes) + labels
        used = np.flatnonzero(np.bincount(keys))
        places = np.zeros(used[-1] + 1 if len(used) else 0, np.int64)
        places[used] = np.arange(len(used))
        texts = [self._reason(*divmod(key, len(self.classes))) for key in used.tolist()]
        return pl.Series("rule", texts, pl.String).gather(places[keys])

    def dot(self) -> str:
        lines = [
            "digraph tree {",
            '  node [fontname="sans-serif"];',
            '  edge [fontname="sans-serif"];',
        ]
        for node in self.preorder():
            if self.tree.n_children[node]:
                lines.append(f"  n{node} [label={_dot_string(self.tested(node))}];")
            else:
                label = _dot_string(self._outcome(node, self.predicted[node]))
                lines.append(f"  n{node} [label={label}, shape=box, style=filled];")
            if node:
                label = _dot_string(self.branch(node))
                lines.append(f"  n{self.tree.parent[node]} -> n{node} [label={label}];")
        return "\n".join([*lines, "}"])

    @cached_property
    def _ruled_leaves(self) -> Ints:
        """Every leaf, the heaviest first."""
        leaves = np.flatnonzero(self.tree.n_children == 0)
        return leaves[np.argsort(-self.tree.weight[leaves], kind="stable")]

    def _outcome(self, node: int, label: int) -> str:
        weight = float(self.tree.weight[node])
        errors = weight - float(self.tree.counts[node, label])
        wrong = f"/{_two_places(errors)}" if errors > EPS else ""
        return f"{self.classes[label]} ({_two_places(weight)}{wrong})"

    def _reason(self, node: int, label: int) -> str:
        conditions = self._conditions(node)
        if not self.tree.n_children[node]:
            return f"IF {conditions or 'true'} THEN {self.classes[label]}"
        has_categories = self.features[self.tree.column[node]].categories
        unknown = f"{self.tested(node)} is {'blank or new' if has_categories else 'blank'}"
        joined = " AND ".join(filter(None, [conditions, unknown]))
        return f"IF {joined} THEN {self.classes[label]} (weighing every branch of that test)"

    def _conditions(self, node: int) -> str:
        """Join the tests above a node, with one range for a number that is tested many times."""
        return " AND ".join(self._range(*ends) for ends in self._bounds_of(node).values())

    def _range(self, low: int, high: int) -> str:
        # The leaves below a node share its tests.
        if (low, high) not in self._ranges:
            start = f"{self._threshold_above(low)} < " if low and high else ""
            self._ranges[low, high] = start + self.test(high or low)
        return self._ranges[low, high]

    def _bounds_of(self, node: int) -> _Bounds:
        path = [node]
        while path[-1] not in self._bounds:
            path.append(int(self.tree.parent[path[-1]]))
        for child, parent in reversed(list(pairwise(path))):
            column, bounds = int(self.tree.column[parent]), self._bounds[parent]
            low, high = bounds.get(column, (_UNBOUNDED, _UNBOUNDED))
            is_first = child == self.tree.first_child[parent]
            self._bounds[child] = bounds | {column: (low, child) if is_first else (child, high)}
        return self._bounds[node]

    def _threshold_above(self, node: int) -> str:
        return repr(float(self.tree.threshold[self.tree.parent[node]]) + 0.0).removesuffix(".0")


def _two_places(weight: float) -> str:
    # J48 rounds halves up.
    return repr(math.floor(weight * 100 + 0.5) / 100)


def _percent(share: float) -> str:
    return percent(share) if share >= 0.001 or share == 0 else f"{share * 100:.1g}%"


def _dot_string(text: str) -> str:
    return f'"{text.translate(_DOT_ESCAPES)}"'
