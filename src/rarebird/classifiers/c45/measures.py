"""How good a split is: information gain or Hellinger distance, over one column of one node.

Information is in bits times weight. A column's rows come as *groups* of equal value, in order;
cut `g` parts groups up to `g` from the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import inner

_LN2 = math.log(2)
_BLOCK = 32


class ValueGroups(NamedTuple):
    """Per group: its rank, where its entries end, and the weight and signed weight up to there.

    A signed weight is negative outside the node's first class, so with two classes the two sums
    hold all the counts. The group of the usual value has no entries.
    """

    rank: Ints32
    end: Ints32
    weight: Floats
    signed: Floats


class NodeRows(NamedTuple):
    """The node's rows, with labels that number the classes present, and counts by class.

    `totals` counts all the rows, `known` those with a value in the column at hand, and `usual`
    those with its usual value. `part` and `spare` are scratch.
    """

    label: Ints32
    signed: Floats
    totals: Floats
    known: Floats
    usual: Floats
    part: Floats
    spare: Floats


class CutSearch(NamedTuple):
    """Which cuts are allowed, from `low` up to `high`, and when one is better than the last.

    Only a cut that leaves less information than `ceiling` can be used, and a later cut must beat an
    earlier one by `slack`. `usual` is the group that has no entries, or -1.
    """

    low: int
    high: int
    usual: int
    known_weight: float
    ceiling: float
    slack: float


@inner
def x_log_x(x: float, table: Floats) -> float:
    if x < 1e-6:
        return 0.0
    if x < len(table) and int(x) == x:
        return float(table[np.uint64(int(x))])
    return x * math.log(x) * (1 / _LN2)


@inner
def information_of_two(weight: float, signed: float, table: Floats) -> float:
    first, second = (weight + signed) / 2, (weight - signed) / 2
    return x_log_x(weight, table) - x_log_x(first, table) - x_log_x(second, table)


@inner
def information(counts: Floats, weight: float, table: Floats) -> float:
    bits = x_log_x(weight, table)
    for label in range(len(counts)):
        bits -= x_log_x(counts[label], table)
    return bits


@inner
def count_classes(entries: Ints, rows: NodeRows, counts: Floats, sign: float) -> None:
    """Add `sign` times each entry's weight to its class's count."""
    for position in range(len(entries)):
        row = np.uint32(entries[position])
        counts[np.uint32(rows.label[row])] += sign * abs(rows.signed[row])


@inner
def best_cut_of_two(
    weight: Floats, signed: Floats, before: float, search: CutSearch, table: Floats
) -> tuple[int, float]:
    """Return the cut that leaves the least information about two classes, or -1, and how much.

    Two bounds spare most logarithms. What is left is concave in the two counts, so within a block
    of cuts it is least at a corner of their box; and the gain in nats is at most chi-squared.
    """
    total, all_signed = weight[-1], signed[-1]
    lean = all_signed / total
    spread = _LN2 * (1 - lean * lean) / total

    def left_after(left: float, left_signed: float) -> float:
        right = information_of_two(total - left, all_signed - left_signed, table)
        return information_of_two(left, left_signed, table) + right

    best, least, to_beat = -1, 0.0, search.ceiling
    in_blocks = search.high - search.low > 4 * _BLOCK
    if in_blocks:
        for cut in range(search.low, search.high, 2 * _BLOCK):
            to_beat = min(to_beat, left_after(weight[cut], signed[cut]) + 16 * search.slack)
    for start in range(search.low, search.high, _BLOCK):
        stop = min(start + _BLOCK, search.high)
        if in_blocks:
            added, added_signed = weight[stop] - weight[start], signed[stop] - signed[start]
            bound = np.inf
            for corner in range(4):
                first = (corner & 1) * (added + added_signed) / 2
                second = (corner >> 1) * (added - added_signed) / 2
                left = left_after(weight[start] + first + second, signed[start] + first - second)
                bound = min(bound, left)
            if bound >= to_beat:
                continue
        for cut in range(start, stop):
            here, here_signed = weight[np.uint64(cut)], signed[np.uint64(cut)]
            if (here_signed - here * lean) ** 2 > (before - to_beat) * spread * here * (
                total - here
            ):
                left = left_after(here, here_signed)
                if left < to_beat:
                    best, least, to_beat = cut, left, left - search.slack
    return best, least


@inner
def best_cut_of_many(
    entries: Ints,
    rows: NodeRows,
    groups: ValueGroups,
    before: float,
    search: CutSearch,
    table: Floats,
) -> tuple[int, float]:
    """Do as `best_cut_of_two` for any number of classes, with the chi-squared bound alone."""
    known, part, inverse = rows.known, rows.part, rows.spare
    total = search.known_weight
    for label in range(len(known)):
        part[label], inverse[label] = 0.0, total / max(known[label], 1e-6)
    best, least, to_beat, squares, position = -1, 0.0, search.ceiling, 0.0, 0
    for cut in range(search.high):
        while position < groups.end[cut]:
            row = np.uint32(entries[position])
            own, added = np.uint32(rows.label[row]), abs(rows.signed[row])
            squares += (2 * part[own] + added) * added * inverse[own]
            part[own] += added
            position += 1
        if cut == search.usual:
            squares = 0.0
            for label in range(len(known)):
                part[label] += rows.usual[label]
                squares += part[label] ** 2 * inverse[label]
        here = groups.weight[cut]
        needed = (before - to_beat) * _LN2 * here * (total - here)
        if cut >= search.low and (squares - here * here) * total > needed:
            left = information(part, here, table) + x_log_x(total - here, table)
            for label in range(len(known)):
                left -= x_log_x(known[label] - part[label], table)
            if left < to_beat:
                best, least, to_beat = cut, left, left - search.slack
    return best, least


@inner
def _add_group(entries: Ints, rows: NodeRows, groups: ValueGroups, group: int, usual: int) -> None:
    start = groups.end[group - 1] if group else 0
    count_classes(entries[start : groups.end[group]], rows, rows.part, 1.0)
    if group == usual:
        for label in range(len(rows.part)):
            rows.part[label] += rows.usual[label]


@inner
def _overlap(inside: float, weight: float) -> float:
    """Return a branch's term in the Bhattacharyya coefficient of one class against the rest."""
    # The root would turn a rounding error in an empty count into a visible difference.
    rest = weight - inside
    return math.sqrt(inside * rest) if min(inside, rest) > 1e-9 else 0.0


