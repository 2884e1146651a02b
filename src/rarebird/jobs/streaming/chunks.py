"""Dividing one or many tables into chunks that any worker can read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rarebird.core.arrays import NO_SCORES, Floats
from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.limits import STREAM_BYTES, STREAM_PACKED_BYTES
from rarebird.core.words import counted
from rarebird.tables.cells import notes_from
from rarebird.tables.options import ReadOptions
from rarebird.tables.parts import Part, plan_parts, read_part
from rarebird.tables.read import Source
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked

# Reasons and digests cost the same for any chunk, so a long file is taken in larger ones.
_MANY_PARTS, _PARTS_PER_CHUNK = 12, 3
_PACKED = (".gz", ".parquet")
_IN_FOLDERS = (*_PACKED, ".csv", ".tsv", ".jsonl")
_ALWAYS_IN_MEMORY = (".xlsx", ".xls", ".ods", ".arff")


@dataclass(frozen=True)
class Chunk:
    """`first_row` counts from the start of the first file. `leaders` are earlier top scores."""

    index: int
    first_row: int
    parts: list[Part]
    leaders: Floats = field(default_factory=NO_SCORES.copy)

    def read(self) -> Table:
        tables = [read_part(part) for part in self.parts]
        remarks = tuple(remark for table in tables for remark in table.remarks)
        return replace(
            tables[0],
            rows=stacked([table.rows for table in tables]),
            values=stacked([table.values for table in tables]),
            notes=notes_from(remarks),
            remarks=remarks,
        )


@dataclass(frozen=True)
class Chunks:
    name: str
    schema: Schema
    notes: list[str]
    items: list[Chunk]
    n_rows: int
    n_sources: int


def list_sources(sources: Sequence[Source]) -> list[Source]:
    """Unpack lists of paths, and replace each folder by the tables in it, in order of name."""
    listed: list[Source] = []
    for source in sources:
        if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
            listed += list_sources(source)
        elif _is_path(source) and os.path.isdir(source):  # noqa: PTH112 (never raises)
            found = sorted(
                p for p in Path(source).glob("[!._]*") if p.suffix.lower() in _IN_FOLDERS
            )
            if not found:
                raise InputError(f"{source} is a folder with no CSV or Parquet file in it.")
            listed += found
        else:
            listed.append(source)
    if not listed:
        raise InputError("Give a table to score.")
    return listed


def should_stream(sources: list[Source], stream: bool | None, executor: Executor) -> bool:
    """Tell whether to work a chunk at a time: as asked, or else for large or several files."""
    if executor.is_remote or len(sources) > 1:
        return True
    if stream is not None:
        return stream
    source = sources[0]
    if not _is_path(source) or not os.path.isfile(source):  # noqa: PTH113 (never raises)
        return False
    suffix = Path(source).suffix.lower()
    limit = STREAM_PACKED_BYTES if suffix in _PACKED else STREAM_BYTES
    return suffix not in _ALWAYS_IN_MEMORY and Path(source).stat().st_size > limit


def plan_chunks(
    sources: list[Source], options: ReadOptions, schema: Schema | None, required: Sequence[str]
) -> Chunks:
    """Plan every source before any is scored. Without a `schema`, the first one sets it."""
    items: list[Chunk] = []
    notes: list[str] = []
    n_rows = 0
    for source in sources:
        plan = plan_parts(source, options, schema=schema, required=required)
        if schema is None:
            schema = plan.schema
            required = [*required, *(column.name for column in schema.columns if column.modelled)]
        step = _PARTS_PER_CHUNK if len(plan.parts) >= _MANY_PARTS else 1
        for start in range(0, len(plan.parts), step):
            parts = plan.parts[start : start + step]
            items.append(Chunk(len(items), n_rows + parts[0].first_row, parts))
        notes += plan.notes
        n_rows += plan.n_rows
    assert schema is not None
    name = plan.name if len(sources) == 1 else counted(len(sources), "file")
    return Chunks(name, schema, notes, items, n_rows, len(sources))


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)
