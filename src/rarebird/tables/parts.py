"""Reading a table in parts of bounded size: from a file by any worker, or from a pipe.

Parts go through the same steps as a table read whole, and give the same values. A part's types are
those of the file's first rows, unless one of its cells needs a wider one: see `widen`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import BufferedIOBase

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.tables.convert import convert_batch
from rarebird.tables.formats import open_reader
from rarebird.tables.formats.base import Span
from rarebird.tables.formats.pipe import stream_readers
from rarebird.tables.inference.schema import infer_schema
from rarebird.tables.notes import StrayNote
from rarebird.tables.options import AS_FOUND, ReadOptions
from rarebird.tables.placeholders import scan_for_placeholders
from rarebird.tables.read import Source, stack_tables
from rarebird.tables.schema import ParseSpec, Schema
from rarebird.tables.table import Table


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


def plan_parts(
    source: Source,
    options: ReadOptions = AS_FOUND,
    *,
    schema: Schema | None = None,
    required: Sequence[str] = (),
) -> PartPlan:
    """Divide a table into parts, in bounded memory. Arguments are `load_table`'s.

    Workbooks, ARFF files and frames are in memory anyway, and their parts carry their cells.
    """
    reader = open_reader(source, options, schema)
    spec, schema_notes = infer_schema(reader, options, schema, required)
    spans = reader.spans(spec)
    if schema is None and options.guess_missing is not False:
        spec, code_notes = scan_for_placeholders(spans, spec, reader.measured)
        schema_notes += code_notes
    parts = [Part(span, spec) for span in spans]
    plan = PartPlan(reader.name, spec.schema, [*reader.notes(), *schema_notes], parts)
    if plan.n_rows == 0 and schema is None:
        raise InputError(f"{reader.name} has no rows of data.")
    return plan


def read_part(part: Part) -> Table:
    """Read and type a part as its plan says.

    A compressed or re-encoded file allows no seeking, so each process keeps its place
    in it: take such parts in order.
    """
    return convert_batch(part.span.read(part.spec), part.spec)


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
    known, said = schema, set[Note]()
    for reader in stream_readers(stream, options, schema):
        spec, schema_notes = infer_schema(reader, options, known, required)
        learned = {column.name: column for column in spec.columns.values() if column.modelled}
        known = Schema(tuple(learned.get(column.name, column) for column in known.columns))
        for batch in reader.batches(spec):
            table = convert_batch(batch, spec)
            notes = [n for n in (*reader.notes(), *schema_notes, *table.notes) if n not in said]
            said.update(note for note in notes if not isinstance(note, StrayNote))
            yield replace(table, schema=schema, notes=notes, format=reader.format)
