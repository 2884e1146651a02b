"""Scoring small trees by byte shuffles, a whole block of rows at once.

Each row holds one byte: the id of the node it has reached. A left child keeps its parent's id.
One step serves up to 16 nodes that split the same axis: a shuffle fetches each row's threshold by
its id, another the jump to the right child's id, and rows above their threshold jump. Keys are
compared a byte at a time, on only as many bytes as the step's thresholds use: nearly always two.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.isolation import byte_vectors as simd
from rarebird.compute.isolation.byte_vectors import LANES, TABLE_SIZE
from rarebird.compute.isolation.keys import BLANK, as_int
from rarebird.compute.isolation.trees import (
    AXIS,
    BLANK_RIGHT,
    NODE,
    THRESHOLD,
    IsolationTrees,
    Totals,
    Values,
)
from rarebird.core.arrays import Bools, Ints, Ints32
from rarebird.core.kernels import entry, inlined

Bytes = NDArray[np.int8]

MAX_LEAVES = 256
# An axis has a plane for each byte of its keys, most significant first, and one that marks blanks.
PLANES = 9
_BLANK_PLANE = 8
_AXIS, _FIRST_ID, _N_BYTES, _TABLES = range(4)
# A step's tables, in order: jumps for blanks, jumps, then thresholds a byte at a time.
_JUMPS, _THRESHOLDS = TABLE_SIZE, 2 * TABLE_SIZE
_FIRST_STEP, _LEAF_TABLES, _N_IDS = range(3)
# Only a key's first byte is signed; flipping the others' top bits lets all compare as signed.
_BIASES = 0x0080_8080_8080_8080


class ShuffleProgram(NamedTuple):
    """Trees compiled to steps. `n_bytes` is how much of each axis's keys the steps read."""

    steps: Ints32
    trees: Ints
    tables: Bytes
    n_bytes: Ints


def compile_trees(trees: IsolationTrees, values: Values, n_axes: int) -> ShuffleProgram:
    """Compile trees of at most `MAX_LEAVES` leaves, whose nodes have 16-bit `values`."""
    n_splits, n_trees = len(trees.splits), len(trees.counts)
    program = ShuffleProgram(
        np.empty((n_splits, 4), np.int32),
        np.empty((n_trees + 1, 3), np.int64),
        # Each split can need a step to itself, of ten tables, and its leaf a share of two more.
        np.empty((11 * n_splits + 2 * n_trees) * TABLE_SIZE, np.int8),
        np.zeros(n_axes, np.int64),
    )
    used = _compile(trees, values, program, np.empty((2, 2 * MAX_LEAVES), np.int64))
    steps = program.steps[: program.trees[-1, _FIRST_STEP]]
    return ShuffleProgram(steps, program.trees, program.tables[:used].copy(), program.n_bytes)


@entry
def _compile(trees: IsolationTrees, values: Values, program: ShuffleProgram, scratch: Ints) -> int:
    """Fill `program`, and return the length of its tables."""
    ids, is_split = scratch[0], scratch[1]
    first_split, n_steps, used = 0, as_int(0), as_int(0)
    for tree in range(len(trees.counts)):
        splits = trees.splits[first_split : first_split + trees.counts[tree]]
        _assign_ids(splits, ids, is_split)
        program.trees[tree, _FIRST_STEP] = n_steps
        start = 0
        for stop in range(1, len(splits) + 1):
            # Splits share steps while they have one axis, and none descends from another.
            if (
                stop == len(splits)
                or splits[stop, AXIS] != splits[start, AXIS]
                or splits[stop, NODE] > 2 * start
            ):
                run, children = splits[start:stop], ids[2 * start + 1 :]
                n_steps, used = _add_steps(run, ids, children, program, n_steps, used)
                start = stop
        program.trees[tree, _LEAF_TABLES], program.trees[tree, _N_IDS] = used, len(splits) + 1
        for node in range(2 * len(splits) + 1):
            # Of the nodes that share an id, the leaf comes last, so its value stays.
            place = used + ids[node] + (ids[node] & -TABLE_SIZE)
            value = values[np.uint64(2 * first_split + tree + node)]
            program.tables[np.uint64(place)] = value
            program.tables[np.uint64(place + TABLE_SIZE)] = value >> 8
        used += 2 * ((len(splits) + TABLE_SIZE) & -TABLE_SIZE)
        first_split += len(splits)
    program.trees[-1, _FIRST_STEP] = n_steps
    return used


@inlined
def _assign_ids(splits: Ints, ids: Ints, is_split: Ints) -> None:
    """Give low ids to the nodes that split, so that a level fits in few tables."""
    for node in range(2 * len(splits) + 1):
        is_split[node] = 0
    for split in range(len(splits)):
        is_split[np.uint64(splits[split, NODE])] = 1
    ids[0], lowest, highest = 0, 1, len(splits)
    for split in range(len(splits)):
        left, right = np.uint64(2 * split + 1), np.uint64(2 * split + 2)
        goes_on = is_split[right]
        ids[left] = ids[np.uint64(splits[split, NODE])]
        ids[right] = highest + goes_on * (lowest - highest)
        lowest, highest = lowest + goes_on, highest + goes_on - 1


