"""Writing frames as CSV, Parquet or xlsx, all at once or one after another."""

import codecs
import io
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Full, Queue
from typing import Final

import polars as pl
from polars.io.plugins import register_io_source

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike, atomic_write, patiently, staging_folder
from rarebird.core.notes import Note
from rarebird.tables.formats.base import part_rows, row_ranges
from rarebird.tables.formulas import guarded
from rarebird.tables.frames import frame_of
from rarebird.tables.text import as_text, quoted
from rarebird.tables.widen import Dtypes, common_dtypes, stacked, widened
from rarebird.tables.xlsx import check_sheet_size, write_xlsx

FORMULA_NOTE = Note(
    "formulas-escaped",
    "Text that a spreadsheet would run as a formula got an apostrophe before it in the CSV "
    "output. Parquet and xlsx keep it exactly.",
)
_CSV_ROWS = 100_000
# It takes a third of the time of Polars' default on floats, and every reader of Parquet knows it.
_CODEC: Final = "snappy"


def check_format(path: PathLike | None, n_rows: int = 0) -> None:
    """Refuse an output whose extension names no format, or whose format can't hold the rows."""
    if path is None:
        return
    if _suffix(path) not in (".csv", ".parquet", ".xlsx"):
        raise InputError(f"Cannot write {path}: end its name with .csv, .parquet or .xlsx.")
    if _suffix(path) == ".xlsx":
        check_sheet_size(path, n_rows)


def write_table(frame: pl.DataFrame, path: PathLike, *, bom: bool = True) -> list[Note]:
    """Write `frame` in the format that the extension names, and return notes on any change.

    A CSV file that is meant for a program, not for Excel, is better without a `bom`.
    """
    if _suffix(path) != ".parquet":
        frames = frame.iter_slices(_CSV_ROWS) if frame.height else [frame]
        return write_frames(frames, path, bom=bom)
    with atomic_write(path) as temporary, _as_os_error():
        widened(frame, _storable(frame)).write_parquet(temporary, compression=_CODEC)
    return []


def write_frames(frames: Iterable[pl.DataFrame], path: PathLike, *, bom: bool = True) -> list[Note]:
    """Write one or more frames as one table, holding only a few of them at a time (xlsx apart).

    Columns match by name. If a later frame needs a wider type, what was written is converted, so
    that no cell is lost. Returns notes on any change.
    """
    check_format(path)
    with atomic_write(path) as temporary:
        if _suffix(path) == ".xlsx":
            return write_xlsx(
                {"Sheet1": stacked(list(_within_sheet(frames, path)))}, temporary, path
            )
        if _suffix(path) == ".csv":
            return _write_csv(frames, temporary, path, bom)
        _write_parquet_frames(iter(frames), temporary)
        return []


def write_workbook(
    sheets: Mapping[str, pl.DataFrame], path: PathLike, marks: pl.DataFrame | None = None
) -> list[Note]:
    """Write each frame as a named sheet, with `marks` on the first as `write_xlsx` describes."""
    for frame in sheets.values():
        check_sheet_size(path, *frame.shape)
    with atomic_write(path) as temporary:
        return write_xlsx(sheets, temporary, path, marks)


def _write_csv(
    frames: Iterable[pl.DataFrame], target: Path, path: PathLike, bom: bool
) -> list[Note]:
    names: list[str] = []
    notes: list[Note] = []
    with target.open("wb") as stream:
        # Without this mark, Excel reads UTF-8 in the computer's own code page.
        stream.write(codecs.BOM_UTF8 * bom)
        for frame in frames:
            is_first, names = not names, names or frame.columns
            if new := set(frame.columns).difference(names):
                raise InputError(
                    f"Cannot write {path}: the column {quoted(min(new))} is not in the first "
                    "input. Write .parquet, which can take new columns, or score the files apart."
                )
            dtypes = frame.schema
            ordered = widened(frame, {name: dtypes.get(name, pl.Null()) for name in names})
            data, changes = csv_bytes(ordered, header=is_first)
            stream.write(data)
            notes = notes or changes
    return notes


def csv_bytes(frame: pl.DataFrame, *, header: bool) -> tuple[bytes, list[Note]]:
    """Return `frame` as CSV that is safe to open in a spreadsheet, and notes on any change."""
    names = pl.Series(frame.columns if header else [], dtype=pl.String)
    originals = [names, *map(_as_csv_type, frame.get_columns())]
    escaped = [guarded(cells) for cells in originals]
    changed = any(new is not old for new, old in zip(escaped, originals, strict=True))
    written = io.BytesIO()
    if header:
        escaped[0].to_frame().transpose().write_csv(written, include_header=False)
    frame_of(frame.columns, escaped[1:]).write_csv(
        written, include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.f", time_format="%T%.f"
    )
    return written.getvalue(), [FORMULA_NOTE] if changed else []


def _as_csv_type(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    native = dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Time, pl.Null)
    naive = isinstance(dtype, pl.Datetime) and dtype.time_zone is None
    return cells if native or naive else as_text(cells)


def _suffix(path: PathLike) -> str:
    return Path(path).suffix.lower()


def _within_sheet(frames: Iterable[pl.DataFrame], path: PathLike) -> Iterator[pl.DataFrame]:
    n_rows = 0
    for frame in frames:
        n_rows += frame.height
        check_sheet_size(path, n_rows, frame.width)
        yield frame


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _write_parquet_frames(frames: Iterator[pl.DataFrame], target: Path) -> None:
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
            patiently(segments[0].replace, target)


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
