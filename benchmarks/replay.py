"""Forecasts made again from what was known at the time, for the suite of that name."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

HORIZON = 4
KEYS = ["reference_date", "location", "period"]


def hub_forecasts(data: Path) -> pl.DataFrame:
    """Return the hub's ensemble and baseline, with each target's `period` and `season`."""
    hub = pl.read_parquet(data / "outbreak/flusight/hub_forecasts.parquet")
    reference = pl.col("reference_date")
    return hub.with_columns(
        period=reference + pl.duration(weeks="horizon"),
        season=reference.dt.offset_by("-8mo").dt.year(),
    )


def hub_versions(data: Path) -> Iterator[pl.DataFrame]:
    """Yield the counts that the hub's teams had in each round for which they are archived."""
    versions = pl.read_parquet(data / "outbreak/flusight/versions.parquet")
    rounds = set(hub_forecasts(data)["reference_date"])
    for (as_of,), version in versions.sort("as_of").group_by("as_of", maintain_order=True):
        if as_of + timedelta(3) in rounds:
            yield version.select(period="target_end_date", area="location", cases="observation")
