"""Each column sorted once, as the list of entries that growth hands down the tree.

An entry is `rank << 32 | row`, where rank is the value's place among the column's distinct values.
Rows that hold a column's *usual* value get no entry, as their counts follow by subtraction. That
makes 0/1 and mostly-zero columns several times cheaper.
"""

from typing import NamedTuple

import numpy as np

from rarebird.classifiers.c45.numerics import Records
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import entry, inner
from rarebird.core.sampling import strided_sample
from rarebird.core.threads import map_ranges

ROW_BITS = 32
BLANK_RANK = 2**31 - 1

# Values no further apart than `gap` are never cut between; their ranks differ by `reach` at most.
COLUMN = np.dtype(
    [("n_categories", np.int64), ("usual_rank", np.int64), ("reach", np.int64), ("gap", np.float64)]
)

_J48_GAP = 1e-5
_LARGEST = 2**63 - 1
_COLUMNS_PER_TASK = 8
_THREADED_CELLS = 40_000


class SortedColumns(NamedTuple):
    """`values[column, rank]` is a distinct value, first seen in row `first_rows[column, rank]`."""

    values: Floats
    first_rows: Ints32
    stats: Records


def sort_columns(
    matrix: Floats, n_categories: Ints, entries: Ints, n_jobs: int | None
) -> SortedColumns:
    """Fill `entries` with each column's start and stop, followed by the columns' sorted entries.

    It needs room for `len(matrix) + 3` items a column.
    """
    n_rows, n_columns = matrix.shape
    shape = (n_columns, n_rows + 1)
    columns = SortedColumns(np.empty(shape), np.empty(shape, np.int32), np.zeros(n_columns, COLUMN))
    columns.stats["n_categories"] = n_categories
    spans = entries[: 2 * n_columns].reshape(n_columns, 2)
    spans[:] = 2 * n_columns + (n_rows + 1) * np.arange(n_columns)[:, None]
    unseen = np.where(n_categories > 0, n_categories, np.nan)
    # A value that fills over half of a column is its median. Any other choice is merely slower.
    sample = np.sort(strided_sample(matrix, 64), axis=0)
    usual = sample[len(sample) // 2]
    usual[usual >= unseen] = np.nan
    row_mask = (1 << n_rows.bit_length()) - 1

    def sort_some(first: int, last: int) -> None:
        _write_keys(matrix, first, last, usual, unseen, row_mask, spans, entries)
        for column, (start, stop) in enumerate(spans[first:last].tolist(), first):
            rows, values = entries[start:stop], columns.values[column]
            rows.sort()
            n_known, in_order = _look_up(matrix, column, row_mask, rows, values)
            if not in_order:
                # Keys drop a value's last bits. A stable sort mends nearly sorted data quickly.
                known = values[1 : n_known + 1]
                order = known.argsort(kind="stable")
                known[:], rows[:n_known] = known[order], rows[order]
            _write_ranks(matrix, column, rows, n_known, usual[column], columns)

    threaded = matrix.size > _THREADED_CELLS
    step = min(_COLUMNS_PER_TASK, (n_columns + 1) // 2)
    map_ranges(sort_some, n_columns, step, n_jobs if threaded else 1)
    return columns


@entry
def _write_keys(
    matrix: Floats,
    first: int,
    last: int,
    usual: Floats,
    unseen: Floats,
    row_mask: int,
    spans: Ints,
    entries: Ints,
) -> None:
    """Write integers that sort as the values do, blanks last, with the row in their low bits."""
    for block in range(0, len(matrix), 256):
        for column in range(first, last):
            stop, omitted, limit = np.uint64(spans[column, 1]), usual[column], unseen[column]
            for row in range(block, min(block + 256, len(matrix))):
                value = matrix[np.uint64(row), np.uint64(column)]
                bits = np.float64(value).view(np.int64)
                blank = (value != value) | (value >= limit)
                key = _LARGEST if blank else bits ^ ((bits >> 63) & _LARGEST)
                entries[stop] = (key & ~row_mask) | row
                stop += np.uint64(value != omitted)
            spans[column, 1] = stop


@entry
def _look_up(
    matrix: Floats, column: int, row_mask: int, keys: Ints, values: Floats
) -> tuple[int, bool]:
    """Turn keys into rows, and list their values from `values[1]` on, blanks aside."""
    n_known, in_order, previous = 0, True, -np.inf
    for position in range(len(keys)):
        key = keys[position]
        keys[position] = key & row_mask
        if key | row_mask != _LARGEST:
            value = matrix[key & row_mask, column]
            in_order &= value >= previous
            values[position + 1] = previous = value
            n_known += 1
    return n_known, in_order


@entry
def _write_ranks(
    matrix: Floats, column: int, rows: Ints, n_known: int, usual: float, columns: SortedColumns
) -> None:
    """Turn rows into entries, and the column's values into distinct ones, the usual included."""
    values, first_rows = columns.values[column], columns.first_rows[column]
    rank, usual_rank, previous, first_row = -1, -1, np.nan, 0
    for position in range(n_known):
        value = values[position + 1]
        if usual_rank < 0 and value > usual:
            usual_rank = rank = rank + 1
        first_row = rows[position] if value != previous else first_row
        rank += value != previous
        values[rank], first_rows[rank], previous = value, first_row, value
        rows[position] |= rank << ROW_BITS
    for position in range(n_known, len(rows)):
        rows[position] |= BLANK_RANK << ROW_BITS
    if usual == usual:
        if usual_rank < 0:
            usual_rank = rank = rank + 1
        values[usual_rank], first_rows[usual_rank] = usual, 0
        while matrix[first_rows[usual_rank], column] != usual:
            first_rows[usual_rank] += 1
    stat, gap, reach = columns.stats[column], _least_gap(values[: rank + 1]), 0
    for high in range(1, rank + 1):
        if values[high - reach - 1] + gap >= values[high]:
            reach += 1
    stat["usual_rank"], stat["gap"], stat["reach"] = usual_rank, gap, reach


@inner
def _least_gap(values: Floats) -> float:
    """Return J48's absolute tolerance, scaled down for a column that it would blur."""
    if len(values) < 2:
        return _J48_GAP
    low = int(values[0] == -np.inf)
    high = len(values) - 1 - int(values[-1] == np.inf)
    # Quartiles keep a few large values from hiding that the rest are tiny.
    quarter = (high - low + 1) // 4
    spread = values[high - quarter] - values[low + quarter]
    return _J48_GAP * spread if 0 < spread < 100 * _J48_GAP else _J48_GAP
