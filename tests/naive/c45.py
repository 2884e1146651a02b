"""C4.5 written the obvious way: recursive, with every count taken afresh."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist

import numpy as np

EPS = 1e-6


@dataclass
class Node:
    counts: np.ndarray
    column: int = -1
    threshold: float = math.nan
    children: list = field(default_factory=list)


def information(counts):
    def x_log_x(x):
        return x * math.log2(x) if x >= EPS else 0.0

    return x_log_x(sum(counts)) - sum(map(x_log_x, counts))


def hellinger(branches):
    branches = np.array(branches)
    rest = branches.sum(axis=1, keepdims=True) - branches
    return max(
        (
            np.linalg.norm(np.sqrt(own / own.sum()) - np.sqrt(other / other.sum()))
            for own, other in zip(branches.T, rest.T, strict=True)
            if own.sum() > 0 and other.sum() > 0
        ),
        default=0.0,
    )


def extra_errors(weight, errors, confidence):
    if errors < 1:
        base = weight * (1 - confidence ** (1 / weight))
        return base + errors * (extra_errors(weight, 1, confidence) - base)
    if errors + 0.5 >= weight:
        return max(weight - errors, 0)
    z, f, n = NormalDist().inv_cdf(1 - confidence), (errors + 0.5) / weight, weight
    root = math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return (f + z * z / (2 * n) + z * root) / (1 + z * z / n) * n - errors


class NaiveC45:
    def __init__(self, X, n_categories, y, weights, confidence=0.25, min_leaf=2, criterion=""):
        self.X, self.n_categories, self.y = X, n_categories, y
        self.confidence, self.min_leaf = confidence, min_leaf
        self.hellinger = criterion == "hellinger"
        many = n_categories >= 0.3 * weights.sum()
        self.averaged = ~many | many.all()
        rows = np.arange(len(y))
        self.root = self.grow(rows, weights)
        self.collapse(self.root)
        self.prune(self.root, rows, weights)

    def count(self, rows, weights):
        return np.bincount(self.y[rows], weights, self.y.max() + 1)

    def gain(self, branches, total):
        if self.hellinger:
            return hellinger(branches) * np.sum(branches) / total
        return (information(sum(branches)) - sum(map(information, branches))) / total

    def offer(self, column, rows, weights):
        """Return gain, ratio and threshold, or None."""
        total, known = weights.sum(), ~np.isnan(self.X[rows, column])
        rows, weights = rows[known], weights[known]
        values, threshold = self.X[rows, column], math.nan

        def counts(chosen):
            return self.count(rows[chosen], weights[chosen])

        if self.n_categories[column]:
            branches = [counts(values == code) for code in range(self.n_categories[column])]
            if sum(branch.sum() > self.min_leaf - EPS for branch in branches) < 2:
                return None
            gain = self.gain(branches, total)
        else:
            side = 0 if self.hellinger else min(0.1 * weights.sum() / (self.y.max() + 1), 25)
            distinct, n_cuts, gain = np.unique(values), 0, 0.0
            for low, high in pairwise(distinct):
                sides = [counts(values <= low), counts(values > low)]
                if low + 1e-5 < high and min(map(sum, sides)) > max(side, self.min_leaf) - EPS:
                    n_cuts += 1
                    if (found := self.gain(sides, total)) > gain + EPS:
                        gain, branches, middle = found, sides, (low + high) / 2
            gain -= 0 if self.hellinger else math.log2(n_cuts or 1) / total
            if gain < EPS:
                return None
            threshold = self.X[self.X[:, column] < middle + EPS, column].max()
        split = information([*map(sum, branches), total - weights.sum()]) / total
        return gain, gain if self.hellinger else gain / split, threshold

    def grow(self, rows, weights):
        node = Node(self.count(rows, weights))
        if weights.sum() < 2 * self.min_leaf - EPS or weights.sum() - node.counts.max() < EPS:
            return node
        offers = {c: o for c in range(self.X.shape[1]) if (o := self.offer(c, rows, weights))}
        gains, best = [offer[0] for c, offer in offers.items() if self.averaged[c]], 0.0
        for column, (gain, ratio, threshold) in offers.items():
            if gains and gain >= np.mean(gains) - 1e-3 and ratio > best + EPS:
                node.column, node.threshold, best = column, threshold, ratio
        if node.column >= 0:
            node.children = [self.grow(*part) for part in self.split(node, rows, weights)]
        return node

    def split(self, node, rows, weights):
        values, n_categories = self.X[rows, node.column], self.n_categories[node.column]
        blank = np.isnan(values)
        taken = values if n_categories else np.where(blank, np.nan, values > node.threshold)
        for branch in range(n_categories or 2):
            known = weights[~blank].sum()
            share = weights[taken == branch].sum() / known if known else 1 / (n_categories or 2)
            own = weights * np.where(blank, share, taken == branch)
            yield rows[own > 0], own[own > 0]

    def training_errors(self, node):
        own = node.counts.sum() - node.counts.max()
        return sum(map(self.training_errors, node.children)) if node.children else own

    def collapse(self, node):
        if self.training_errors(node) >= node.counts.sum() - node.counts.max() - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def estimate(self, node, rows, weights):
        if node.children:
            parts = zip(node.children, self.split(node, rows, weights), strict=True)
            return sum(self.estimate(child, *part) for child, part in parts)
        weight = weights.sum()
        errors = weight - self.count(rows, weights).max()
        return errors + extra_errors(weight, errors, self.confidence) if weight > EPS else 0.0

    def prune(self, node, rows, weights):
        node.counts = self.count(rows, weights)
        if not node.children:
            return
        heaviest = node.children[0]
        for child, part in zip(node.children, self.split(node, rows, weights), strict=True):
            self.prune(child, *part)
            if child.counts.sum() > heaviest.counts.sum() - EPS:
                heaviest = child
        as_leaf, as_is, raised = (
            self.estimate(tree, rows, weights) for tree in (Node(node.counts), node, heaviest)
        )
        if as_leaf < min(as_is, raised) + 0.1 + EPS:
            node.children = []
        elif raised < as_is + 0.1 + EPS:
            vars(node).update(vars(heaviest))
            self.prune(node, rows, weights)

    def breadth_first(self):
        nodes = [self.root]
        for node in nodes:
            nodes.extend(node.children)
        return nodes

    def probabilities(self, row, node=None):
        node = node or self.root
        if not node.children:
            return node.counts / node.counts.sum()
        value = row[node.column]
        if np.isnan(value):
            parts = [(c.counts.sum(), c) for c in node.children if c.counts.sum() > EPS]
            return sum(w * self.probabilities(row, c) for w, c in parts) / node.counts.sum()
        child = node.children[int(value if np.isnan(node.threshold) else value > node.threshold)]
        return self.probabilities(row, child if child.counts.sum() > EPS else Node(node.counts))
