"""Frames to the matrices that methods learn from."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.errors import InputError
from rarebird.core.words import listed
from rarebird.tables.dates import is_temporal, parse_dates
from rarebird.tables.frames import Rows, array_names, as_frame
from rarebird.tables.numbers import parse_numbers
from rarebird.tables.text import (
    as_text,
    distinct_values,
    fold,
    match_names,
    quoted,
    recode,
    spells_missing,
)
from rarebird.tables.vocabulary import MONTH_NAMES

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DATE_PARTS = {"weekday": WEEKDAYS, "month": MONTH_NAMES, "hour": None}
_BOOLEANS = ("false", "true")


@dataclass(frozen=True)
class Feature:
    """One column of the matrix.

    `column` is the table's column that it comes from, and `part` says which part of a date it is:
    "weekday" and "month" are categories, and "hour" is a whole number from 0 to 23.
    `categories` is None for a number; otherwise a cell holds its category's position there.
    A `blank` feature had neither values nor a type in training, and is always NaN.
    """

    column: str
    categories: tuple[str, ...] | None = None
    part: str = ""
    blank: bool = False

    @property
    def name(self) -> str:
        return f"{self.column} ({self.part})" if self.part else self.column

    def check(self) -> None:
        levels = self.categories
        require(levels is None or 0 < len(levels) == len(set(levels)), "a column's categories")
        require(not self.part or (self.part, levels) in _DATE_PARTS.items(), "a part of a date")

    def encode(self, cells: pl.Series) -> NDArray[Any]:
        """Return this feature's column of the matrix, in any numeric dtype."""
        if self.blank or cells.null_count() == len(cells):
            return np.full(len(cells), np.nan)
        cells = cells.alias("")
        if self.part:
            return self._date_part(cells)
        if self.categories is None:
            return self._numbers(cells).to_numpy()
        if isinstance(cells.dtype, pl.Enum) and cells.dtype == self._enum:
            return cells.to_physical().to_numpy()
        return recode(as_text(cells), self._code, pl.Float64).to_numpy()

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.categories or ())

    @cached_property
    def _codes(self) -> dict[str, int]:
        """Codes by exact spelling, and by folded spelling where that is free."""
        exact = {name: code for code, name in enumerate(self.categories or ())}
        digits = {"0": 0, "1": 1} if self.categories == _BOOLEANS else {}
        return digits | {fold(name): code for name, code in reversed(exact.items())} | exact

    def _code(self, category: str) -> int:
        code = self._codes.get(category)
        return self._codes.get(fold(category), len(self.categories or ())) if code is None else code

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Duration:
            return cells.dt.total_seconds(fractional=True)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        text = as_text(cells)
        return self._complete(parse_numbers(text), text, "numbers")

    def _date_part(self, cells: pl.Series) -> NDArray[Any]:
        if not is_temporal(cells.dtype):
            text = as_text(cells)
            cells = self._complete(parse_dates(text), text, "dates")
        if self.part == "hour":
            timed = cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells
            return timed.dt.hour().to_numpy()
        if cells.dtype == pl.Time:
            raise InputError(f"Column {quoted(self.column)} held dates in training, not times.")
        return ((cells.dt.weekday() if self.part == "weekday" else cells.dt.month()) - 1).to_numpy()

    def _complete(self, parsed: pl.Series, text: pl.Series, kind: str) -> pl.Series:
        unread = text.filter(parsed.is_null() & ~spells_missing(text))
        if len(unread):
            raise InputError(
                f"Column {quoted(self.column)} held {kind} in training, but here it holds "
                f"{quoted(unread[0])}. Correct that cell or leave it blank."
            )
        return parsed


