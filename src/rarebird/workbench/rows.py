"""A result's rows, a page at a time, sorted and filtered fast enough for millions."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.threads import map_threads

PAGE_ROWS = 25

_OPERATORS = {">=": "ge", "<=": "le", ">": "gt", "<": "lt", "=": "eq"}
_COMPARISON = re.compile(rf"({'|'.join(_OPERATORS)})\s*(.+)")


@dataclass(frozen=True)
class RowPage:
    """`positions` count from 0 in the result. Of the `total` that match, `start` come first."""

    positions: Ints
    start: int
    total: int

    @property
    def number(self) -> int:
        return self.start // PAGE_ROWS + 1

    @property
    def last(self) -> int:
        return _last_page(self.total)


@dataclass(frozen=True)
class _NumberColumn:
    cells: pl.Series

    def keys(self) -> Floats:
        return self.cells.alias("").cast(pl.Float64).to_numpy()

    def matching(self, comparison: str | None, text: str) -> Bools | None:
        number = _as_number(text)
        if number is None:
            return None
        return _true(getattr(operator, comparison or "eq")(self.cells.alias(""), number))


@dataclass(frozen=True)
class _TextColumn:
    """Text, dates and booleans. Each cell's code is a position among `words`, in lower case.

    Sorting a million strings takes a second, so the cells' `ranks` are found once. The words stay
    in the file's order, which is their order in memory: sorted, they search five times slower.
    """

    cells: pl.Series
    codes: pl.Series
    words: pl.Series
    numbers: pl.Series
    ranks: pl.Series

    @classmethod
    def of(cls, cells: pl.Series) -> "_TextColumn":
        frame = cells.to_frame("cell")
        distinct = coded = frame.with_row_index("code")
        if frame.select(pl.col("cell").to_physical().approx_n_unique()).item() < len(cells) / 4:
            distinct = frame.unique(maintain_order=True).with_row_index("code")
            coded = frame.join(distinct, "cell", "left", maintain_order="left")
        words = distinct["cell"].cast(pl.String).str.to_lowercase().rechunk()
        # Numbers sort as numbers in a column that a stray such as "<5" has kept as text.
        numbers = words.cast(pl.Float64, strict=False).fill_nan(None)
        ranks = numbers.rank("dense").fill_null(words.rank("dense") + len(words))
        return cls(cells, coded["code"].rechunk(), words, numbers, ranks.gather(coded["code"]))

    def keys(self) -> Floats:
        return self.ranks.cast(pl.Float64).to_numpy()

    def matching(self, comparison: str | None, text: str) -> Bools | None:
        if comparison is None:
            found = self.words.str.contains(text, literal=True)
        elif comparison != "eq" and self.numbers.count() and _as_number(text) is not None:
            found = getattr(operator, comparison)(self.numbers, float(text))
        else:
            found = getattr(operator, comparison)(self.words, text)
        return _true(found.gather(self.codes)) if found.any() else None


Column = _NumberColumn | _TextColumn


def prepared(columns: list[pl.Series]) -> list[Column]:
    """Make columns ready to sort and to search."""
    return map_threads(
        lambda cells: _NumberColumn(cells) if cells.dtype.is_numeric() else _TextColumn.of(cells),
        columns,
    )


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
        """Return the rows `among` those marked that have `search` in a column, or any of `own`."""
        if search.strip():
            found = self._found(search.strip().lower(), column)
            among = found if among is None else among & found
        return self.order if among is None else self.order[among[self.order]]

    def page(self, kept: Ints, number: int, sort: int | None, *, descending: bool) -> RowPage:
        """Return the nearest page to `number`, from 1, of the rows `kept` sorted by a column."""
        start = (min(max(number, 1), _last_page(len(kept))) - 1) * PAGE_ROWS
        stop = min(start + PAGE_ROWS, len(kept))
        if sort is None or not len(kept):
            return RowPage(kept[start:stop], start, len(kept))
        keys = self.columns[sort].keys()[kept]
        picked = _sorted_slice(-keys if descending else keys, start, stop)
        return RowPage(kept[picked], start, len(kept))

    def _found(self, search: str, column: int | None) -> Bools:
        asked = None if column is None else _COMPARISON.fullmatch(search)
        comparison, text = (_OPERATORS[asked[1]], asked[2]) if asked else (None, search)
        searched = self.own if column is None else [self.columns[column]]
        matching = np.zeros(len(self.order), np.bool_)
        for found in map_threads(lambda each: each.matching(comparison, text), searched):
            if found is not None:
                matching |= found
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


def _last_page(total: int) -> int:
    return max(-(-total // PAGE_ROWS), 1)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _true(found: pl.Series) -> Bools:
    return found.fill_null(False).to_numpy()
