"""The one reader behind every job and interface."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any, ParamSpec, Protocol, cast

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.options import keywords_of
from rarebird.core.threads import map_columns
from rarebird.tables.categories import canonicalised
from rarebird.tables.convert import column_place, convert_batch
from rarebird.tables.filter import RowFilter
from rarebird.tables.formats import open_reader
from rarebird.tables.formats.base import RawBatch, Reader
from rarebird.tables.formats.selected import SelectedReader
from rarebird.tables.frames import frame_of
from rarebird.tables.inference.account import make_account
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.inference.schema import infer_schema
from rarebird.tables.notes import StrayNote, merged_notes
from rarebird.tables.numbers import LONG, PADDED
from rarebird.tables.options import AS_FOUND, ReadOptions
from rarebird.tables.placeholders import blank_placeholders
from rarebird.tables.sample import TableSample, sample_positions
from rarebird.tables.schema import Column, ParseSpec, Role, Schema
from rarebird.tables.selection import joined_places, select_rows, with_formats_of
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, match_names, spells_missing
from rarebird.tables.widen import stacked

# A path ("-" is standard input), a pandas or Polars frame, or an array.
Source = Any
P = ParamSpec("P")


def load_table(
    source: Source,
    options: ReadOptions = AS_FOUND,
    *,
    schema: Schema | None = None,
    required: Sequence[str] = (),
    strata: bool = True,
) -> Table:
    """Read and type a table.

    Columns that `schema` knows are read in its roles and formats, and take its spelling of their
    names in `values`. A missing one among `required` is named in an `InputError`. A table with no
    rows is refused, unless there is a `schema`. Without `strata`, totals that recur under one
    label, such as every "US" row, are left for the caller to judge.
    """
    reader = open_reader(source, options, schema)
    spec, context = infer_schema(reader, options, schema, required)
    table = stack_tables(_typed_parts(reader, spec), spec)
    conditions = RowFilter(options.where, spec)
    # An array holds measurements and nothing else.
    judged = replace(options, keep_totals=True) if reader.measured else options
    selection = select_rows(table, spec, judged, conditions, strata)
    conditions.check(every_value=schema is None)
    skipped = joined_places([reader.skipped, table.skipped, selection.skipped])
    reader_notes, facts = [*reader.notes(), *selection.notes], reader.facts()
    if not selection.kept.all():
        # Roles, formats and strays are those of the rows that remain.
        reader, options = SelectedReader(reader, selection.kept), with_formats_of(spec, options)
        spec, context = infer_schema(reader, options, schema, required)
        table = stack_tables(_typed_parts(reader, spec), spec)
    table = replace(table, skipped=skipped)
    if table.rows.is_empty() and schema is None:
        raise InputError(f"{reader.name} has no rows of data.")
    if schema is None:
        table, spec = _with_account(table, spec, context, required)
    if schema is None and options.guess_missing is not False:
        table = blank_placeholders(table, reader.measured)
    notes = merged_notes([*reader_notes, *context.notes(), *table.notes])
    return replace(table, notes=notes, format=reader.format, facts=facts)


def typed_batch(batch: RawBatch, spec: ParseSpec) -> Table:
    """Type a batch of rows, which keep their places in the source."""
    label = "row" if batch.lines is None or batch.line_label == "source row" else batch.line_label
    skipped = {} if batch.footnotes is None else {"footnotes": batch.footnotes}
    return replace(
        convert_batch(batch, spec), lines=batch.places, line_label=label, skipped=skipped
    )


def _with_account(
    table: Table, draft: ParseSpec, context: InferenceContext, required: Sequence[str]
) -> tuple[Table, ParseSpec]:
    """Settle roles and structure, and convert again the columns whose role that changed."""
    sample = TableSample(
        table.rows, table.values, len(table.rows), sample_positions(*table.rows.shape)
    )
    spec = make_account(draft, context, sample, required)
    changed = {name: new for name, new in spec.columns.items() if new != draft.columns[name]}
    if not changed:
        return replace(table, schema=spec.schema), spec
    shown = (table.rows.get_column(name) for name in changed)
    cells = (as_text(c) if context.head.get_column(c.name).dtype == pl.String else c for c in shown)
    batch = RawBatch(frame_of(changed, cells), 0, table.lines, table.line_label)
    again = convert_batch(batch, replace(spec, columns=changed))
    stale = {column_place(spec.name, name) for name in changed}
    notes = [n for n in table.notes if not (isinstance(n, StrayNote) and n.place in stale)]
    table = replace(
        table,
        rows=table.rows.with_columns(again.rows.get_columns()),
        values=table.values.with_columns(again.values.get_columns()),
        schema=spec.schema,
        notes=[*notes, *again.notes],
    )
    return table, spec


def _typed_parts(reader: Reader, spec: ParseSpec) -> list[Table]:
    """Type all cells. A column with a late stray is read again, to have all of it as typed."""
    parts = [typed_batch(batch, spec) for batch in reader.batches(spec)]
    dtypes = zip(spec.columns, *(part.rows.dtypes for part in parts), strict=True)
    late = [name for name, *found in dtypes if 0 < found.count(pl.String) < len(found)]
    if not late:
        return parts
    kept = {name: replace(spec.columns[name], as_typed=True, plain=False) for name in late}
    spec = replace(spec, columns=spec.columns | kept)
    parts.clear()
    return [typed_batch(batch, spec) for batch in reader.batches(spec)]


def stack_tables(parts: Sequence[Table], spec: ParseSpec) -> Table:
    """Put the parts of one file below one another, widening types and merging notes."""
    if len(parts) == 1:
        return parts[0]
    values = stacked([part.values for part in parts])

    def respelled(pair: tuple[pl.Series, Column]) -> pl.Series:
        """A category that first appears late in a file may be spelled differently in two parts."""
        cells, column = pair
        return canonicalised(cells.alias(""), column.categories) if column.is_spelled else cells

    pairs = zip(values.get_columns(), spec.columns.values(), strict=True)
    canonical = map_columns(respelled, pairs, values.height)
    return replace(
        parts[0],
        rows=stacked([part.rows for part in parts]),
        values=frame_of(values.columns, canonical),
        notes=merged_notes(note for part in parts for note in part.notes),
        lines=np.concatenate([part.lines for part in parts]),
        skipped=joined_places(part.skipped for part in parts),
    )


class _ReadFunction(Protocol[P]):
    def __call__(self, source: Source, *args: P.args, **options: P.kwargs) -> pl.DataFrame: ...


def _takes_options(kind: Callable[P, ReadOptions]) -> Callable[[object], _ReadFunction[P]]:
    """Show the fields of `kind` as a function's keywords, to type checkers and to `inspect`."""

    def decorate(function: object) -> _ReadFunction[P]:
        source = Parameter("source", Parameter.POSITIONAL_OR_KEYWORD)
        keywords = keywords_of(cast(type[ReadOptions], kind))
        vars(function)["__signature__"] = Signature([source, *keywords])
        return cast(_ReadFunction[P], function)

    return decorate


