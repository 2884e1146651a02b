"""Writing one Parquet file from a sequence of frames, in bounded memory."""

import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Full, Queue
from typing import Final

import polars as pl
from polars.io.plugins import register_io_source

from rarebird.core.files import staging_folder
from rarebird.tables.formats.base import part_rows, row_ranges
from rarebird.tables.widen import Dtypes, common_dtypes, widened

# It takes a third of the time of Polars' default on floats, and every reader of Parquet knows it.
_CODEC: Final = "snappy"


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error).partition("\n")[0]) from error


def write_parquet(frame: pl.DataFrame, target: Path) -> None:
    """Write one frame. A failure is an `OSError`."""
    with _as_os_error():
        widened(frame, _storable(frame)).write_parquet(target, compression=_CODEC)


def write_parquet_frames(frames: Iterator[pl.DataFrame], target: Path) -> None:
    """Write frames while they fit the types so far, then start a new file; at the end, merge."""
    pending = [next(frames)]
    dtypes: Dtypes = {}

    def fitting(first: pl.DataFrame) -> Iterator[pl.DataFrame]:
        for frame in chain([first], frames):
            if common_dtypes([dtypes, _storable(frame)]) != dtypes:
                pending.append(frame)
                return
            yield frame

    with staging_folder(target) as folder:
        segments: list[Path] = []
        while pending:
            dtypes = common_dtypes([dtypes, _storable(pending[0])])
            segments.append(folder / str(len(segments)))
            _sink(fitting(pending.pop()), dtypes, segments[-1])
        if len(segments) > 1:
            _sink(chain.from_iterable(map(_batches, segments)), dtypes, target)
        else:
            shutil.copymode(target, segments[0])
            segments[0].replace(target)


def _storable(frame: pl.DataFrame) -> Dtypes:
    return {name: pl.String() if t == pl.Object else t for name, t in frame.schema.items()}


def _batches(segment: Path) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(segment, glob=False)
    n_rows, step = scan.select(pl.len()).collect().item(), part_rows(len(scan.collect_schema()))
    return (scan.slice(*run).collect() for run in row_ranges(n_rows, step))


def _sink(frames: Iterator[pl.DataFrame], dtypes: Dtypes, target: Path) -> None:
    """Let Polars pull frames on a thread of its own, while this one makes them.

    An error in making a frame, or an interrupt, then reaches the caller as it is.
    """
    queue: Queue[pl.DataFrame | None] = Queue(1)
    # Names are plain numbers inside the query, which would read some real ones as patterns.
    numbered = {str(position): dtype for position, dtype in enumerate(dtypes.values())}
    renamed = [pl.nth(position).alias(name) for position, name in enumerate(dtypes)]
    source = register_io_source(lambda *_: _dequeued(queue), schema=numbered).select(renamed)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(
            source.sink_parquet, target, compression=_CODEC, row_group_size=part_rows(len(dtypes))
        )
        try:
            for frame in frames:
                fitted = widened(frame, dtypes).clone()
                fitted.columns = list(numbered)
                if not _enqueue(fitted, queue, writing):
                    break
        finally:
            if not _enqueue(None, queue, writing):
                # A failed writer may leave its source waiting.
                with suppress(Full):
                    queue.put_nowait(None)
    with _as_os_error():
        writing.result()


def _dequeued(queue: Queue[pl.DataFrame | None]) -> Iterator[pl.DataFrame]:
    while (frame := queue.get()) is not None:
        yield frame


def _enqueue(
    frame: pl.DataFrame | None, queue: Queue[pl.DataFrame | None], writing: Future[None]
) -> bool:
    """Wait for the writer to take `frame`. False means that it has failed."""
    while not writing.done():
        with suppress(Full):
            queue.put(frame, timeout=0.05)
            return True
    return False
