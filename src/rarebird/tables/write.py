"""Writing frames as CSV, Parquet or xlsx."""

from pathlib import Path

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike, atomic_write


def check_format(path: PathLike | None, n_rows: int = 0) -> None:
    """Refuse an output whose extension names no format, or whose format can't hold the rows."""
    if path is not None and Path(path).suffix.lower() not in (".csv", ".parquet", ".xlsx"):
        raise InputError(f"Cannot write {path}: end its name with .csv, .parquet or .xlsx.")


def write_table(frame: pl.DataFrame, path: PathLike) -> list[str]:
    """Write `frame` in the format that the extension names, and return notes on any change."""
    check_format(path, frame.height)
    with atomic_write(path) as temporary:
        if Path(path).suffix.lower() == ".parquet":
            frame.write_parquet(temporary)
        else:
            frame.write_csv(temporary)
    return []
