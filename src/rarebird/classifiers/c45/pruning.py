"""Pessimistic pruning with subtree raising, which also counts the classes at every node."""

import math
from statistics import NormalDist
from typing import NamedTuple, cast

import numpy as np

from rarebird.classifiers.c45.numerics import EPS, LEAF, Records, branch_of, enlarged
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import entry, inner

_SLACK = 0.1
_NONE = -1
_UNCACHED_CELLS = 500_000
_SETTLED, _RAISED, _OUT_OF_ROOM = range(3)

# A training row, or the fraction of it that reaches a node.
_ITEM = np.dtype([("row", np.int32), ("label", np.int32), ("weight", np.float64)])
# Where a walk stands at a node. Its items lie from `start` to `stop`, the first `n_blank` of them
# blank in its column, and all from `free` on is unused. Among its parent's items, those known to
# belong to it lie from `low` to `high`, and it gets `share` of each blank one.
_VISIT = np.dtype(
    [
        *(
            (name, np.int64)
            for name in ("parent", "start", "stop", "n_blank", "free", "low", "high")
        ),
        ("share", np.float64),
    ]
)
# A finished subtree: its root's weight, whether any row there was blank, and its estimated errors.
_RESULT = np.dtype([("weight", np.float64), ("had_blanks", np.int64), ("estimate", np.float64)])


class Pruner(NamedTuple):
    """The tree, the training matrix, and scratch: `spare` and `branch` have room for every row."""

    nodes: Records
    counts: Floats
    results: Records
    visits: Records
    matrix: Floats
    items: Records
    spare: Records
    branch: Ints32
    trial: Floats
    confidence: float
    z: float


def prune(
    nodes: Records,
    matrix: Floats,
    labels: Ints,
    weights: Floats,
    n_classes: int,
    confidence: float | None,
) -> Floats:
    """Prune `nodes` in place, unless `confidence` is None, and return their weight by class."""
    n_rows, level = len(labels), confidence or 0.0
    if confidence:
        _collapse(nodes, np.empty(len(nodes)))
    pruner = Pruner(
        nodes,
        np.zeros((len(nodes), n_classes)),
        np.zeros(len(nodes), _RESULT),
        np.zeros(len(nodes), _VISIT),
        _as_bytes_if_exact(matrix),
        np.empty(8 * n_rows, _ITEM),
        np.empty(n_rows, _ITEM),
        np.empty(n_rows, np.int32),
        np.empty(n_classes),
        float(level),
        -NormalDist().inv_cdf(level or 0.5),
    )
    root = pruner.items[:n_rows]
    root["row"], root["label"], root["weight"] = np.arange(n_rows), labels, weights
    pruner.visits[0] = (_NONE, 0, n_rows, 0, n_rows, 0, n_rows, 1.0)
    node = 0
    while (node := _prune_from(pruner, node)) != _NONE:
        pruner = pruner._replace(items=enlarged(pruner.items, len(pruner.items) + 1))
    return pruner.counts


def _as_bytes_if_exact(matrix: Floats) -> Floats:
    """Pruning reads cells at random, so a large matrix of small codes is faster as bytes."""
    if matrix.size < _UNCACHED_CELLS:
        return matrix
    with np.errstate(invalid="ignore"):
        if (matrix[:64].astype(np.uint8) != matrix[:64]).any():
            return matrix
        small = matrix.astype(np.uint8)
    return cast(Floats, small) if np.array_equal(small, matrix) else matrix


@entry
def _collapse(nodes: Records, errors: Floats) -> None:
    """Make a leaf of each subtree that makes no fewer training errors than its root would."""
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        errors[number] = 0.0 if node["n_children"] else node["errors"]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            errors[number] += errors[child]
        if errors[number] >= node["errors"] - 1e-3:
            node["column"], node["n_children"] = LEAF, 0


