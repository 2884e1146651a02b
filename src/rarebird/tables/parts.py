"""Reading a table in parts of bounded size: from a file by any worker, or from a pipe.

Parts go through the same steps as a table read whole, and give the same values. A part's types are
those of the file's first rows, unless one of its cells needs a wider one: see `widen`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedIOBase

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.tables.filter import RowFilter
from rarebird.tables.formats import open_reader
from rarebird.tables.formats.base import RawBatch, Reader, Span
from rarebird.tables.formats.pipe import stream_readers
from rarebird.tables.formats.selected import SelectedReader
from rarebird.tables.inference.account import make_account
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.inference.schema import infer_schema
from rarebird.tables.notes import StrayNote
from rarebird.tables.options import AS_FOUND, ReadOptions
from rarebird.tables.placeholders import scan_columns, scan_for_placeholders
from rarebird.tables.read import Source, stack_tables, typed_batch
from rarebird.tables.sample import TableSample, sample_positions
from rarebird.tables.schema import ParseSpec, Role, Schema
from rarebird.tables.selection import Selection, header_rows, select_rows, with_formats_of
from rarebird.tables.table import Table
from rarebird.tables.totals.find import Cells, find_totals, gives_cause, telling_columns
from rarebird.tables.totals.piped import EarlierRows
from rarebird.tables.totals.signs import PassingNumbers

_FEW_PARTS = 4


@dataclass(frozen=True)
class Part:
    """A run of a file's rows. It pickles, and needs nothing else to be read."""

    span: Span
    spec: ParseSpec

    @property
    def first_row(self) -> int:
        """The position of the part's first row in its file, from 0."""
        return self.span.first_row

    @property
    def n_rows(self) -> int:
        return self.span.n_rows


@dataclass(frozen=True)
class PartPlan:
    """A file's schema and its parts in order, of which there is at least one."""

    name: str
    schema: Schema
    notes: list[Note]
    parts: list[Part]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)


# Takes a draft plan. Returns a function that is shown all of its parts' values in order, or none.
Onlooker = Callable[[PartPlan], Callable[[pl.DataFrame], None]]


def plan_parts(
    source: Source,
    options: ReadOptions = AS_FOUND,
    *,
    schema: Schema | None = None,
    required: Sequence[str] = (),
    alone: bool = True,
    onlooker: Onlooker | None = None,
) -> PartPlan:
    """Divide a table into parts, in bounded memory. Arguments are `load_table`'s.

    Workbooks, ARFF files and frames are in memory anyway, and their parts carry their cells.
    A table that is not read `alone` need not have every value that the conditions name. What an
    `onlooker` saw holds if its last draft's first part is the very first part of the plan.
    """
    reader = open_reader(source, options, schema)
    spec, context = infer_schema(reader, options, schema, required)
    spans = reader.spans(spec)
    numbers = {c.name for c in telling_columns(spec).values() if c.role == Role.NUMBER}
    keeps_totals = spec.schema.layout.keeps_totals(options)
    may_have_totals = bool(numbers) and not (keeps_totals or reader.measured)
    has_totals = may_have_totals and _ends_give_cause(spans, spec)
    select = partial(_select_in_parts, reader, spans, spec, options, alone and schema is None)
    plan_for = partial(_plan, reader, spans, spec, options, schema, required, onlooker)
    selection, passing = select(has_totals), PassingNumbers()
    watched = numbers if may_have_totals and not has_totals else set()
    plan = plan_for(context, selection, watched, passing)
    # The ends showed no totals, but the numbers between them may.
    if passing.show_totals() and (closer := select(True)) and "totals" in closer.skipped:
        _, context = infer_schema(reader, options, schema, required)
        return plan_for(context, closer, set(), passing)
    return plan


def _plan(
    reader: Reader,
    spans: Sequence[Span],
    spec: ParseSpec,
    options: ReadOptions,
    schema: Schema | None,
    required: Sequence[str],
    onlooker: Onlooker | None,
    context: InferenceContext,
    selection: Selection | None,
    watched: set[str],
    passing: PassingNumbers,
) -> PartPlan:
    """Settle how to read the selected rows, and show `passing` the `watched` columns."""
    if selection is not None and not selection.kept.all():
        selected = SelectedReader(reader, selection.kept)
        spec, context = infer_schema(selected, with_formats_of(spec, options), schema, required)
        spans = selected.select_spans(spans)
    notes = [*reader.notes(), *(selection.notes if selection else [])]
    if schema is None:
        if not any(span.n_rows for span in spans):
            raise InputError(f"{reader.name} has no rows of data.")
        spec = make_account(spec, context, _sample(spans, spec), required)
    notes += context.notes()
    draft = PartPlan(reader.name, spec.schema, notes, [Part(span, spec) for span in spans])
    if schema is not None:
        return draft
    look = onlooker(draft) if onlooker else None
    also = [column.name for column in spec.columns.values()] if look else []

    def watch(frame: pl.DataFrame) -> None:
        passing.watch(c for c in frame if c.name in watched and c.dtype.is_numeric())
        if look:
            look(frame)

    if options.guess_missing is False:
        for frame in scan_columns(spans, spec, watched.union(also)) if watched else ():
            watch(frame)
        return draft
    spec, code_notes = scan_for_placeholders(spans, spec, reader.measured, watch, also)
    if not code_notes:
        return draft
    parts = [Part(span, spec) for span in spans]
    return PartPlan(reader.name, spec.schema, notes + code_notes, parts)