@dataclass(frozen=True)
class Encoder:
    """Turns tables into float64 matrices with one column per feature.

    Numbers keep their units, infinities included. A blank is NaN. Categories are coded from 0, in
    declared order for a `pl.Enum` and otherwise sorted; one never seen in training gets the code
    `len(categories)`. Booleans are the categories "false" and "true". A date gives up to three
    features that recur, and never its place on the time line, where every later row would be new.
    """

    columns: tuple[str, ...]
    features: tuple[Feature, ...]

    @classmethod
    def fit(cls, rows: Rows) -> "Encoder":
        if rows.shape[1] == 0:
            raise InputError("This table has no columns to learn from.")
        if isinstance(rows, np.ndarray):
            return _array_encoder(rows.shape[1])
        features = [feature for column in rows.get_columns() for feature in _features(column)]
        features = features or [Feature(rows.columns[0], MONTH_NAMES, "month")]
        return cls(tuple(rows.columns), tuple(features))

    def check(self) -> None:
        names = set(self.columns)
        require(len(names) == len(self.columns), "the encoder's columns")
        require(self.features and all(f.column in names for f in self.features), "the features")

    @cached_property
    def n_categories(self) -> Ints:
        """Per feature, the number of known categories, or 0 for a number."""
        return np.array([len(f.categories or ()) for f in self.features], dtype=np.int64)

    @cached_property
    def _only_numbers(self) -> bool:
        return self.features == tuple(map(Feature, self.columns))

    def transform(self, rows: Rows, order: Literal["C", "any"] = "C") -> Floats:
        """Encode rows, matching columns by name. The result may be `rows` itself: never change it.

        Where either side is an array, which has no names, columns match by position. With order
        "C" the matrix is C-contiguous and writable, so a kernel compiles only once. With "any",
        a float32 array stays as it is too.
        """
        if isinstance(rows, np.ndarray):
            if rows.shape[1] != len(self.columns):
                raise InputError(f"Expected {len(self.columns)} columns, not {rows.shape[1]}.")
            if self._only_numbers and order == "any" and rows.dtype in (np.float64, np.float32):
                return rows
            matrix = rows if self._only_numbers else self._encode(as_frame(rows).get_columns())
        elif self._is_plain(rows):
            matrix = rows.to_numpy(order="c" if order == "C" else "fortran")
        else:
            matrix = self._encode(self._matched(rows))
        return np.require(matrix, np.float64, ("C", "W") if order == "C" else ())

    def _is_plain(self, frame: pl.DataFrame) -> bool:
        """Tell whether Polars can make the matrix in one call."""
        same_columns = self._only_numbers and tuple(frame.columns) == self.columns
        return same_columns and set(map(type, frame.dtypes)) <= {pl.Float64, pl.Int64}

    def _matched(self, frame: pl.DataFrame) -> list[pl.Series]:
        pairs = match_names(self.columns, frame.columns)
        nameless = array_names(frame.width) in (self.columns, tuple(frame.columns))
        if nameless and not pairs and frame.width == len(self.columns):
            return frame.get_columns()
        missing = [quoted(name) for name in self.columns if name not in pairs]
        if missing:
            noun = "column" if len(missing) == 1 else "columns"
            raise InputError(f"This table lacks the {noun} {listed(missing)}, used in training.")
        return [frame.get_column(pairs[name]) for name in self.columns]

    def _encode(self, columns: list[pl.Series]) -> Floats:
        by_name = dict(zip(self.columns, columns, strict=True))
        matrix = np.empty((len(columns[0]), len(self.features)), order="F")
        for position, feature in enumerate(self.features):
            matrix[:, position] = feature.encode(by_name[feature.column])
        return matrix


@lru_cache(maxsize=8)
def _array_encoder(width: int) -> Encoder:
    names = array_names(width)
    return Encoder(names, tuple(map(Feature, names)))


def _features(cells: pl.Series) -> list[Feature]:
    name, dtype = cells.name, cells.dtype
    if dtype.is_numeric() or dtype == pl.Duration:
        return [Feature(name)]
    if isinstance(dtype, pl.Enum) and len(dtype.categories):
        return [Feature(name, tuple(dtype.categories.to_list()))]
    if cells.null_count() == len(cells):
        return [Feature(name, blank=True)]
    if dtype == pl.Boolean:
        return [Feature(name, _BOOLEANS)]
    if is_temporal(dtype):
        parts = _recurring_parts(cells.alias("").drop_nulls())
        return [Feature(name, _DATE_PARTS[part], part) for part in parts]
    return [Feature(name, tuple(sorted(distinct_values(as_text(cells)))))]


def _recurring_parts(timestamps: pl.Series) -> list[str]:
    """Choose the parts of a date that mean something in this column, and will next month."""
    if timestamps.dtype == pl.Time:
        return ["hour"]
    days = timestamps.dt.date().unique().sort()
    # The weekday on which a month starts or ends says nothing about a monthly figure.
    monthly = (days.dt.day() == 1).all() or (days == days.dt.month_end()).all()
    seasons_repeat = days[-1] - days[0] >= timedelta(700) and days.dt.month().n_unique() == 12
    wanted = {
        "weekday": not monthly,
        "month": seasons_repeat,
        "hour": timestamps.dtype != pl.Date and timestamps.dt.hour().max() != 0,
    }
    return [part for part, is_wanted in wanted.items() if is_wanted]
