"""Findings in a file that is read a chunk at a time: what the finders select waits on disk."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike, staging_folder
from rarebird.core.progress import Progress
from rarebird.findings.finders import Context, find_all, select_all
from rarebird.findings.finding import Finding
from rarebird.jobs.findings import row_names
from rarebird.jobs.streaming.chunks import Chunk, ChunkPlan
from rarebird.tables.table import Table
from rarebird.tables.widen import widened

# What each finder wants of a chunk, and the names of its rows, as Arrow files.
Selected = dict[str, bytes]
_NAMES = "names"


class FindingsSpool:
    """Takes each chunk's selection in order. Then `find` fills `findings`."""

    def __init__(self, context: Context, folder: Path, purpose: PathLike) -> None:
        self.context, self._folder, self._purpose = context, folder, purpose
        self.findings: list[Finding] = []
        self._scans: dict[str, list[pl.LazyFrame]] = defaultdict(list)

    def add(self, selected: Selected) -> None:
        for name, data in selected.items():
            path = self._folder / f"{name}-{len(self._scans[name])}.arrow"
            try:
                path.write_bytes(data)
            except OSError as error:
                raise InputError(f"Cannot write {self._purpose}: {error.strerror}.") from error
            self._scans[name].append(pl.scan_ipc(path, glob=False, hive_partitioning=False))

    def fill(self, plan: ChunkPlan, executor: Executor, progress: Progress) -> None:
        """Select in a pass of its own."""
        stage = "Comparing rows with each other"
        for selected in executor.stream(_read, self.context, plan.chunks, progress, stage):
            self.add(selected)

    def find(self) -> None:
        whole = {name: self._whole(name) for name in self._scans if name != _NAMES}
        self.findings = find_all(whole, self.context)

    @property
    def names(self) -> pl.LazyFrame:
        """The rows that their numbers alone don't name."""
        return self._whole(_NAMES)

    def _whole(self, name: str) -> pl.LazyFrame:
        return pl.concat(self._scans[name], how="vertical_relaxed")


@contextmanager
def findings_spool(context: Context, out: PathLike | None) -> Iterator[FindingsSpool]:
    """Spool beside the output if there is one, as the temporary folder may be held in memory."""
    with staging_folder(out) if out else tempfile.TemporaryDirectory(prefix="rarebird-") as folder:
        yield FindingsSpool(context, Path(folder), out or folder)


def select_chunk(context: Context, chunk: Chunk, table: Table) -> Selected:
    # A later file may lack a column that no model reads.
    dtypes = {column.name: pl.Null() for column in context.schema.columns} | table.values.schema
    table = replace(table, values=widened(table.values, dtypes))
    selected = select_all(table, context, chunk.first_row)
    names = row_names(table, context.schema.structure.key, chunk.first_row)
    if chunk.first_row != chunk.parts[0].first_row:
        names = names.with_columns(line_label=pl.lit(f"{table.name}, ") + pl.col("line_label"))
    is_named = pl.col("key").is_not_null() | pl.col("line").is_not_null()
    selected[_NAMES] = names.filter(is_named).collect()
    return {
        name: columns.write_ipc(None, compression="lz4").getvalue()
        for name, columns in selected.items()
    }


def _read(context: Context, chunk: Chunk) -> Selected:
    return select_chunk(context, chunk, chunk.read())
