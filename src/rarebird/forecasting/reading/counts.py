"""Reading and checking a table's counts."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Level, Note
from rarebird.core.words import counted
from rarebird.forecasting.reading.index import numbers
from rarebird.tables import vocabulary
from rarebird.tables.frames import frame_of
from rarebird.tables.read import load_table
from rarebird.tables.schema import Column, Role, Schema
from rarebird.tables.table import Table

MAX_COUNT = 1e12

_SUPPRESSED = re.compile(r"(?:(<=|<|≤)|([01]) ?[-–] ?) ?([1-9][0-9]?)")
_MOST_MARKS = 3
_COUNTS = Schema((Column("cases", Role.NUMBER),))


def read_counts(table: Table, name: str) -> Floats:
    """Return a column of counts, NaN where blank."""
    column = table.values[name]
    if column.is_null().all():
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
                f"the first is {counts[row]:g}, in row {row + 1:,} ({row_text(table, row)}). "
                "Correct each, or leave it blank if it is unknown."
            )
    return counts


def with_suppressed_counts(table: Table) -> tuple[Table, dict[str, Note]]:
    """Read "<5" as the middle of 0 to 4, and return a note for each column that has such cells."""
    columns, notes = [], {}
    for shown, read in zip(table.rows, table.values, strict=True):
        text = shown.alias("")
        bounds = _bounds(text) if text.dtype == pl.String else {}
        if bounds and not vocabulary.is_named(shown.name, vocabulary.AGE):
            text = text.str.strip_chars()
            middles = {label: str(round(sum(ends) / 2)) for label, ends in bounds.items()}
            typed = load_table(pl.DataFrame({"cases": text.replace(middles)}), schema=_COUNTS)
            counts = typed.values["cases"]
            if text.filter(counts.is_null()).drop_nulls().n_unique() <= _MOST_MARKS:
                label, (low, high) = next(iter(bounds.items()))
                hidden = text.is_in(list(bounds)).sum()
                note = (
                    f'"{shown.name}" has {counted(int(hidden), "suppressed count")}, each read as '
                    f'the middle of its range: "{label}" is {low} to {high}, so {middles[label]}.'
                )
                level: Level = "warning" if hidden > 0.25 * len(text) else "info"
                notes[shown.name] = Note("suppressed-counts", note, level)
                columns.append(counts)
                continue
        columns.append(read)
    return replace(table, values=frame_of(table.values.columns, columns)), notes


def _bounds(text: pl.Series) -> dict[str, tuple[int, int]]:
    """Return the range of each label such as "<5", "≤10" or "1-4", if the rest may be numbers."""
    labels = text.unique().drop_nulls().str.strip_chars().sort()
    found = {}
    for label in labels.filter(labels.str.contains(f"^(?:{_SUPPRESSED.pattern})$")):
        sign, low, high = _SUPPRESSED.findall(label)[0]
        found[label] = int(low or 0), int(high) - (sign == "<")
    has_numbers = labels.str.contains(r"^\d+(?:\.0)?$").any()
    return found if len(found) <= _MOST_MARKS and (has_numbers or len(labels) == 1) else {}


def row_text(table: Table, row: int) -> str:
    return ", ".join("" if cell is None else str(cell) for cell in table.rows.row(row)[:6])
