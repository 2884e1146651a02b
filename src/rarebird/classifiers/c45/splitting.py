"""Splitting one node after another, handing each child its rows and its sorted entries.

Rows are renumbered at every split, so that each node reads compact arrays and a row with a blank
can weigh differently in each child. The largest child takes over its parent's memory; the others
are stacked above it and grown first.
"""

from typing import NamedTuple

import numpy as np

from rarebird.classifiers.c45.columns import BLANK_RANK, ROW_BITS, SortedColumns
from rarebird.classifiers.c45.numerics import EPS, LEAF, Records
from rarebird.classifiers.c45.scoring import (
    NodeTotals,
    OpenNode,
    SplitParams,
    SplitScratch,
    choose_column,
    count_below,
    score_columns,
)
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import entry, inner

# A node that waits to be split. `rows` and `spans` say where its data starts, and all from
# `free_rows` and `free_entries` on may be overwritten once its turn has come.
TASK = np.dtype(
    [(name, np.int64) for name in ("node", "rows", "n_rows", "spans", "free_rows", "free_entries")]
)
BRANCH = np.dtype(
    [("share", np.float64), *((name, np.int64) for name in ("n_rows", "rows", "spans", "grows"))]
)
# The `room_` fields say how long the stores must be for the split that could not be made.
STATE = np.dtype(
    [(name, np.int64) for name in ("n_nodes", "n_tasks", "room_nodes", "room_rows", "room_entries")]
)
OUT_OF_ROOM = -1
_BLANK = -1


class GrowthBuffers(NamedTuple):
    """The tree so far, and the stacks of tasks, rows and entries. `state` is one `STATE`."""

    state: Records
    nodes: Records
    tasks: Records
    labels: Ints32
    weights: Floats
    entries: Ints


class RowRoutes(NamedTuple):
    """Each row's branch, and its number there times four plus a bit per side of a two-way split."""

    branch: Ints32
    number: Ints32
    branches: Records
    class_number: Ints32


@entry
def grow(
    columns: SortedColumns,
    params: SplitParams,
    stores: GrowthBuffers,
    node: OpenNode,
    routes: RowRoutes,
    scratch: SplitScratch,
) -> bool:
    """Split nodes until none is waiting and return True, or until a store is too short."""
    # Numba would compile second copies of the callees for a bare constant.
    first, last = int(np.int64(0)), len(columns.stats)
    while stores.state[0]["n_tasks"]:
        start = stores.tasks[stores.state[0]["n_tasks"] - 1]["spans"]
        totals = open_node(stores, node, routes)
        spans = stores.entries[start:]
        score_columns(columns, params, stores.entries, spans, node, totals, scratch, first, last)
        n_branches = split_node(columns, params, stores, node, routes)
        if n_branches == OUT_OF_ROOM:
            return False
        if n_branches:
            deal_entries(stores.entries, start, routes, n_branches, first, last)
    return True


@entry
def open_node(stores: GrowthBuffers, node: OpenNode, routes: RowRoutes) -> NodeTotals:
    """Copy the last task's rows into `node`, numbering their classes as they first appear."""
    task = stores.tasks[stores.state[0]["n_tasks"] - 1]
    labels, weights = stores.labels[task["rows"] :], stores.weights[task["rows"] :]
    for label in range(len(node.totals)):
        routes.class_number[label], node.totals[label] = -1, 0.0
    n_classes, row, n_rows = 0, 0, task["n_rows"]
    while row < n_rows:
        # Summing a run of one class in a register is several times faster than in memory.
        label, total = labels[row], 0.0
        if routes.class_number[label] < 0:
            routes.class_number[label] = n_classes
            n_classes += 1
        number = routes.class_number[label]
        while row < n_rows and labels[np.uint64(row)] == label:
            at = np.uint64(row)
            node.label[at], node.signed[at] = number, weights[at] * (1 - 2 * min(number, 1))
            total, row = total + weights[at], row + 1
        node.totals[number] += total
    weight = 0.0
    for label in range(n_classes):
        weight += node.totals[label]
    return NodeTotals(task["n_rows"], n_classes, weight, 2 * node.totals[0] - weight)


