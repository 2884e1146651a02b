"""What the terminal shows of a forecast."""

from dataclasses import replace

from rarebird.jobs.forecast.result import Outlook
from rarebird.reports.forecast import tables
from rarebird.reports.page import Block


def brief(result: Outlook) -> list[Block]:
    if result.parts:
        return [
            replace(tables.ranking(part, 5), title=f"{value}: areas by risk")
            for value, part in result.parts.items()
        ]
    blocks: list[Block] = [tables.ranking(result, 10)]
    if result.skill is not None:
        blocks.append(tables.skill_overall(result, result.skill))
        if result.horizon > 1:
            blocks.append(tables.skill_by_horizon(result, result.skill))
    if result.comparison is not None:
        blocks.append(tables.comparison(result, result.comparison, result.comparison.height))
    return blocks
