"""Forecasting cases by area."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import counted, listed
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.base import Forecaster
from rarebird.forecasting.baselines import History
from rarebird.forecasting.lags.base import LagForecaster
from rarebird.forecasting.lags.features import LagFeatures
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.incomplete import note_incomplete
from rarebird.forecasting.schedule import Refit
from rarebird.jobs.forecast.comparison import VariantComparison, with_defaults
from rarebird.jobs.forecast.excess import Situation, alarm_rows, with_origin_state
from rarebird.jobs.forecast.hubverse import PLAIN_TARGET, Hub
from rarebird.jobs.forecast.inputs import CaseTable, read_case_table, read_inputs
from rarebird.jobs.forecast.methods import expand_lags, forecaster_class, make_forecaster, resolved
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.forecast.origins import past_origins, with_latest
from rarebird.jobs.forecast.parts import forecast_each
from rarebird.jobs.forecast.real_time import (
    RealTimeForecast,
    alarms_as_known,
    revision_note,
    with_versions,
)
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.jobs.forecast.running import RollingForecast, level_names
from rarebird.jobs.forecast.skill import Skill
from rarebird.jobs.forecast.study import LagStudy, selection_scores
from rarebird.jobs.forecast.thresholds import alarm_rule, check_threshold, describe_thresholds
from rarebird.jobs.forecast.totals import total_rows
from rarebird.jobs.forecast.vintages import read_vintages
from rarebird.tables.read import Source
from rarebird.tables.write import check_format, write_table


def forecast(
    source: Source, *, options: ForecastOptions, progress: Progress, executor: Executor
) -> Outlook:
    """Forecast each area's cases for the next `horizon` periods, and test that on the past.

    `source` holds counts, long or wide, or a row for each patient.
    """
    options = resolved(options)
    make_forecaster(_main_options(options))  # Refuse bad settings before a long read.
    _check_outputs(options)
    check_threshold(options)
    notes: list[Note] = []
    progress("Reading the cases", 0)
    cases = read_case_table(source, options, notes)
    run = partial(_outlook, options=options, progress=progress, executor=executor)
    result = run(cases, notes) if cases.by is None else forecast_each(cases, run, notes)
    _write(result, options)
    return result


def _outlook(
    cases: CaseTable,
    notes: list[Note],
    *,
    options: ForecastOptions,
    progress: Progress,
    executor: Executor,
) -> Outlook:
    chosen = _main_options(options)
    forecaster = make_forecaster(chosen)
    inputs = read_inputs(cases, options, notes, progress)
    panel, history, horizon = inputs.panel, History.of(inputs.panel), options.horizon
    past = past_origins(inputs.name, panel, horizon, options.backtest, options.split)
    rule = alarm_rule(cases, history, options, notes)
    now = Situation.of(rule, is_line_list=inputs.is_line_list)
    comparison, levels = None, level_names(chosen)
    if options.compare:
        if not len(past.periods):
            raise InputError(
                f"{option('compare')} needs past origins: a {option('backtest')} above 0, and a "
                "history long enough for it."
            )
        refit = Refit(int(past.periods[0]), past.periods, horizon)
        variants = VariantComparison(history, refit, rule, levels)
        comparison = variants.table(options, executor, progress)

    vintages = read_vintages(cases, panel, int(past.periods.min(initial=panel.n_periods - 1)))
    if vintages is None:
        note_incomplete(panel, notes)
    else:
        notes.append(revision_note(vintages, panel))
        now = replace(now, nowcast=vintages.latest_total)
    by_default = options.backtest is None and options.split is None
    replayed = with_versions(past, vintages, notes, thinned=by_default) if vintages else None
    origins, as_of = with_latest(panel, replayed or past), vintages if replayed else None

    def frames_of(model: Forecaster) -> dict[str, pl.DataFrame]:
        run = RollingForecast(chosen.method, model, history, rule)
        if as_of:
            return RealTimeForecast(run, as_of, horizon).frames(origins, executor, progress)
        model.prepare(vintages.present if vintages else panel, horizon, progress)
        frames = run.frames(origins, range(1, horizon + 1), executor, progress)
        return frames | {run.name: with_origin_state(frames[run.name], rule)}

    def skill_of(frames: dict[str, pl.DataFrame]) -> Skill | None:
        return Skill.of({name: frame.head(-n_rows) for name, frame in frames.items()}, levels)

    frames, n_rows, study = frames_of(forecaster), panel.n_areas * horizon, None
    skill, own = skill_of(frames), frames[chosen.method]
    if isinstance(forecaster, LagForecaster):
        unselected = forecaster.select and skill_of(frames_of(replace(forecaster, select=None)))
        scores = selection_scores(skill, unselected, panel) if skill and unselected else None
        forecaster.prepare(vintages.present if vintages else panel, horizon, progress)
        study = LagStudy.of(forecaster, horizon, scores)
    del forecaster  # A large panel's features take more memory than all else.
    curves = own.select("origin", "area", "horizon", "curve") if "curve" in own.columns else None
    own = own.with_columns(level="shown_level").drop("curve", "shown_level", strict=False)
    rows = own.tail(n_rows).drop("observed", "observed_level", strict=False)
    hub = Hub.of(cases, panel, options.hub_target)
    if options.format == "hubverse" and hub.target is None and hub.first_horizon == 0:
        text = (
            f"{inputs.name} does not name the hub's target, and a hub will refuse "
            f'"{PLAIN_TARGET}". Give the name with {option("hub_target")}.'
        )
        notes.append(Note("hub-target-unknown", text, "warning", ["hub_target"]))
    return Outlook(
        source_name=inputs.name,
        summary=f"{now.summary()} {_summary(panel, rows, options, skill)}",
        rows=rows,
        metrics=now.metrics() | _metrics(panel, chosen, skill, comparison),
        notes=notes,
        method=chosen.method,
        levels=levels,
        outbreak_rule=_outbreak_rule(options, rule, rows),
        excess_rule=describe_thresholds(rule, options),
        rule=rule,
        alarms=alarms_as_known(rule, as_of, len(past.periods))
        if as_of
        else alarm_rows(rule, len(past.periods)),
        hub=hub,
        as_of=as_of.column if as_of else None,
        study=study,
        title=options.title,
        now=now,
        backtest=own.head(-n_rows),
        total=total_rows(panel, rows, curves),
        curves=curves,
        skill=skill,
        comparison=comparison,
        panel=panel,
        map=inputs.map,
        stations=inputs.stations,
        patients=inputs.patients,
    )


def _main_options(options: ForecastOptions) -> ForecastOptions:
    """With `compare` and no method, the lag models' options shape the comparison alone."""
    if not (options.compare and options.method == "auto"):
        return options
    if options.params:
        raise InputError(
            f"With {option('compare')}, {option('params')} needs a {option('method')}."
        )
    return replace(options, method="vote") if options.classes else with_defaults(options, "auto")