@inlined
def _add_steps(
    splits: Ints, ids: Ints, children: Ints, program: ShuffleProgram, n_steps: int, used: int
) -> tuple[int, int]:
    """Add a step for each 16 ids among `splits`; return the new `n_steps` and `used`."""
    steps, tables, axis = program.steps, program.tables, splits[0, AXIS]
    windows, common_ones, n_bytes = 0, -1, 2
    for split in range(len(splits)):
        windows |= 1 << (ids[np.uint64(splits[split, NODE])] >> 4)
        common_ones &= splits[split, THRESHOLD]
    while n_bytes < 8 and ~common_ones << (8 * n_bytes):
        n_bytes += 1
    if n_bytes > program.n_bytes[axis]:
        program.n_bytes[axis] = n_bytes
    length, starts = _THRESHOLDS + n_bytes * TABLE_SIZE, 0
    first_step = n_steps
    window = 0
    while windows >> window:
        if windows >> window & 1:
            # `starts` keeps, in four bits per window, which of the new steps serves it.
            starts |= (n_steps - first_step) << (4 * window)
            steps[n_steps, _AXIS], steps[n_steps, _FIRST_ID] = axis, window * TABLE_SIZE
            steps[n_steps, _N_BYTES], steps[n_steps, _TABLES] = n_bytes, used
            for place in range(_THRESHOLDS):
                tables[np.uint64(used + place)] = 0
            n_steps, used = n_steps + 1, used + length
        window += 1
    for split in range(len(splits)):
        node_id = ids[np.uint64(splits[split, NODE])]
        step = np.uint64(first_step + (starts >> (4 * (node_id >> 4)) & 15))
        place, threshold = steps[step, _TABLES] + (node_id & 15), splits[split, THRESHOLD] ^ _BIASES
        jump = children[np.uint64(2 * split + 1)] - node_id
        tables[np.uint64(place)] = jump * splits[split, BLANK_RIGHT]
        tables[np.uint64(place + _JUMPS)] = jump
        for byte in range(8):
            if byte < n_bytes:
                digit = threshold >> (56 - 8 * byte)
                tables[np.uint64(place + _THRESHOLDS + byte * TABLE_SIZE)] = digit
    return n_steps, used


@inlined
def write_planes(keys: Ints, n_bytes: int, has_blanks: bool, planes: Bytes) -> None:
    """Cut one axis's `LANES` keys into its planes, overwriting the keys."""
    if has_blanks:
        for row in range(LANES):
            planes[_BLANK_PLANE * LANES + row] = -1 if keys[row] == BLANK else 0
    byte = 0
    while True:
        first, second = simd.load_top_bytes(keys)
        simd.store(planes, byte * LANES, simd.add(first, simd.broadcast(128 if byte else 0)))
        simd.store(planes, (byte + 1) * LANES, simd.add(second, simd.broadcast(128)))
        byte += 2
        if byte >= n_bytes:
            return
        for row in range(LANES):
            keys[row] <<= 16


@inlined
def run_tree(
    program: ShuffleProgram, tree: int, planes: Bytes, has_blanks: Bools, totals: Totals
) -> None:
    """Add a tree's leaf values to the `totals` of a block."""
    steps, tables = program.steps, program.tables
    ids = simd.broadcast(0)
    for number in range(program.trees[tree, _FIRST_STEP], program.trees[tree + 1, _FIRST_STEP]):
        step = np.uint64(number)
        axis, table, n_bytes = steps[step, _AXIS], steps[step, _TABLES], steps[step, _N_BYTES]
        keys, limits = axis * (PLANES * LANES), table + _THRESHOLDS
        positions = simd.window(ids, steps[step, _FIRST_ID])
        if n_bytes == 2:
            second = simd.look_up(tables, limits + TABLE_SIZE, positions)
            above = simd.greater(simd.load(planes, keys + LANES), second)
        else:
            above = simd.broadcast(0)
            # Halving, which LLVM cannot count, keeps it from unrolling this rare loop.
            byte, more = n_bytes - 1, (1 << n_bytes) // 3
            while more:
                limit = simd.look_up(tables, limits + byte * TABLE_SIZE, positions)
                above = simd.greater_or_tied(simd.load(planes, keys + byte * LANES), limit, above)
                byte, more = byte - 1, more >> 1
        first = simd.look_up(tables, limits, positions)
        above = simd.greater_or_tied(simd.load(planes, keys), first, above)
        ids = simd.add(ids, simd.both(above, simd.look_up(tables, table + _JUMPS, positions)))
        if has_blanks[np.uint64(axis)]:
            blank = simd.load(planes, keys + _BLANK_PLANE * LANES)
            ids = simd.add(ids, simd.both(blank, simd.look_up(tables, table, positions)))
    low = high = simd.broadcast(0)
    for window in range(0, program.trees[tree, _N_IDS], TABLE_SIZE):
        positions = simd.window(ids, window)
        table = program.trees[tree, _LEAF_TABLES] + 2 * window
        low = simd.add(low, simd.look_up(tables, table, positions))
        high = simd.add(high, simd.look_up(tables, table + TABLE_SIZE, positions))
    simd.accumulate(totals, low, high)
