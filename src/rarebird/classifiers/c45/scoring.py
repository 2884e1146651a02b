"""The best split that each column has at one node."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.classifiers.c45.columns import BLANK_RANK, ROW_BITS, SortedColumns
from rarebird.classifiers.c45.measures import (
    CutSearch,
    NodeRows,
    ValueGroups,
    best_cut_of_many,
    best_cut_of_two,
    best_hellinger_cut,
    count_classes,
    information,
    information_of_two,
    measure_branches,
    x_log_x,
)
from rarebird.classifiers.c45.numerics import EPS, Records
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import entry, inner

# `gain` is NaN where the column has no valid split. `rank` is the last one left of a numeric cut.
CANDIDATE = np.dtype([("gain", np.float64), ("ratio", np.float64), ("rank", np.int64)])


class SplitParams(NamedTuple):
    """What holds for the whole tree. `table[n]` is n log2 n.

    A column with `many_categories` or more is left out of the average gain.
    """

    min_leaf: float
    n_declared: int
    many_categories: float
    hellinger: bool
    table: Floats


class NodeTotals(NamedTuple):
    """A node's number of rows and of classes, its weight and its signed weight."""

    n_rows: int
    n_classes: int
    weight: float
    signed: float


class OpenNode(NamedTuple):
    """The node being split: rows as in `NodeRows`, weight by class, and a candidate per column."""

    label: Ints32
    signed: Floats
    totals: Floats
    candidates: Records


class SplitScratch(NamedTuple):
    """What one thread scores with: room for a group per row, and four counts per class."""

    groups: ValueGroups
    counts: Floats


def make_scratch(n_rows: int, n_classes: int) -> SplitScratch:
    ranks, ends = np.empty((2, n_rows + 1), np.int32)
    weights, signed = np.empty((2, n_rows + 1))
    # The padding keeps two threads' counts out of one cache line.
    return SplitScratch(ValueGroups(ranks, ends, weights, signed), np.empty((4, n_classes + 16)))


@entry
def score_columns(
    columns: SortedColumns,
    params: SplitParams,
    entries: Ints,
    spans: Ints,
    node: OpenNode,
    totals: NodeTotals,
    scratch: SplitScratch,
    first: int,
    last: int,
) -> None:
    """Fill `node.candidates[first:last]`. `spans` has each column's range in `entries`."""
    groups, counts = scratch
    n = totals.n_classes
    known, usual_counts, part, spare = counts[0][:n], counts[1][:n], counts[2][:n], counts[3][:n]
    rows = NodeRows(node.label, node.signed, node.totals[:n], known, usual_counts, part, spare)
    for column in range(first, last):
        candidate, stat = node.candidates[column], columns.stats[column]
        candidate["gain"], candidate["ratio"] = np.nan, 0.0
        own = entries[spans[2 * column] : spans[2 * column + 1]]
        if len(own) == 0:
            continue
        # Numba would compile a second copy of the callee for a bare constant.
        n_known = count_below(own, int(np.int64(BLANK_RANK)))
        has_usual = len(own) < totals.n_rows
        if n_known == 0 or (own[0] >> ROW_BITS == own[n_known - 1] >> ROW_BITS and not has_usual):
            # Constant here, so constant in every node below: stop handing it down.
            spans[2 * column + 1] = spans[2 * column]
            continue
        usual_rank = stat["usual_rank"] if has_usual else -1
        n_groups, usual = _group(own, n_known, usual_rank, rows.signed, totals, groups)
        if totals.n_classes > 2 or params.hellinger:
            _count_known(own, n_known, has_usual, rows)
        if stat["n_categories"]:
            gain, split = _score_categories(own, rows, totals, groups, n_groups, usual, params)
        else:
            if stat["reach"]:
                values = columns.values[column]
                n_groups, usual = _merge(
                    groups, n_groups, usual, values, stat["reach"], stat["gap"]
                )
            cut, gain, split = _score_cuts(own, rows, totals, groups, n_groups, usual, params)
            candidate["rank"] = groups.rank[cut]
        if gain == gain:
            blank = totals.weight - groups.weight[n_groups - 1]
            split += x_log_x(totals.weight, params.table) - x_log_x(blank, params.table)
            candidate["gain"] = gain
            if params.hellinger:
                candidate["ratio"] = gain
            elif split > EPS:
                candidate["ratio"] = gain * totals.weight / split


