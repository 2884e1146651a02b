"""`rarebird forecast`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rarebird.cli.options import File, Json, Out, Report, Scheduler, Seed, Settings, parse_settings
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run
from rarebird.core.errors import InputError


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@reads_tables
def command(
    file: File,
    time: Annotated[
        str | None, _option("COL", "The time column, or two such as year,week.")
    ] = None,
    area: Annotated[str | None, _option("COL", "The column that names the area.")] = None,
    count: Annotated[str | None, _option("COL", "The column of case counts.")] = None,
    period: Annotated[str | None, _option("week|month", "Sum patients or days into these.")] = None,
    map: Annotated[Path | None, _option("GEOJSON", "The areas' boundaries.")] = None,
    map_key: Annotated[str | None, _option("NAME", "The map's property that names areas.")] = None,
    neighbours: Annotated[Path | None, _option("FILE", "Pairs of neighbouring areas.")] = None,
    climate: Annotated[
        list[Path] | None,
        _option("FILE", "Weather or river levels by area or station; repeatable."),
    ] = None,
    stations: Annotated[
        list[Path] | None, _option("FILE", "Stations' longitude and latitude; repeatable.")
    ] = None,
    method: Annotated[
        str,
        _option(
            "NAME",
            "auto; for counts linear, log-linear, forest; for classes naive-bayes, svm, forest, "
            "c45, vote.",
        ),
    ] = "auto",
    horizon: Annotated[int, _option("N", "How many periods to forecast.")] = 3,
    threshold: Annotated[
        float | None, _option("COUNT", "An outbreak is more than this; by default, seasonal.")
    ] = None,
    backtest: Annotated[
        int | None, _option("N", "Test on the last N origins; by default, a year's.")
    ] = None,
    split: Annotated[
        str | None, _option("DATE", "Train before this date and test from it.")
    ] = None,
    lags: Annotated[
        str | None, _option("N|LIST", "Classic: a depth, or lags such as 1,2,12.")
    ] = None,
    features: Annotated[
        list[str] | None,
        _option("GROUPS", "Classic: any of cases,neighbour-cases,climate,neighbour-climate."),
    ] = None,
    scope: Annotated[str | None, _option("NAME", "Classic: local, pooled or joint.")] = None,
    select: Annotated[
        bool, Option("--select", help="Classic: keep features correlated at p <= 0.09.")
    ] = False,
    classes: Annotated[int | None, _option("2|3", "Classic: predict a level, not a count.")] = None,
    cut: Annotated[
        float | None, _option("COUNT", "Classic: the largest count that is low.")
    ] = None,
    balance: Annotated[
        str | None, _option("HOW", "Classic: auto, none, weights, over, under or smote.")
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Classic: score every choice not set, in one table.")
    ] = False,
    out: Out = None,
    format: Annotated[
        str, _option("table|hubverse", "The layout of the tables written.")
    ] = "table",
    backtest_out: Annotated[Path | None, _option("FILE", "Write the backtest's rows.")] = None,
    features_out: Annotated[Path | None, _option("FILE", "Write the table of lags.")] = None,
    report: Report = None,
    as_json: Json = False,
    settings: Settings = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Forecast cases and outbreak risk by area."""
    if format == "hubverse" and out is None and backtest_out is None:
        raise InputError("--format hubverse shapes a file. Name it with --out.")
    run(
        "forecast",
        file,
        as_json=as_json,
        time=time,
        area=area,
        count=count,
        period=period,
        map=map,
        map_key=map_key,
        neighbours=neighbours,
        climate=climate,
        stations=stations,
        method=method,
        horizon=horizon,
        threshold=threshold,
        backtest=backtest,
        split=split,
        lags=lags,
        features=features,
        scope=scope,
        select=select,
        classes=classes,
        cut=cut,
        balance=balance,
        compare=compare,
        out=out,
        format=format,
        backtest_out=backtest_out,
        features_out=features_out,
        report=report,
        params=parse_settings(settings),
        seed=seed,
        scheduler=scheduler,
        **reading,
    )
