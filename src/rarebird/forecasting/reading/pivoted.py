"""Tables of cases whose periods run across the top, as a spreadsheet's pivot table has them."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.forecasting.reading.counts import read_counts
from rarebird.forecasting.reading.layout import usable_columns
from rarebird.forecasting.reading.periods import is_period, reads_as_periods
from rarebird.forecasting.reading.time_columns import year_columns
from rarebird.tables import vocabulary
from rarebird.tables.periods import ANY_YEAR, parse_part, parse_period
from rarebird.tables.table import Table

_FEWEST_PERIODS = 6
# R turns the heading 1/22/20 into X1.22.20.
_R_DAY = r"^X(\d+)\.(\d+)\.(\d+)$"


def unpivot_periods(table: Table, notes: list[Note]) -> Table:
    """Give each period a row, if the columns are periods, or the parts of a column of years."""
    names = usable_columns(table)
    heading, across = _periods_across(table, names)
    kept = [n for n in names if n not in across and not vocabulary.is_total_heading(n)]
    if len(across) < _FEWEST_PERIODS or {heading, "cases"} & set(kept):
        return table
    text = f'The columns "{across[0]}" to "{across[-1]}" are read as counts by {heading}.'
    notes.append(Note("periods-unpivoted", text, options=["time"]))
    counts = {name: pl.Series(read_counts(table, name), nan_to_null=True) for name in across}

    def stacked(frame: pl.DataFrame, cells: dict[str, pl.Series]) -> pl.DataFrame:
        wide = frame.select(pl.selectors.by_name(kept)).with_columns(**cells)
        long = wide.unpivot(across, index=kept, variable_name=heading, value_name="cases")
        long = long.with_columns(pl.col(heading).str.replace(_R_DAY, "$1/$2/$3"))
        # Row by row, as it is read: the order shows where a season starts.
        return long[np.arange(long.height).reshape(len(across), -1).T.ravel()]

    # Cells such as "<5" are needed as they were typed.
    has_text = any(table.rows[name].dtype == pl.String for name in across)
    typed = {name: table.rows[name].cast(pl.String) for name in across} if has_text else counts
    return replace(
        table,
        rows=stacked(table.rows, typed),
        values=stacked(table.values, counts),
        lines=table.lines.repeat(len(across)),
    )


def _periods_across(table: Table, names: list[str]) -> tuple[str, list[str]]:
    """Return what the headings count by, and those headings."""
    across = [name for name in names if is_period(name.lower()) or re.match(_R_DAY, name)]
    if len(across) >= _FEWEST_PERIODS:
        return "period", across
    parts = {name: part for name in names if (part := parse_part(name))}
    digits = [name for name in names if re.fullmatch(rf"{ANY_YEAR}(?:[0-5]\d)?", name)]
    if max(len(parts), len(digits)) < _FEWEST_PERIODS:
        return "period", []
    # Digits are more likely areas' codes than periods, if the rows have a time of their own.
    others = [name for name in names if name not in parts and name not in digits]
    units = (*vocabulary.TIME, *vocabulary.WEEKS, *vocabulary.MONTHS)
    if any(
        vocabulary.is_only(name, units)
        or (reads_as_periods(table.values[name]) and table.values[name].n_unique() > 1)
        for name in others
        if name not in year_columns(table)
    ):
        return "period", []
    years = [name for name in year_columns(table) if name in others]
    if not years and len(digits) >= _FEWEST_PERIODS and all(map(parse_period, digits)):
        return "period", digits
    for unit in ("month", "week"):
        across = [name for name, part in parts.items() if part[1] == unit]
        if len(across) >= _FEWEST_PERIODS and not years:
            raise InputError(
                f'{table.name}: the columns "{across[0]}" to "{across[-1]}" are {unit}s of no '
                'year. Add a column called "year", or put the year in each heading.'
            )
        if len(across) >= _FEWEST_PERIODS:
            return unit, across
    across = [name for name, part in parts.items() if part[1] is None]
    whole_year = sorted(parts[name][0] for name in across) == list(range(1, len(across) + 1))
    unit = {12: "month", 52: "week", 53: "week"}.get(len(across), "")
    return (unit, across) if years and whole_year and unit else ("period", [])
