"""One column's role and format, whatever type its cells come in."""

import re
from dataclasses import replace

import polars as pl

from rarebird.tables import numbers
from rarebird.tables.dates import is_temporal
from rarebird.tables.inference.codes import infer_numeric_role
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.inference.date_formats import date_column
from rarebird.tables.inference.number_formats import NumericText, are_numbers, number_column
from rarebird.tables.inference.text_roles import category_column, infer_text_role
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import as_text, distinct_values

_DIGIT = re.compile(r"\d")
_FIRST_CELLS = 10_000


def infer_column(name: str, cells: pl.Series, context: InferenceContext) -> Column:
    """Work out a column's role and format from its nameless cells. May raise `AmbiguousCell`."""
    dtype, filled = cells.dtype, cells.drop_nulls()
    if dtype.is_float():
        filled = numbers.without_nan(filled).drop_nulls()
    if filled.is_empty():
        return Column(name, Role.EMPTY)
    if dtype == pl.String:
        return _from_text(name, filled, context)
    if is_temporal(dtype):
        return Column(name, Role.DATE, kind=_temporal_kind(dtype))
    if dtype.is_numeric():
        kind: Kind = "whole" if dtype.is_integer() else ""
        return infer_numeric_role(Column(name, Role.NUMBER, kind=kind), filled, context)
    if dtype == pl.Duration:
        return Column(name, Role.NUMBER)
    if dtype in (pl.Enum, pl.Categorical, pl.Boolean):
        return category_column(name, filled, context)
    return Column(name, Role.TEXT)


def _temporal_kind(dtype: pl.DataType) -> Kind:
    return "date" if dtype == pl.Date else "time" if dtype == pl.Time else "datetime"


def _from_text(name: str, text: pl.Series, context: InferenceContext) -> Column:
    given = NumericText(text)
    if not given.plain:
        distinct = distinct_values(text.head(_FIRST_CELLS))
        if text.n_unique() == len(distinct) and not _DIGIT.search("".join(distinct)):
            return infer_text_role(name, text, context)
    cells = given.without_blanks()
    if cells.text.is_empty():
        return Column(name, Role.EMPTY)
    if not are_numbers(cells):
        return date_column(name, cells.text, context, None) or infer_text_role(name, text, context)
    column, values = number_column(name, cells, context, None)
    column = infer_numeric_role(column, values, context, cells.text)
    return column if given.plain else replace(column, plain=False)


def infer_format(known: Column, raw: pl.Series, context: InferenceContext) -> Column:
    """Work out the format in which this file writes a column whose role is already known."""
    typed = is_temporal(raw.dtype) if known.role == Role.DATE else raw.dtype != pl.String
    if typed or known.role not in (Role.NUMBER, Role.DATE):
        return known
    given = NumericText(as_text(raw).drop_nulls())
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
