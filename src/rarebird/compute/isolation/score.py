"""The kernel that scores rows, a block at a time."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.byte_vectors import LANES, prefetch
from rarebird.compute.isolation.keys import (
    as_int,
    category_entry,
    clamp,
    read_projection,
    write_keys,
)
from rarebird.compute.isolation.projections import Projections
from rarebird.compute.isolation.shuffle import PLANES, Bytes, ShuffleProgram, run_tree, write_planes
from rarebird.compute.isolation.strided import StridedMatrix
from rarebird.compute.isolation.trees import NodeTable, Totals, walk
from rarebird.compute.simd import CACHE_LINE, aligned_empty
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.kernels import entry, inlined

_LARGEST = 1e308
_MAX_LINES = 4_096


class ScoringBuffers(NamedTuple):
    """One thread's working space for `LANES` rows."""

    offsets: Ints
    ahead: Ints  # an offset into each cache line of the next block
    positions: Floats  # per projection if axes mix them, else one line that each uses in turn
    keys: Ints  # per axis for walking, else likewise
    planes: Bytes
    has_blanks: Bools
    axis_has_blanks: Bools
    reached: Ints
    totals: Totals
    penalty: Floats


def scoring_buffers(
    projections: Projections, axes: Axes, data: StridedMatrix, n_rows: int, *, walking: bool
) -> ScoringBuffers:
    n_projections, (n_axes, n_terms) = len(projections.column), axes.terms.shape
    return ScoringBuffers(
        np.arange(LANES) * data.row_step,
        _next_lines(data, projections.column) if n_rows > LANES else np.empty(0, np.int64),
        np.empty((n_projections if n_terms > 1 else 1, LANES)),
        np.zeros((n_axes if walking else 1) * LANES, np.int64),
        aligned_empty((0 if walking else n_axes * PLANES * LANES,), np.int8),
        np.empty(n_projections, np.bool_),
        np.empty(n_axes, np.bool_),
        np.empty(LANES, np.int64),
        np.empty(LANES, np.uint32),
        np.empty(LANES),
    )


def _next_lines(data: StridedMatrix, columns: Ints) -> Ints:
    per_line = CACHE_LINE // data.flat.itemsize
    if data.row_step > data.column_step:
        lines = np.arange(0, min(LANES * data.row_step, _MAX_LINES * per_line), per_line)
    else:
        rows = np.arange(0, LANES, per_line) * data.row_step
        lines = np.add.outer(columns * data.column_step, rows).ravel()[:_MAX_LINES]
    return lines + LANES * data.row_step


@entry
def score_rows(
    data: StridedMatrix,
    start: int,
    stop: int,
    projections: Projections,
    axes: Axes,
    program: ShuffleProgram | None,
    nodes: NodeTable | None,
    stages: Ints,
    unit: float,
    overshoot: float,
    as_scores: bool,
    buffers: ScoringBuffers,
    means: Floats,
) -> None:
    """Set `means[stage, start:stop]` to the mean leaf value of the first `stages[stage]` trees.

    A mean is divided by one plus the row's penalty, and with `as_scores` becomes 2 ** -mean.
    Exactly one of `program` and `nodes` is given, and only its code is compiled.
    """
    lines_per_tree = len(buffers.ahead) // stages[-1] + 1
    for first in range(start, stop, LANES):
        n_rows = stop - first if stop - first < LANES else LANES
        origin = first * data.row_step
        _read_block(data, origin, n_rows, projections, axes, program, overshoot, buffers)
        tree = as_int(0)
        for stage in range(len(stages)):
            while tree < stages[stage]:
                # Trees read little memory, so meanwhile prefetch the next block, a part per tree.
                for offset in buffers.ahead[tree * lines_per_tree : (tree + 1) * lines_per_tree]:
                    prefetch(data.flat, origin + offset)
                if program is not None:
                    run_tree(program, tree, buffers.planes, buffers.axis_has_blanks, buffers.totals)
                if nodes is not None:
                    walk(nodes, tree, buffers.keys, buffers.reached[:n_rows], buffers.totals)
                tree += 1
            written = means[stage, first:]
            for row in range(n_rows):
                mean = buffers.totals[row] * unit / (tree * (1.0 + buffers.penalty[row]))
                written[row] = _exp2_negative(mean) if as_scores else mean


