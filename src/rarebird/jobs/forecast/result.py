"""What the forecast job returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.evaluation.forecast_scores import QUANTILE_COLUMNS
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.geography.maps import AreaMap
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import reported
from rarebird.jobs.forecast.excess import SILENT, Situation, alarm_rows
from rarebird.jobs.forecast.hubverse import HUB_LEVELS, Hub
from rarebird.jobs.forecast.skill import Skill
from rarebird.jobs.forecast.study import LagStudy
from rarebird.jobs.forecast.totals import total_rows
from rarebird.jobs.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Outlook(Result):
    """`rows` forecasts each area at each horizon; `backtest` does so from past origins.

    `alarms` judges each area's latest periods by `rule`, and `now` sums up the last of them.
    `excess_rule` words that rule, and `outbreak_rule` the forecast's, which differs for classes.
    `total` forecasts all areas together. `curves` holds the distributions that `quantiles` reads.
    `as_of` names the column by which the backtest saw only what had been reported at each origin.
    `study` says what a lag model learnt.

    `levels` lists the values of their `level` column, lowest first; an area that has not reported
    is `silent` instead. `stations` says which station served each area, `patients` counts
    a line list by age and sex, and `comparison` is the table that `compare` asks for.

    With `by`, `parts` holds each value's own outlook, the most urgent first. The tables then have
    all their rows, under a first column named `by`, while `panel`, `map` and `now` are the
    first part's.
    """

    job: ClassVar[str] = "forecast"

    method: str
    levels: tuple[str, ...]
    outbreak_rule: str
    excess_rule: str
    rule: AlarmRule
    alarms: pl.DataFrame
    now: Situation
    backtest: pl.DataFrame
    total: pl.DataFrame
    curves: pl.DataFrame | None
    skill: Skill | None
    comparison: pl.DataFrame | None
    panel: Panel
    map: AreaMap | None
    stations: pl.DataFrame
    patients: pl.DataFrame | None
    hub: Hub
    study: LagStudy | None
    as_of: str | None = None
    title: str | None = None
    by: str | None = None
    parts: dict[str, "Outlook"] = field(default_factory=dict)

    def stacked(self, table: Callable[["Outlook"], pl.DataFrame]) -> pl.DataFrame:
        """Return a table of this outlook, or those of its parts one below another."""
        if self.by is None:
            return table(self)
        tables = ((value, table(part)) for value, part in self.parts.items())
        return pl.concat(
            [own.select(pl.lit(value).alias(self.by), pl.all()) for value, own in tables],
            how="diagonal_relaxed",
        )

    @property
    def horizon(self) -> int:
        return int(self.metrics["horizon"])

    @property
    def headline(self) -> str:
        """The summary without the backtest's verdict."""
        return self.summary.removesuffix(f" {self.skill.verdict()}" if self.skill else "")

    def channel(self) -> pl.DataFrame:
        """Return the last 60 periods of `history` or more, with `expected` and `threshold`."""
        return self.stacked(
            lambda part: alarm_rows(part.rule, max(60, 3 * part.horizon)).select(
                "area", "period", pl.col("observed").alias("count"), "expected", "threshold"
            )
        )

    @property
    def history(self) -> pl.DataFrame:
        """Return the counts as they were read: `area`, `period` and `count`, null if unknown."""
        if self.parts:
            return self.stacked(lambda part: part.history)
        areas, periods = np.divmod(np.arange(self.panel.counts.size), self.panel.n_periods)
        columns = {
            "area": self.panel.areas.gather(areas),
            "period": self.panel.calendar.dates[periods],
            "count": self.panel.observed().T.ravel(),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def quantiles(self, levels: Sequence[float], rows: pl.DataFrame | None = None) -> pl.DataFrame:
        """Return the forecast, or other `rows` such as `backtest`, with these quantile levels."""
        given = self.rows if rows is None else rows
        if (by := self.by) is not None:
            return pl.concat(
                part.quantiles(levels, given.filter(given[by] == value))
                for value, part in self.parts.items()
            )
        if self.curves is None:
            raise InputError("A forecast of classes has no quantiles.")
        if not len(levels) or not all(0 < level < 1 for level in levels):
            raise InputError("Give quantile levels between 0 and 1, such as 0.05 and 0.95.")
        keys, levels = ["origin", "area", "horizon"], sorted(set(levels))
        curves = given.select(keys).join(self.curves, keys, "left", maintain_order="left")["curve"]
        names = [f"q{level}" for level in levels]
        values = pl.DataFrame(reported(curves.to_numpy(), levels), names, orient="row")
        return given.drop(*QUANTILE_COLUMNS, strict=False).hstack(values)

    def hubverse(self, rows: pl.DataFrame | None = None) -> pl.DataFrame:
        """Return the forecast, or other `rows` such as `backtest`, as the hubs' long table.

        Hubs date a period by its last day. `hub` has the target's name and the first horizon.
        """
        given = self.rows if rows is None else rows
        if self.by is not None:
            targets = {part.hub.target for part in self.parts.values()}
            tables = []
            for value, part in self.parts.items():
                own = part.hubverse(given.filter(given[self.by] == value).drop(self.by))
                if len(targets) < len(self.parts) or None in targets:
                    own = own.with_columns(target=pl.col("target") + f" {value}")
                tables.append(own)
            return pl.concat(tables)
        table = self.hub.table(self.quantiles(HUB_LEVELS, given), self.panel)
        if self.hub.nation is None or not given.equals(self.rows):
            return table
        total = total_rows(self.panel, self.rows, self.curves, HUB_LEVELS)
        nation = total.with_columns(area=pl.lit(self.hub.nation))
        return pl.concat([table, self.hub.table(nation, self.panel)])

    def preview(self) -> pl.DataFrame:
        return self.stacked(
            lambda part: by_risk(part.rows).head(max(1, 10 // max(1, len(self.parts))))
        )


def by_risk(rows: pl.DataFrame) -> pl.DataFrame:
    """Return each area's riskiest horizon, the riskiest area first and silent ones last."""
    heard = pl.col("level") != SILENT
    ranked = rows.sort(heard, "p_outbreak", "q0.5", descending=True, maintain_order=True)
    return ranked.unique("area", keep="first", maintain_order=True)
