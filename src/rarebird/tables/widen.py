"""Joining the parts of a table whose later cells needed a wider type than its first did.

Whole numbers widen to floats, dates to dates with times, and anything to text.
"""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from rarebird.tables.frames import frame_of
from rarebird.tables.text import as_text

Dtypes = Mapping[str, pl.DataType]


def common_dtypes(schemas: Iterable[Dtypes]) -> dict[str, pl.DataType]:
    """Return, for each column of any of the `schemas`, a type that holds it in all of them."""
    common: dict[str, pl.DataType] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            common[name] = _wider(common.get(name, dtype), dtype)
    return common


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or other == pl.Null:
        return one
    if one == pl.Null:
        return other
    if one.is_numeric() and other.is_numeric():
        whole = one.is_integer() and other.is_integer()
        return (pl.Int128() if pl.UInt64 in (one, other) else pl.Int64()) if whole else pl.Float64()
    if all(dtype == pl.Date or dtype == pl.Datetime("us") for dtype in (one, other)):
        return pl.Datetime("us")
    return pl.String()


def widened(frame: pl.DataFrame, dtypes: Dtypes) -> pl.DataFrame:
    """Give `frame` these columns, in this order and these types. One that it lacks is blank."""
    if list(frame.schema.items()) == list(dtypes.items()):
        return frame
    present = {series.name: series for series in frame.get_columns()}
    blank = pl.Series(dtype=pl.Null).extend_constant(None, frame.height)
    columns = ((present.get(name, blank), dtype) for name, dtype in dtypes.items())
    return frame_of(dtypes, (as_text(c) if t == pl.String else c.cast(t) for c, t in columns))


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Put frames one below the other, widening their types as needed."""
    if len(frames) == 1:
        return frames[0]
    dtypes = common_dtypes(frame.schema for frame in frames)
    return pl.concat([widened(frame, dtypes) for frame in frames], rechunk=False)
