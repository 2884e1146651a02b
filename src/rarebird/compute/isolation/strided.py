"""Reading a matrix without copying it, whatever its layout."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats
from rarebird.core.kernels import entry
from rarebird.core.threads import map_ranges

_CHUNK_CELLS = 1 << 19
_FOLDED_CELLS = 256


class StridedMatrix(NamedTuple):
    """A matrix as one flat array, so that a kernel compiles once for all layouts."""

    flat: NDArray[Any]
    row_step: int
    column_step: int


def as_strided(matrix: Floats) -> StridedMatrix:
    """View a float matrix as a flat one. Only negative or unaligned strides need a copy."""
    size = matrix.itemsize
    row_bytes, column_bytes = matrix.strides
    if min(matrix.strides) < 0 or row_bytes % size or column_bytes % size:
        return as_strided(matrix.copy())
    row_step, column_step = row_bytes // size, column_bytes // size
    if matrix.flags.forc:
        flat = matrix.ravel(order="K").view()
    else:
        length = (len(matrix) - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
        flat = np.lib.stride_tricks.as_strided(matrix, (length,), (size,))
    flat.flags.writeable = False
    return StridedMatrix(flat, row_step, column_step)


def finite_range(matrix: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return each column's least and greatest finite value; inf and -inf where it has none."""
    n_columns = matrix.shape[1]

    def measure(start: int, stop: int) -> Floats:
        chunk = matrix[start:stop]
        if chunk.strides[0] == chunk.itemsize:
            runs, width = list(chunk.T), 1
        else:
            runs, width = [np.ascontiguousarray(chunk)], n_columns
        # Rows are laid end to end until there are enough values to fill vectors.
        fold = _FOLDED_CELLS // width + 1
        extremes = np.full((len(runs), 2, fold * width), np.inf)
        for run, lowest in zip(runs, extremes, strict=True):
            _update_extremes(as_strided(run.reshape(-1, width)).flat, lowest)
        found: Floats = extremes.reshape(len(runs), 2, fold, width).min(axis=2)
        return found.transpose(1, 0, 2).reshape(2, n_columns)

    # A column-major chunk costs a call per column, so it must be long.
    step = _CHUNK_CELLS // (2 if matrix.strides[0] == matrix.itemsize else n_columns) + 1
    extremes = reduce(np.minimum, map_ranges(measure, len(matrix), step, n_jobs))
    return extremes[0], -extremes[1]


@entry
def _update_extremes(flat: NDArray[Any], extremes: Floats) -> None:
    """Update the minima of the finite values of `flat`, read as rows, and of their negatives."""
    lowest, negated = extremes[0], extremes[1]
    for start in range(0, len(flat), len(lowest)):
        row = flat[start : start + len(lowest)]
        for slot in range(len(row)):
            # Adding inf - inf turns an infinity into NaN, which no comparison picks.
            value = row[slot] + (row[slot] - row[slot])
            # Adding zero keeps LLVM from using masked stores, which are slow on some CPUs.
            lowest[slot] = (value if value < lowest[slot] else lowest[slot]) + 0.0
            negated[slot] = (-value if -value < negated[slot] else negated[slot]) + 0.0
