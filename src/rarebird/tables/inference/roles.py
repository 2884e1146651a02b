"""One column's role and format, whatever type its cells come in."""

import re
from dataclasses import replace

import polars as pl

from rarebird.tables import numbers
from rarebird.tables.dates import is_temporal
from rarebird.tables.inference.codes import are_named_codes
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.inference.date_formats import date_column
from rarebird.tables.inference.number_formats import NumericText, are_numbers, number_column
from rarebird.tables.inference.numeric_dates import numeric_dates
from rarebird.tables.inference.text_roles import category_column, infer_text_role, name_column
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import as_text, distinct_values, without_nulls, words
from rarebird.tables.vocabulary import TEMPORAL_WORDS

_DIGIT = re.compile(r"\d")
_FIRST_CELLS = 10_000
_LONG_NUMBER = 10**14


def infer_column(name: str, cells: pl.Series, context: InferenceContext) -> Column:
    """Work out a column's role and format from its nameless cells. May raise `AmbiguousCell`."""
    dtype, filled = cells.dtype, without_nulls(cells)
    if dtype.is_float():
        filled = without_nulls(numbers.without_nan(filled))
    if filled.is_empty():
        return Column(name, Role.EMPTY)
    if dtype == pl.String:
        return _from_text(name, filled, context)
    if is_temporal(dtype):
        kind: Kind = "date" if dtype == pl.Date else "time" if dtype == pl.Time else "datetime"
        return Column(name, Role.DATE, kind=kind)
    if dtype.is_numeric():
        kind = "whole" if dtype.is_integer() else ""
        return _infer_numeric_role(Column(name, Role.NUMBER, kind=kind), filled, context)
    if dtype == pl.Duration:
        return Column(name, Role.NUMBER)
    if dtype in (pl.Enum, pl.Categorical, pl.Boolean):
        return category_column(name, filled, context)
    return Column(name, Role.TEXT)


def _from_text(name: str, text: pl.Series, context: InferenceContext) -> Column:
    given = NumericText(text)
    if not given.plain:
        distinct = distinct_values(text.head(_FIRST_CELLS))
        if not any(map(_DIGIT.search, distinct)) and text.n_unique() == len(distinct):
            return infer_text_role(name, text, context)
    cells = given.without_blanks()
    if cells.text.is_empty():
        return Column(name, Role.EMPTY)
    if not are_numbers(cells):
        return date_column(name, cells.text, context, None) or infer_text_role(name, text, context)
    column, values = number_column(name, cells, context, None)
    column = _infer_numeric_role(column, values, context, cells.text)
    return column if given.plain else replace(column, plain=False)


def infer_format(known: Column, raw: pl.Series, context: InferenceContext) -> Column:
    """Work out the format in which this file writes a column whose role is already known."""
    typed = is_temporal(raw.dtype) if known.role == Role.DATE else raw.dtype != pl.String
    if typed or known.role not in (Role.NUMBER, Role.DATE):
        return known
    given = NumericText(without_nulls(as_text(raw)))
    cells = given.without_blanks()
    if cells.text.is_empty():
        context.provisional = True
        return known
    if known.role == Role.DATE:
        found = date_column(known.name, cells.text, context, known) or known
        return replace(
            found, ignored=known.ignored, date_order=found.date_order or known.date_order
        )
    found, _ = number_column(known.name, cells, context, known)
    plain = found.plain and given.plain
    return replace(found, ignored=known.ignored, kind=found.kind and known.kind, plain=plain)


def _infer_numeric_role(
    column: Column, values: pl.Series, context: InferenceContext, text: pl.Series | None = None
) -> Column:
    """Keep `column` a number, unless its `values`, read from `text`, are dates, codes or ids."""
    name = words(column.name)
    if values.is_empty():
        return column
    if dated := numeric_dates(column.name, values, context):
        return dated
    if not numbers.are_whole(values):
        return column
    timed = bool(TEMPORAL_WORDS.intersection(name))
    spelled = (not timed and _are_long(values, text)) or _are_padded(column, text)
    if spelled or are_named_codes(column.name, values):
        cells = values if text is None else text
        return name_column(column.name, cells, context, kind="" if spelled else column.kind)
    return column


def _are_long(values: pl.Series, text: pl.Series | None) -> bool:
    """Fifteen digits written out are an id. A float of that size may be a measurement."""
    if numbers.largest(values) < _LONG_NUMBER or (text is None and not values.dtype.is_integer()):
        return False
    digits = as_text(values if text is None else text).str.contains(r"^-?[0-9]{15,}(?:\.0)?$")
    return int(digits.sum()) > len(digits) / 2


def _are_padded(column: Column, text: pl.Series | None) -> bool:
    if text is None or column.plain:
        return False
    share = numbers.share_padded(text)
    return share >= 0.05 or (share > 0 and text.str.len_bytes().n_unique() == 1)
