"""A classifier's predictions for new rows, in tables."""

from rarebird.jobs.apply.classes import ApplyResult
from rarebird.model.classifier import PREDICTED
from rarebird.reports.page import Block, Grid


def brief(result: ApplyResult) -> list[Block]:
    rows = result.preview()
    return [Grid(rows[:, rows.columns.index(PREDICTED) :].with_row_index("row", 1), "First rows")]