def _check_outputs(options: ForecastOptions) -> None:
    if options.format == "hubverse" and options.out is None and options.backtest_out is None:
        raise InputError(f"{option('format', 'hubverse')} shapes a file. Add {option('out')}.")
    kind = forecaster_class(_main_options(options).method, options.classes)
    if options.terms_out is not None and not issubclass(kind, LagForecaster):
        raise InputError(f"{option('terms_out')} needs a lag model: {option('method', 'linear')}.")
    if options.rules_out is not None and options.method != "c45":
        raise InputError(f"{option('rules_out')} needs a tree: {option('method', 'c45')}.")
    for name in ("out", "alarms_out", "backtest_out", "features_out", "terms_out", "rules_out"):
        check_format(getattr(options, name))


def _learnt(name: str, part: Outlook) -> pl.DataFrame:
    table: pl.DataFrame = getattr(part.study, name)
    return table


def _write(result: Outlook, options: ForecastOptions) -> None:
    if options.alarms_out is not None:
        result.notes.extend(write_table(result.alarms, options.alarms_out))
    for name, path in (("terms", options.terms_out), ("rules", options.rules_out)):
        if path is not None:
            result.notes.extend(write_table(result.stacked(partial(_learnt, name)), path))
    if options.features_out is not None:
        lags = expand_lags(options.lags)
        table = result.stacked(
            lambda part: LagFeatures.of(part.panel, options.features, lags).table(
                part.panel, options.horizon
            )
        )
        result.notes.extend(write_table(table, options.features_out))
    for table, path in ((result.rows, options.out), (result.backtest, options.backtest_out)):
        if path is None:
            continue
        if options.format == "hubverse":
            table = result.hubverse(table)
        elif path is options.out and result.comparison is not None:
            table = result.comparison
        result.notes.extend(write_table(table, path, bom=options.format != "hubverse"))


def _summary(
    panel: Panel, rows: pl.DataFrame, options: ForecastOptions, skill: Skill | None
) -> str:
    horizon, noun = options.horizon, panel.calendar.step.noun
    when = f"In the next {counted(horizon, noun) if horizon > 1 else noun}"
    flagged = by_risk(rows.filter(pl.col("level") == level_names(options)[-1]))["area"]
    what = {None: "at high risk of an outbreak", 2: "likely to have cases"}.get(
        options.classes, "likely to reach the high level"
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


def _outbreak_rule(options: ForecastOptions, rule: AlarmRule, rows: pl.DataFrame) -> str:
    if options.classes == 2:
        return "An outbreak is any case at all."
    if options.classes:
        return f"An outbreak is more than {rows['threshold'][0]:,.10g} cases."
    return describe_thresholds(rule, options)


def _metrics(
    panel: Panel, options: ForecastOptions, skill: Skill | None, comparison: pl.DataFrame | None
) -> dict[str, Any]:
    return {
        "method": options.method,
        "areas": panel.n_areas,
        "periods": panel.n_periods,
        "period": panel.calendar.step.noun,
        "origin": str(panel.calendar.dates[panel.n_periods - 1]),
        "horizon": int(options.horizon),
        "neighbour_pairs": len(panel.borders),
        **(skill.metrics() if skill else {}),
        **({} if comparison is None else {"comparison": comparison.to_dicts()}),
    }
