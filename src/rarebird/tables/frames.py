"""In-memory tables of any library, as Polars frames or plain numeric arrays."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.errors import InputError

# A two-dimensional numeric array of any dtype and layout, or a frame.
Rows = NDArray[Any] | pl.DataFrame


def as_rows(X: Any) -> Rows:
    """Return a numeric array as it is, without a copy, and anything else as a frame."""
    if isinstance(X, pl.DataFrame):
        return X
    if hasattr(X, "iloc"):
        return pl.DataFrame(
            pl.Series(str(name), X[name].to_numpy(), nan_to_null=True)
            if X[name].dtype.kind in "fiub"
            else pl.Series(str(name), X[name].to_numpy(object, na_value=None).tolist())
            for name in X.columns
        )
    array = np.asarray(X)
    if array.ndim != 2:
        raise InputError(f"A table has rows and columns, but this array has shape {array.shape}.")
    if array.dtype.kind in "fiub":
        return array
    return pl.DataFrame({f"x{i}": column.tolist() for i, column in enumerate(array.T)})


def as_frame(X: Any) -> pl.DataFrame:
    """Return any table as a frame. An array's columns are named x0, x1 and so on."""
    rows = as_rows(X)
    if isinstance(rows, pl.DataFrame):
        return rows
    return pl.DataFrame({f"x{i}": column for i, column in enumerate(rows.T)})
