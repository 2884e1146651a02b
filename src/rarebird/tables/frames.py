"""In-memory tables of any library, as Polars frames or plain numeric arrays."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.forks import refuse_if_forked
from rarebird.tables.limits import DENSE_CELLS
from rarebird.tables.text import distinct_names

# A two-dimensional numeric array of any dtype and layout, or a frame.
Rows = NDArray[Any] | pl.DataFrame

_UUID_BYTES = 16
# Python's first and last dates, in days from 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def as_rows(X: Any) -> Rows:
    """Return a numeric array as it is, without a copy, and anything else as a frame."""
    if hasattr(type(X), "columns"):
        refuse_if_forked()
    if isinstance(X, pl.DataFrame) or (
        type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"
    ):
        return X
    if isinstance(X, pl.LazyFrame):
        return X.collect()
    if hasattr(X, "iloc") and X.ndim == 2:
        return _from_pandas(X)
    if is_arrow(X):
        return pl.DataFrame(X)
    if isinstance(X, Mapping) and not hasattr(X, "toarray"):
        is_one_row = len(X) > 0 and all(np.ndim(cell) == 0 for cell in X.values())
        return _from_mapping({name: [cell] for name, cell in X.items()} if is_one_row else X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _from_mapping({name: X[name] for name in X.dtype.names})
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        keys = dict.fromkeys(key for record in X for key in record)
        return _from_mapping({key: [record.get(key) for record in X] for key in keys})
    array = _as_array(X)
    return array if array.dtype.kind in "fiub" else _from_matrix(array)


def is_arrow(X: Any) -> bool:
    """Tell whether `X` is a table that only Arrow's interface reads, such as pyarrow's."""
    is_known = isinstance(X, pl.DataFrame | pl.Series) or hasattr(type(X), "iloc")
    return hasattr(type(X), "__arrow_c_stream__") and not is_known


def as_frame(X: Any) -> pl.DataFrame:
    """Return any table as a frame. An array's columns are named x0, x1 and so on."""
    rows = as_rows(X)
    return readable(rows) if isinstance(rows, pl.DataFrame) else _from_matrix(rows)


def readable(frame: pl.DataFrame) -> pl.DataFrame:
    """Make text of what a database leaves in a frame and Python cannot show.

    UUIDs and JSON arrive as bytes, and `infinity` as a date beyond any calendar.
    """
    if not any(dtype in (pl.Binary, pl.Date, pl.Datetime) for dtype in frame.dtypes):
        return frame
    columns = (
        _from_bytes(cells.alias(""))
        if cells.dtype == pl.Binary
        else _within_calendar(cells.alias(""))
        for cells in frame
    )
    return frame_of(frame.columns, columns)


