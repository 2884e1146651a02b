"""The rule for outbreak thresholds, from the options that ask for one."""

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.forecasting.alarms.farrington import LEAST_YEARS
from rarebird.forecasting.alarms.given import Rate, column_thresholds, read_threshold
from rarebird.forecasting.alarms.rule import FARRINGTON, GIVEN, AlarmRule
from rarebird.forecasting.alarms.wording import describe_rule
from rarebird.forecasting.baselines import History
from rarebird.jobs.forecast.inputs import CaseTable
from rarebird.jobs.forecast.options import ForecastOptions


def check_threshold(options: ForecastOptions) -> None:
    if read_threshold(options.threshold) is not None and options.alarm != "auto":
        raise InputError(f"Give {option('threshold')} or {option('alarm')}, not both.")


def alarm_rule(
    cases: CaseTable, history: History, options: ForecastOptions, notes: list[Note]
) -> AlarmRule:
    panel, threshold = history.panel, read_threshold(options.threshold)
    given = _given(cases, history, threshold, options.horizon)
    rule = AlarmRule(history, options.alarm, given, is_planned=isinstance(threshold, str))
    methods = rule.judged(np.array([panel.n_periods - 1])).methods[0]
    if options.alarm == "farrington" and FARRINGTON not in methods:
        raise InputError(
            f"{cases.table.name} covers {counted(panel.n_periods, panel.calendar.step.noun)}, but "
            f"{option('alarm', 'farrington')} needs counts at this season in {LEAST_YEARS} past "
            f"years. For a short history, pass {option('alarm', 'ears')}."
        )
    if given is not None and len(lacking := np.flatnonzero(methods != GIVEN)):
        what = "population" if isinstance(threshold, Rate) else "threshold"
        text = (
            f"No {what} is given for {listed([panel.labels[area] for area in lacking], 4)}: "
            "earlier counts set the threshold there."
        )
        notes.append(Note("threshold-missing", text, "warning", ["threshold"]))
    return rule


def describe_thresholds(rule: AlarmRule, options: ForecastOptions) -> str:
    threshold = read_threshold(options.threshold)
    if threshold is None:
        return describe_rule(rule)
    if isinstance(threshold, str):
        return f'An outbreak is a count above the threshold in the column "{threshold}".'
    if isinstance(threshold, Rate):
        cases, people = threshold
        return f"An outbreak is more than {cases:,.10g} cases per {people:,.10g} people."
    return f"An outbreak is more than {threshold:,.10g} cases."


def _given(
    cases: CaseTable, history: History, threshold: float | Rate | str | None, horizon: int
) -> Floats | None:
    panel = history.panel
    if threshold is None:
        return None
    if isinstance(threshold, str):
        return column_thresholds(
            cases.table, threshold, cases.layout, cases.periods, panel, horizon
        )
    if not isinstance(threshold, Rate):
        return np.full(panel.counts.shape, threshold)
    if panel.population is None:
        raise InputError(
            f'{cases.table.name} has no "population" column, which a rate for '
            f"{option('threshold')} needs. Add one, or give a number of cases."
        )
    return (panel.population * threshold.cases / threshold.people).round(6)