@inner
def _distance(overlap: float, known: float, total: float) -> float:
    whole = _overlap(known, total)
    return math.sqrt(max(2 - 2 * overlap / whole, 0.0)) if whole else 0.0


@inner
def best_hellinger_cut(
    entries: Ints, rows: NodeRows, groups: ValueGroups, search: CutSearch
) -> tuple[int, float]:
    """Return the cut with the greatest Hellinger distance between some class and the rest."""
    known, part, total = rows.known, rows.part, search.known_weight
    for label in range(len(known)):
        part[label] = 0.0
    best, furthest = -1, 0.0
    for cut in range(search.high):
        _add_group(entries, rows, groups, cut, search.usual)
        if cut >= search.low:
            here = groups.weight[cut]
            # With two classes, the second is the first's mirror image.
            for label in range(len(known) if len(known) > 2 else 1):
                right = _overlap(known[label] - part[label], total - here)
                distance = _distance(_overlap(part[label], here) + right, known[label], total)
                if distance > furthest + 1e-6:
                    best, furthest = cut, distance
    return best, furthest


@inner
def measure_branches(
    entries: Ints, rows: NodeRows, groups: ValueGroups, n_groups: int, usual: int, table: Floats
) -> tuple[float, float]:
    """With a branch for each group, return the information left and the Hellinger distance."""
    known, part, overlaps = rows.known, rows.part, rows.spare
    for label in range(len(known)):
        part[label] = overlaps[label] = 0.0
    left = total = furthest = 0.0
    for group in range(n_groups):
        _add_group(entries, rows, groups, group, usual)
        weight, total = groups.weight[group] - total, groups.weight[group]
        left += information(part, weight, table)
        for label in range(len(known)):
            overlaps[label] += _overlap(part[label], weight)
            part[label] = 0.0
    for label in range(len(known)):
        furthest = max(furthest, _distance(overlaps[label], known[label], total))
    return left, furthest
