"""Reading and checking a table's counts."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.words import counted
from rarebird.forecasting.reading.index import numbers
from rarebird.tables.table import Table
from rarebird.tables.text import spells_missing

MAX_COUNT = 1e12


def read_counts(table: Table, name: str) -> Floats:
    """Return a column of counts, NaN where blank."""
    column = table.values[name]
    # A period with no case anywhere may be a column of dashes, which is read as text.
    if column.is_null().all() or (
        column.dtype == pl.String and spells_missing(column.alias("").drop_nulls()).all()
    ):
        return np.full(len(column), np.nan)
    if not column.dtype.is_numeric():
        text = column.drop_nulls().cast(pl.String)
        non_numeric = text.filter(text.cast(pl.Float64, strict=False).is_null())
        raise InputError(
            f'{table.name}, column "{name}" should hold counts, but has '
            f'"{non_numeric.append(text)[0]}". Name the column of counts with {option("count")}.'
        )
    counts = numbers(table, name)
    for wrong, what in ((counts < 0, "negative"), (counts > MAX_COUNT, "impossibly large")):
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f'{table.name}, column "{name}" has {counted(int(wrong.sum()), what + " count")}; '
                f"the first is {counts[row]:g}, in {row_text(table, row)}. "
                "Correct each, or leave it blank if it is unknown."
            )
    return counts


def row_text(table: Table, row: int) -> str:
    """Say where a row is in its file, and show its first cells."""
    is_traced = len(table.lines) == table.rows.height
    place = f"{table.line_label} {table.lines[row]:,}" if is_traced else f"row {row + 1:,}"
    cells = ", ".join("" if cell is None else str(cell) for cell in table.rows.row(row)[:6])
    return f"{place} ({cells})"
