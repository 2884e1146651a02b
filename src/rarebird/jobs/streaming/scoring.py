"""The pass that scores every chunk, writes its rows and adds up its digest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from rarebird.core.arrays import NO_SCORES, Floats
from rarebird.core.executor import LOCAL, Executor
from rarebird.core.files import PathLike, staging_folder
from rarebird.core.progress import Progress
from rarebird.jobs.result import with_added_columns
from rarebird.jobs.streaming.chunks import Chunk, Chunks
from rarebird.jobs.streaming.output import Finish, Spool, write_spooled
from rarebird.tables.cells import Remark, notes_from
from rarebird.tables.table import Table
from rarebird.tables.widen import Dtypes, common_dtypes, stacked, widened
from rarebird.tables.write import write_frames

SOURCE_FILE = "source_file"
_STAGE = "Scoring rows"

# Takes a chunk, the position of its first row, and the `leaders` of an earlier digest: its highest
# scores. Returns the columns to add, and a digest that `+` joins to others. It must pickle.
Scorer = Callable[[Table, int, Floats], tuple[pl.DataFrame, Any]]


@dataclass(frozen=True)
class Outcome:
    """What one chunk gave. `rows` is None if they were spooled, or are not wanted."""

    digest: Any
    remarks: list[Remark]
    dtypes: Dtypes
    rows: pl.DataFrame | None


@dataclass
class Totals:
    """The outcomes so far, added up."""

    remarks: list[Remark]
    digest: Any = None
    dtypes: Dtypes = field(default_factory=dict)

    def rows_of(self, outcomes: Iterable[Outcome]) -> Iterator[pl.DataFrame]:
        """Add each outcome, passing on its rows."""
        for outcome in outcomes:
            if outcome.rows is not None:
                yield outcome.rows
            self.add(outcome)

    def add(self, outcome: Outcome) -> None:
        self.digest = outcome.digest if self.digest is None else self.digest + outcome.digest
        self.remarks += outcome.remarks
        self.dtypes = common_dtypes([self.dtypes, outcome.dtypes])

    @property
    def notes(self) -> list[str]:
        return notes_from(self.remarks)


@dataclass(frozen=True)
class Task:
    """What is done to every chunk: the same on this computer, on a pipe and on a worker."""

    scorer: Scorer
    names_files: bool = False
    spool: Spool | None = None
    returns_rows: bool = False

    def on_table(
        self, table: Table, first_row: int, index: int = 0, leaders: Floats = NO_SCORES
    ) -> Outcome:
        added, digest = self.scorer(table, first_row, leaders)
        if self.names_files:
            added = added.with_columns(pl.lit(table.name).alias(SOURCE_FILE))
        notes: list[str] = []
        rows = with_added_columns(table.rows, added, notes)
        if self.spool is not None:
            self.spool.put(index, rows)
        return Outcome(
            digest, [*table.remarks, *notes], rows.schema, rows if self.returns_rows else None
        )

    def on_chunk(self, chunk: Chunk) -> Outcome:
        return self.on_table(chunk.read(), chunk.first_row, chunk.index, chunk.leaders)


@dataclass(frozen=True)
class _Informed:
    """Chunks, each told of the highest scores that are known by the time it is handed out."""

    chunks: list[Chunk]
    totals: Totals

    def __len__(self) -> int:
        return len(self.chunks)

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self.chunks:
            yield replace(chunk, leaders=getattr(self.totals.digest, "leaders", NO_SCORES))


def score_chunks(
    scorer: Scorer,
    chunks: Chunks,
    out: PathLike | None,
    executor: Executor,
    progress: Progress,
    finish_for: Callable[[Any], Finish] | None = None,
) -> Totals:
    """Score all chunks. `finish_for` makes, from their digest, a last step for the written rows."""
    totals = Totals(list(chunks.notes))

    def outcomes(**options: Any) -> Iterator[Outcome]:
        task = Task(scorer, chunks.n_sources > 1, **options)
        return executor.stream(
            Task.on_chunk, task, _Informed(chunks.items, totals), progress, _STAGE
        )

    if out is None:
        for outcome in outcomes():
            totals.add(outcome)
    elif finish_for is None and not executor.is_remote:
        written = write_frames(totals.rows_of(outcomes(returns_rows=True)), out)
        totals.remarks += written
    else:
        with staging_folder(out) as folder:
            spool = Spool(folder)
            for outcome in outcomes(spool=spool):
                totals.add(outcome)
            finish = partial(_finished, finish_for and finish_for(totals.digest), totals.dtypes)
            totals.remarks += write_spooled(
                spool, len(chunks.items), finish, out, executor, progress
            )
    return totals


def all_rows(scorer: Scorer, chunks: Chunks) -> pl.DataFrame:
    """Score the chunks again, this time keeping their rows in memory."""
    task = Task(scorer, chunks.n_sources > 1, returns_rows=True)
    outcomes = LOCAL.stream(Task.on_chunk, task, chunks.items)
    return stacked([outcome.rows for outcome in outcomes if outcome.rows is not None])


def _finished(finish: Finish | None, dtypes: Dtypes, rows: pl.DataFrame) -> pl.DataFrame:
    return widened(rows if finish is None else finish(rows), dtypes)