@_takes_options(ReadOptions)
def read_table(source: Source, **keywords: Any) -> pl.DataFrame:
    """Read a file, frame or array as a typed Polars frame.

    Numbers and dates are typed, each category has one spelling, and whatever stands for a missing
    value is null. So is a stray, such as "<5" among numbers: a warning names it and its row.
    A column stays text if a number would change one of its cells, as it would 007.
    """
    options = ReadOptions.of(keywords)
    table = load_table(source, options)
    for note in table.notes:
        if isinstance(note, StrayNote) or note.kind == "missing-value-code":
            warnings.warn(note, stacklevel=2)
    measured = set(match_names(options.numeric, table.rows.columns).values())
    columns = (
        values if shown.name in measured else _lossless(column, shown.alias(""), values)
        for column, shown, values in zip(
            table.schema.columns, table.rows, table.values, strict=True
        )
    )
    return frame_of(table.values.columns, columns)


def _lossless(column: Column, shown: pl.Series, values: pl.Series) -> pl.Series:
    """Choose a column's values, unless they have lost a cell's zeros or last digits."""
    if column.role == Role.NUMBER and shown.dtype == pl.String and not column.duration:
        lossy = LONG if values.dtype.is_float() else PADDED
        if shown.str.contains(lossy).any():
            return shown.set(spells_missing(shown), None)
    return (
        shown
        if column.role in (Role.IDENTIFIER, Role.CODE) and shown.dtype.is_numeric()
        else values
    )
