"""What a table's columns looked like, in a few numbers each, to measure drift from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.sampling import lowest_hashed
from rarebird.tables.frames import take_rows
from rarebird.tables.text import as_text, without_nulls

SAMPLE_ROWS = 20_000
# The middles of a hundred equal shares of the rows, so that neither extreme is kept.
LEVELS = (np.arange(100) + 0.5) / 100
_MOST_CATEGORIES = 1_000
_BLOCK_COLUMNS = 32


@dataclass(frozen=True)
class ColumnBaseline:
    """Numbers have `quantiles` at `LEVELS`, categories have `shares`, and dates have neither.

    `novelty` is the Good-Turing estimate of the share of new rows whose category is not listed.
    """

    n_rows: int
    n_filled: int
    quantiles: Floats
    shares: dict[str, float]
    novelty: float = 0.0

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        if cells.dtype.is_numeric():
            return cls.of_numbers(cells.to_frame())[0]
        filled = without_nulls(cells.alias("value"))
        if filled.is_empty() or filled.dtype.is_temporal():
            return cls(len(cells), len(filled), np.empty(0), {})
        counts = as_text(filled).alias("value").value_counts()
        counts = counts.sort("count", "value", descending=[True, False]).head(_MOST_CATEGORIES)
        shares = {value: count / len(filled) for value, count in counts.iter_rows()}
        recurring = counts["count"].filter(counts["count"] > 1).sum()
        return cls(len(cells), len(filled), np.empty(0), shares, 1 - int(recurring) / len(filled))

    @classmethod
    def of_numbers(cls, frame: pl.DataFrame) -> list[Self]:
        """Summarise several columns in one sort, which frees the GIL for long."""
        floats = frame if set(frame.dtypes) == {pl.Float64} else frame.cast(pl.Float64)
        lines = floats.to_numpy(writable=True).T
        is_finite = np.isfinite(lines)
        lines[~is_finite] = np.nan
        lines.sort()
        return [
            cls(frame.height, n, line[(LEVELS * n).astype(np.int64)] if n else np.empty(0), {})
            for line, n in zip(lines, np.count_nonzero(is_finite, axis=1).tolist(), strict=True)
        ]

    @property
    def blank_share(self) -> float:
        return 1 - self.n_filled / max(self.n_rows, 1)

    def check(self) -> None:
        is_sorted = self.quantiles.ndim == 1 and (np.diff(self.quantiles) >= 0).all()
        require(is_sorted and len(self.quantiles) in (0, len(LEVELS)), "a column's quantiles")
        require(0 <= self.n_filled <= self.n_rows, "a column's count")


@dataclass(frozen=True)
class Baseline:
    """`copied` is the share of `n_rows` that repeat an earlier row in all of `columns`."""

    columns: dict[str, ColumnBaseline]
    n_rows: int
    copied: float

    @classmethod
    def of(cls, features: pl.DataFrame) -> Self:
        sample = take_rows(features, lowest_hashed(np.arange(features.height), SAMPLE_ROWS, 0))
        numeric = [cells for cells in sample if cells.dtype.is_numeric()]
        known: dict[str, ColumnBaseline] = {}
        for start in range(0, len(numeric), _BLOCK_COLUMNS):
            block = pl.DataFrame(numeric[start : start + _BLOCK_COLUMNS])
            known.update(zip(block.columns, ColumnBaseline.of_numbers(block), strict=True))
        columns = {c.name: known.get(c.name) or ColumnBaseline.of(c) for c in sample}
        return cls(columns, sample.height, 1 - row_hashes(sample).n_unique() / sample.height)


def row_hashes(features: pl.DataFrame) -> pl.Series:
    """Hash each row alike in every chunk, though one may hold as floats what another has whole."""
    columns = {
        str(at): c.cast(pl.Float64) if c.dtype != pl.Float64 and c.dtype.is_numeric() else c
        for at, c in enumerate(features)
    }
    return pl.DataFrame(columns).hash_rows()
