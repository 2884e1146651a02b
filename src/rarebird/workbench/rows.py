"""A result's rows, a page at a time, sorted and filtered fast enough for millions."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.threads import map_threads
from rarebird.tables import schema
from rarebird.tables.convert import convert_cells
from rarebird.tables.filter import Condition
from rarebird.tables.schema import Role
from rarebird.tables.text import quoted

PAGE_ROWS = 25

_COMPARISON = re.compile(r"(!=|>=|<=|[=<>])=?\s*([^=\s].*)")
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


@dataclass(frozen=True)
class RowPage:
    """`positions` count from 0 in the result. Of the `total` that match, `start` come first."""

    positions: Ints
    start: int
    total: int
    size: int

    @classmethod
    def of(cls, kept: Ints, number: int, size: int = PAGE_ROWS) -> Self:
        """Return the nearest page to `number`, from 1."""
        start = (max(min(number, -(-len(kept) // size)), 1) - 1) * size
        return cls(kept[start : start + size], start, len(kept), size)

    @property
    def number(self) -> int:
        return self.start // self.size + 1

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)


@dataclass(frozen=True)
class _NumberColumn:
    cells: pl.Series
    reading: schema.Column

    def keys(self) -> Floats:
        return self.cells.alias("").cast(pl.Float64).to_numpy()

    def containing(self, text: str) -> Bools | None:
        with suppress(InputError):
            return self.compared("=", text)
        return None

    def compared(self, sign: str, text: str) -> Bools:
        return _compared(self.reading, self.cells.alias(""), sign, text)


@dataclass(frozen=True)
class _TextColumn:
    """Text, dates and booleans. Each cell's code is a position among `words`, in lower case.

    Sorting a million strings takes a second, so the cells' `ranks` are found once. The words stay
    in the file's order, which is their order in memory: sorted, they search five times slower.
    """

    cells: pl.Series
    reading: schema.Column
    distinct: pl.Series
    codes: pl.Series
    words: pl.Series
    numbers: pl.Series
    ranks: pl.Series

    @classmethod
    def of(cls, cells: pl.Series, reading: schema.Column) -> "_TextColumn":
        frame = cells.to_frame("cell")
        distinct = coded = frame.with_row_index("code")
        if frame.select(pl.col("cell").to_physical().approx_n_unique()).item() < len(cells) / 4:
            distinct = frame.unique(maintain_order=True).with_row_index("code")
            coded = frame.join(distinct, "cell", "left", maintain_order="left")
        words = distinct["cell"].cast(pl.String).str.to_lowercase().rechunk()
        # Numbers sort as numbers in a column that a stray such as "<5" has kept as text.
        numbers = words.cast(pl.Float64, strict=False).fill_nan(None)
        ranks = numbers.rank("dense").fill_null(words.rank("dense") + len(words))
        codes = coded["code"].rechunk()
        return cls(cells, reading, distinct["cell"], codes, words, numbers, ranks.gather(codes))

    def keys(self) -> Floats:
        return self.ranks.cast(pl.Float64).to_numpy()

    def containing(self, text: str) -> Bools | None:
        found = self.words.str.contains(text.lower(), literal=True).fill_null(False).to_numpy()
        # 1,000 and 01/06/2026 are shown in another form than the file's, in which people type.
        if self.reading.role in (Role.NUMBER, Role.DATE):
            with suppress(InputError):
                found = found | _compared(self.reading, self._values, "=", text)
        return found[self.codes.to_numpy()] if found.any() else None

    def compared(self, sign: str, text: str) -> Bools:
        if (
            self.reading.role is Role.DATE
            and sign in (">=", "<")
            and _YEAR_OR_MONTH.fullmatch(text)
        ):
            text = f"{text}-01-01"[:10]
        if self.reading.role in (Role.NUMBER, Role.DATE):
            found = _compared(self.reading, self._values, sign, text)
        elif sign in ("=", "!="):
            found = self.words.eq_missing(text.lower()).to_numpy() == (sign == "=")
        elif self.numbers.count():
            found = _compared(replace(self.reading, role=Role.NUMBER), self.numbers, sign, text)
        else:
            raise InputError(
                f"{quoted(self.cells.name)} holds neither numbers nor dates. "
                "Compare it with = or !=."
            )
        return found.take(self.codes.to_numpy())

    @cached_property
    def _values(self) -> pl.Series:
        return convert_cells(self.distinct.alias(""), self.reading).values


Column = _NumberColumn | _TextColumn


def prepared(
    columns: list[pl.Series], readings: Mapping[str, schema.Column] | None = None
) -> list[Column]:
    """Make columns ready to sort and to search. `readings` say how the file's own were read."""

    def column(cells: pl.Series) -> Column:
        reading = (readings or {}).get(cells.name, schema.Column(cells.name, Role.TEXT))
        # A code such as -999 is on show, so it can be looked for.
        reading = replace(reading, missing=())
        if cells.dtype.is_numeric():
            return _NumberColumn(cells, replace(reading, role=Role.NUMBER))
        if cells.dtype in (pl.Date, pl.Datetime):
            reading = replace(reading, role=Role.DATE)
        return _TextColumn.of(cells, reading)

    return map_threads(column, columns)