@inlined
def _exp2_negative(power: float) -> float:
    """Return 2 ** -power to 14 digits, for powers from 0 to 3. Unlike `exp2`, it vectorises."""
    exponent, value = (1 - power) * (math.log(2) / 8), 1.0
    for term in range(11, 0, -1):
        value = 1 + value * exponent * (1 / term)
    for _ in range(3):
        value *= value
    return value / 2


@inlined
def _read_block(
    data: StridedMatrix,
    origin: int,
    n_rows: int,
    projections: Projections,
    axes: Axes,
    program: ShuffleProgram | None,
    overshoot: float,
    buffers: ScoringBuffers,
) -> None:
    """Prepare the keys and the penalty of the rows from `origin` on, and clear their totals."""
    for row in range(LANES):
        buffers.totals[row], buffers.penalty[row] = 0, 0.0
    # A plain axis is keyed as soon as its projection is read, while that is still in the L1 cache.
    mixed = axes.terms.shape[1] > 1
    n_projections = len(projections.column)
    for turn in range(n_projections + mixed * len(axes.terms)):
        if turn < n_projections:
            positions = buffers.positions[turn * mixed, :n_rows]
            read_projection(data, origin, buffers.offsets[:n_rows], projections, turn, positions)
            _clamp_and_penalise(data, origin, projections, turn, positions, overshoot, buffers)
        axis = turn - mixed * n_projections
        if axis < 0:
            continue
        index, other = axes.terms[axis, 0], axes.terms[axis, -1]
        first, second = buffers.positions[index * mixed], buffers.positions[other * mixed]
        if program is None:
            write_keys(axes, axis, first, second, buffers.keys[axis * LANES :][:n_rows])
        elif program.n_bytes[axis]:
            write_keys(axes, axis, first, second, buffers.keys[:n_rows])
            has_blanks = buffers.has_blanks[index] | buffers.has_blanks[other]
            buffers.axis_has_blanks[axis] = has_blanks
            planes = buffers.planes[axis * PLANES * LANES :]
            write_planes(buffers.keys, program.n_bytes[axis], has_blanks, planes)


@inlined
def _clamp_and_penalise(
    data: StridedMatrix,
    origin: int,
    projections: Projections,
    index: int,
    positions: Floats,
    overshoot: float,
    buffers: ScoringBuffers,
) -> None:
    """Clamp a projection's positions, note its blanks, and penalise values unseen in training."""
    low, high, penalty = projections.low[index], projections.high[index], buffers.penalty
    n_inside = 0
    for row in range(len(positions)):
        n_inside += (positions[row] >= low) & (positions[row] <= high)
    n_blank = 0
    if n_inside < len(positions):
        for row in range(len(positions)):
            n_blank += positions[row] != positions[row]
    buffers.has_blanks[index] = n_blank > 0
    if n_inside + n_blank < len(positions):
        unit = overshoot * (high - low if high > low else 1.0)
        for row in range(len(positions)):
            edge = clamp(positions[row], low, high)
            distance, positions[row] = abs(positions[row] - edge) / unit, edge
            if distance > 0:
                penalty[row] += 2 * math.log(math.hypot(1.0, clamp(distance, 0.0, _LARGEST)))
    start = projections.starts[index]
    n_codes = projections.starts[index + 1] - start
    if n_codes and projections.penalties[start + n_codes - 1]:
        flat = data.flat[origin + projections.column[index] * data.column_step :]
        for row in range(len(positions)):
            code = flat[np.uint64(buffers.offsets[row])]
            if code == code:
                penalty[row] += projections.penalties[start + category_entry(code, n_codes)]
