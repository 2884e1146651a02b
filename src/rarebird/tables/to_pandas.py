"""Polars frames as pandas frames, without pyarrow."""

from typing import Any

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints


def to_pandas(frame: pl.DataFrame) -> Any:
    """Convert column by column. Whole numbers and booleans with blanks get nullable types."""
    import pandas as pd

    def converted(cells: pl.Series) -> Any:
        dtype = cells.dtype
        if isinstance(dtype, pl.Enum):
            return pd.Categorical(cells.to_list(), dtype.categories.to_list())
        if cells.has_nulls() and (dtype.is_integer() or dtype == pl.Boolean):
            return pd.array(cells.to_list(), dtype="boolean" if dtype == pl.Boolean else str(dtype))
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            return pd.DatetimeIndex(cells.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
        if dtype.is_nested() or dtype in (pl.String, pl.Categorical, pl.Time):
            return pd.Series(cells.to_list(), dtype=None if dtype == pl.String else object)
        return cells.to_numpy()

    return pd.DataFrame({cells.name: converted(cells) for cells in frame})


def with_index_of(rows: pl.DataFrame, source: Any, positions: Ints | None = None) -> Any:
    """Return `rows`, which extend those at `positions` of a pandas frame, as that frame would be.

    The frame's own columns keep their labels and types, unless a job renamed one.
    """
    import pandas as pd

    own = source if positions is None else source.iloc[np.asarray(positions)]
    width = own.shape[1]
    if [str(label) for label in own.columns] != rows.columns[:width]:
        return to_pandas(rows).set_axis(own.index)
    added = (
        to_pandas(rows[:, width:]).set_axis(own.index) if rows.width > width else own.iloc[:, :0]
    )
    return pd.concat([own, added], axis=1)
