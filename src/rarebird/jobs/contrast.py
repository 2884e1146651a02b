"""How the strangest rows differ from the most ordinary ones, column by column."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.jobs.result import unnamed

_SCHEMA = pl.Schema(
    {"column": pl.String(), "category": pl.String()}
    | dict.fromkeys(("top", "bottom", "top_shift", "bottom_shift"), pl.Float64())
)


def contrast(top: pl.DataFrame, bottom: pl.DataFrame, population: pl.DataFrame) -> pl.DataFrame:
    """Return each column's mean in `top` and in `bottom`, the greatest difference first.

    For a category the mean is the share of rows with the value that `top` most favours. A shift is
    a mean's distance from the population's, in the population's standard deviations.
    """
    lines = []
    for column in population:
        groups = [unnamed(cells) for cells in (top[column.name], bottom[column.name], column)]
        if column.dtype.is_temporal():
            continue
        category = None
        if not column.dtype.is_numeric():
            groups = [group.cast(pl.String) for group in groups]
            category = _most_favoured(groups[0], groups[1])
            groups = [group == (category or "") for group in groups]
        high, low, everyone = (_finite(group) for group in groups)
        if len(high) and len(low) and len(everyone):
            lines.append((column.name, category, *_means_and_shifts(high, low, everyone)))
    difference = (pl.col("top_shift") - pl.col("bottom_shift")).abs()
    frame = pl.DataFrame(lines, schema=_SCHEMA, orient="row")
    return frame.sort(difference, descending=True, maintain_order=True)


def _finite(column: pl.Series) -> Floats:
    values: Floats = column.cast(pl.Float64).to_numpy()
    return values[np.isfinite(values)]


def _means_and_shifts(high: Floats, low: Floats, everyone: Floats) -> list[float]:
    # Squares of very large or very small values would overflow or vanish.
    unit = max(np.abs(group).max() for group in (high, low, everyone)) or 1.0
    means = np.array([(high / unit).mean(), (low / unit).mean()])
    shifts = (means - (everyone / unit).mean()) / ((everyone / unit).std() or 1.0)
    return [*(means * unit), *shifts]


def _most_favoured(top: pl.Series, bottom: pl.Series) -> str | None:
    high, low = (
        dict(group.drop_nulls().alias("value").value_counts(normalize=True).iter_rows())
        for group in (top, bottom)
    )
    return max(sorted(high), key=lambda value: high[value] - low.get(value, 0), default=None)
