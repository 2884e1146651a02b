"""Saying what a threshold is, in words that are true of the history that there is."""

import numpy as np

from rarebird.core.words import counted, listed
from rarebird.forecasting.alarms.ears import BASELINE, GUARD
from rarebird.forecasting.alarms.farrington import LEAST_YEARS, YEARS, most_years
from rarebird.forecasting.alarms.rule import CHANNEL, EARS, FARRINGTON, AlarmRule
from rarebird.forecasting.baselines import SEASONS
from rarebird.forecasting.calendar import DAY, YEAR
from rarebird.forecasting.panel import Panel

NAMES = {
    "farrington": "the Farrington method",
    "ears": "EARS C2",
    "endemic-channel": "the endemic channel",
    "given": "the threshold given",
}


def describe_rule(rule: AlarmRule) -> str:
    """Describe the thresholds of the latest period, unless the user gave them."""
    panel = rule.history.panel
    methods = rule.judged(np.array([panel.n_periods - 1])).methods[0]
    if (methods == CHANNEL).any():
        return f"An outbreak is a count above the area's endemic channel: {_channel(panel)}."
    n_short = int((methods == EARS).sum())
    floor = " One case alone is never an outbreak." * (rule.method == "auto")
    if not (methods == FARRINGTON).any():
        why = f" Farrington's seasonal threshold needs {LEAST_YEARS} years of counts."
        why *= rule.method == "auto"
        text = f"An outbreak is a count above the area's EARS C2 threshold: {_ears(panel)}."
        return text + why + floor
    text = f"An outbreak is a count above the area's Farrington threshold: {_farrington(panel)}."
    if n_short:
        text += (
            f" For {counted(n_short, 'area')} with under {LEAST_YEARS} years of counts it is EARS "
            f"C2's: {_ears(panel)}."
        )
    return text + floor


def method_names(methods: list[str]) -> str:
    return listed([name for method, name in NAMES.items() if method in methods])


def _years(panel: Panel, most: int) -> int:
    """Return how many past years reach the season of the latest period."""
    step = panel.calendar.step
    return min(most, int((panel.n_periods - 1 + step.spanning(31)) / step.per_year + 1e-9))


def _season(panel: Panel) -> str:
    return "weekday and time of year" if panel.calendar.step == DAY else "time of year"


def _farrington(panel: Panel) -> str:
    step = panel.calendar.step
    years = max(_years(panel, most_years(step)), LEAST_YEARS)
    trend = " and their trend" * (years >= YEARS and step != YEAR)
    when = "" if step == YEAR else f" at this {_season(panel)}"
    return (
        f"the most that would be expected 99 times in 100{when}, going by the last {years} years"
        f"{trend}, with past outbreaks weighted down"
    )


def _ears(panel: Panel) -> str:
    noun = panel.calendar.step.noun
    span = counted(min(BASELINE, panel.n_periods - 1 - GUARD), noun)
    return f"the mean plus three standard deviations of the {span} before the last {GUARD}"


def _channel(panel: Panel) -> str:
    step, years = panel.calendar.step, _years(panel, SEASONS)
    if step == YEAR:
        past = f"the last {counted(years, 'year')}"
    elif years >= (3 if step.months > 1 else 1):
        past = f"the same {_season(panel)} in the last {counted(years, 'year').removeprefix('1 ')}"
    else:
        past = "the same weekday in recent weeks" if step == DAY else f"the latest {step.noun}s"
    return f"the mean plus two standard deviations of {past}"