def _compared(reading: schema.Column, values: pl.Series, sign: str, text: str) -> Bools:
    """Compare numbers or dates with `text`, which is read as a cell of their column would be."""
    condition = Condition(reading.name, sign, text)
    try:
        # Only an ordering refuses text that it can't read; = would go on to compare spellings.
        replace(condition, sign=">").holds(reading, values.clear(), values.clear())
    except InputError:
        advice = " Write it as 2026-06-30." * (reading.role is Role.DATE)
        raise InputError(f"{quoted(text)} can't be read as a {reading.role}.{advice}") from None
    return condition.holds(reading, values, values)


@dataclass(frozen=True)
class RowIndex:
    """The columns that a job `added`, and then the input's `own`.

    `order` lists the positions as they are shown unsorted, and breaks ties when they are sorted.
    """

    added: list[Column]
    own: list[Column]
    order: Ints

    @property
    def columns(self) -> list[Column]:
        return self.added + self.own

    def matching(self, search: str, column: int | None, among: Bools | None = None) -> Ints:
        """Return the rows `among` those marked that have `search` in a column, or any of `own`.

        A comparison that its column can't make raises `InputError`.
        """
        if search.strip():
            found = self._found(search.strip(), column)
            among = found if among is None else among & found
        return self.order if among is None else self.order[among[self.order]]

    def page(self, kept: Ints, number: int, sort: int | None, *, descending: bool) -> RowPage:
        """Return the nearest page to `number`, from 1, of the rows `kept` sorted by a column."""
        page = RowPage.of(kept, number)
        if sort is None or not len(kept):
            return page
        keys, stop = self.columns[sort].keys()[kept], page.start + len(page.positions)
        picked = _sorted_slice(-keys if descending else keys, page.start, stop)
        return replace(page, positions=kept[picked])

    def _found(self, search: str, column: int | None) -> Bools:
        asked = _COMPARISON.fullmatch(search)
        if asked and column is not None:
            return self.columns[column].compared(asked[1], asked[2])
        searched = self.own if column is None else [self.columns[column]]
        matching = np.zeros(len(self.order), np.bool_)
        for found in map_threads(lambda each: each.containing(search), searched):
            if found is not None:
                matching |= found
        if asked and not matching.any():
            raise InputError('To compare, choose a column under "In column".')
        return matching


def _sorted_slice(keys: Floats, start: int, stop: int) -> Ints:
    """Return `argsort(keys)[start:stop]`, stable and with blanks last, without sorting the rest."""
    keys = np.nan_to_num(keys, nan=np.inf)
    low, high = np.sort(keys)[[start, stop - 1]]
    runs = [keys == low, (keys > low) & (keys < high), (keys == high) & (high > low)]
    first, between, last = map(np.flatnonzero, runs)
    ordered = np.concatenate([first, between[np.argsort(keys[between], kind="stable")], last])
    skipped = np.count_nonzero(keys < low)
    return ordered[start - skipped : stop - skipped]