@entry
def split_node(
    columns: SortedColumns,
    params: SplitParams,
    stores: GrowthBuffers,
    node: OpenNode,
    routes: RowRoutes,
) -> int:
    """Replace the last task by its children's. Return its number of branches, or `OUT_OF_ROOM`."""
    state = stores.state[0]
    task = stores.tasks[state["n_tasks"] - 1]
    column = choose_column(node.candidates, columns.stats, params.many_categories)
    if column < 0:
        state["n_tasks"] -= 1
        return 0
    spans = stores.entries[task["spans"] : task["spans"] + 2 * len(columns.stats)]
    own = stores.entries[spans[2 * column] : spans[2 * column + 1]]
    n_rows, cut = task["n_rows"], node.candidates[column]["rank"]
    branches = routes.branches[: columns.stats[column]["n_categories"] or 2]
    n_blank = _assign_branches(columns, column, own, node, routes.branch[:n_rows], branches)
    if not _has_room(stores, spans, branches, task["free_rows"], task["free_entries"]):
        return OUT_OF_ROOM
    parent = stores.nodes[task["node"]]
    parent["column"], parent["threshold"] = column, _threshold(columns, column, cut, own, n_rows)
    parent["first_child"], parent["n_children"] = state["n_nodes"], len(branches)
    _add_children(stores, spans, node, routes, branches, n_blank, params.min_leaf)
    return len(branches)


@inner
def _assign_branches(
    columns: SortedColumns, column: int, own: Ints, node: OpenNode, taken: Ints32, branches: Records
) -> int:
    """Set each row's branch, and each branch's rows and share of the weight. Count the blanks."""
    stat, values, cut = (
        columns.stats[column],
        columns.values[column],
        node.candidates[column]["rank"],
    )
    usual, by_category = max(stat["usual_rank"], 0), stat["n_categories"] > 0
    number = int(values[usual]) if by_category else int(usual > cut)
    for row in range(len(taken)):
        taken[row] = number
    for branch in branches:
        branch["share"], branch["n_rows"] = 0.0, 0
    usual_branch, known, listed, n_blank, start = branches[number], 0.0, 0.0, 0, 0
    while start < len(own):
        rank = own[start] >> ROW_BITS
        if rank == BLANK_RANK:
            number, stop = _BLANK, len(own)
        elif by_category:
            number, stop = int(values[rank]), count_below(own, rank + 1)
        else:
            number, stop = int(rank > cut), count_below(own, BLANK_RANK if rank > cut else cut + 1)
        weight = 0.0
        for position in range(start, stop):
            at = np.uint32(own[np.uint64(position)])
            taken[at], weight = number, weight + abs(node.signed[at])
        if number == _BLANK:
            n_blank = stop - start
        else:
            branches[number]["share"], branches[number]["n_rows"] = weight, stop - start
            known += weight
        listed, start = listed + weight, stop
    if len(own) < len(taken):
        unlisted = -listed
        for label in range(len(node.totals)):
            unlisted += node.totals[label]
        usual_branch["share"] += max(unlisted, 0.0)
        usual_branch["n_rows"] += len(taken) - len(own)
        known += unlisted
    for branch in branches:
        branch["share"] /= known
        branch["n_rows"] += n_blank if branch["n_rows"] else 0
    return n_blank


