"""Scoring small trees by byte shuffles, a whole block of rows at once.

Each row holds one byte: the name of the node it has reached. A left child keeps its parent's name.
One step serves up to 16 nodes that split the same axis: a shuffle fetches each row's threshold by
its name, another the jump to the right child's name, and rows above their threshold jump. Keys are
compared a byte at a time, on only as many bytes as the step's thresholds use: nearly always two.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.compute import simd
from rarebird.compute.isolation.keys import BLANK, inlined
from rarebird.compute.isolation.trees import AXIS, BLANK_RIGHT, NODE, THRESHOLD, Trees
from rarebird.compute.simd import LANES, TABLE_SIZE
from rarebird.core.arrays import Bools, Ints, Ints32
from rarebird.core.kernels import kernel_with

Bytes = NDArray[np.int8]

MAX_LEAVES = 256
# An axis has a plane for each byte of its keys, most significant first, and one that marks blanks.
PLANES = 9
_BLANK_PLANE = 8
_AXIS, _FIRST_NAME, _N_BYTES, _TABLES = range(4)
# A step's tables, in order: jumps for blanks, jumps, then thresholds a byte at a time.
_JUMPS, _THRESHOLDS = TABLE_SIZE, 2 * TABLE_SIZE
_FIRST_STEP, _LEAF_TABLES, _N_NAMES = range(3)


class Program(NamedTuple):
    """Trees compiled to steps. `n_bytes` is how much of each axis's keys the steps read."""

    steps: Ints32
    trees: Ints
    tables: Bytes
    n_bytes: Ints


def compile_trees(trees: Trees, values: Ints, n_axes: int) -> Program:
    """Compile trees of at most `MAX_LEAVES` leaves, whose nodes have 16-bit `values`."""
    n_splits, n_trees = len(trees.splits), len(trees.counts)
    program = Program(
        np.empty((n_splits, 4), np.int32),
        np.empty((n_trees + 1, 3), np.int64),
        # Each split can need a step to itself, of ten tables, and its leaf a share of two more.
        np.empty((11 * n_splits + 2 * n_trees) * TABLE_SIZE, np.int8),
        np.zeros(n_axes, np.int64),
    )
    used = _compile(trees, values, program, np.empty((2, 2 * MAX_LEAVES), np.int64))
    steps = program.steps[: program.trees[-1, _FIRST_STEP]]
    return Program(steps.copy(), program.trees, program.tables[:used].copy(), program.n_bytes)


@kernel_with(_nrt=False)
def _compile(trees: Trees, values: Ints, program: Program, scratch: Ints) -> int:
    """Fill `program`, and return the length of its tables."""
    names, is_split = scratch[0], scratch[1]
    first_split, n_steps, used = 0, np.int64(0), np.int64(0)
    for tree in range(len(trees.counts)):
        splits = trees.splits[first_split : first_split + trees.counts[tree]]
        _name_nodes(splits, names, is_split)
        program.trees[tree, _FIRST_STEP] = n_steps
        start = 0
        for stop in range(1, len(splits) + 1):
            # Splits share steps while they have one axis, and none descends from another.
            if (
                stop == len(splits)
                or splits[stop, AXIS] != splits[start, AXIS]
                or splits[stop, NODE] > 2 * start
            ):
                run, children = splits[start:stop], names[2 * start + 1 :]
                n_steps, used = _add_steps(run, names, children, program, n_steps, used)
                start = stop
        program.trees[tree, _LEAF_TABLES], program.trees[tree, _N_NAMES] = used, len(splits) + 1
        for node in range(2 * len(splits) + 1):
            # A name's last bearer, which writes last, is its leaf.
            entry = used + names[node] + (names[node] & -TABLE_SIZE)
            value = values[2 * first_split + tree + node]
            program.tables[entry], program.tables[entry + TABLE_SIZE] = value, value >> 8
        used += 2 * ((len(splits) + TABLE_SIZE) & -TABLE_SIZE)
        first_split += len(splits)
    program.trees[-1, _FIRST_STEP] = n_steps
    return used


@inlined
def _name_nodes(splits: Ints, names: Ints, is_split: Ints) -> None:
    """Give low names to the nodes that split, so that a level fits in few tables."""
    for node in range(2 * len(splits) + 1):
        is_split[node] = 0
    for split in range(len(splits)):
        is_split[splits[split, NODE]] = 1
    names[0], lowest, highest = 0, 1, len(splits)
    for split in range(len(splits)):
        goes_on = is_split[2 * split + 2]
        names[2 * split + 1] = names[splits[split, NODE]]
        names[2 * split + 2] = highest + goes_on * (lowest - highest)
        lowest, highest = lowest + goes_on, highest + goes_on - 1


