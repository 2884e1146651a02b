"""A backtest and alarms that see each origin's own version of the counts."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import Executor
from rarebird.core.notes import Note
from rarebird.core.progress import Progress, silent
from rarebird.core.words import counted
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.baselines import History
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.revisions import nowcast
from rarebird.forecasting.schedule import refits
from rarebird.jobs.forecast.excess import alarm_rows, with_origin_state
from rarebird.jobs.forecast.origins import Origins
from rarebird.jobs.forecast.running import RollingForecast, as_frame, run_refit
from rarebird.jobs.forecast.vintages import Vintages

_MOST_ORIGINS = 52


@dataclass(frozen=True)
class RealTimeForecast:
    """`run` has the latest counts, which every forecast is scored against."""

    run: RollingForecast
    vintages: Vintages
    horizon: int

    def frames(
        self, origins: Origins, executor: Executor, progress: Progress
    ) -> dict[str, pl.DataFrame]:
        tasks = list(zip(origins.periods.tolist(), origins.fitted_at.tolist(), strict=True))
        with one_blas_thread():
            parts = list(executor.map(_forecast, self, tasks, progress, "Forecasting"))
        return {name: pl.concat(part[name] for part in parts) for name in parts[0]}


def alarms_as_known(rule: AlarmRule, vintages: Vintages, n_periods: int) -> pl.DataFrame:
    """Judge each of the last periods by the first version that had it."""
    start, tables = rule.history.panel.n_periods - max(n_periods, 1), []
    for origin in sorted(vintages.tails):
        if origin >= start:
            tables.append(alarm_rows(_rule_at(rule, vintages, origin), origin + 1 - start))
            start = origin + 1
    return pl.concat(tables)


def _rule_at(rule: AlarmRule, vintages: Vintages, origin: int) -> AlarmRule:
    if origin == rule.history.panel.n_periods - 1:
        return rule
    return AlarmRule(History.of(vintages.known(origin)), rule.method, rule.given, rule.is_planned)


def _forecast(job: RealTimeForecast, task: tuple[int, int]) -> dict[str, pl.DataFrame]:
    rule, vintages = _rule_at(job.run.rule, job.vintages, task[0]), job.vintages
    panel, forecaster = rule.history.panel, copy(job.run.forecaster)
    completed = vintages.present if rule is job.run.rule else nowcast(panel, vintages.tails)
    forecaster.prepare(completed, job.horizon, silent)
    run = replace(job.run, forecaster=forecaster, history=rule.history, rule=rule)
    run = replace(run, outcomes=job.run.history.observed)
    tasks = refits(np.array(task[:1]), np.array(task[1:]), range(1, job.horizon + 1))
    parts = [run_refit(run, refit) for refit in tasks]
    frames = {name: as_frame(panel, [part[name] for part in parts]) for name in parts[0]}
    return frames | {run.name: with_origin_state(frames[run.name], rule)}


def with_versions(
    past: Origins, vintages: Vintages, notes: list[Note], *, thinned: bool
) -> Origins | None:
    """Keep the origins that have a version, or return None if there are origins and none has.

    Each needs a fit of its own, so a backtest that is `thinned` takes a few dozen, evenly spaced.
    """
    kept = np.isin(past.periods, list(vintages.tails))
    if not kept.all():
        text = f'"{vintages.column}" has a version for {kept.sum():,} of the backtest\'s '
        text += counted(len(kept), "origin")
        if not kept.any():
            text += ", so it uses the latest counts, which flatters it."
            notes.append(Note("no-past-versions", text, "warning"))
            return None
        notes.append(Note("origins-without-version", f"{text}. The others are left out."))
    at = np.flatnonzero(kept)
    if thinned and len(at) > _MOST_ORIGINS:
        at = at[np.linspace(0, len(at) - 1, _MOST_ORIGINS).round().astype(np.int64)]
    return Origins(past.periods[at], past.fitted_at[at])


def revision_note(vintages: Vintages, panel: Panel) -> Note:
    likely, read = vintages.latest_total, f'"{vintages.column}" says when each count was known'
    if likely is None:
        text = f"{read}, but there are too few versions to learn how counts are revised."
        return Note("few-versions", text, options=["as_of"])
    now = np.nansum(panel.counts[-1, panel.in_total])
    if now == likely:
        return Note("late-reports", f"{read}. Little is still to come.", options=["as_of"])
    text = (
        f'Reports are still coming in. Going by "{vintages.column}", the '
        f"{counted(round(now), 'case')} {panel.calendar.during(panel.n_periods - 1)} will become "
        f"about {likely:,.0f}. "
        "The forecast allows for that; alarms go by the counts as reported."
    )
    return Note("late-reports", text, "warning" if now < 0.8 * likely else "info", ["as_of"])