@entry
def _prune_from(pruner: Pruner, number: int) -> int:
    """Walk on from a node that has its items. Return `_NONE`, or where `items` ran short."""
    nodes, visits = pruner.nodes, pruner.visits
    while True:
        visit, result = visits[number], pruner.results[number]
        if not _has_room(pruner, number):
            return number
        if nodes[number]["n_children"]:
            _spread(pruner, number)
            result["had_blanks"] = visit["n_blank"] > 0
            number = _enter(pruner, nodes[number]["first_child"])
            continue
        _count(pruner.items[visit["start"] : visit["stop"]], pruner.counts[number])
        result["weight"], result["estimate"] = _estimate(pruner, pruner.counts[number])
        while True:
            parent = visits[number]["parent"]
            if parent == _NONE:
                return _NONE
            if number + 1 < nodes[parent]["first_child"] + nodes[parent]["n_children"]:
                number = _enter(pruner, number + 1)
                break
            number = int(parent)
            outcome = _simplify(pruner, number)
            if outcome == _OUT_OF_ROOM:
                return number
            if outcome == _RAISED:
                break


@inner
def _has_room(pruner: Pruner, number: int) -> bool:
    visit = pruner.visits[number]
    return bool(visit["free"] + visit["stop"] - visit["start"] <= len(pruner.items))


@inner
def _simplify(pruner: Pruner, number: int) -> int:
    """Count a node. Make it a leaf, or raise its heaviest child, if that is no worse."""
    node, results = pruner.nodes[number], pruner.results
    counts, as_is, heaviest = pruner.counts[number], 0.0, node["first_child"]
    for label in range(len(counts)):
        counts[label] = 0.0
    for child in range(node["first_child"], node["first_child"] + node["n_children"]):
        as_is += results[child]["estimate"]
        if results[child]["weight"] > results[heaviest]["weight"] - EPS:
            heaviest = child
        for label in range(len(counts)):
            counts[label] += pruner.counts[child, label]
    if not pruner.confidence:
        return _SETTLED
    weight, as_leaf = _estimate(pruner, counts)
    results[number]["weight"], results[number]["estimate"] = weight, as_leaf
    raised, on_top = as_leaf, True
    while pruner.nodes[heaviest]["n_children"]:
        raised = _try_raising(pruner, number, heaviest, on_top)
        if raised == np.inf:
            return _OUT_OF_ROOM
        if raised == raised:
            break
        on_top = False
    if as_leaf < min(as_is, raised) + _SLACK + EPS:
        node["column"], node["n_children"] = LEAF, 0
    elif raised < as_is + _SLACK + EPS:
        pruner.nodes[number] = pruner.nodes[heaviest]
        return _RAISED
    else:
        results[number]["estimate"] = as_is
    return _SETTLED


@inner
def _try_raising(pruner: Pruner, parent: int, top: int, on_top: bool) -> float:
    """Estimate the errors of the subtree at `top` if it were given all of its parent's rows.

    With `on_top`, only the rows that it lacks go down, and are added to its counts. That is far
    less work, but wrong if a blank's shares would change: then the answer is NaN. It is infinity if
    `items` runs short.
    """
    nodes, visits, results = pruner.nodes, pruner.visits, pruner.results
    _copy_rows(pruner, parent, top, on_top)
    number, total = top, 0.0
    while True:
        visit = visits[number]
        if visit["start"] == visit["stop"]:
            total += results[number]["estimate"] if on_top else 0.0
        elif nodes[number]["n_children"]:
            if not _has_room(pruner, number):
                return np.inf
            _spread(pruner, number)
            if on_top and (visit["n_blank"] or results[number]["had_blanks"]):
                return np.nan
            number = _enter(pruner, nodes[number]["first_child"])
            continue
        else:
            _count(pruner.items[visit["start"] : visit["stop"]], pruner.trial)
            for label in range(len(pruner.trial) if on_top else 0):
                pruner.trial[label] += pruner.counts[number, label]
            total += _estimate(pruner, pruner.trial)[1]
        while number != top:
            above = nodes[visits[number]["parent"]]
            if number + 1 < above["first_child"] + above["n_children"]:
                break
            number = visits[number]["parent"]
        if number == top:
            return total
        number = _enter(pruner, number + 1)


