"""What the terminal shows of a forecast."""

from dataclasses import replace

from rarebird.jobs.forecast.result import Outlook
from rarebird.reports.forecast import now, study, tables
from rarebird.reports.page import Block, Grid


def brief(result: Outlook) -> list[Block]:
    if result.parts:
        return [
            replace(table, title=f"{value}: {table.title.lower()}")
            for value, part in result.parts.items()
            for table in (*_now(part, 5), tables.ranking(part, 5))
        ]
    blocks: list[Block] = [*_now(result, 10)]
    if tables.has_quantiles(result):
        blocks.append(now.total_table(result, result.horizon))
    blocks.append(tables.ranking(result, 10))
    if result.skill is not None:
        blocks.append(tables.skill_overall(result, result.skill))
        if result.horizon > 1:
            blocks.append(tables.skill_by_horizon(result, result.skill))
    blocks += study.confusion_grids(result)
    if result.study is not None:
        blocks.append(study.terms_grid(result, result.study, 12))
    if result.comparison is not None:
        blocks.append(tables.comparison(result, result.comparison, result.comparison.height))
    return blocks


def _now(result: Outlook, most: int) -> list[Grid]:
    found = [now.excess_table(result, most), now.silent_table(result, most)]
    return [table for table in found if table.frame.height]
