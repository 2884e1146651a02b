"""Scoring rows from standard input as they arrive."""

import io
import sys
from collections.abc import Iterator, Sequence
from typing import cast

from rarebird.core.files import PathLike, writing_stdout
from rarebird.core.printable import printable
from rarebird.jobs.streaming.scoring import ChunkResult, ChunkTask, RunningTotal, Scorer
from rarebird.tables.options import ReadOptions
from rarebird.tables.parts import stream_tables
from rarebird.tables.schema import Schema
from rarebird.tables.table import FileFormat, Table
from rarebird.tables.write import csv_bytes, write_frames


def score_pipe(
    scorer: Scorer,
    options: ReadOptions,
    schema: Schema,
    required: Sequence[str],
    out: PathLike | None,
) -> RunningTotal:
    """Write each batch to `out`, or without it to standard output in the format that it came in."""
    total, task = RunningTotal([]), ChunkTask(scorer)
    stdin = cast(io.BufferedIOBase, sys.stdin.buffer)
    latest: list[Table] = []

    def results() -> Iterator[ChunkResult]:
        n_rows = 0
        for table in stream_tables(stdin, options, schema, required):
            latest[:] = [table]
            yield task.on_table(table, n_rows)
            n_rows += table.rows.height

    batches = total.rows_of(results())
    if out is not None:
        total.add_notes(write_frames(batches, out))
        return total
    for number, rows in enumerate(batches):
        if latest[0].format is FileFormat.JSON_LINES:
            content = rows.write_ndjson().encode()
        else:
            content, changes = csv_bytes(rows, header=number == 0)
            total.add_notes(changes)
        if sys.stdout.isatty():
            content = printable(content.decode()).encode()
        with writing_stdout():
            sys.stdout.buffer.write(content)
    return total
