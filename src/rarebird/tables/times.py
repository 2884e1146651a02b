"""Each row's time, whether a table holds it in one column or as a year and its parts."""

import polars as pl

from rarebird.tables import vocabulary
from rarebird.tables.schema import Structure
from rarebird.tables.text import as_text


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
