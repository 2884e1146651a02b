"""Tables of cases whose periods run across the top, as a spreadsheet's pivot table has them."""

import re
from dataclasses import replace

import polars as pl

from rarebird.core.notes import Note
from rarebird.forecasting.reading.counts import read_counts
from rarebird.forecasting.reading.layout import usable_columns
from rarebird.forecasting.reading.periods import reads_as_periods
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

_FEWEST_PERIODS = 6
_YEAR = re.compile(r"(?:19|20)\d\d")
_DAY = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})(?: 00:00:00)?")


def unpivot_periods(table: Table, notes: list[Note]) -> Table:
    """Give each period a row, if the columns are periods or the months of a `year` column."""
    names = usable_columns(table)
    heading, across = "period", [name for name in names if _is_period(name)]
    if len(across) < _FEWEST_PERIODS and any(
        vocabulary.is_only(n, vocabulary.YEARS) for n in names
    ):
        heading = "month"
        across = [name for name in names if name.lower().rstrip(".") in vocabulary.MONTH_NUMBERS]
    kept = [n for n in names if n not in across and not vocabulary.is_total_heading(n)]
    if len(across) < _FEWEST_PERIODS or {heading, "cases"} & set(kept):
        return table
    text = f'The columns "{across[0]}" to "{across[-1]}" are read as counts by {heading}.'
    notes.append(Note("periods-unpivoted", text, options=["time"]))
    counts = {name: pl.Series(read_counts(table, name), nan_to_null=True) for name in across}

    def stacked(frame: pl.DataFrame) -> pl.DataFrame:
        wide = frame.select(pl.selectors.by_name(kept)).with_columns(**counts)
        return wide.unpivot(across, index=kept, variable_name=heading, value_name="cases")

    return replace(table, rows=stacked(table.rows), values=stacked(table.values))


def _is_period(name: str) -> bool:
    """A bare number is more likely an area's code than a year."""
    if name.isdigit() or not _YEAR.search(name):
        return False
    return bool(_DAY.fullmatch(name)) or reads_as_periods(pl.Series([name]))
