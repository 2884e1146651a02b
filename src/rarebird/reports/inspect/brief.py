"""What `rarebird inspect` prints."""

import numpy as np
import polars as pl

from rarebird.jobs.inspect.job import Inspection
from rarebird.reports.page import Block, Figures, Grid
from rarebird.tables.profile import Histogram

_BARS = " ▁▂▃▄▅▆▇█"
_MOST_BARS = 12


def brief(result: Inspection) -> list[Block]:
    """Lay out how the file was read, and a line for each column."""
    return [Figures(result.facts | result.account), column_grid(result)]


def column_grid(result: Inspection) -> Grid:
    """Give each column its role, blanks, values and a small histogram."""
    shapes = [_sparkline(profile.histogram) for profile in result.profiles]
    return Grid(result.columns.with_columns(histogram=pl.Series(shapes, dtype=pl.String)))


def _sparkline(histogram: Histogram | None) -> str:
    if histogram is None:
        return ""
    counts = histogram.counts.sum(axis=0)
    if len(counts) > _MOST_BARS:
        counts = np.add.reduceat(counts, np.arange(0, len(counts), 2))
    # Rounding up keeps a bin with a single row in sight.
    heights = np.ceil(counts / counts.max() * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[height] for height in heights)