@inner
def count_below(entries: Ints, rank: int) -> int:
    """Count the sorted entries whose rank is below `rank`."""
    low, high = 0, len(entries)
    if high and entries[high - 1] >> ROW_BITS < rank:
        return high
    while low < high:
        middle = (low + high) >> 1
        if entries[middle] >> ROW_BITS < rank:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def _group(
    entries: Ints,
    n_known: int,
    usual_rank: int,
    signed: Floats,
    totals: NodeTotals,
    groups: ValueGroups,
) -> tuple[int, int]:
    """Sum up the known rows by value. Return the number of groups, and the usual value's."""
    n_below = count_below(entries, usual_rank) if usual_rank >= 0 else n_known
    group, usual, weight, balance = -1, -1, 0.0, 0.0
    for side in range(2):
        previous, start, stop = -1, n_below * side, n_known if side else n_below
        if start < stop and entries[start] >> ROW_BITS == entries[stop - 1] >> ROW_BITS:
            # One value, as in a 0/1 column: all but its last entry need only be summed.
            for position in range(start, stop - 1):
                value = signed[np.uint32(entries[np.uint64(position)])]
                weight, balance = weight + abs(value), balance + value
            start = stop - 1
        for position in range(start, stop):
            item = entries[np.uint64(position)]
            rank, value = item >> ROW_BITS, signed[np.uint32(item)]
            # Overwriting the open group on every entry avoids an unpredictable branch.
            group += rank != previous
            weight, balance, previous = weight + abs(value), balance + value, rank
            at = np.uint64(group)
            groups.rank[at], groups.end[at] = rank, position + 1
            groups.weight[at], groups.signed[at] = weight, balance
        if side == 0 and usual_rank >= 0:
            usual = group = group + 1
            groups.rank[usual], groups.end[usual] = usual_rank, n_below
            groups.weight[usual], groups.signed[usual] = weight, balance
    if usual >= 0:
        for position in range(n_known, len(entries)):
            value = signed[np.uint32(entries[position])]
            weight, balance = weight + abs(value), balance + value
        for later in range(usual, group + 1):
            groups.weight[np.uint64(later)] += totals.weight - weight
            groups.signed[np.uint64(later)] += totals.signed - balance
    return group + 1, usual


@inner
def _merge(
    groups: ValueGroups, n_groups: int, usual: int, values: Floats, reach: int, gap: float
) -> tuple[int, int]:
    """Join neighbouring groups whose values are too close to cut between."""
    kept, merged_usual = 0, min(usual, 0)
    for group in range(1, n_groups):
        at = np.uint64(group)
        low, high = groups.rank[np.uint64(kept)], groups.rank[at]
        kept += high - low > reach or values[low] + gap < values[high]
        if kept != group:
            to = np.uint64(kept)
            groups.rank[to], groups.end[to] = high, groups.end[at]
            groups.weight[to], groups.signed[to] = groups.weight[at], groups.signed[at]
        if group == usual:
            merged_usual = kept
    return kept + 1, merged_usual


@inner
def _count_known(entries: Ints, n_known: int, has_usual: bool, rows: NodeRows) -> None:
    """Count by class the rows whose value is known, and those with the usual value."""
    known, usual = rows.known, rows.usual
    for label in range(len(known)):
        known[label] = rows.totals[label]
    count_classes(entries[n_known:], rows, known, -1.0)
    if has_usual:
        for label in range(len(known)):
            usual[label] = known[label]
        count_classes(entries[:n_known], rows, usual, -1.0)


