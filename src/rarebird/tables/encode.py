"""Frames to the matrices that methods learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.tables.frames import Rows, as_frame


@dataclass(frozen=True)
class Feature:
    """One column of the matrix.

    `column` is the table's column that it comes from, and `part` says which part of a date it is.
    `categories` is None for a number; otherwise a cell holds its category's position there.
    """

    column: str
    categories: tuple[str, ...] | None = None
    part: str = ""

    @property
    def name(self) -> str:
        return f"{self.column} ({self.part})" if self.part else self.column


@dataclass(frozen=True)
class Encoder:
    """Turns tables into float64 matrices with one column per feature.

    Numbers keep their units, infinities included. A blank is NaN. Categories are coded from 0, in
    declared order for a `pl.Enum` and otherwise sorted; one never seen in training gets the code
    `len(categories)`.
    """

    columns: tuple[str, ...]
    features: tuple[Feature, ...]

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        if isinstance(rows, np.ndarray):
            names = tuple(f"x{position}" for position in range(rows.shape[1]))
            return cls(names, tuple(Feature(name) for name in names))
        return cls(tuple(rows.columns), tuple(_feature(column) for column in rows))

    @cached_property
    def n_categories(self) -> Ints:
        """Per feature, the number of known categories, or 0 for a number."""
        return np.array([len(f.categories or ()) for f in self.features], dtype=np.int64)

    def transform(self, rows: Rows, order: Literal["C", "any"] = "C") -> Floats:
        """Encode rows, matching columns by name. The result may be `rows` itself: never change it.

        With order "C" the matrix is C-contiguous and writable, so a kernel compiles only once.
        """
        if isinstance(rows, np.ndarray) and not self.n_categories.any():
            if rows.shape[1] != len(self.columns):
                raise InputError(f"Expected {len(self.columns)} columns, not {rows.shape[1]}.")
            matrix = rows
        else:
            frame = as_frame(rows)
            matrix = pl.DataFrame([_encode(frame[f.column], f) for f in self.features]).to_numpy()
        return np.require(matrix, np.float64, ("C", "W") if order == "C" else ())


def _feature(column: pl.Series) -> Feature:
    if column.dtype.is_numeric():
        return Feature(column.name)
    if isinstance(column.dtype, pl.Enum):
        return Feature(column.name, tuple(column.dtype.categories))
    return Feature(column.name, tuple(column.cast(pl.String).drop_nulls().unique().sort()))


def _encode(column: pl.Series, feature: Feature) -> pl.Series:
    if feature.categories is None:
        return column.cast(pl.Float64)
    codes = column.cast(pl.String).cast(pl.Enum(feature.categories), strict=False).to_physical()
    return codes.cast(pl.Float64).set(
        codes.is_null() & column.is_not_null(), len(feature.categories)
    )
