"""The pass that scores every chunk, writes its rows and adds up its summary."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from rarebird.core.arrays import NO_SCORES, Floats
from rarebird.core.executor import LOCAL, Executor
from rarebird.core.files import PathLike, staging_folder
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.findings.finders import Context
from rarebird.jobs.result import with_added_columns
from rarebird.jobs.streaming.chunks import Chunk, ChunkPlan
from rarebird.jobs.streaming.findings import FindingsSpool, Selected, select_chunk
from rarebird.jobs.streaming.output import Finish, Spool, write_spooled
from rarebird.tables.notes import merged_notes
from rarebird.tables.table import Table
from rarebird.tables.widen import Dtypes, common_dtypes, stacked, widened
from rarebird.tables.write import write_frames

SOURCE_FILE = "source_file"

# Takes a chunk, the position of its first row, and the highest scores of earlier chunks. Returns
# the columns to add, and a summary that has `top_scores` and adds to others. It must pickle.
Scorer = Callable[[Table, int, Floats], tuple[pl.DataFrame, Any]]


class ChunkResult(NamedTuple):
    """`rows` is None if they were spooled, or are not wanted."""

    summary: Any
    notes: list[Note]
    dtypes: Dtypes
    rows: pl.DataFrame | None
    selected: Selected | None = None


@dataclass
class RunningTotal:
    """The results of the chunks so far, added up."""

    notes: list[Note]
    summary: Any = None
    dtypes: Dtypes = field(default_factory=dict)

    def rows_of(
        self, results: Iterable[ChunkResult], findings: FindingsSpool | None = None
    ) -> Iterator[pl.DataFrame]:
        """Add each result, passing on its rows if it has any."""
        for result in results:
            if result.rows is not None:
                yield result.rows
            if findings is not None and result.selected is not None:
                findings.add(result.selected)
            self.summary = result.summary if self.summary is None else self.summary + result.summary
            self.add_notes(result.notes)
            self.dtypes = common_dtypes([self.dtypes, result.dtypes])

    def add_notes(self, notes: list[Note]) -> None:
        self.notes = merged_notes([*self.notes, *notes])


@dataclass(frozen=True)
class ChunkTask:
    """What is done to every chunk: the same in memory, on a pipe and on a worker."""

    scorer: Scorer
    names_files: bool = False
    spool: Spool | None = None
    returns_rows: bool = True
    finding: Context | None = None

    def on_table(
        self, table: Table, first_row: int = 0, index: int = 0, top_scores: Floats = NO_SCORES
    ) -> ChunkResult:
        added, summary = self.scorer(table, first_row, top_scores)
        if self.names_files:
            added = added.with_columns(pl.lit(table.name).alias(SOURCE_FILE))
        notes = list(table.notes)
        rows = with_added_columns(table.rows, added, notes)
        if self.spool is not None:
            self.spool.put(index, rows)
        return ChunkResult(summary, notes, rows.schema, rows if self.returns_rows else None)

    def on_chunk(self, chunk: Chunk) -> ChunkResult:
        table = chunk.read()
        result = self.on_table(table, chunk.first_row, chunk.index, chunk.top_scores)
        if self.finding is None:
            return result
        return result._replace(selected=select_chunk(self.finding, chunk, table))


@dataclass(frozen=True)
class _ChunkQueue:
    """Hands out each chunk with the top scores known by then. Its length is for progress."""

    chunks: list[Chunk]
    total: RunningTotal

    def __len__(self) -> int:
        return len(self.chunks)

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self.chunks:
            summary = self.total.summary
            yield chunk if summary is None else replace(chunk, top_scores=summary.top_scores)


def score_chunks(
    scorer: Scorer,
    plan: ChunkPlan,
    out: PathLike | None,
    executor: Executor,
    progress: Progress,
    *,
    finish_for: Callable[[Any], Finish] | None = None,
    check: Callable[[RunningTotal], None] = lambda total: None,
    findings: FindingsSpool | None = None,
) -> RunningTotal:
    """Score all chunks. `finish_for` makes, from their summary, a last step for the written rows.

    `check` sees the total while it can still refuse the output, by raising. By then `findings`
    has been filled from the same pass.
    """
    total = RunningTotal(list(plan.notes))

    def scored(spool: Spool | None = None, *, returns_rows: bool = False) -> Iterator[pl.DataFrame]:
        context = findings.context if findings else None
        task = ChunkTask(scorer, plan.n_sources > 1, spool, returns_rows, context)
        queue = _ChunkQueue(plan.chunks, total)
        results = executor.stream(ChunkTask.on_chunk, task, queue, progress, "Scoring rows")
        yield from total.rows_of(results, findings)
        if findings:
            findings.find()
        check(total)

    if out is None:
        list(scored())
    elif finish_for is None and not executor.is_remote:
        total.add_notes(write_frames(scored(returns_rows=True), out))
    else:
        with staging_folder(out) as folder:
            spool = Spool(folder)
            list(scored(spool))
            finish = partial(_finished, finish_for and finish_for(total.summary), total.dtypes)
            total.add_notes(write_spooled(spool, len(plan.chunks), finish, out, executor, progress))
    return total


def all_rows(scorer: Scorer, plan: ChunkPlan) -> pl.DataFrame:
    """Score the chunks again, this time keeping their rows in memory."""
    results = LOCAL.stream(ChunkTask.on_chunk, ChunkTask(scorer, plan.n_sources > 1), plan.chunks)
    return stacked([result.rows for result in results if result.rows is not None])


def _finished(finish: Finish | None, dtypes: Dtypes, rows: pl.DataFrame) -> pl.DataFrame:
    return widened(rows if finish is None else finish(rows), dtypes)
