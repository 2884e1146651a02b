"""Each row's time, whether a table holds it in one column or as a year and its parts."""

import polars as pl

from rarebird.tables import vocabulary
from rarebird.tables.schema import Structure
from rarebird.tables.text import as_text

# By the words that head it: a part of a date, and how many values show that it recurs.
_CYCLES = {
    vocabulary.YEARS: ("year", 3),
    vocabulary.QUARTERS: ("quarter", 4),
    vocabulary.MONTHS: ("month", 12),
    vocabulary.WEEKS: ("week", 52),
}


def row_times(values: pl.DataFrame, structure: Structure) -> pl.Series | None:
    """Return dates, timestamps, or the numbers of a lone column such as "year" or "day".

    A year with its parts gives the day on which that period starts, counting weeks from 1 January.
    """
    if not structure.time:
        return None
    first, *finer = (values.get_column(name) for name in structure.time)
    if first.dtype.is_temporal():
        clock = [cells.alias("") for cells in finer if cells.dtype == pl.Time]
        return first.alias("").dt.combine(clock[0]) if clock else first.alias("")
    if not finer:
        return first.alias("") if first.dtype.is_numeric() else date_part(first)
    year, second, *rest = (date_part(cells) for cells in (first, *finer))
    month, day = second, rest[0] if rest else 1
    if vocabulary.is_named(finer[0].name, vocabulary.WEEKS):
        month, day = second * 0 + 1, second * 7 - 6
    elif vocabulary.is_named(finer[0].name, vocabulary.QUARTERS):
        month = second * 3 - 2
    months = (year.cast(pl.String) + "-" + month.cast(pl.String) + "-1").str.to_date(
        "%Y-%m-%d", strict=False
    )
    return (months.cast(pl.Int32) + day - 1).cast(pl.Date, strict=False)


def date_part(cells: pl.Series) -> pl.Series:
    """Read a part of a date, such as 3, "03" or "March", as nameless whole numbers."""
    if cells.dtype.is_numeric():
        return cells.alias("").cast(pl.Int64, strict=False)
    text = as_text(cells).str.to_lowercase()
    months = text.replace_strict(vocabulary.MONTH_NUMBERS, default=None, return_dtype=pl.Int64)
    return text.cast(pl.Int64, strict=False).fill_null(months)


def is_calendar_heading(name: str) -> bool:
    """Tell whether a heading names a year, a quarter, a month, a week or a period, and no more."""
    return any(vocabulary.is_only(name, words) for words in (*_CYCLES, ("period", "periode")))


def period_columns(values: pl.DataFrame, structure: Structure) -> list[str]:
    """Return the columns that only say which period the table is of, so that the next's is new.

    A month that has come round again is a season instead, and one of many years a measurement.
    """
    times = row_times(values, structure) if set(structure.time) <= set(values.columns) else None
    dated = times if times is not None and times.dtype in (pl.Date, pl.Datetime) else None
    found = []
    for cells in values:
        for words, (part, cycle) in _CYCLES.items():
            is_named = vocabulary.is_only(cells.name, words)
            if cells.dtype.is_temporal() or not (is_named or (dated is not None and cycle > 4)):
                continue
            if date_part(cells.head(50)).null_count() > cells.head(50).null_count():
                continue
            numbers = date_part(cells)
            low, high = numbers.min(), numbers.max()
            if not isinstance(low, int) or not isinstance(high, int):
                continue
            is_short = high - low < cycle if part == "year" else low >= 1 and high <= cycle + 1
            if not is_short or numbers.drop_nulls().n_unique() >= cycle:
                continue
            own = None if dated is None else getattr(dated.dt, part)()
            agrees = own is not None and (numbers == own).sum() >= 0.9 * len(numbers)
            # A constant 1 in January's table is a month only if its heading says so.
            if (agrees and low < high) or (is_named and (agrees or low == high)):
                found.append(cells.name)
                break
    return found
