"""Typing cells as their columns say: the one step between any reader and a `Table`."""

from typing import NamedTuple

import polars as pl

from rarebird.core.errors import InputError
from rarebird.tables import dates, numbers
from rarebird.tables.categories import respell
from rarebird.tables.cells import Cells
from rarebird.tables.frames import frame_of
from rarebird.tables.limits import CELL_BYTES
from rarebird.tables.notes import EXAMPLES_SHOWN, StrayNote
from rarebird.tables.schema import Column, Reading, Role
from rarebird.tables.table import Table
from rarebird.tables.text import MISSING, as_text, in_nfc, quoted, spells_missing


class _Typed(NamedTuple):
    shown: pl.Series
    values: pl.Series
    strays: pl.Series | None = None


def type_cells(cells: Cells, reading: Reading) -> Table:
    """Type a run of rows. No cell's value depends on which other rows come with it."""
    shown, values = [], []
    notes = list(cells.notes)
    raw = {series.name: series.alias("") for series in cells.frame.get_columns()}
    for name, column in reading.columns.items():
        place = f"{reading.name}, column {quoted(name)}"
        _check_length(raw[name], place, cells)
        typed = _convert(raw[name], column)
        shown.append(typed.shown)
        values.append(typed.values)
        if typed.strays is not None and not column.ignored:
            first = typed.strays.head(EXAMPLES_SHOWN)
            examples = [f"{quoted(raw[name][at])} in {cells.where(at)}" for at in first]
            notes.append(StrayNote(place, column.role, len(typed.strays), examples))
    return Table(
        reading.name,
        frame_of(reading.columns, shown),
        frame_of((column.name for column in reading.columns.values()), values),
        reading.schema,
        notes,
    )


def _check_length(raw: pl.Series, place: str, cells: Cells) -> None:
    if raw.dtype == pl.String and raw.estimated_size() > CELL_BYTES:
        too_long = (raw.str.len_bytes() > CELL_BYTES).arg_true()
        if len(too_long):
            raise InputError(
                f"{place}, {cells.where(too_long[0])}: a cell is longer than the limit of "
                f"{CELL_BYTES:,} bytes. Shorten it, or look for a quote that is not closed."
            )


def _convert(raw: pl.Series, column: Column) -> _Typed:
    if column.role == Role.NUMBER:
        return _numbers(raw, column)
    if column.role == Role.DATE:
        return _Typed(raw, raw) if dates.is_moment(raw.dtype) else _dates(as_text(raw), column)
    if column.role == Role.CATEGORY:
        return _categories(raw, column)
    if raw.dtype != pl.String:
        return _Typed(raw, raw)
    shown = _shown(raw, column)
    text = shown.cast(pl.String).str.strip_chars()
    return _Typed(shown, text.set(text.is_in(list(MISSING - set(column.categories))), None))


def _shown(raw: pl.Series, column: Column) -> pl.Series:
    """Return text in NFC, or as whole numbers where those print as the very same text."""
    if raw.dtype != pl.String:
        return raw
    if column.kind == "whole":
        whole = raw.cast(pl.Int64, strict=False)
        if whole.cast(pl.String).equals(raw):
            return whole
    return in_nfc(raw)


def _categories(raw: pl.Series, column: Column) -> _Typed:
    if isinstance(raw.dtype, pl.Enum):
        declared = raw.dtype.categories.to_list()
        if column.ignored or set(column.categories).issuperset(declared):
            return _Typed(raw, raw)
    if raw.dtype == pl.Boolean and {"true", "false"}.issuperset(column.categories):
        return _Typed(raw, raw)
    text = as_text(raw)
    values = respell(text, column.categories)
    # Known categories are in NFC already.
    return _Typed(raw if values is text and not column.kind else _shown(raw, column), values)


def _numbers(raw: pl.Series, column: Column) -> _Typed:
    if raw.dtype.is_integer():
        return _Typed(raw, raw)
    if raw.dtype == pl.Duration:
        return _Typed(raw, raw.dt.total_seconds(fractional=True))
    if raw.dtype.is_float():
        blanked = numbers.without_nan(raw)
        return _Typed(blanked, blanked.cast(pl.Float64))
    if raw.dtype.is_numeric() or raw.dtype == pl.Boolean:
        return _Typed(raw, raw.cast(pl.Float64))
    text = as_text(raw)
    if column.kind == "whole":
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return _Typed(text if column.as_typed or _is_padded(text) else whole, whole)
    decimal = column.decimal or numbers.decimal_mark(numbers.bare(text, column.unit)) or "."
    values = numbers.parse_numbers(text, decimal, column.unit)
    as_typed = column.as_typed or (column.kind == "whole" and _is_padded(text))
    if numbers.largest(values) >= numbers.EXACT_FLOAT:
        as_typed = as_typed or text.str.contains(numbers.LONG).any()
    if column.kind == "whole" and (exact := numbers.as_whole(values)) is not None:
        values = whole.fill_null(exact)
    return _with_strays(text, values, as_typed)


def _is_padded(text: pl.Series) -> bool:
    return text.str.contains(numbers.PADDED).any()


def _dates(text: pl.Series, column: Column) -> _Typed:
    if column.kind == "time":
        return _with_strays(text, dates.parse_times(text), column.as_typed)
    moments = dates.parse_dates(text, column.date_order)
    if column.kind == "date" and not dates.has_clock(moments):
        moments = moments.cast(pl.Date)
    return _with_strays(text, moments, column.as_typed)


def _with_strays(text: pl.Series, values: pl.Series, as_typed: bool) -> _Typed:
    if values.null_count() > text.null_count():
        unread = (values.is_null() & text.is_not_null()).arg_true()
        strays = unread.filter(~spells_missing(text.gather(unread)))
        if len(strays):
            return _Typed(text, values, strays)
    return _Typed(text if as_typed else values, values)
