"""Forecasting cases by area."""

from dataclasses import fields, replace
from typing import Any

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.mentions import option
from rarebird.core.progress import Progress
from rarebird.core.words import counted, listed
from rarebird.forecasting.baselines import History
from rarebird.forecasting.calendar import MAX_HORIZON
from rarebird.forecasting.geography.maps import MapSource
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import Refit
from rarebird.jobs.forecast.comparison import VariantComparison, default_of
from rarebird.jobs.forecast.hubverse import hubverse_table
from rarebird.jobs.forecast.inputs import Sources
from rarebird.jobs.forecast.methods import Choice
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.forecast.origins import past_origins, with_latest
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.jobs.forecast.running import RollingForecast
from rarebird.jobs.forecast.skill import Skill
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table


def forecast(
    source: Source, *, options: ForecastOptions, progress: Progress, executor: Executor
) -> Outlook:
    """Forecast each area's cases for the next `horizon` periods, and test that on the past.

    `source` holds counts, long or wide, or a row for each patient.
    """
    names = ("method", "scope", "features", "lags", "select", "classes", "cut", "balance", "seed")
    choice = Choice.of(**{n: getattr(options, n) for n in names}, params=options.params or {})
    horizon, threshold, compare = options.horizon, options.threshold, options.compare
    backtest, split, format = options.backtest, options.split, options.format
    out, backtest_out, features_out = options.out, options.backtest_out, options.features_out
    main = _main_choice(choice, compare, features_out is not None)
    _check_options(main, threshold, format, [out, backtest_out, features_out])
    notes: list[str] = []
    wanted = (each.name for each in fields(Sources) if each.name != "cases")
    inputs = Sources(cases=source, **{n: getattr(options, n) for n in wanted}).read(notes, progress)
    panel, history = inputs.panel, History.of(inputs.panel)
    past = past_origins(inputs.name, panel, horizon, backtest, split)
    comparison = None
    if compare:
        if not len(past.periods):
            raise InputError("--compare needs a backtest. Give --backtest N, or a longer history.")
        refit = Refit(int(past.periods[0]), past.periods, horizon)
        comparison = VariantComparison(history, refit, threshold).table(choice, executor, progress)

    run = RollingForecast(main.method, main.forecaster(panel, horizon, progress), history, threshold)
    frames = run.frames(with_latest(panel, past), range(1, horizon + 1), executor, progress)
    del run  # A large panel's signals take more memory than all else.
    rows = (
        frames[main.method]
        .tail(panel.n_areas * horizon)
        .drop("observed", "observed_level", strict=False)
    )
    backtests = {name: frame.head(-panel.n_areas * horizon) for name, frame in frames.items()}
    skill = Skill.of(backtests, main.levels)
    result = Outlook(
        source_name=inputs.name,
        summary=_summary(panel, rows, main, skill),
        rows=rows,
        metrics=_metrics(panel, main, horizon, skill, comparison),
        notes=notes,
        method=main.method,
        levels=main.levels,
        outbreak_rule=_outbreak_rule(main, threshold, rows),
        backtest=backtests[main.method],
        skill=skill,
        comparison=comparison,
        panel=panel,
        map=inputs.map,
        stations=inputs.stations,
        patients=inputs.patients,
    )
    if features_out is not None:
        notes += write_table(choice.lagged(panel).table(panel, horizon), features_out)
    _write(result, format, out, backtest_out)
    return result


def _main_choice(choice: Choice, compare: bool, lagged_table: bool) -> Choice:
    """With `compare` and no method, the classic options shape the comparison alone."""
    if compare and choice.method == "auto":
        if choice.params:
            raise InputError("With --compare, --set needs the --method that it is for.")
        choice = replace(choice, method="vote") if choice.classes else default_of(choice)
    choice.check_fit(lagged_table=lagged_table)
    return choice


def _check_options(
    choice: Choice,
    threshold: float | None,
    format: str,
    outputs: list[PathLike | None],
) -> None:
    if format == "hubverse" and outputs[:2] == [None, None]:
        raise InputError(f"{option('format', format)} shapes a file. Name it with {option('out')}.")
    if choice.classes and (threshold is not None or format == "hubverse"):
        raise InputError(
            "Outbreak classes have no quantiles, so neither --threshold nor --format hubverse "
            "applies. Use --cut to divide low from high."
        )
    for output in outputs:
        check_format(output)


def _write(
    result: Outlook, format: str, out: PathLike | None, backtest_out: PathLike | None
) -> None:
    for table, path in ((result.rows, out), (result.backtest, backtest_out)):
        if path is None:
            continue
        if format == "hubverse":
            table = hubverse_table(table, result.panel.calendar)
        elif path is out and result.comparison is not None:
            table = result.comparison
        result.notes.extend(write_table(table, path))


def _summary(panel: Panel, rows: pl.DataFrame, choice: Choice, skill: Skill | None) -> str:
    horizon = rows.height // panel.n_areas
    noun = panel.calendar.step.noun
    span = f"the {counted(horizon, noun) if horizon > 1 else noun}"
    when = f"In {span} after {panel.calendar.label(panel.n_periods - 1)}"
    flagged = by_risk(rows.filter(pl.col("level") == choice.levels[-1]))["area"]
    what = {None: "at high risk of an outbreak", 2: "likely to have cases"}.get(
        choice.classes, "likely to reach the high level"
    )
    if flagged.is_empty():
        found = f"{when}, no area is {what}."
    else:
        names = listed(panel.labelled(flagged).to_list(), 4)
        verb = "is" if len(flagged) == 1 else "are"
        found = (
            f"{when}, {len(flagged):,} of {counted(panel.n_areas, 'area')} {verb} {what}: {names}."
        )
    return f"{found} {skill.verdict()}" if skill else found


def _outbreak_rule(choice: Choice, threshold: float | None, rows: pl.DataFrame) -> str:
    if choice.classes == 2:
        return "An outbreak is any case at all."
    if choice.classes or threshold is not None:
        return f"An outbreak is more than {rows['threshold'][0]:,.10g} cases."
    return (
        "An outbreak is a count above the area's own threshold for the season: the mean plus two "
        "standard deviations of the same time of year in the last five years."
    )


def _metrics(
    panel: Panel, choice: Choice, horizon: int, skill: Skill | None, comparison: pl.DataFrame | None
) -> dict[str, Any]:
    return {
        "method": choice.method,
        "areas": panel.n_areas,
        "periods": panel.n_periods,
        "period": panel.calendar.step.noun,
        "origin": str(panel.calendar.starts[panel.n_periods - 1]),
        "horizon": int(horizon),
        "neighbour_pairs": len(panel.borders),
        **(skill.metrics() if skill else {}),
        **({} if comparison is None else {"comparison": comparison.to_dicts()}),
    }
