"""The forecast report."""

import numpy as np
import polars as pl

from rarebird.core.words import figure_text, percent
from rarebird.evaluation.forecast_scores import ALARM_PROBABILITY
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.jobs.forecast.running import MEDIUM_PROBABILITY
from rarebird.jobs.forecast.skill import Skill
from rarebird.reports.forecast import evidence, tables
from rarebird.reports.forecast.fans import fan_chart
from rarebird.reports.forecast.maps import choropleths, risk_grid
from rarebird.reports.page import Block, Figures, Grid, Page, Section, Text

_TABLE_ROWS = 500
_FANS = 8
_PARTS_IN_FULL = 8


def page(result: Outlook) -> Page:
    sections = [] if result.parts else _sections(result)
    for at, (value, part) in enumerate(result.parts.items()):
        lead: list[Block] = [Text(part.summary), _figures(part)]
        if at >= _PARTS_IN_FULL:
            sections.append(Section(value, [*lead, tables.ranking(part, _FANS)]))
            continue
        sections.append(Section(value, lead))
        sections += [
            Section(f"{value}: {each.title.lower()}", each.blocks) for each in _sections(part)[1:]
        ]
    return Page(f"Outbreak outlook: {result.source_name}", result.summary, sections, result.notes)


def _sections(result: Outlook) -> list[Section]:
    table = result.comparison
    compared = [] if table is None else [tables.comparison(result, table, _TABLE_ROWS)]
    sections = [
        Section("", [_figures(result)]),
        Section("Where the risk is", _risk(result)),
        Section("The areas most at risk", _fans(result)),
        Section("How far to trust it", _skill(result, result.skill) if result.skill else []),
        Section("Methods compared", [*compared]),
        Section("Climate", _climate(result)),
        Section("Patients", [] if result.patients is None else _patients(result.patients)),
    ]
    return [section for section in sections if section.blocks]


def _figures(result: Outlook) -> Figures:
    panel, top = result.panel, result.levels[-1]
    flagged = result.rows.filter(level=top)["area"].n_unique()
    latest = panel.calendar.label(panel.n_periods - 1)
    preposition = "on" if panel.calendar.step.days == 1 else "in"
    values = {
        f'Areas at level "{top}"': f"{flagged:,} of {panel.n_areas:,}",
        f"Cases {preposition} {latest}": f"{np.nansum(panel.counts[-1]):,.0f}",
    }
    if (relative := result.metrics.get("relative_wis")) is not None:
        way = "lower" if relative <= 1 else "higher"
        values["Backtest: error vs persistence"] = f"{abs(1 - relative):.0%} {way}"
    if (covered := result.metrics.get("cover80")) is not None:
        values["Backtest: inside the 80% range"] = percent(covered, 0)
    if (f1 := result.metrics.get("f1")) is not None:
        values["Backtest F1"] = figure_text(f1, 2)
    return Figures(values)


def _risk(result: Outlook) -> list[Block]:
    rule = result.outbreak_rule
    if tables.has_quantiles(result):
        rule += (
            f" The level is high when its chance is {ALARM_PROBABILITY:.0%} or more, and medium "
            f"from {MEDIUM_PROBABILITY:.0%}."
        )
    return [
        Text(rule),
        *choropleths(result),
        risk_grid(result),
        tables.ranking(result, _TABLE_ROWS),
    ]


def _fans(result: Outlook) -> list[Block]:
    areas = by_risk(result.rows)["area"].head(_FANS)
    history = result.history.filter(pl.col("area").is_in(areas.to_list()))
    key = "Black: reported cases. Orange: the outbreak threshold."
    if tables.has_quantiles(result):
        key += " Blue: the median forecast, inside its 50%, 80% and 95% ranges."
    fans = [
        fan_chart(history, result.rows, area, title=label, wide=len(areas) == 1)
        for area, label in zip(areas, result.panel.labelled(areas), strict=True)
    ]
    return [Text(key), *fans]


def _skill(result: Outlook, skill: Skill) -> list[Block]:
    method = "Each past forecast was made with only what was known at the time."
    return [
        Text(f"{skill.verdict()} {method}"),
        tables.skill_overall(result, skill),
        evidence.skill_chart(skill, result.panel.calendar.step.noun),
        evidence.track_record(result)
        if skill.score == "wis"
        else tables.skill_by_class(result, skill),
        tables.skill_by_horizon(result, skill),
        tables.skill_by_area(result, skill, _TABLE_ROWS),
    ]


def _climate(result: Outlook) -> list[Block]:
    blocks: list[Block] = [evidence.climate_chart(result.panel)] if result.panel.climate else []
    return [*blocks, tables.stations(result, _TABLE_ROWS)] if result.stations.height else blocks


def _patients(patients: pl.DataFrame) -> list[Block]:
    table = patients.rename({"age": "Age"}).with_columns(pl.format("Sex: {}", "sex").alias("sex"))
    table = table.pivot("sex", index="Age", values="cases", sort_columns=True).fill_null(0)
    return [evidence.patients_chart(patients), Grid(table, "The counts", wide=False)]
