"""Dividing one or many tables into chunks that any worker can read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rarebird.core.arrays import NO_SCORES, Floats
from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.limits import STREAM_BYTES, STREAM_PACKED_BYTES
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.filter import NoMatchError
from rarebird.tables.formats.parquet import partitioned_files, tables_in
from rarebird.tables.options import ReadOptions
from rarebird.tables.parts import Onlooker, Part, plan_parts, read_parts
from rarebird.tables.read import Source
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table

# Reasons and summaries cost the same for any chunk, so a long file is taken in larger ones.
_MANY_PARTS, _PARTS_PER_CHUNK = 12, 2
_COMPRESSED = (".gz", ".parquet")
_ALWAYS_IN_MEMORY = (".xlsx", ".xls", ".ods", ".arff")


@dataclass(frozen=True)
class Chunk:
    """`first_row` counts from the start of the first file. `top_scores` are earlier chunks'."""

    index: int
    first_row: int
    parts: list[Part]
    top_scores: Floats = field(default_factory=NO_SCORES.copy)

    def read(self) -> Table:
        return read_parts(self.parts)


@dataclass(frozen=True)
class ChunkPlan:
    name: str
    schema: Schema
    notes: list[Note]
    chunks: list[Chunk]
    n_rows: int
    n_sources: int


def list_sources(sources: Sequence[Source]) -> list[Source]:
    """Unpack lists of paths, and replace each folder by the tables in it, in order of name.

    A folder of partitions stays, as it is one table.
    """
    listed: list[Source] = []
    for source in sources:
        if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
            listed += list_sources(source)
        elif _is_path(source) and _is_folder(source) and not partitioned_files(Path(source)):
            if not (found := tables_in(Path(source))):
                raise InputError(f"{source} is a folder with no CSV, Excel or Parquet file in it.")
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
    if _is_path(source) and _is_folder(source):
        return sum(p.stat().st_size for p in partitioned_files(Path(source))) > STREAM_PACKED_BYTES
    if not _is_path(source) or not os.path.isfile(source):  # noqa: PTH113 (never raises)
        return False
    suffix = Path(source).suffix.lower()
    limit = STREAM_PACKED_BYTES if suffix in _COMPRESSED else STREAM_BYTES
    return suffix not in _ALWAYS_IN_MEMORY and Path(source).stat().st_size > limit


def plan_chunks(
    sources: list[Source],
    options: ReadOptions,
    schema: Schema | None,
    required: Sequence[str],
    onlooker: Onlooker | None = None,
) -> ChunkPlan:
    """Plan every source before any is scored. Without a `schema`, the first one sets it."""
    chunks: list[Chunk] = []
    notes: list[Note] = []
    n_rows, alone = 0, len(sources) == 1
    for at, source in enumerate(sources, 1):
        try:
            plan = plan_parts(
                source,
                options,
                schema=schema,
                required=required,
                alone=alone,
                onlooker=onlooker if alone else None,
            )
        except NoMatchError:
            if at == len(sources) and not chunks:
                raise
            notes.append(Note("rows-filtered", f"Kept no row of file {at}.", options=["where"]))
            continue
        if schema is None:
            schema = plan.schema
            required = [*required, *(column.name for column in schema.columns if column.modelled)]
        step = _PARTS_PER_CHUNK if len(plan.parts) >= _MANY_PARTS else 1
        for start in range(0, len(plan.parts), step):
            parts = plan.parts[start : start + step]
            chunks.append(Chunk(len(chunks), n_rows + parts[0].first_row, parts))
        notes += plan.notes
        n_rows += plan.n_rows
    assert schema is not None
    name = plan.name if len(sources) == 1 else counted(len(sources), "file")
    return ChunkPlan(name, schema, notes, chunks, n_rows, len(sources))


def _is_folder(path: PathLike) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (never raises)


def _is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)
