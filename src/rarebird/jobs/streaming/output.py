"""Where scored chunks go: one file, or from a cluster a folder of Parquet parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rarebird.core.executor import Executor
from rarebird.core.files import PathLike, atomic_dataset, atomic_write, dataset_part
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.tables.write import check_format, write_frames, write_table

Finish = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Spool:
    """A folder where chunks' rows wait until the final ranks and column types are known.

    A task that runs twice writes the same file, so no row is repeated.
    """

    folder: Path

    def put(self, index: int, rows: pl.DataFrame) -> None:
        with atomic_write(self._path(index), durable=False) as temporary:
            # Written by Python, so that a full disk raises an error that says so.
            temporary.write_bytes(rows.write_ipc(None).getbuffer())

    def get(self, index: int) -> pl.DataFrame:
        return pl.read_ipc(self._path(index).read_bytes())

    def _path(self, index: int) -> Path:
        return self.folder / f"{index}.arrow"


def check_output(out: PathLike | None, executor: Executor, n_rows: int = 0) -> None:
    """Refuse an output that names no format, or whose format can't hold the rows."""
    if out is not None and not _is_dataset(out, executor):
        check_format(out, n_rows)


def write_spooled(
    spool: Spool,
    n_chunks: int,
    finish: Finish,
    out: PathLike,
    executor: Executor,
    progress: Progress,
) -> list[Note]:
    """Pass each spooled chunk through `finish`, write it to `out`, and return any notes."""
    stage, indices = "Writing the rows", range(n_chunks)
    if _is_dataset(out, executor):
        with atomic_dataset(out) as folder:
            list(executor.stream(_write_part, (spool, finish, folder), indices, progress, stage))
        return []

    def frames() -> Iterator[pl.DataFrame]:
        for index in indices:
            progress(stage, index / n_chunks)
            yield finish(spool.get(index))

    return write_frames(frames(), out)


def _is_dataset(out: PathLike, executor: Executor) -> bool:
    return executor.is_remote and Path(out).suffix.lower() in ("", ".parquet")


def _write_part(shared: tuple[Spool, Finish, Path], index: int) -> None:
    spool, finish, folder = shared
    write_table(finish(spool.get(index)), dataset_part(folder, index))
