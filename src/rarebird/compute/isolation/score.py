"""The kernel that scores rows, a block at a time."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.axes import Axes
from rarebird.compute.isolation.byte_vectors import LANES, prefetch
from rarebird.compute.isolation.cells import Cells
from rarebird.compute.isolation.keys import as_int, category_entry, clamp, read_view, write_keys
from rarebird.compute.isolation.shuffle import PLANES, Bytes, Program, run_tree, write_planes
from rarebird.compute.isolation.trees import Paths, Totals, walk
from rarebird.compute.isolation.views import Views
from rarebird.compute.simd import CACHE_LINE, aligned_empty
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.kernels import entry, inlined

# Leaving the range by this many times its width adds log 2 to a row's excess. Ordinary new rows
# from a long-tailed column overshoot by one or two.
_OVERSHOOT = 3.0
_LARGEST = 1e308
_MAX_LINES = 4_096


class Block(NamedTuple):
    """One thread's working space for `LANES` rows."""

    offsets: Ints
    ahead: Ints  # an offset into each cache line of the next block
    positions: Floats  # per view if axes mix views, else one row that each view uses in turn
    keys: Ints  # per axis for walking, else likewise
    planes: Bytes
    view_has_blanks: Bools
    axis_has_blanks: Bools
    reached: Ints
    totals: Totals
    excess: Floats


def make_block(views: Views, axes: Axes, cells: Cells, n_rows: int, *, walking: bool) -> Block:
    n_views, (n_axes, n_terms) = len(views.column), axes.terms.shape
    return Block(
        np.arange(LANES) * cells.row_step,
        _next_lines(cells, views.column) if n_rows > LANES else np.empty(0, np.int64),
        np.empty((n_views if n_terms > 1 else 1, LANES)),
        np.zeros((n_axes if walking else 1) * LANES, np.int64),
        aligned_empty((0 if walking else n_axes * PLANES * LANES,), np.int8),
        np.empty(n_views, np.bool_),
        np.empty(n_axes, np.bool_),
        np.empty(LANES, np.int64),
        np.empty(LANES, np.uint32),
        np.empty(LANES),
    )


def _next_lines(cells: Cells, columns: Ints) -> Ints:
    per_line = CACHE_LINE // cells.flat.itemsize
    if cells.row_step > cells.column_step:
        lines = np.arange(0, min(LANES * cells.row_step, _MAX_LINES * per_line), per_line)
    else:
        rows = np.arange(0, LANES, per_line) * cells.row_step
        lines = np.add.outer(columns * cells.column_step, rows).ravel()[:_MAX_LINES]
    return lines + LANES * cells.row_step


@entry
def score_rows(
    cells: Cells,
    start: int,
    stop: int,
    views: Views,
    axes: Axes,
    program: Program | None,
    paths: Paths | None,
    stages: Ints,
    unit: float,
    as_scores: bool,
    block: Block,
    means: Floats,
) -> None:
    """Set `means[stage, start:stop]` to the mean leaf value of the first `stages[stage]` trees.

    A mean is divided by one plus the row's excess, and with `as_scores` becomes 2 ** -mean. Exactly
    one of `program` and `paths` is given, and only its code is compiled.
    """
    lines_per_tree = len(block.ahead) // stages[-1] + 1
    for first in range(start, stop, LANES):
        n_rows = stop - first if stop - first < LANES else LANES
        origin = first * cells.row_step
        _read_block(cells, origin, n_rows, views, axes, program, block)
        tree = as_int(0)
        for stage in range(len(stages)):
            while tree < stages[stage]:
                # The trees leave memory idle, so the next block is fetched a little at a time.
                for offset in block.ahead[tree * lines_per_tree : (tree + 1) * lines_per_tree]:
                    prefetch(cells.flat, origin + offset)
                if program is not None:
                    run_tree(program, tree, block.planes, block.axis_has_blanks, block.totals)
                if paths is not None:
                    walk(paths, tree, block.keys, block.reached[:n_rows], block.totals)
                tree += 1
            written = means[stage, first:]
            for row in range(n_rows):
                mean = block.totals[row] * unit / (tree * (1.0 + block.excess[row]))
                written[row] = _half_to_the(mean) if as_scores else mean


@inlined
def _half_to_the(power: float) -> float:
    """Return 2 ** -power to 14 digits, for powers from 0 to 3. Unlike `exp2`, it vectorises."""
    exponent, value = (1 - power) * (math.log(2) / 8), 1.0
    for term in range(11, 0, -1):
        value = 1 + value * exponent * (1 / term)
    for _ in range(3):
        value *= value
    return value / 2


@inlined
def _read_block(
    cells: Cells,
    origin: int,
    n_rows: int,
    views: Views,
    axes: Axes,
    program: Program | None,
    block: Block,
) -> None:
    """Prepare the keys and the excess of the rows from `origin` on, and clear their totals."""
    for row in range(LANES):
        block.totals[row], block.excess[row] = 0, 0.0
    # A plain axis is keyed as soon as its view is read, while that is still in the nearest cache.
    mixed = axes.terms.shape[1] > 1
    n_views = len(views.column)
    for turn in range(n_views + mixed * len(axes.terms)):
        if turn < n_views:
            positions = block.positions[turn * mixed, :n_rows]
            read_view(cells, origin, block.offsets[:n_rows], views, turn, positions)
            _inspect(cells, origin, views, turn, positions, block)
        axis = turn - mixed * n_views
        if axis < 0:
            continue
        view, other = axes.terms[axis, 0], axes.terms[axis, -1]
        first, second = block.positions[view * mixed], block.positions[other * mixed]
        if program is None:
            write_keys(axes, axis, first, second, block.keys[axis * LANES :][:n_rows])
        elif program.n_bytes[axis]:
            write_keys(axes, axis, first, second, block.keys[:n_rows])
            has_blanks = block.view_has_blanks[view] | block.view_has_blanks[other]
            block.axis_has_blanks[axis] = has_blanks
            planes = block.planes[axis * PLANES * LANES :]
            write_planes(block.keys, program.n_bytes[axis], has_blanks, planes)


@inlined
def _inspect(
    cells: Cells, origin: int, views: Views, view: int, positions: Floats, block: Block
) -> None:
    """Clamp a view's positions, note its blanks, and add to the excess of rows that are new."""
    low, high = views.low[view], views.high[view]
    n_inside = 0
    for row in range(len(positions)):
        n_inside += (positions[row] >= low) & (positions[row] <= high)
    n_blank = 0
    if n_inside < len(positions):
        for row in range(len(positions)):
            n_blank += positions[row] != positions[row]
    block.view_has_blanks[view] = n_blank > 0
    if n_inside + n_blank < len(positions):
        unit = _OVERSHOOT * (high - low if high > low else 1.0)
        for row in range(len(positions)):
            edge = clamp(positions[row], low, high)
            distance, positions[row] = abs(positions[row] - edge) / unit, edge
            if distance > 0:
                block.excess[row] += 2 * math.log(math.hypot(1.0, clamp(distance, 0.0, _LARGEST)))
    start, n_places = views.starts[view], views.starts[view + 1] - views.starts[view]
    if n_places and views.surprises[start + n_places - 1]:
        flat = cells.flat[origin + views.column[view] * cells.column_step :]
        for row in range(len(positions)):
            code = flat[np.uint64(block.offsets[row])]
            if code == code:
                block.excess[row] += views.surprises[start + category_entry(code, n_places)]
