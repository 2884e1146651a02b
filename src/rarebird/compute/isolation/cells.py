"""Reading a matrix where it lies, whatever its layout."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats
from rarebird.core.threads import map_ranges

# A chunk is read twice, so it should stay in the cache.
_CHUNK_CELLS = 1 << 18
_FOLDED_CELLS = 1 << 10


class Cells(NamedTuple):
    """A matrix as one flat array, so that a kernel compiles once for all layouts."""

    flat: NDArray[Any]
    row_step: int
    column_step: int


def as_cells(matrix: Floats) -> Cells:
    """View a float matrix as `Cells`. Only one that runs backwards or is unaligned is copied."""
    size = matrix.itemsize
    row_bytes, column_bytes = matrix.strides
    if min(matrix.strides) < 0 or row_bytes % size or column_bytes % size:
        return as_cells(matrix.copy())
    row_step, column_step = row_bytes // size, column_bytes // size
    if matrix.flags.forc:
        flat = matrix.ravel(order="K").view()
    else:
        length = (len(matrix) - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
        flat = np.lib.stride_tricks.as_strided(matrix, (length,), (size,))
    flat.flags.writeable = False
    return Cells(flat, row_step, column_step)


def finite_range(matrix: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return each column's least and greatest finite value, or NaN where it has none."""
    step = max(_CHUNK_CELLS // matrix.shape[1], 1)
    chunks = map_ranges(lambda start, stop: _range(matrix[start:stop]), len(matrix), step, n_jobs)
    ends = np.concatenate(chunks, dtype=np.float64)
    return np.fmin.reduce(ends), np.fmax.reduce(ends)


def _range(chunk: Floats) -> Floats:
    """Return a few rows that hold the finite extremes of `chunk` between them."""
    # NumPy is slow on short rows, so several are laid end to end.
    fold = max(_FOLDED_CELLS // chunk.shape[1], 1) if chunk.flags.c_contiguous else 1
    whole = len(chunk) - len(chunk) % fold
    folded = chunk[:whole].reshape(-1, fold * chunk.shape[1])
    extremes = [end.reduce(folded, initial=np.nan) for end in (np.fmin, np.fmax)]
    ends = np.concatenate([*extremes, chunk[whole:].ravel()]).reshape(-1, chunk.shape[1])
    return _range(np.where(np.isinf(chunk), np.nan, chunk)) if np.isinf(ends).any() else ends
