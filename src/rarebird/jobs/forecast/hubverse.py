"""Forecasts as the hubverse's model output, in the terms of the hub whose file was read."""

from calendar import SATURDAY
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

import polars as pl

from rarebird.forecasting.calendar import WEEK
from rarebird.forecasting.geography.names import as_names
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.index import place_cells
from rarebird.jobs.forecast.inputs import CaseTable

HUB_LEVELS = (0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)
PLAIN_TARGET = "inc case"

_NATION = "US"
# These hubs' files of latest counts have no column for the target.
_TARGET_OF_FILE = {
    "target-hospital-admissions": "wk inc flu hosp",
    "covid-hospital-admissions": "wk inc covid hosp",
}


@dataclass(frozen=True)
class Hub:
    """`target` is None if nothing names it, and `nation` is the location of the areas' total.

    The CDC's weekly hubs date a round by the first week not yet reported, which is their horizon 0.
    """

    target: str | None = None
    first_horizon: int = 1
    nation: str | None = None

    @classmethod
    def of(cls, cases: CaseTable, panel: Panel, target: str | None) -> Self:
        table, layout = cases.table, cases.layout
        is_hubs = (
            layout.time in (("date",), ("target_end_date",))
            and layout.count in ("value", "observation")
            and layout.area in ("location", "state")
            and "location" in table.rows.columns
            and panel.calendar.last_days()[0].item().weekday() == SATURDAY
        )
        if target is None and is_hubs:
            named = table.rows.get_column("target", default=pl.Series()).unique()
            stem = PurePath(table.name).stem
            target = str(named[0]) if len(named) == 1 else _TARGET_OF_FILE.get(stem)
        is_weekly = panel.calendar.step == WEEK and (is_hubs or target is not None)
        places = set(as_names(place_cells(table, "location").unique())) if is_hubs else set()
        has_nation = _NATION in places and _NATION not in panel.names and panel.n_areas > 1
        return cls(target, 0 if is_weekly else 1, _NATION if has_nation else None)

    def table(self, rows: pl.DataFrame, panel: Panel) -> pl.DataFrame:
        """Lay out `rows`, which have a column for each of `HUB_LEVELS`."""
        calendar, shift = panel.calendar, 1 - self.first_horizon
        ends = calendar.last_days()
        origins = calendar.locate(rows["origin"].to_numpy())
        return rows.select(
            reference_date=pl.Series(ends[origins + shift]),
            target=pl.lit(self.target or PLAIN_TARGET),
            horizon=pl.col("horizon") - shift,
            target_end_date=pl.Series(ends[origins + rows["horizon"].to_numpy()]),
            location=pl.col("area").cast(pl.String),
            output_type=pl.lit("quantile"),
            output_type_id=pl.lit(list(HUB_LEVELS)),
            value=pl.concat_list(f"q{level}" for level in HUB_LEVELS).cast(pl.List(pl.Int64)),
        ).explode("output_type_id", "value")
