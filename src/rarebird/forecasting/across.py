"""Tables of cases whose periods run across the top, as a spreadsheet's pivot table has them."""

import re
from dataclasses import replace

import polars as pl

from rarebird.forecasting import headings
from rarebird.forecasting.counts import read_counts
from rarebird.forecasting.layout import usable_columns
from rarebird.forecasting.periods import reads_as_periods
from rarebird.tables.table import Table
from rarebird.tables.vocabulary import MONTH_NAMES as MONTHS

_FEWEST_PERIODS = 6
_YEAR = re.compile(r"(?:19|20)\d\d")
_DAY = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})(?: 00:00:00)?")
_MONTHS = {spelling.lower() for month in MONTHS for spelling in (month, month[:3], month[:4])}


def with_periods_down(table: Table, notes: list[str]) -> Table:
    """Give each period a row, if the columns are periods or the months of a `year` column."""
    names = usable_columns(table)
    heading, across = "period", [name for name in names if _is_period(name)]
    if len(across) < _FEWEST_PERIODS and any(headings.is_only(n, headings.YEARS) for n in names):
        heading, across = "month", [name for name in names if name.lower() in _MONTHS]
    kept = [n for n in names if n not in across and not headings.is_only(n, headings.TOTAL)]
    if len(across) < _FEWEST_PERIODS or {heading, "cases"} & set(kept):
        return table
    notes.append(f'The columns "{across[0]}" to "{across[-1]}" are read as counts by {heading}.')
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