@inner
def _copy_rows(pruner: Pruner, parent: int, child: int, lacking: bool) -> None:
    """Give a child a copy of its parent's items, or only of what it is `lacking` of them."""
    above, visit, items = pruner.visits[parent], pruner.visits[child], pruner.items
    stop = above["free"]
    for side in range(2):
        start, end = (visit["high"], above["stop"]) if side else (above["start"], visit["low"])
        for position in range(start, end if lacking or side else visit["high"]):
            items[stop] = items[position]
            if lacking and position < above["start"] + above["n_blank"]:
                items[stop]["weight"] *= 1 - visit["share"]
            stop += 1
    visit["start"], visit["stop"], visit["free"] = above["free"], stop, stop


@inner
def _spread(pruner: Pruner, number: int) -> None:
    """Order a node's items by branch, blanks first, and tell each child which are its own."""
    node, visit = pruner.nodes[number], pruner.visits[number]
    items, spare = pruner.items[visit["start"] : visit["stop"]], pruner.spare
    children = pruner.visits[node["first_child"] : node["first_child"] + node["n_children"]]
    for child in children:
        child["parent"], child["high"], child["share"] = number, 0, 0.0
    column, threshold = np.uint64(node["column"]), node["threshold"]
    n_blank, n_first, known = 0, 0, 0.0
    for position in range(len(items)):
        value = pruner.matrix[np.uint32(items[position]["row"]), column]
        pruner.branch[position] = taken = branch_of(value, threshold, len(children))
        spare[position] = items[position]
        n_blank, n_first = n_blank + (taken < 0), n_first + (taken == 0)
    if len(children) == 2:
        children[0]["high"], children[1]["high"] = n_first, len(items) - n_blank - n_first
    else:
        for position in range(len(items)):
            if pruner.branch[position] >= 0:
                children[pruner.branch[position]]["high"] += 1
    visit["n_blank"], low = n_blank, visit["start"] + n_blank
    for child in children:
        child["low"], child["high"], low = low, low, low + child["high"]
    n_blank = 0
    for position in range(len(items)):
        taken = pruner.branch[position]
        if taken < 0:
            items[n_blank] = spare[position]
            n_blank += 1
        else:
            child = children[np.uint32(taken)]
            pruner.items[np.uint64(child["high"])] = spare[position]
            child["high"] += 1
    if n_blank:
        for child in children:
            for position in range(child["low"], child["high"]):
                child["share"] += pruner.items[position]["weight"]
            known += child["share"]
        for child in children:
            child["share"] = child["share"] / known if known else 1 / len(children)


@inner
def _enter(pruner: Pruner, number: int) -> int:
    """Give a node its items: its parent's own where there is no blank to share, else a copy."""
    visit, items = pruner.visits[number], pruner.items
    above = pruner.visits[visit["parent"]]
    visit["start"], visit["stop"], visit["free"] = visit["low"], visit["high"], above["free"]
    if visit["share"]:
        stop = above["free"]
        for position in range(above["start"], above["start"] + above["n_blank"]):
            items[stop] = items[position]
            items[stop]["weight"] *= visit["share"]
            stop += 1
        for position in range(visit["low"], visit["high"]):
            items[stop] = items[position]
            stop += 1
        visit["start"], visit["stop"], visit["free"] = above["free"], stop, stop
    return number


@inner
def _count(items: Records, counts: Floats) -> None:
    for label in range(len(counts)):
        counts[label] = 0.0
    for item in items:
        counts[np.uint32(item["label"])] += item["weight"]


@inner
def _estimate(pruner: Pruner, counts: Floats) -> tuple[float, float]:
    """Return a leaf's weight, and the upper confidence limit of its errors."""
    weight = largest = 0.0
    for label in range(len(counts)):
        weight, largest = weight + counts[label], max(largest, counts[label])
    if weight < EPS:
        return weight, 0.0
    errors, z = weight - largest, pruner.z
    rate = (max(errors, 1.0) + 0.5) / weight
    if rate >= 1:
        extra = max(weight - max(errors, 1.0), 0.0)
    else:
        root = math.sqrt((rate - rate * rate + z * z / (4 * weight)) / weight)
        upper = (rate + z * z / (2 * weight) + z * root) / (1 + z * z / weight)
        extra = upper * weight - max(errors, 1.0)
    if errors < 1:
        # The normal approximation fails here: interpolate from the exact limit for no errors.
        exact = weight * (1 - pruner.confidence ** (1 / weight))
        extra = exact + errors * (extra - exact)
    return weight, errors + extra