@inlined
def _add_steps(
    splits: Ints, names: Ints, children: Ints, program: Program, n_steps: int, used: int
) -> tuple[int, int]:
    """Add a step for each 16 names among `splits`; return the new `n_steps` and `used`."""
    steps, tables, axis = program.steps, program.tables, splits[0, AXIS]
    windows, common_ones, n_bytes = 0, -1, 2
    for split in range(len(splits)):
        windows |= 1 << (names[splits[split, NODE]] >> 4)
        common_ones &= splits[split, THRESHOLD]
    while n_bytes < 8 and ~common_ones << (8 * n_bytes):
        n_bytes += 1
    if n_bytes > program.n_bytes[axis]:
        program.n_bytes[axis] = n_bytes
    length, starts = _THRESHOLDS + n_bytes * TABLE_SIZE, 0
    first_step = n_steps
    for window in range(MAX_LEAVES // TABLE_SIZE):
        if windows >> window & 1:
            # `starts` keeps, in four bits per window, which of the new steps serves it.
            starts |= (n_steps - first_step) << (4 * window)
            steps[n_steps, _AXIS], steps[n_steps, _FIRST_NAME] = axis, window * TABLE_SIZE
            steps[n_steps, _N_BYTES], steps[n_steps, _TABLES] = n_bytes, used
            for entry in range(_THRESHOLDS):
                tables[np.uint64(used + entry)] = 0
            n_steps, used = n_steps + 1, used + length
    for split in range(len(splits)):
        name = names[splits[split, NODE]]
        entry = steps[first_step + (starts >> (4 * (name >> 4)) & 15), _TABLES] + (name & 15)
        jump = children[2 * split + 1] - name
        tables[entry], tables[entry + _JUMPS] = jump * splits[split, BLANK_RIGHT], jump
        for byte in range(n_bytes):
            digit = splits[split, THRESHOLD] >> (56 - 8 * byte)
            tables[entry + _THRESHOLDS + byte * TABLE_SIZE] = digit + _bias(byte)
    return n_steps, used


@inlined
def _bias(byte: int) -> int:
    """Only a key's first byte is signed; shifting the others lets all compare as signed."""
    return 128 if byte else 0


@inlined
def write_planes(keys: Ints, n_bytes: int, has_blanks: bool, planes: Bytes) -> None:
    """Cut one axis's `LANES` keys into its planes."""
    for byte in range(n_bytes):
        digits = simd.load_byte_of(keys, 0, 56 - 8 * byte)
        simd.store(planes, byte * LANES, simd.add(digits, simd.broadcast(_bias(byte))))
    if has_blanks:
        for row in range(LANES):
            planes[_BLANK_PLANE * LANES + row] = -1 if keys[row] == BLANK else 0


@inlined
def run_tree(program: Program, tree: int, planes: Bytes, has_blanks: Bools, totals: Any) -> None:
    """Add a tree's leaf values to the uint32 `totals` of a block."""
    steps, tables = program.steps, program.tables
    names = simd.broadcast(0)
    for number in range(program.trees[tree, _FIRST_STEP], program.trees[tree + 1, _FIRST_STEP]):
        step = np.uint64(number)
        axis, table, byte = steps[step, _AXIS], steps[step, _TABLES], steps[step, _N_BYTES] - 1
        keys, thresholds = axis * (PLANES * LANES), table + _THRESHOLDS
        positions = simd.window(names, steps[step, _FIRST_NAME])
        limits = simd.look_up(tables, thresholds + byte * TABLE_SIZE, positions)
        above = simd.greater(simd.load(planes, keys + byte * LANES), limits)
        while byte:
            byte -= 1
            limits = simd.look_up(tables, thresholds + byte * TABLE_SIZE, positions)
            lead = simd.subtract_saturating(simd.load(planes, keys + byte * LANES), limits)
            # `above` is -1 where the lower bytes were above, and there a tie is enough.
            above = simd.greater(lead, above)
        names = simd.add(names, simd.both(above, simd.look_up(tables, table + _JUMPS, positions)))
        if has_blanks[np.uint64(axis)]:
            blank = simd.load(planes, keys + _BLANK_PLANE * LANES)
            names = simd.add(names, simd.both(blank, simd.look_up(tables, table, positions)))
    low = high = simd.broadcast(0)
    for first in range(0, program.trees[tree, _N_NAMES], TABLE_SIZE):
        positions, table = simd.window(names, first), program.trees[tree, _LEAF_TABLES] + 2 * first
        low = simd.add(low, simd.look_up(tables, table, positions))
        high = simd.add(high, simd.look_up(tables, table + TABLE_SIZE, positions))
    simd.accumulate(totals, low, high)