@inner
def _before(
    rows: NodeRows, totals: NodeTotals, groups: ValueGroups, n_groups: int, table: Floats
) -> float:
    known = groups.weight[n_groups - 1]
    if totals.n_classes > 2:
        return information(rows.known, known, table)
    return information_of_two(known, groups.signed[n_groups - 1], table)


@inner
def _score_categories(
    entries: Ints,
    rows: NodeRows,
    totals: NodeTotals,
    groups: ValueGroups,
    n_groups: int,
    usual: int,
    params: SplitParams,
) -> tuple[float, float]:
    """Return the gain of a branch per category, and the branches' part of the split information."""
    known = balance = left = split = 0.0
    n_large = 0
    for group in range(n_groups):
        weight, signed = groups.weight[group] - known, groups.signed[group] - balance
        known, balance = groups.weight[group], groups.signed[group]
        n_large += weight > params.min_leaf - EPS
        split -= x_log_x(weight, params.table)
        left += information_of_two(weight, signed, params.table)
    if n_large < 2:
        return np.nan, 0.0
    if totals.n_classes > 2 or params.hellinger:
        left, distance = measure_branches(entries, rows, groups, n_groups, usual, params.table)
        if params.hellinger:
            return distance * known / totals.weight, split
    return (_before(rows, totals, groups, n_groups, params.table) - left) / totals.weight, split


@inner
def _score_cuts(
    entries: Ints,
    rows: NodeRows,
    totals: NodeTotals,
    groups: ValueGroups,
    n_groups: int,
    usual: int,
    params: SplitParams,
) -> tuple[int, float, float]:
    """Return the best cut, its gain, and its two sides' part of the split information."""
    known, table = groups.weight[n_groups - 1], params.table
    # C4.5's minimum side grows with the node, which would keep Hellinger from isolating a
    # small class.
    side = 0.0 if params.hellinger else min(0.1 * known / params.n_declared, 25.0)
    side = max(side, params.min_leaf) - EPS
    low, high = 0, n_groups - 1
    while low < high and groups.weight[low] <= side:
        low += 1
    while low < high and known - groups.weight[high - 1] <= side:
        high -= 1
    if low == high:
        return 0, np.nan, 0.0
    # A cut is charged log2 of the number of allowed cuts: the MDL correction (Quinlan 1996).
    penalty, slack = math.log(high - low) / math.log(2), EPS * totals.weight
    before = 0.0 if params.hellinger else _before(rows, totals, groups, n_groups, table)
    search = CutSearch(low, high, usual, known, before - penalty - slack, slack)
    if params.hellinger:
        cut, distance = best_hellinger_cut(entries, rows, groups, search)
        gain = distance * known
    elif search.ceiling <= 0:
        return 0, np.nan, 0.0
    else:
        if totals.n_classes > 2:
            cut, left = best_cut_of_many(entries, rows, groups, before, search, table)
        else:
            weights, signed = groups.weight[:n_groups], groups.signed[:n_groups]
            cut, left = best_cut_of_two(weights, signed, before, search, table)
        gain = before - left - penalty
    if cut < 0:
        return 0, np.nan, 0.0
    split = -x_log_x(groups.weight[cut], table) - x_log_x(known - groups.weight[cut], table)
    return cut, gain / totals.weight, split


@inner
def choose_column(candidates: Records, stats: Records, many_categories: float) -> int:
    """Return the column with the best ratio among those of at least average gain, or -1."""
    total, count = 0.0, 0
    for column in range(len(candidates)):
        gain = candidates[column]["gain"]
        if gain == gain and stats[column]["n_categories"] < many_categories:
            total, count = total + gain, count + 1
    best, best_ratio = -1, 0.0
    for column in range(len(candidates) if count else 0):
        candidate = candidates[column]
        if candidate["gain"] >= total / count - 1e-3 and candidate["ratio"] > best_ratio + EPS:
            best, best_ratio = column, candidate["ratio"]
    return best
