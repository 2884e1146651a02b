"""Converting cells to their columns' types: the one step between any reader and a `Table`."""

from typing import NamedTuple

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.threads import map_columns
from rarebird.tables import dates, numbers
from rarebird.tables.categories import canonicalised
from rarebird.tables.durations import parse_durations
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.frames import frame_of
from rarebird.tables.limits import CELL_BYTES
from rarebird.tables.missing import without_codes
from rarebird.tables.notes import EXAMPLES_SHOWN, StrayNote
from rarebird.tables.schema import Column, ParseSpec, Role
from rarebird.tables.table import Table
from rarebird.tables.text import MISSING, as_text, in_nfc, quoted, spells_missing


class _TypedColumn(NamedTuple):
    output: pl.Series
    values: pl.Series
    strays: pl.Series | None = None


def convert_batch(batch: RawBatch, spec: ParseSpec) -> Table:
    """Convert a batch of rows. No cell's value depends on which other rows come with it."""
    output, values = [], []
    notes = list(batch.notes)
    raw = {series.name: series.alias("") for series in batch.frame.get_columns()}
    for name in spec.columns:
        _check_length(raw[name], column_place(spec.name, name), batch)
    converted = map_columns(
        lambda name: convert_cells(raw[name], spec.columns[name]), spec.columns, batch.n_rows
    )
    for (name, column), typed in zip(spec.columns.items(), converted, strict=True):
        output.append(typed.output)
        values.append(typed.values)
        if typed.strays is not None and not column.ignored:
            first = typed.strays.head(EXAMPLES_SHOWN)
            examples = [f"{quoted(raw[name][at])} in {batch.where(at)}" for at in first]
            place = column_place(spec.name, name)
            notes.append(StrayNote(place, column.role, len(typed.strays), examples))
    return Table(
        spec.name,
        frame_of(spec.columns, output),
        frame_of((column.name for column in spec.columns.values()), values),
        spec.schema,
        notes,
    )


def column_place(source: str, name: str) -> str:
    return f"{source}, column {quoted(name)}"


def convert_cells(raw: pl.Series, column: Column) -> _TypedColumn:
    """Convert one nameless column."""
    return (_convert_coded if column.missing else _convert)(raw, column)


def _check_length(raw: pl.Series, place: str, batch: RawBatch) -> None:
    if raw.dtype == pl.String and raw.estimated_size() > CELL_BYTES:
        too_long = (raw.str.len_bytes() > CELL_BYTES).arg_true()
        if len(too_long):
            raise InputError(
                f"{place}, {batch.where(too_long[0])}: a cell is longer than the limit of "
                f"{CELL_BYTES:,} bytes. Shorten it, or look for a quote that is not closed."
            )


def _convert_coded(raw: pl.Series, column: Column) -> _TypedColumn:
    """Blank a column's codes for a missing value, but only for models: the output keeps them."""
    typed = _convert(raw, column)
    if column.role != Role.NUMBER or typed.strays is not None:
        blanked = without_codes(raw, column.missing)
        if blanked is not raw:
            is_whole = typed.strays is None and column.role != Role.DATE
            output = typed.output if is_whole else raw
            typed = _convert(blanked, column)._replace(output=output)
    if column.role == Role.NUMBER:
        return typed._replace(values=without_codes(typed.values, column.missing))
    return typed


def _convert(raw: pl.Series, column: Column) -> _TypedColumn:
    if column.duration and not raw.dtype.is_numeric():
        seconds = parse_durations(raw, column.duration)
        return (
            _with_strays(raw, seconds, True)
            if raw.dtype == pl.String
            else _TypedColumn(raw, seconds)
        )
    if column.role == Role.NUMBER:
        return _numbers(raw, column)
    if column.role == Role.DATE and not dates.is_temporal(raw.dtype):
        return _dates(as_text(raw), column)
    if column.is_spelled:
        return _categories(raw, column)
    if column.role == Role.CODE:
        text = as_text(raw).str.strip_chars().str.strip_suffix(".0")
        return _TypedColumn(_for_output(raw, column), text.set(text.is_in(list(MISSING)), None))
    if raw.dtype != pl.String:
        return _TypedColumn(raw, raw)
    output = _for_output(raw, column)
    text = output.cast(pl.String).str.strip_chars()
    return _TypedColumn(output, text.set(text.is_in(list(MISSING - set(column.categories))), None))


def _for_output(raw: pl.Series, column: Column) -> pl.Series:
    """Return text in NFC, or as whole numbers where those print as the very same text."""
    if raw.dtype != pl.String:
        return raw
    if column.kind == "whole":
        whole = raw.cast(pl.Int64, strict=False)
        if whole.cast(pl.String).equals(raw):
            return whole
    return in_nfc(raw)


def _categories(raw: pl.Series, column: Column) -> _TypedColumn:
    if isinstance(raw.dtype, pl.Enum):
        declared = raw.dtype.categories.to_list()
        if column.ignored or set(column.categories).issuperset(declared):
            return _TypedColumn(raw, raw)
    if raw.dtype == pl.Boolean and {"true", "false"}.issuperset(column.categories):
        return _TypedColumn(raw, raw)
    text = as_text(raw)
    values = canonicalised(text, column.categories)
    # Known categories are in NFC already.
    output = raw if values is text and not column.kind else _for_output(raw, column)
    return _TypedColumn(output, values)


def _numbers(raw: pl.Series, column: Column) -> _TypedColumn:
    if raw.dtype.is_integer():
        return _TypedColumn(raw, raw)
    if raw.dtype == pl.Duration:
        return _TypedColumn(raw, raw.dt.total_seconds(fractional=True))
    if raw.dtype.is_float():
        blanked = numbers.without_nan(raw)
        return _TypedColumn(blanked, blanked.cast(pl.Float64))
    if raw.dtype.is_numeric() or raw.dtype == pl.Boolean:
        return _TypedColumn(raw, raw.cast(pl.Float64))
    text = as_text(raw)
    as_typed = column.as_typed or (column.kind == "whole" and numbers.share_padded(text) > 0)
    if column.kind == "whole":
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return _TypedColumn(text if as_typed else whole, whole)
    affixes = (column.unit, column.minus)
    decimal = column.decimal or numbers.decimal_mark(numbers.strip_affixes(text, *affixes)) or "."
    values = numbers.parse_numbers(text, decimal, *affixes)
    if numbers.largest(values) >= numbers.EXACT_FLOAT:
        as_typed = as_typed or text.str.contains(numbers.LONG).any()
    if column.kind == "whole":
        exact = values.cast(pl.Int64, strict=False)
        if exact.cast(pl.Float64).equals(values):
            values = whole.fill_null(exact)
    return _with_strays(text, values, as_typed)


def _dates(text: pl.Series, column: Column) -> _TypedColumn:
    if column.kind == "time":
        return _with_strays(text, dates.parse_times(text), column.as_typed)
    timestamps = dates.parse_dates(
        dates.in_common_era(text) if column.buddhist else text, column.date_order
    )
    if column.kind == "date" and not dates.has_time(timestamps):
        timestamps = timestamps.cast(pl.Date)
    return _with_strays(text, timestamps, column.as_typed)


def _with_strays(text: pl.Series, values: pl.Series, as_typed: bool) -> _TypedColumn:
    if values.null_count() > text.null_count():
        unread = (values.is_null() & text.is_not_null()).arg_true()
        strays = unread.filter(~spells_missing(text.gather(unread)))
        if len(strays):
            return _TypedColumn(text, values, strays)
    return _TypedColumn(text if as_typed else values, values)
