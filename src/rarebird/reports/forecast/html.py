"""The forecast report."""

from dataclasses import replace

import polars as pl

from rarebird.core.words import figure_text, percent
from rarebird.evaluation.forecast_scores import ALARM_PROBABILITY
from rarebird.jobs.forecast.result import Outlook
from rarebird.jobs.forecast.running import MEDIUM_PROBABILITY
from rarebird.jobs.forecast.skill import Skill
from rarebird.reports.forecast import evidence, now, study, tables
from rarebird.reports.forecast.bulletin import (
    CHARTED,
    LISTED,
    area_charts,
    areas_to_chart,
    bulletin,
    overview,
    overview_text,
)
from rarebird.reports.forecast.maps import choropleths, risk_grid
from rarebird.reports.page import Block, Figures, Grid, Page, Section, Text

_TABLE_ROWS = 500
_FANS = 8
_PARTS_IN_FULL = 8


def page(result: Outlook) -> Page:
    heading = result.title or "Outbreak bulletin"
    if not result.parts:
        title = f"{heading}: {now.period_title(result)}"
        sections = [*_as_bulletin(bulletin(result)), *_evidence(result)]
        return Page(title, result.headline, sections, result.notes)
    sections, in_full = [Section("", [overview(result)])], list(result.parts)[:_PARTS_IN_FULL]
    for value, part in result.parts.items():
        title, lead = f"{value}: {now.period_title(part)}", Text(part.headline)
        if value in in_full:
            front, watch = bulletin(part)
            sections.append(Section(title, [lead, *front.blocks], new_page=len(sections) > 1))
            sections.append(replace(watch, title=f"{value}: what to watch"))
        else:
            blocks: list[Block] = [lead, now.headline_figures(part), tables.ranking(part, _FANS)]
            sections.append(Section(title, blocks))
    sections = _as_bulletin(sections) + [
        replace(each, title=f"{value}: {each.title.lower()}")
        for value in in_full
        for each in _evidence(result.parts[value])
    ]
    return Page(f"{heading}: {result.source_name}", overview_text(result), sections, result.notes)


def _as_bulletin(sections: list[Section]) -> list[Section]:
    return [
        replace(each, blocks=[replace(block, role="bulletin") for block in each.blocks])
        for each in sections
    ]


def _evidence(result: Outlook) -> list[Section]:
    table = result.comparison
    compared = [] if table is None else [tables.comparison(result, table, _TABLE_ROWS)]
    sections = [
        Section("Where the risk is", _risk(result), new_page=True),
        Section("More areas", _more_areas(result)),
        Section("How far to trust it", _skill(result, result.skill) if result.skill else []),
        Section("What the model learnt", study.model_blocks(result, _TABLE_ROWS)),
        Section("Methods compared", [*compared]),
        Section("Climate", _climate(result)),
        Section("Patients", [] if result.patients is None else _patients(result.patients)),
    ]
    return [section for section in sections if section.blocks]


def _figures(result: Outlook) -> Figures:
    values = {}
    if (relative := result.metrics.get("relative_wis")) is not None:
        way = "lower" if relative <= 1 else "higher"
        values["Error against persistence"] = f"{abs(1 - relative):.0%} {way}"
    for level in (80, 95):
        if (covered := result.metrics.get(f"cover{level}")) is not None:
            values[f"Inside the {level}% range"] = percent(covered, 0)
    if (f1 := result.metrics.get("f1")) is not None:
        values["F1"] = figure_text(f1, 2)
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


def _more_areas(result: Outlook) -> list[Block]:
    """Give in full what the bulletin has no room for."""
    blocks = area_charts(result, areas_to_chart(result).slice(CHARTED, _FANS))
    if len(result.now.in_excess) > LISTED:
        blocks.append(now.excess_table(result, _TABLE_ROWS))
    if len(result.now.silent):
        blocks.append(now.silent_table(result, _TABLE_ROWS))
    return blocks


def _skill(result: Outlook, skill: Skill) -> list[Block]:
    method = (
        f'Each past forecast saw only the counts reported by then, going by "{result.as_of}", and '
        "is scored against the latest."
        if result.as_of
        else "Each past forecast used the counts up to its origin, as they stand today. If they "
        "were revised or reported late, forecasts made at the time would have done worse."
    )
    return [
        Text(f"{skill.verdict()} {method}"),
        _figures(result),
        tables.skill_overall(result, skill),
        evidence.skill_chart(skill, result.panel.calendar.step.noun),
        evidence.track_record(result)
        if skill.score == "wis"
        else tables.skill_by_class(result, skill),
        *study.confusion_grids(result),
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
