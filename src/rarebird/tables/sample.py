"""Rows drawn from all over a table, so that what is inferred does not depend on their order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import strided_sample

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 1_000, 3_000_000
_FEW_CELLS, _SOME_CELLS = 50, 5_000
# A longer table is sampled in evenly spaced windows, so that a streamed run reads only those.
_WINDOWS, _WINDOW_ROWS = 8, 125_000


def sample_positions(n_rows: int, width: int) -> Ints:
    """Return rising positions: all of them, or each with the same small chance."""
    size = max(min(_MOST_ROWS, _MOST_CELLS // width), _FEWEST_ROWS)
    if n_rows <= size:
        return np.arange(n_rows)
    covered = min(n_rows, _WINDOWS * _WINDOW_ROWS)
    steps = np.random.default_rng(0).geometric(size / covered, size + size // 10)
    positions = np.cumsum(steps) - 1
    positions = positions[positions < covered]
    skipped = (n_rows - covered) // (_WINDOWS - 1)
    return positions + positions // _WINDOW_ROWS * skipped


@dataclass(frozen=True)
class SampledColumn:
    """A column's nameless `values` in a sample that holds this `share` of the table's rows."""

    values: pl.Series
    share: float

    @cached_property
    def filled(self) -> pl.Series:
        return self.values.drop_nulls()

    @cached_property
    def counts(self) -> Ints:
        """How often each different value occurs."""
        return self.filled.unique_counts().to_numpy().astype(np.int64)

    @cached_property
    def coded(self) -> Floats:
        """Numbers that are equal where the values are, and in their order if those have one."""
        cells = self.values
        numbers = (
            cells.to_physical() if self.is_ordered else cells.hash().set(cells.is_null(), None)
        )
        return numbers.cast(pl.Float64).to_numpy()

    @property
    def is_ordered(self) -> bool:
        return self.values.dtype.is_numeric() or self.values.dtype.is_temporal()

    @cached_property
    def n_distinct(self) -> float:
        return estimate_distinct(self.counts, self.share)

    @property
    def distinct_share(self) -> float:
        """Different values per filled cell of the whole column."""
        return self.n_distinct * self.share / max(len(self.filled), 1)


def estimate_distinct(counts: Ints, share: float) -> float:
    """Estimate a column's number of different values from their `counts` in a `share` of its rows.

    This is the Chao1 estimator for sampling without replacement (Chao and Lin, 2012).
    """
    once, twice = (int(np.count_nonzero(counts == times)) for times in (1, 2))
    if share >= 1 or not once:
        return len(counts)
    return len(counts) + once**2 / (2 * twice + once * share / (1 - share))


class TableSample:
    """The same rows as `typed`, and as read into `values`. A column is drawn when asked for.

    `positions` picks the sample from the frames, unless they hold it alone.
    """

    def __init__(
        self, typed: pl.DataFrame, values: pl.DataFrame, n_rows: int, positions: Ints | None = None
    ) -> None:
        self._typed = {cells.name: cells for cells in typed.get_columns()}
        self._values = dict(zip(self._typed, values.get_columns(), strict=True))
        self._positions = np.arange(typed.height) if positions is None else positions
        self._drawn: dict[str, SampledColumn] = {}
        self._few: dict[str, Floats] = {}
        self.height = len(self._positions)
        self.n_rows, self.share = n_rows, self.height / n_rows

    def __getitem__(self, name: str) -> SampledColumn:
        if name not in self._drawn:
            self._drawn[name] = SampledColumn(self._draw(self._values[name]), self.share)
        return self._drawn[name]

    def without(self, name: str) -> Iterator[SampledColumn]:
        return (self[other] for other in self._typed if other != name)

    def typed(self, name: str) -> pl.Series:
        return self._draw(self._typed[name])

    def some(self, name: str, size: int = _SOME_CELLS) -> pl.Series:
        """Return some of a column's sampled values, which is quicker than drawing them all."""
        if name in self._drawn:
            return strided_sample(self._drawn[name].values, size)
        cells = self._values[name].alias("")
        return cells.gather(strided_sample(self._positions, size))

    def few(self, name: str) -> Floats:
        """Return a few of a column's finite numbers, by which to rule it out."""
        if name not in self._few:
            numbers = self.some(name, _FEW_CELLS).to_numpy().astype(np.float64)
            self._few[name] = numbers[np.isfinite(numbers)]
        return self._few[name]

    def is_text(self, name: str) -> bool:
        return self._typed[name].dtype == pl.String

    def replace(self, name: str, values: pl.Series) -> None:
        self._drawn[name] = SampledColumn(values, self.share)
        self._few.pop(name, None)

    def combined(self, names: Sequence[str]) -> SampledColumn:
        """Return a column that is equal in two rows where all of these are."""
        frame = pl.DataFrame({str(at): self[name].values for at, name in enumerate(names)})
        return SampledColumn(frame.hash_rows().alias(""), self.share)

    def _draw(self, cells: pl.Series) -> pl.Series:
        cells = cells.alias("")
        return cells if len(cells) == self.height else cells.gather(self._positions)