def _from_bytes(cells: pl.Series) -> pl.Series:
    with suppress(pl.exceptions.PolarsError):
        text = cells.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08]").any():
            return text
    if (cells.bin.size() != _UUID_BYTES).any():
        return cells
    return cells.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _within_calendar(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if dtype not in (pl.Date, pl.Datetime):
        return cells
    per_day = 86_400 * _PER_SECOND[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
    # Nanoseconds span too few years to leave the calendar, so there only the extremes are infinite.
    first, last = (
        max(_FIRST_DAY * per_day, 2 - 2**63),
        min((_LAST_DAY + 1) * per_day - 1, 2**63 - 2),
    )
    ticks = cells.cast(pl.Int64)
    is_early, is_late = ticks < first, ticks > last
    if not (is_early.any() or is_late.any()):
        return cells
    is_early, is_late = is_early.fill_null(False), is_late.fill_null(False)
    text = ticks.set(is_early | is_late, None).cast(dtype).cast(pl.String)
    return text.set(is_early, "-infinity").set(is_late, "infinity")


def _from_matrix(array: NDArray[Any]) -> pl.DataFrame:
    return frame_of(array_names(array.shape[1]), map(_from_array, array.T))


def array_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(width))


def frame_of(names: Iterable[str], columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def take_rows(frame: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """Return the rows at distinct, rising positions, without a copy if that is all of them."""
    return frame if len(rows) == frame.height else frame[rows]


def all_null(n_rows: int, dtype: type[pl.DataType]) -> pl.Series:
    """Unlike `pl.repeat`, this runs no query, which takes longer than a few rows do."""
    return pl.Series([None], dtype=dtype).new_from_index(0, n_rows)


def _as_array(X: Any) -> NDArray[Any]:
    if hasattr(X, "toarray") and math.prod(X.shape) > DENSE_CELLS:
        raise InputError(
            f"This sparse matrix has {math.prod(X.shape):,} cells; the limit is {DENSE_CELLS:,}. "
            "Pass the categories as they are: they need no one-hot encoding."
        )
    try:
        array = np.asarray(X.toarray() if hasattr(X, "toarray") else X)
    except ValueError as error:
        raise InputError("The rows of this table are not all of one length.") from error
    if array.ndim != 2:
        raise InputError(f"A table has rows and columns, but this array has shape {array.shape}.")
    if array.dtype.kind == "U" and isinstance(X, list | tuple):
        # NumPy turns the numbers in rows that also hold text into text.
        return np.array(X, dtype=object)
    if isinstance(X, np.ma.MaskedArray) and array.dtype.kind in "fiub":
        return np.where(np.ma.getmaskarray(X), np.nan, array)
    return array


def _from_mapping(columns: Mapping[Any, Any]) -> pl.DataFrame:
    arrays = [
        np.asarray(cells, dtype=getattr(cells, "dtype", object)) for cells in columns.values()
    ]
    if len({array.shape for array in arrays}) > 1 or any(array.ndim != 1 for array in arrays):
        raise InputError("The columns of this table are not all lists of one length.")
    return frame_of(distinct_names(map(str, columns)), map(_from_array, arrays))


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert column by column, because Polars' own conversion needs pyarrow."""
    names = distinct_names(map(str, frame.columns.tolist()))
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        # Taking one column out of a pandas frame costs more than converting it.
        return frame_of(names, map(_from_array, frame.to_numpy().T))
    return frame_of(names, (_from_pandas_column(column) for _, column in frame.items()))


def _from_pandas_column(column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.name == "category":
        levels = distinct_names(map(_level_text, dtype.categories))
        codes = pl.Series(column.array.codes).cast(pl.UInt32, strict=False)
        return pl.Series(levels, dtype=pl.Enum(levels)).gather(codes)
    if dtype.name.startswith("period"):
        return _from_array(column.dt.start_time.to_numpy())
    if getattr(dtype, "tz", None) is not None:
        return _from_zoned(column)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(column.to_numpy())
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        filled = _from_array(column.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)))
        return filled.scatter(np.flatnonzero(column.isna().to_numpy()), None)
    return _from_objects(column.to_numpy(object, na_value=None).tolist())


def _level_text(level: object) -> str:
    return str(level).lower() if isinstance(level, bool | np.bool_) else str(level)


def _from_zoned(column: Any) -> pl.Series:
    instants = _from_array(column.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    try:
        return instants.dt.convert_time_zone(str(column.dtype.tz))
    except pl.exceptions.PolarsError:
        # Polars knows named zones only. For a fixed offset, keep the time on the clock.
        return _from_array(column.dt.tz_localize(None).to_numpy())


def _from_array(cells: NDArray[Any]) -> pl.Series:
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError("Complex data not supported: give real and imaginary parts a column each.")
    if kind == "f":
        exact = cells.dtype in (np.float32, np.float64)
        return pl.Series(cells if exact else cells.astype(np.float64), nan_to_null=True)
    if kind in "iub":
        return pl.Series(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    if kind in "mM":
        exact = np.datetime_data(cells.dtype)[0] == "ns" or cells.dtype == "M8[D]"
        return pl.Series(cells if exact else cells.astype(f"{kind}8[us]"))
    return _from_objects(cells.tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    """Type Python objects: numbers, booleans or dates if that is all there is, and else text."""
    if set(map(type, cells)) <= {str, type(None)}:
        return pl.Series(cells, dtype=pl.String)
    cells = [None if _is_blank(cell) else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}

    def only(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    def converted(convert: Any, dtype: type[pl.DataType]) -> pl.Series:
        return pl.Series([None if cell is None else convert(cell) for cell in cells], dtype=dtype)

    if only(bool, np.bool_):
        return converted(bool, pl.Boolean)
    if only(Integral) and all(abs(int(cell or 0)) < 2**63 for cell in cells):
        return converted(int, pl.Int64)
    if only(Real, Decimal) and not only(Integral):
        return converted(float, pl.Float64)
    if kinds == {date}:
        return pl.Series(cells, dtype=pl.Date)
    if only(date):
        return converted(_naive_datetime, pl.Datetime)
    return converted(str, pl.String)


def _is_blank(cell: object) -> bool:
    if isinstance(cell, float | np.floating | Decimal):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _naive_datetime(timestamp: date) -> datetime:
    clock = timestamp.time() if isinstance(timestamp, datetime) else datetime.min.time()
    return datetime.combine(timestamp, clock)
