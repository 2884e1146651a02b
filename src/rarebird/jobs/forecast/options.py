"""The options of `forecast`."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from rarebird.core.files import PathLike
from rarebird.core.limits import MAX_HORIZON
from rarebird.core.options import Option
from rarebird.jobs.options import BALANCES, Out, Params, Seed, TableOptions, output
from rarebird.model.registry import CLASSIFIERS, FORECASTERS
from rarebird.tables.options import INFERRED

if TYPE_CHECKING:
    from rarebird.jobs.forecast.result import Outlook  # noqa: F401

SCOPES = ("local", "pooled", "joint")


def _column(label: str, help: str) -> Option:
    return Option(label, help, "COL", "column", blank=INFERRED)


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(TableOptions["Outlook"]):
    """Forecast cases and outbreak risk by area."""

    job = "forecast"

    time: Annotated[
        Sequence[str] | None,
        Option(
            "Time column",
            "The time column, or two such as year and week.",
            "COL",
            "column",
            many=True,
            blank=INFERRED,
        ),
    ] = None
    area: Annotated[
        Sequence[str] | None,
        Option(
            "Area column",
            "The column that names the area, or several such as city and district.",
            "COL",
            "column",
            many=True,
            blank=INFERRED,
        ),
    ] = None
    count: Annotated[str | None, _column("Count column", "The column of case counts.")] = None
    by: Annotated[
        str | None,
        Option(
            "Forecast each value of",
            "Forecast each disease, or other value of this column, on its own.",
            "COL",
            "column",
        ),
    ] = None
    as_of: Annotated[
        str | None,
        Option(
            "Date of each report",
            "The date of each version of the counts, or of each patient's report.",
            "COL",
            "column",
            blank=INFERRED,
        ),
    ] = None
    sum_rows: Annotated[
        bool,
        Option("Sum repeated rows", "Add up all rows for the same area and period."),
    ] = False
    cumulative: Annotated[
        bool | None,
        Option("Running totals", "The counts are running totals, or are not.", blank=INFERRED),
    ] = None
    absent: Annotated[
        str | None,
        Option(
            "A missing row means",
            "What it means when an area has no row for a period.",
            "zero|unknown",
            choices=("zero", "unknown"),
            blank=INFERRED,
        ),
    ] = None
    period: Annotated[
        str | None,
        Option(
            "Sum into periods of",
            "Sum patients or days into these.",
            "PERIOD",
            choices=("day", "week", "month"),
            blank="as in the file",
        ),
    ] = None
    weeks: Annotated[
        str | None,
        Option(
            "Week system",
            "ISO weeks start on Monday, and MMWR weeks on Sunday.",
            "iso|mmwr",
            choices=("iso", "mmwr"),
            blank=INFERRED,
        ),
    ] = None
    map: Annotated[
        PathLike | Mapping[str, Any] | None,
        Option(
            "Map of the areas",
            "Their boundaries: GeoJSON, TopoJSON, GeoPackage or (zipped) shapefile.",
            "FILE",
            "file",
            place="main",
        ),
    ] = None
    map_key: Annotated[
        str | None,
        Option("Map's key", "The map's property that names areas.", "NAME", blank=INFERRED),
    ] = None
    rename_area: Annotated[
        Sequence[str] | Mapping[str, str] | None,
        Option("Rename areas", "Give an area its name on the map.", "OLD=NEW", many=True),
    ] = None
    neighbours: Annotated[
        Any, Option("Pairs of neighbours", "Neighbouring areas, in place of a map.", "FILE", "file")
    ] = None
    climate: Annotated[
        Any,
        Option("Climate", "Weather or river levels by area or station.", "FILE", "file", many=True),
    ] = None
    stations: Annotated[
        Any,
        Option(
            "Stations' positions",
            "Stations' longitude and latitude.",
            "FILE",
            "file",
            many=True,
            needs="climate",
        ),
    ] = None
    method: Annotated[
        str,
        Option(
            "Method",
            "A forecaster of counts, or a classifier of outbreak levels.",
            "NAME",
            choices=ChainMap(CLASSIFIERS, FORECASTERS),
        ),
    ] = "auto"
    horizon: Annotated[
        int, Option("Periods ahead", "How many periods to forecast.", "N", between=(1, MAX_HORIZON))
    ] = 3
    alarm: Annotated[
        str,
        Option(
            "Alarm method",
            "How an area's outbreak threshold is set.",
            "METHOD",
            choices=("auto", "farrington", "ears", "endemic-channel"),
        ),
    ] = "auto"
    threshold: Annotated[
        float | str | None,
        Option(
            "Cases that make an outbreak",
            "An outbreak is more than this count, a rate such as 10/100000, or a column.",
            "LIMIT",
            blank="by the alarm method",
        ),
    ] = None
    backtest: Annotated[
        int | None,
        Option(
            "Past forecasts to test",
            "Test on the last N origins.",
            "N",
            between=(0, inf),
            blank="a year of them",
        ),
    ] = None
    split: Annotated[
        str | date | None,
        Option("Date to test from", "Train before this date and test from it.", "DATE"),
    ] = None
    lags: Annotated[
        int | str | Sequence[int] | None,
        Option("Lags", "Lag models: a depth, or lags such as 1,2,12.", "N|LIST", blank="2"),
    ] = None
    features: Annotated[
        Sequence[str] | None,
        Option(
            "Groups of features",
            "Lag models: any of cases,neighbour-cases,climate,neighbour-climate.",
            "GROUPS",
            many=True,
            blank="all",
        ),
    ] = None
    scope: Annotated[
        str | None,
        Option(
            "Scope",
            "Lag models: whose rows and columns each model learns from.",
            "NAME",
            choices=SCOPES,
            blank="pooled",
        ),
    ] = None
    select: Annotated[
        float | bool | None,
        Option(
            "Select features at p",
            "Lag models: keep features correlated with the target at this p-value, or 0.09.",
            "P",
            between=(1e-12, 1),
            bare="0.09",
            blank="keep all",
        ),
    ] = None
    classes: Annotated[
        int | None,
        Option("Classes", "Lag models: predict one of 2 or 3 levels.", "2|3", between=(2, 3)),
    ] = None
    cut: Annotated[
        float | None,
        Option("Largest low count", "Classes: where low ends.", "COUNT", between=(1, inf)),
    ] = None
    balance: Annotated[
        str | None,
        Option("Rare classes", "Classes: how to rebalance.", "HOW", choices=BALANCES, blank="auto"),
    ] = None
    cost: Annotated[
        float | Sequence[str] | Mapping[Any, float] | None,
        Option(
            "Cost of a miss",
            "Classes: what missing the highest, or another, costs where other errors cost 1.",
            "[CLASS=]N",
            many=True,
            blank="as for a false alarm, 1",
        ),
    ] = None
    compare: Annotated[
        bool, Option("Compare lag models", "Score every lag model not ruled out, in one table.")
    ] = False
    title: Annotated[
        str | None,
        Option("Bulletin's title", 'The report\'s heading, such as "Dengue in Hanoi".', "TEXT"),
    ] = None
    params: Params = None
    seed: Seed = 0
    out: Out = None
    format: Annotated[
        str,
        Option(
            "Layout",
            "The layout of the tables written.",
            "LAYOUT",
            choices=("table", "hubverse"),
            place="none",
        ),
    ] = "table"
    hub_target: Annotated[
        str | None,
        Option(
            "Hub's target",
            'Hubverse output: the target\'s name, such as "wk inc flu hosp".',
            "NAME",
            blank="as in the file",
            place="none",
        ),
    ] = None
    alarms_out: Annotated[PathLike | None, output("alarms", "Write the table of alarms.")] = None
    backtest_out: Annotated[PathLike | None, output("backtest", "Write the backtest's rows.")] = (
        None
    )
    terms_out: Annotated[
        PathLike | None, output("terms", "Write a lag model's features, p-values and coefficients.")
    ] = None
    rules_out: Annotated[PathLike | None, output("rules", "Write the rules of C4.5's trees.")] = (
        None
    )
    features_out: Annotated[PathLike | None, output("features", "Write the table of lags.")] = None
