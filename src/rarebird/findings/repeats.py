"""Which hashes recur. Sorting them is several times quicker than grouping, and needs less room."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rarebird.core.limits import COMPARED_ROWS


def repeats(hashes: pl.Series) -> pl.DataFrame:
    """Return each `hash` that occurs more than once, with its count as `len`."""
    ordered = np.sort(hashes.to_numpy())
    values, counts = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
    return pl.DataFrame({"hash": values, "len": counts + 1})


def is_repeated(hashes: pl.Series) -> pl.Series:
    return hashes.is_in(repeats(hashes)["hash"].implode())


def repeats_in_parts(rows: pl.LazyFrame, hashed: pl.Expr, n_rows: int) -> Iterator[pl.DataFrame]:
    """Yield the `repeats` of a whole table, for a share of the hashes at a time to bound memory."""
    n_parts, hashes = -(-n_rows // COMPARED_ROWS), rows.select(hash=hashed)
    for part in range(n_parts):
        own = hashes.filter(pl.col("hash") % n_parts == part) if n_parts > 1 else hashes
        yield repeats(own.collect(engine="streaming").to_series())
