"""Writing frames as CSV, Parquet or xlsx, all at once or one after another."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike, atomic_write
from rarebird.core.notes import Note
from rarebird.tables.frames import frame_of
from rarebird.tables.sink import write_parquet, write_parquet_frames
from rarebird.tables.text import as_text, quoted
from rarebird.tables.widen import stacked, widened
from rarebird.tables.xlsx import check_sheet_size, write_xlsx

FORMULA_NOTE = Note(
    "formulas-escaped",
    "Text that a spreadsheet would run as a formula got a leading apostrophe in the CSV output. "
    "Parquet and xlsx keep it exactly.",
)
_FORMULA_START = r"^(?: *[-+=@]|[\t\r])"
_HARMLESS = r"^ *(?:[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?|-+|\+|[-+]inf) *$"
_CSV_ROWS = 100_000


def check_format(path: PathLike | None, n_rows: int = 0) -> None:
    """Refuse an output whose extension names no format, or whose format can't hold the rows."""
    if path is None:
        return
    if _suffix(path) not in (".csv", ".parquet", ".xlsx"):
        raise InputError(f"Cannot write {path}: end its name with .csv, .parquet or .xlsx.")
    if _suffix(path) == ".xlsx":
        check_sheet_size(path, n_rows)


def write_table(frame: pl.DataFrame, path: PathLike) -> list[Note]:
    """Write `frame` in the format that the extension names, and return notes on any change."""
    if _suffix(path) != ".parquet":
        return write_frames(frame.iter_slices(_CSV_ROWS) if frame.height else [frame], path)
    with atomic_write(path) as temporary:
        write_parquet(frame, temporary)
    return []


def write_frames(frames: Iterable[pl.DataFrame], path: PathLike) -> list[Note]:
    """Write one or more frames as one table, holding only a few of them at a time (xlsx apart).

    Columns match by name. If a later frame needs a wider type, what was written is converted, so
    that no cell is lost. Returns notes on any change.
    """
    check_format(path)
    with atomic_write(path) as temporary:
        if _suffix(path) == ".xlsx":
            return write_xlsx(stacked(list(_within_sheet(frames, path))), temporary, path)
        if _suffix(path) == ".csv":
            return _write_csv(frames, temporary, path)
        write_parquet_frames(iter(frames), temporary)
        return []


def _write_csv(frames: Iterable[pl.DataFrame], target: Path, path: PathLike) -> list[Note]:
    names: list[str] = []
    notes: list[Note] = []
    with target.open("wb") as stream:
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
    escaped = [_formulas_escaped(cells) for cells in originals]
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


def _formulas_escaped(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not (risky := cells.str.contains(_FORMULA_START)).any():
        return cells
    risky &= ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky.fill_null(False), cells) if risky.any() else cells


def _suffix(path: PathLike) -> str:
    return Path(path).suffix.lower()


def _within_sheet(frames: Iterable[pl.DataFrame], path: PathLike) -> Iterator[pl.DataFrame]:
    n_rows = 0
    for frame in frames:
        n_rows += frame.height
        check_sheet_size(path, n_rows, frame.width)
        yield frame
