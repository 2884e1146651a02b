"""Totals of the run of rows above or below them.

Candidates come in families: the rows that leave one column blank, those with a word for a total,
the last row, those far greater than the rest, or a chain of rows that each equal the sum of those
since the one before. A family cuts the table into runs, and is accepted or rejected as a whole, so
a lone chance sum never counts. Each round takes out one level of nested totals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.tables.totals.sums import Amounts, running

_LEVELS, _CHAINED_COLUMNS = 8, 3
# A total that tops every other value gains a nat for each part past two, up to this many.
_LONG_RUN = 8
# The evidence, in nats, for a total in a table whose other rows have none.
_ALONE = 14.0
# The share of a family for which a column must add up.
_ADDITIVE = 0.6


class Mark(Enum):
    """What sets a family apart, by the evidence in nats that its sums must then give."""

    WORD = 0.0
    GAP = 5.0
    LABEL = 7.0
    NONE = 14.0


@dataclass(frozen=True)
class Family:
    mark: Mark
    members: Bools


def run_totals(columns: Sequence[Amounts], families: Sequence[Family], unique: Bools) -> Bools:
    """Tell which rows are totals. `unique` rows have a label that no other row has."""
    found = np.zeros(len(unique), bool)
    # Section headings, which have no numbers, take no part.
    live = np.logical_or.reduce([column.filled for column in columns])
    for _ in range(_LEVELS):
        rows = np.flatnonzero(live)
        if len(rows) < 3 or (level := _next_level(columns, families, unique, rows, found)) is None:
            break
        totals, judged = level
        found[totals], live[judged] = True, False
    return found


def _next_level(
    columns: Sequence[Amounts], families: Sequence[Family], unique: Bools, rows: Ints, found: Bools
) -> tuple[Ints, Ints] | None:
    """Return the totals of the best family, and all its rows that were compared with a run."""
    best, level = -1.0, None
    for order in (rows, rows[::-1]):
        ordered = [column[order] for column in columns]
        for mark, members in _candidates(ordered, families, unique, order, bool(found.any())):
            evidence, totals, judged = _judge(ordered, mark, members)
            if len(totals) and evidence > best:
                best, level = evidence, (order[totals], order[judged])
    return level


def _candidates(
    columns: Sequence[Amounts], families: Sequence[Family], unique: Bools, order: Ints, nested: bool
) -> Iterator[tuple[Mark, Ints]]:
    for family in families:
        members = np.flatnonzero(family.members[order])
        if 0 < len(members) <= 0.7 * len(order):
            yield family.mark, members
    last = len(order) - 1
    if any(_ends_in_sum(column) for column in columns):
        yield Mark.LABEL if nested or unique[order[last]] else Mark.NONE, np.array([last])
    for column in sorted(columns, key=lambda column: column.step)[:_CHAINED_COLUMNS]:
        if len(outsized := _outsized(column)):
            yield _mark_of(unique, order[outsized]), outsized
        if len(chain := _chain(column)) > 1:
            yield _mark_of(unique, order[chain]), chain


def _mark_of(unique: Bools, rows: Ints) -> Mark:
    """Labels of their own set rows apart only where most other rows have none."""
    return Mark.LABEL if unique[rows].all() and unique.mean() < 0.7 else Mark.NONE


def _ends_in_sum(column: Amounts) -> bool:
    """Tell whether the last value is near the sum of the others, other than by doubling."""
    last, rest = column.values[-1], column.values[:-1]
    doubling = len(rest) > 2 and abs(2 * rest[-1] - last) <= 0.01 * abs(last)
    return bool(last and abs(rest.sum() - last) <= 0.04 * abs(last) and not doubling)


def _outsized(column: Amounts) -> Ints:
    """Return the rows above the widest gap between the column's greater values, if it is wide."""
    upper = np.sort(column.values)[len(column.values) * 2 // 3 :]
    upper = upper[upper > 4 * column.step]
    ratios = upper[1:] / upper[:-1]
    if not len(ratios) or ratios.max() < 2:
        return np.empty(0, np.int64)
    return np.flatnonzero(column.values > upper[ratios.argmax()])


def _chain(column: Amounts) -> Ints:
    """Walk down from the top, to each row that is the sum of those since the last such row."""
    before, links, start = column.before, list[int](), 0
    while start < len(column.values) - 1:
        # Totals of a higher level may stand between one total and the next run.
        for skip in range(4):
            end = _next_sum(column, before, start + skip, 1 if links and not skip else 2)
            if end is not None:
                links += [*range(start, start + skip), end]
                start = end + 1
                break
            if not links and skip == 0 and len(before) > 10_000:
                return np.empty(0, np.int64)
        else:
            break
    return np.array(links, np.int64)


def _next_sum(column: Amounts, before: Floats, start: int, fewest: int) -> int | None:
    low, size = start + fewest, 64
    while low < len(column.values):
        values = column.values[low : low + size]
        error = np.abs(before[low : low + len(values)] - before[start] - values)
        near = np.flatnonzero((error <= 0.04 * np.abs(values)) & (np.abs(values) > 4 * column.step))
        if len(near):
            n_parts = near + low - start
            hits = near[error[near] <= column.slack(values[near], n_parts) * (n_parts > 1) + 1e-7]
            if len(hits):
                return low + int(hits[0])
        low, size = low + size, size * 32
    return None


def _judge(columns: Sequence[Amounts], mark: Mark, members: Ints) -> tuple[float, Ints, Ints]:
    """Compare each member with the run above it. Return the evidence, the totals and all tried."""
    starts = np.concatenate([[0], members[:-1] + 1])
    # A member right below another is of a higher level, and waits for the next round.
    ends, starts = members[members > starts], starts[members > starts]
    rejected = (0.0, ends[:0], ends)
    if not any(column.may_add_up(starts, ends, _ADDITIVE) for column in columns):
        return rejected
    is_part = np.ones(len(columns[0].values), bool)
    is_part[members] = False
    matches, weights, filled = [], [], []
    for column in columns:
        totals, sums, counts = column.values[ends], column.before, running(column.values != 0)
        n_parts = counts[ends] - counts[starts]
        match, weight = column.compare(totals, sums[ends] - sums[starts], n_parts)
        if match.any():
            # In a series that doubles, every value is about the sum of those before it.
            halves = [column.values[np.maximum(ends - back, 0)] * 2**back for back in (1, 2)]
            match &= ~np.isclose(halves, totals, rtol=0.01).all(axis=0) | (mark == Mark.WORD)
            weight *= match
            tops = np.abs(totals) > 1.5 * np.abs(column.values[is_part]).max()
            weight = weight + match * tops * np.clip(n_parts - 2, 0, _LONG_RUN)
            if mark in (Mark.LABEL, Mark.NONE):
                # Where signs cancel, any row of any column might have been near the sum so far.
                sizes = running(np.abs(column.values))
                cancels = np.abs(totals) < (sizes[ends] - sizes[starts]) / 2
                weight = np.maximum(weight - cancels * np.log(n_parts * len(columns) + 1), 0)
                match &= ~cancels | (np.abs(sums[ends] - sums[starts] - totals) < column.step / 2)
                weight *= match
        matches.append(match & (totals != 0))
        weights.append(weight)
        filled.append(column.filled[ends] & ((totals != 0) | ~match))
    # Only columns that add up for most of the family count: the others are years, rates or prices.
    match, weight, tested = np.array(matches), np.array(weights), np.array(filled)
    additive = match.sum(axis=1) >= np.maximum(_ADDITIVE * tested.sum(axis=1), 1)
    if not additive.any():
        return rejected
    n_matched, n_tested = match[additive].sum(axis=0), tested[additive].sum(axis=0)
    holds = 2 * n_matched >= n_tested
    # Columns such as net, tax and gross say the same thing, so all but the best count for half.
    each = (weight[additive].max(axis=0) + weight[additive].sum(axis=0)) / 2 * holds
    # A pattern that repeats, such as 1, 2, 3, is evidence only once.
    _, distinct = np.unique(
        columns[int(weight.sum(axis=1).argmax())].values[ends], return_index=True
    )
    evidence, lengths = float(each[distinct].sum()), ends - starts
    is_marked = mark in (Mark.WORD, Mark.GAP)
    if mark != Mark.WORD:
        # Each column that could have added up, and does not, makes chance the likelier cause.
        evidence -= min(2.0 * (~additive & tested.any(axis=1)).sum(), 6.0)
    if evidence < mark.value or holds.mean() < (0.6 if is_marked else 0.9):
        return rejected
    # One word over two rows may be a name, such as "Total Energies".
    if mark != Mark.WORD or (len(ends) == 1 and lengths[0] < 3):
        covered = (lengths[holds] + 1).sum() >= 0.6 * len(is_part) or (
            mark == Mark.GAP and lengths[holds].sum() >= 0.6 * is_part.sum()
        )
        # A marked row that towers over its parts, and is their sum, needs no other subtotals.
        covered |= mark != Mark.NONE and each[holds].min() >= _ALONE
        summing = (lengths[holds] > 1).mean() >= (0.3 if mark == Mark.GAP else 0.6)
        # Two or three rows may add up for reasons of their own, such as a bill paid in parts.
        long_enough = is_marked or lengths[holds].sum() >= (6 if mark == Mark.NONE else 3)
        if not (covered and summing and long_enough and each[holds].mean() >= 1.5):
            return rejected
    return evidence + (Mark.NONE.value - mark.value), ends[holds], ends
