"""Findings in a file that is read a chunk at a time: what the finders select waits on disk."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.findings.finders import Context, find_all, select_all
from rarebird.findings.finding import Finding
from rarebird.jobs.findings import row_names
from rarebird.jobs.streaming.chunks import Chunk, ChunkPlan
from rarebird.tables.widen import widened

_NAMES = "names"


@contextmanager
def find_in_chunks(
    plan: ChunkPlan, context: Context, executor: Executor, progress: Progress
) -> Iterator[tuple[list[Finding], pl.LazyFrame]]:
    """Yield the findings of rows together, and every row's name, which lasts for the block."""
    stage = "Comparing rows with each other"
    with tempfile.TemporaryDirectory(prefix="rarebird-") as folder:
        scans: dict[str, list[pl.LazyFrame]] = defaultdict(list)
        selections = executor.stream(_select, context, plan.chunks, progress, stage)
        for index, selected in enumerate(selections):
            for name, columns in selected.items():
                path = Path(folder, f"{name}-{index}.parquet")
                columns.write_parquet(path, compression="snappy")
                scans[name].append(pl.scan_parquet(path, glob=False))
        whole = {name: pl.concat(parts, how="vertical_relaxed") for name, parts in scans.items()}
        names = whole.pop(_NAMES)
        yield find_all(whole, context), names


def _select(context: Context, chunk: Chunk) -> dict[str, pl.DataFrame]:
    table = chunk.read()
    # A later file may lack a column that no model reads.
    dtypes = {column.name: pl.Null() for column in context.schema.columns} | table.values.schema
    table = replace(table, values=widened(table.values, dtypes))
    selected = select_all(table, context, chunk.first_row)
    names = row_names(table, context.schema.structure.key, chunk.first_row)
    if chunk.first_row != chunk.parts[0].first_row:
        names = names.with_columns(line_label=pl.lit(f"{table.name}, ") + pl.col("line_label"))
    selected[_NAMES] = names.collect()
    return selected
