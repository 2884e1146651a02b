"""Quick signs of totals in the middle of a long table, which make a full search worth its time."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.tables.totals.sums import Amounts, running

_FEWEST_PARTS, _FIRST_WINDOW, _CHUNK_ROWS = 4, 256, 256
# The odds against a chance sum that will do, and those for one that towers over its parts.
_ODDS, _TOWERING_ODDS, _TOWERING = 500, 5, 10


def top_is_sum(cells: pl.Series) -> bool:
    """Tell whether a column's greatest number is the sum of a run just above or below it."""
    if (at := cells.arg_max()) is None or not 0 < (top := float(cells[at])) < np.inf:
        return False
    return any(_ends_run(cells, at, top, above) for above in (True, False))


def _ends_run(cells: pl.Series, at: int, top: float, above: bool) -> bool:
    size = _FIRST_WINDOW
    while True:
        window = cells[max(at - size, 0) : at] if above else cells[at + 1 : at + 1 + size]
        parts = np.nan_to_num(window.to_numpy().astype(np.float64), posinf=0, neginf=0)
        # Refunds may cancel some of a run, but not nearly all.
        if len(parts) < size or parts.sum() > top or np.abs(parts).sum() > 4 * top:
            break
        size *= 32
    parts = parts[::-1] if above else parts
    errors = np.abs(running(parts) - top)
    run = parts[: int(errors.argmin())]
    if (n_parts := np.count_nonzero(run)) < _FEWEST_PARTS:
        return False
    needed = _TOWERING_ODDS if top > _TOWERING * run.max() else _ODDS
    # Rounding may leave the sum of many parts a few steps out.
    room = top / n_parts / needed - 2 * errors.min()
    return bool(room > 0 and room > Amounts.of(window).step)


class PassingNumbers:
    """Watches a table's columns of numbers go by in parts, and keeps only their sums."""

    def __init__(self) -> None:
        self._tops = defaultdict[str, float](float)
        self._totals = defaultdict[str, float](float)
        self._chunks = defaultdict[str, list[Floats]](list)
        self._seen = False

    def watch(self, columns: Iterable[pl.Series]) -> None:
        for cells in (cells for cells in columns if len(cells)):
            name, values = cells.name, cells.to_numpy()
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                values = np.nan_to_num(values, posinf=0, neginf=0)
            at = int(values.argmax())
            if (top := float(values[at])) > self._tops[name]:
                # The first subtotal may be of rows in earlier parts.
                above = self._totals[name] + values[:at].sum(dtype=np.float64)
                closes = self._totals[name] > 0 and abs(above - top) <= 1e-4 * top
                self._seen = self._seen or closes or top_is_sum(cells)
                self._tops[name] = top
            starts = np.arange(0, len(values), _CHUNK_ROWS)
            sums = np.add.reduceat(values, starts, dtype=np.float64)
            self._totals[name] += sums.sum()
            self._chunks[name].append(np.array([sums, np.diff(starts, append=len(values))]))

    def show_totals(self) -> bool:
        return self._seen or any(_has_block(*np.hstack(each)) for each in self._chunks.values())


def _has_block(sums: Floats, sizes: Floats) -> bool:
    """Tell whether a run of great values holds half of the sum, as all "US" rows together do."""
    if (whole := sums.sum()) <= 0:
        return False
    excess = running(sums - 1.2 * whole * sizes / sizes.sum())
    end = int((excess - np.minimum.accumulate(excess)).argmax())
    start = int(excess[: end + 1].argmin())
    # A chunk at either edge may be partly of the block.
    inner, outer = sums[start + 1 : max(end - 1, 0)].sum(), sums[max(start - 1, 0) : end + 1].sum()
    is_half = inner <= 0.56 * whole and outer >= 0.49 * whole
    is_lone = sums[start:end].sum() > 0.6 * whole
    return bool(is_half and not is_lone and sizes[start:end].sum() <= 0.4 * sizes.sum())
