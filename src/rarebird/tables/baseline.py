"""What a table's columns looked like, in a few numbers each, to measure drift from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.sampling import lowest_hashed
from rarebird.tables.text import as_text, without_nulls

SAMPLE_ROWS = 20_000
# The middles of a hundred equal shares of the rows, so that neither extreme is kept.
LEVELS = (np.arange(100) + 0.5) / 100
_MOST_CATEGORIES = 1_000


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
        filled = without_nulls(cells.alias("value"))
        if filled.dtype.is_numeric():
            numbers = filled.cast(pl.Float64).to_numpy()
            numbers = np.sort(numbers[np.isfinite(numbers)])
            at = (LEVELS * len(numbers)).astype(np.int64)
            return cls(len(cells), len(numbers), numbers[at] if len(numbers) else numbers, {})
        if filled.is_empty() or filled.dtype.is_temporal():
            return cls(len(cells), len(filled), np.empty(0), {})
        counts = as_text(filled).alias("value").value_counts()
        counts = counts.sort("count", "value", descending=[True, False]).head(_MOST_CATEGORIES)
        shares = {value: count / len(filled) for value, count in counts.iter_rows()}
        recurring = counts["count"].filter(counts["count"] > 1).sum()
        return cls(len(cells), len(filled), np.empty(0), shares, 1 - int(recurring) / len(filled))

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
        sample = features[lowest_hashed(np.arange(features.height), SAMPLE_ROWS, 0)]
        columns = {cells.name: ColumnBaseline.of(cells) for cells in sample}
        return cls(columns, sample.height, 1 - row_hashes(sample).n_unique() / sample.height)


def row_hashes(features: pl.DataFrame) -> pl.Series:
    """Hash each row alike in every chunk, though one may hold as floats what another has whole."""
    columns = {
        str(position): cells.cast(pl.Float64) if cells.dtype.is_numeric() else cells
        for position, cells in enumerate(features)
    }
    return pl.DataFrame(columns).hash_rows()
