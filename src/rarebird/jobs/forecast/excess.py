"""Who is in excess now: the table of alarms, and the latest period's figures."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.words import counted, listed
from rarebird.forecasting.alarms.rule import METHODS, AlarmRule
from rarebird.forecasting.alarms.wording import method_names
from rarebird.forecasting.panel import Panel

SILENT = "silent"
_NAMED = 4


def alarm_rows(rule: AlarmRule, n_periods: int) -> pl.DataFrame:
    """Return each area's last `n_periods`, by period and then area."""
    panel = rule.history.panel
    periods = np.arange(panel.n_periods)[-max(n_periods, 1) :]
    limits, observed = rule.judged(periods), rule.history.observed[periods]
    areas = np.tile(np.arange(panel.n_areas), len(periods))
    named = panel.labels != panel.names
    columns = {
        "area": panel.areas.gather(areas),
        **({"area_name": pl.Series(panel.labels).gather(areas)} if named else {}),
        "period": np.repeat(panel.calendar.dates[periods], panel.n_areas),
        "observed": observed.ravel(),
        "expected": limits.expected.ravel().round(3),
        "threshold": limits.thresholds.ravel(),
        "alarm": (observed > limits.thresholds).ravel(),
        "method": pl.Series([None, *METHODS]).gather(limits.methods.ravel() + 1),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def with_origin_state(rows: pl.DataFrame, rule: AlarmRule) -> pl.DataFrame:
    """Add each area's standing at the origin, and the `shown_level`, which is not for scoring."""
    shown = with_silent_level(rows, rule.history.panel)["level"]
    return with_standing(rows, rule).with_columns(shown_level=shown)


def with_silent_level(rows: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    """Give no level of risk to an area that had not reported for the origin."""
    periods, areas = np.nonzero(np.isnan(panel.observed()))
    if not len(areas):
        return rows
    silent = pl.DataFrame(
        {"origin": panel.calendar.dates[periods], "area": panel.areas.gather(areas)}
    ).with_columns(is_silent=True)
    level = pl.when("is_silent").then(pl.lit(SILENT)).otherwise("level")
    joined = rows.join(silent, ["origin", "area"], "left", maintain_order="left")
    return joined.with_columns(level=level).drop("is_silent")


def with_standing(rows: pl.DataFrame, rule: AlarmRule) -> pl.DataFrame:
    """Begin each forecast's drivers with its area's count and threshold at the origin."""
    if "drivers" not in rows.columns or rows.is_empty():
        return rows
    panel = rule.history.panel
    origins = panel.calendar.locate(rows["origin"].to_numpy())
    periods, at = np.unique(origins, return_inverse=True)
    counts, thresholds = rule.history.observed[periods], rule.judged(periods).thresholds
    count, threshold = (
        _with_commas(pl.Series(values.ravel(), nan_to_null=True))
        for values in (counts.round(), np.floor(thresholds))
    )
    cases = count + pl.Series([" cases", " case"]).gather((counts.round() == 1).ravel().astype(int))
    standing = (cases + " against a threshold of " + threshold).fill_null(cases)
    areas = rows["area"].replace_strict(panel.areas, range(panel.n_areas)).to_numpy()
    own = (standing.fill_null("No report") + ". ").gather(at * panel.n_areas + areas)
    return rows.with_columns(drivers=own + rows["drivers"])


def _with_commas(numbers: pl.Series) -> pl.Series:
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.reverse()
    return digits.str.replace_all(r"(\d{3})\B", "$1,").str.reverse()


@dataclass(frozen=True)
class Situation:
    """The latest period. `areas` has a row for each area, the furthest over its threshold first.

    Beside the columns of the alarms it has `label`, `previous` (the count before), `streak`
    (periods in excess in a row), `last_period` and `last_count` (the last report), and `in_total`.
    `nowcast` is the total to expect once late reports are in, if the table can tell.
    """

    when: str
    areas: pl.DataFrame
    is_line_list: bool
    nowcast: float | None = None

    @classmethod
    def of(cls, rule: AlarmRule, *, is_line_list: bool) -> Self:
        panel, counts = rule.history.panel, rule.history.observed
        reported = np.isfinite(counts)
        last = panel.n_periods - 1 - reported[::-1].argmax(axis=0)
        dates = np.where(reported.any(axis=0), panel.calendar.dates[last], np.datetime64("NaT"))
        added = {
            "label": panel.labels,
            "previous": counts[-2],
            "streak": _streaks(rule),
            "last_period": dates,
            "last_count": counts[last, np.arange(panel.n_areas)],
            "in_total": panel.in_total,
        }
        areas = alarm_rows(rule, 1).hstack(pl.DataFrame(added, nan_to_null=True))
        # Between the difference, which favours large areas, and the ratio, which favours small.
        over = (pl.col("observed") - pl.col("threshold")) / (pl.col("threshold") + 1).sqrt()
        share = pl.col("observed") / (pl.col("threshold") + 1)
        over = pl.when("alarm").then(1 + over).otherwise(share)
        areas = areas.sort(over, descending=True, nulls_last=True, maintain_order=True)
        return cls(panel.calendar.during(panel.n_periods - 1), areas, is_line_list)

    @property
    def in_excess(self) -> pl.DataFrame:
        return self.areas.filter("alarm")

    @property
    def silent(self) -> pl.DataFrame:
        """Return the areas with no count for the period, the last heard from first."""
        silent = self.areas.filter(pl.col("observed").is_null())
        return silent.sort("last_period", descending=True, nulls_last=True, maintain_order=True)

    @property
    def n_reporting(self) -> int:
        """A line list cannot tell no case from no report, so there it takes a case."""
        counts = self.areas["observed"]
        return int((counts > 0).sum()) if self.is_line_list else counts.count()

    @property
    def cases(self) -> float:
        return float(self.areas.filter("in_total")["observed"].sum())

    @property
    def methods(self) -> list[str]:
        return [method for method in METHODS if method in self.areas["method"]]

    def change(self) -> tuple[float, float] | None:
        """Return the cases before and now, in the areas that reported both times."""
        both = self.areas.filter("in_total").drop_nulls(["observed", "previous"])
        return (float(both["previous"].sum()), float(both["observed"].sum())) if len(both) else None

    def summary(self) -> str:
        n_areas, excess = len(self.areas), self.in_excess
        when, by = self.when[0].upper() + self.when[1:], method_names(self.methods)
        cases = counted(round(self.cases), "case")
        if not by:
            found = f"{when}, no area has enough earlier counts to be judged."
        elif n_areas == 1:
            limit, state = self.areas["threshold"][0], "is" if len(excess) else "is not"
            told = f"{cases} against a threshold of {int(limit):,}"
            return f"{when}, the count {state} in excess by {by}: {told}."
        elif excess.is_empty():
            found = f"{when}, no area is in excess by {by}."
        else:
            found = (
                f"{when}, {len(excess):,} of {n_areas:,} areas {_are(excess)} in excess by {by}: "
                f"{_names(excess)}."
            )
        if (silent := self.silent).is_empty() and self.is_line_list:
            share = f"{self.n_reporting:,} of {counted(n_areas, 'area')}"
            return f"{found} {share} reported {cases} in all."
        if silent.is_empty():
            return f"{found} All {counted(n_areas, 'area')} reported, with {cases}."
        return (
            f"{found} {self.n_reporting:,} of {n_areas:,} areas reported, with {cases}; "
            f"{_names(silent)} {_are(silent)} silent."
        )

    def metrics(self) -> dict[str, Any]:
        area = pl.col("area").cast(pl.String)
        excess = self.in_excess.select(area, "observed", "expected", "threshold", name="label")
        silent = self.silent.select(area, pl.col("last_period").cast(pl.String), name="label")
        return {
            "alarm_methods": self.methods,
            "cases": self.cases,
            "areas_reporting": self.n_reporting,
            "in_excess": excess.to_dicts(),
            "silent": silent.to_dicts(),
        }


def _names(areas: pl.DataFrame) -> str:
    return listed(areas["label"].to_list(), _NAMED)


def _are(areas: pl.DataFrame) -> str:
    return "is" if len(areas) == 1 else "are"


def _streaks(rule: AlarmRule) -> Ints:
    counts = rule.history.observed
    streaks, running = np.zeros(counts.shape[1], np.int64), np.ones(counts.shape[1], bool)
    for period in range(len(counts) - 1, -1, -1):
        running &= counts[period] > rule.judged(np.array([period])).thresholds[0]
        if not running.any():
            break
        streaks += running
    return streaks
