"""Blanking the placeholders that a table proves to have, be it in memory or in parts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.executor import LOCAL
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.convert import convert_batch
from rarebird.tables.formats.base import Span
from rarebird.tables.frames import frame_of
from rarebird.tables.inference.placeholders import find_placeholders
from rarebird.tables.missing import code_text, without_codes
from rarebird.tables.notes import EXAMPLES_SHOWN, some_of
from rarebird.tables.schema import Column, ParseSpec, Role
from rarebird.tables.table import Table
from rarebird.tables.text import quoted


def blank_placeholders(
    table: Table,
    unguessed: Collection[str] = (),
    *,
    lone: bool = False,
) -> Table:
    """Find and blank the placeholders of a table that is all in memory."""
    spec = ParseSpec(table.name, {}, table.schema)
    names, columns = _guessable(spec, unguessed), table.values.get_columns()
    numbers = pl.DataFrame([cells for cells in columns if cells.name in names])
    if not (found := find_placeholders(lambda: [numbers], lone=lone)):
        return table
    spec, notes = _with_placeholders(spec, found)
    codes = {column.name: column.missing for column in spec.schema.columns if column.name in names}
    blanked = (without_codes(cells.alias(""), codes.get(cells.name, ())) for cells in columns)
    values = frame_of(table.values.columns, blanked)
    return replace(table, values=values, schema=spec.schema, notes=[*table.notes, *notes])


def scan_for_placeholders(
    spans: Sequence[Span],
    spec: ParseSpec,
    unguessed: Collection[str],
    watch: Callable[[pl.DataFrame], None],
    also: Collection[str] = (),
) -> tuple[ParseSpec, list[Note]]:
    """Find the placeholders of a table of any size, and return how to read it without them.

    `watch` is shown each part's numbers, and the columns `also`, once or not at all. That saves its
    caller a pass over the file.
    """
    names, watchers = _guessable(spec, unguessed), iter([watch])

    def parts() -> Iterator[pl.DataFrame]:
        watcher = next(watchers, None)
        for frame in scan_columns(spans, spec, names.union(also) if watcher else names):
            if watcher:
                watcher(frame)
            yield pl.DataFrame([cells for cells in frame if cells.name in names])

    found = find_placeholders(parts) if names else {}
    return _with_placeholders(spec, found) if found else (spec, [])


def scan_columns(
    spans: Sequence[Span], spec: ParseSpec, names: Collection[str]
) -> Iterator[pl.DataFrame]:
    """Yield the values of some columns, part by part."""
    narrow = replace(spec, columns={n: c for n, c in spec.columns.items() if c.name in names})
    return LOCAL.stream(_values, (spec, narrow), spans)


def _values(specs: tuple[ParseSpec, ParseSpec], span: Span) -> pl.DataFrame:
    whole, narrow = specs
    return convert_batch(span.read(whole), narrow).values


def _code(value: float) -> str:
    """Spell -99.9 so, even if it came in single precision."""
    short = float(f"{value:.7g}")
    return code_text(
        value
        if (value.is_integer() and abs(value) < 1e16)
        or abs(value) > 1e38
        or float(np.float32(short)) != value
        else short
    )


def _guessable(spec: ParseSpec, unguessed: Collection[str]) -> set[str]:
    """Name the columns in which to look for placeholders."""
    return {
        column.name
        for column in spec.schema.columns
        if column.role == Role.NUMBER
        and not (column.ignored or column.duration or column.name in unguessed)
    }


def _with_placeholders(
    spec: ParseSpec, found: dict[float, dict[str, int]]
) -> tuple[ParseSpec, list[Note]]:
    """Add what `find_placeholders` found to the columns' codes, and warn of each."""

    def coded(column: Column) -> Column:
        codes = [_code(value) for value, counts in found.items() if column.name in counts]
        return replace(column, missing=(*column.missing, *codes)) if codes else column

    notes = []
    for value, counts in found.items():
        names = some_of([quoted(name) for name in counts][:EXAMPLES_SHOWN], len(counts))
        text = (
            f"{_code(value)} is read as a blank in {counted(sum(counts.values()), 'cell')} of "
            f"{names}: it lies far outside the other values, as a code for a missing value does. "
            f"Pass {option('guess_missing', False)} if it is a real value."
        )
        notes.append(Note("missing-value-code", text, "warning"))
    columns = {name: coded(column) for name, column in spec.columns.items()}
    schema = replace(spec.schema, columns=tuple(map(coded, spec.schema.columns)))
    return replace(spec, columns=columns, schema=schema), notes