@inner
def _has_room(
    stores: GrowthBuffers, spans: Ints, branches: Records, rows: int, entries: int
) -> bool:
    state, largest = stores.state[0], _largest(branches)
    for number in range(len(branches)):
        n_rows = branches[number]["n_rows"]
        if n_rows and number != largest:
            rows += n_rows
            for column in range(len(spans) // 2):
                entries += min(spans[2 * column + 1] - spans[2 * column], n_rows) + 3
    nodes = state["n_nodes"] + len(branches)
    state["room_nodes"], state["room_rows"], state["room_entries"] = nodes, rows, entries
    return bool(
        (nodes <= len(stores.nodes))
        & (rows <= len(stores.labels))
        & (entries <= len(stores.entries))
    )


@inner
def _largest(branches: Records) -> int:
    largest = 0
    for number in range(len(branches)):
        if branches[number]["n_rows"] > branches[largest]["n_rows"]:
            largest = number
    return largest


@inner
def _threshold(columns: SortedColumns, column: int, cut: int, own: Ints, n_rows: int) -> float:
    """Return the training set's largest value up to the middle of the cut; NaN for categories."""
    stat, values = columns.stats[column], columns.values[column]
    if stat["n_categories"]:
        return np.nan
    n_left = count_below(own, cut + 1)
    above = own[n_left] >> ROW_BITS if n_left < len(own) else BLANK_RANK
    if len(own) < n_rows and cut < stat["usual_rank"] < above:
        above = stat["usual_rank"]
    tolerance = stat["gap"] / 10
    middle, top = values[cut] / 2 + values[above] / 2, cut
    while above - top > 1 and middle < np.inf:
        between = (top + above) >> 1
        if values[between] - middle < tolerance:
            top = between
        else:
            above = between
    # J48 looks for it in row order, and passes over values within its tolerance of an earlier one.
    first_rows, chosen, low = columns.first_rows[column], top, max(cut, top - 16)
    while low <= top:
        chosen = low
        for rank in range(low, top + 1):
            chosen = rank if first_rows[rank] < first_rows[chosen] else chosen
        low = chosen + 1
        while low <= top and values[low] - values[chosen] <= tolerance:
            low += 1
    return float(values[chosen])


@inner
def _add_children(
    stores: GrowthBuffers,
    spans: Ints,
    node: OpenNode,
    routes: RowRoutes,
    branches: Records,
    n_blank: int,
    min_leaf: float,
) -> None:
    """Give each branch a node and its rows, and a task if it may be split in its turn."""
    state, largest = stores.state[0], _largest(branches)
    state["n_tasks"] -= 1
    parent = stores.tasks[state["n_tasks"]]
    n_rows, free_rows, free_entries = parent["n_rows"], parent["free_rows"], parent["free_entries"]
    for step in range(len(branches)):
        number = (largest + step) % len(branches)
        branch = branches[number]
        branch["rows"], branch["spans"] = parent["rows"], parent["spans"]
        if step:
            branch["rows"] = free_rows
            free_rows += branch["n_rows"]
    free_rows = parent["free_rows"]
    _deal_rows(stores, node, routes, branches, n_rows, n_blank)
    for step in range(len(branches)):
        number = (largest + step) % len(branches)
        branch, child = branches[number], stores.nodes[state["n_nodes"] + number]
        weight, errors = _weigh(stores, branch["rows"], branch["n_rows"], node.totals)
        child["column"], child["n_children"], child["errors"] = LEAF, 0, errors
        branch["grows"] = errors >= EPS and weight > 2 * min_leaf - EPS
        if step and (branch["grows"] or len(branches) == 2):
            branch["spans"], free_rows = free_entries, branch["rows"] + branch["n_rows"]
            free_entries = _reserve(stores.entries, spans, free_entries, branch["n_rows"])
        if branch["grows"]:
            task = stores.tasks[state["n_tasks"]]
            task["node"], task["spans"] = state["n_nodes"] + number, branch["spans"]
            task["rows"], task["n_rows"] = branch["rows"], branch["n_rows"]
            task["free_rows"], task["free_entries"] = free_rows, free_entries
            state["n_tasks"] += 1
    state["n_nodes"] += len(branches)


@inner
def _deal_rows(
    stores: GrowthBuffers,
    node: OpenNode,
    routes: RowRoutes,
    branches: Records,
    n_rows: int,
    n_blank: int,
) -> None:
    """Write the children's rows. Blanks come first, so each has one number in every child."""
    for branch in branches:
        branch["n_rows"] = n_blank if branch["n_rows"] else 0
    n_dealt = 0
    for row in range(n_rows):
        taken, label, weight = routes.branch[row], node.label[row], abs(node.signed[row])
        if taken == _BLANK:
            for branch in branches:
                if branch["n_rows"]:
                    stores.labels[branch["rows"] + n_dealt] = label
                    stores.weights[branch["rows"] + n_dealt] = weight * branch["share"]
            routes.number[row] = 4 * n_dealt + 3
            n_dealt += 1
        else:
            branch = branches[np.uint32(taken)]
            at = np.uint64(branch["rows"] + branch["n_rows"])
            stores.labels[at], stores.weights[at] = label, weight
            routes.number[row] = 4 * branch["n_rows"] + 1 + (taken & 1)
            branch["n_rows"] += 1


@inner
def _weigh(stores: GrowthBuffers, start: int, n_rows: int, counts: Floats) -> tuple[float, float]:
    """Return the weight of some rows, and the part of it outside their largest class."""
    for label in range(len(counts)):
        counts[label] = 0.0
    labels, weights, row = stores.labels[start:], stores.weights[start:], 0
    while row < n_rows:
        label, total = labels[row], 0.0
        while row < n_rows and labels[np.uint64(row)] == label:
            total, row = total + weights[np.uint64(row)], row + 1
        counts[label] += total
    weight = largest = 0.0
    for label in range(len(counts)):
        weight, largest = weight + counts[label], max(largest, counts[label])
    return weight, weight - largest


@inner
def _reserve(entries: Ints, spans: Ints, start: int, n_rows: int) -> int:
    """Write a child's spans, all empty, at `start`, and return where the room for them ends."""
    free = start + len(spans)
    for at in range(0, len(spans), 2):
        entries[start + at] = entries[start + at + 1] = free
        free += min(spans[at + 1] - spans[at], n_rows) + 1
    return free


@entry
def deal_entries(
    entries: Ints, spans: int, routes: RowRoutes, n_branches: int, first: int, last: int
) -> None:
    """Hand the entries of columns `first` to `last` to the children that will be split."""
    branches = routes.branches[:n_branches]
    sides = branches[0]["grows"] + 2 * branches[1]["grows"]
    if n_branches == 2 and not sides:
        return
    for end in range(2 * first + 1, 2 * last, 2):
        own = entries[entries[spans + end - 1] : entries[spans + end]]
        entries[spans + end] = entries[spans + end - 1]
        if n_branches > 2:
            _deal_to_many(entries, own, end, routes, branches)
            continue
        left_end, right_end = branches[0]["spans"] + end, branches[1]["spans"] + end
        left, right = np.uint64(entries[left_end]), np.uint64(entries[right_end])
        for position in range(len(own)):
            number = routes.number[np.uint32(own[position])]
            # Writing to both sides and advancing one is faster than a branch.
            entries[left] = entries[right] = own[position] >> ROW_BITS << ROW_BITS | number >> 2
            left += np.uint64(number & sides & 1)
            right += np.uint64((number & sides) >> 1)
        entries[left_end], entries[right_end] = left, right


@inner
def _deal_to_many(entries: Ints, own: Ints, end: int, routes: RowRoutes, branches: Records) -> None:
    for position in range(len(own)):
        row = np.uint32(own[position])
        item = own[position] >> ROW_BITS << ROW_BITS | routes.number[row] >> 2
        taken = routes.branch[row]
        for number in range(max(taken, 0), len(branches) if taken == _BLANK else taken + 1):
            branch = branches[np.uint64(number)]
            if branch["grows"]:
                cursor = np.uint64(branch["spans"] + end)
                entries[np.uint64(entries[cursor])] = item
                entries[cursor] += 1
