"""Who the patients of a line list are."""

import polars as pl

from rarebird.core.arrays import Floats
from rarebird.forecasting.reading.layout import usable_columns
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

_UNKNOWN = "unknown"
_OLDEST_BAND = 80


def by_age_and_sex(table: Table, patients: Floats) -> pl.DataFrame | None:
    """Return `age`, `sex` and `cases`, youngest first; None if the table has neither column."""
    age, sex = (
        next((name for name in usable_columns(table) if vocabulary.is_named(name, terms)), None)
        for terms in (vocabulary.AGE, vocabulary.SEX)
    )
    if age is None and sex is None:
        return None
    frame = pl.DataFrame({"cases": patients}).with_columns(
        age=pl.lit("all") if age is None else _bands(table, age),
        sex=pl.lit("all") if sex is None else table.values[sex].cast(pl.String),
    )
    youngest = pl.col("age").str.extract(r"(\d+)").cast(pl.Float64)
    return (
        frame.fill_null(_UNKNOWN)
        .group_by("age", "sex")
        .agg(pl.col("cases").sum().cast(pl.Int64))
        .sort(youngest, "age", "sex", nulls_last=True)
    )


def _bands(table: Table, name: str) -> pl.Series:
    """Group ages by ten years. Bands are kept, unless single years are mixed in with them."""
    text = table.rows[name].cast(pl.String).str.strip_chars()
    ranged = text.str.contains(r"\d\s*[-–]\s*\d")
    if not table.values[name].dtype.is_numeric() and not ranged.any():
        return table.values[name].cast(pl.String)
    years = text.str.extract(r"^<?(\d+)").cast(pl.Float64)
    if ranged.any():
        return pl.select(pl.when(years.is_not_null()).then(_with_infants(text, ranged))).to_series()
    start = (years // 10 * 10).clip(0, _OLDEST_BAND).cast(pl.Int64)
    bands = start.cast(pl.String) + "-" + (start + 9).cast(pl.String)
    return bands.replace(f"{_OLDEST_BAND}-{_OLDEST_BAND + 9}", f"{_OLDEST_BAND}+")


def _with_infants(text: pl.Series, ranged: pl.Series) -> pl.Series:
    """Merge the single years that registers often list below their first band."""
    first = text.filter(ranged).str.extract(r"(\d+)").cast(pl.Int64).sort()[0]
    single = (text.cast(pl.Int64, strict=False) < first).fill_null(False)
    return text.set(single, f"0-{first - 1}")
