"""What a chart needs of a series: its outline, whole and around a finding."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.findings.series.logs import SECOND, Clock

_POINTS, _MARGIN_ROWS = 400, 60


@dataclass(frozen=True)
class Timeline:
    """An episode's `detail`. Each frame has `time`, `value`, and what the pattern `expected`.

    `time` is in milliseconds since 1970 if it `is_calendar`, and so is `span`.
    """

    column: str
    whose: str
    time_name: str
    is_calendar: bool
    span: tuple[float, float]
    whole: pl.DataFrame
    near: pl.DataFrame


def plotted(ticks: Ints, clock: Clock) -> Floats:
    return ticks / (1_000 if clock.is_calendar else SECOND)


def outline(times: Floats, values: Floats, expected: Floats | None = None) -> pl.DataFrame:
    """Keep the lowest and highest of each few rows, so that no spike is lost."""
    width = -(-len(values) // _POINTS)
    blocks = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = np.arange(0, len(values), width)
    kept = np.union1d(starts + blocks.argmin(axis=1), starts + blocks.argmax(axis=1))
    usual = None if expected is None else expected[kept]
    return pl.DataFrame({"time": times[kept], "value": values[kept], "expected": usual})


def surroundings(start: int, stop: int) -> slice:
    margin = max(2 * (stop - start), _MARGIN_ROWS)
    return slice(max(start - margin, 0), stop + margin)