def _sample(spans: Sequence[Span], spec: ParseSpec) -> TableSample:
    """Draw the rows that `load_table` would, reading only the spans that hold them."""
    ends = np.cumsum([span.n_rows for span in spans])
    positions = sample_positions(int(ends[-1]), len(spec.columns))
    drawn = []
    for span, end, wanted in zip(
        spans, ends, np.split(positions, positions.searchsorted(ends[:-1])), strict=True
    ):
        if len(wanted):
            frame = span.take(spec, wanted - (end - span.n_rows))
            drawn.append(typed_batch(RawBatch(frame), spec))
    table = stack_tables(drawn, spec)
    return TableSample(table.rows, table.values, int(ends[-1]))


def _ends_give_cause(spans: Sequence[Span], spec: ParseSpec) -> bool:
    """Tell whether to read all parts ahead for totals: they are few, or an end shows one."""
    if len(spans) <= _FEW_PARTS:
        return True
    narrow = replace(spec, columns=telling_columns(spec))
    # The last part may be only a few rows.
    for end in (spans[:1], spans[-2:]):
        parts = [typed_batch(span.read(spec), narrow) for span in end]
        cells = Cells.of(stack_tables(parts, narrow), narrow)
        if gives_cause(cells) or find_totals(cells).any():
            return True
    return False


def _select_in_parts(
    reader: Reader,
    spans: Sequence[Span],
    spec: ParseSpec,
    options: ReadOptions,
    every_value: bool,
    has_totals: bool,
) -> Selection | None:
    """Judge the rows as `load_table` does. The parts are read ahead only if there is cause."""
    conditions = RowFilter(options.where, spec)
    narrow = replace(spec, columns=telling_columns(spec))
    if not (has_totals or options.where or reader.may_repeat_header()):
        return None
    headers, wanted, lines, kept, label = [], [], [], [], ""
    for span in spans:
        table = typed_batch(span.read(spec), spec)
        headers.append(header_rows(table, spec))
        wanted.append(conditions.select(table))
        lines.append(table.lines)
        label = table.line_label
        if has_totals:
            rows, names = list(narrow.columns), [column.name for column in narrow.columns.values()]
            kept.append(replace(table, rows=table.rows[rows], values=table.values[names]))
    conditions.check(every_value=every_value)
    places, is_wanted = np.concatenate(lines), np.concatenate(wanted)
    selection = Selection(np.ones(len(places), bool))
    selection.skip_headers(np.concatenate(headers), places, label)
    if has_totals:
        cells = Cells.of(stack_tables(kept, narrow), narrow)
        selection.skip_totals(cells, is_wanted, places, label, strata=True)
    selection.keep_only(is_wanted, conditions)
    return selection


def read_part(part: Part) -> Table:
    """Read and type a part as its plan says.

    A compressed or re-encoded file allows no seeking, so each process keeps its place
    in it: take such parts in order.
    """
    return typed_batch(part.span.read(part.spec), part.spec)


def read_parts(parts: Sequence[Part]) -> Table:
    """Read neighbouring parts of one file as one table."""
    return stack_tables([read_part(part) for part in parts], parts[0].spec)


def stream_tables(
    stream: BufferedIOBase, options: ReadOptions, schema: Schema, required: Sequence[str] = ()
) -> Iterator[Table]:
    """Yield the rows of CSV or JSON Lines on a pipe as soon as they arrive.

    Each batch is read in the formats that `schema` and earlier batches showed, unless it proves
    others. A note is given only the first time that it applies.
    """
    known, said, n_rows, conditions = schema, set[Note](), 0, None
    earlier = EarlierRows()
    for reader in stream_readers(stream, options, schema):
        spec, context = infer_schema(reader, options, known, required)
        learned = {column.name: column for column in spec.columns.values() if column.modelled}
        known = replace(known, columns=tuple(learned.get(c.name, c) for c in known.columns))
        for batch in reader.batches(spec):
            table, conditions = (
                typed_batch(batch, spec),
                conditions or RowFilter(options.where, spec),
            )
            conditions.spec = spec
            selection = select_rows(table, spec, options, conditions, earlier=earlier)
            if not selection.kept.all():
                table = typed_batch(batch.filter(selection.kept, n_rows), spec)
            n_rows += table.rows.height
            skips = [note for note in selection.notes if note.kind != "rows-filtered"]
            notes = [
                n
                for n in (*reader.notes(), *skips, *context.notes(), *table.notes)
                if n not in said
            ]
            said.update(note for note in notes if not isinstance(note, StrayNote))
            yield replace(table, schema=schema, notes=notes, format=reader.format)
    if conditions is not None:
        conditions.check(every_value=False)
