"""Checking a table's counts, and adding up the rows that share an area and a period."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.geography.names import as_names, quoted
from rarebird.forecasting.reading.index import PanelIndex, numbers
from rarebird.forecasting.reading.layout import CaseColumns, measurements, usable_columns
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

MAX_COUNT = 1e12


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
                f"the first is {counts[row]:g}, in row {row + 1:,} ({_row_text(table, row)}). "
                "Correct each, or leave it blank if it is unknown."
            )
    return counts


def check_strata(table: Table, layout: CaseColumns, cells: PanelIndex, notes: list[Note]) -> None:
    """Allow several rows for a cell only if other columns, such as age or sex, tell them apart."""
    duplicated = cells.total() > 1
    shared = (cells.flat >= 0) & duplicated.ravel()[cells.flat]
    if not shared.any():
        return
    keys = [*layout.time, layout.area, layout.count, *layout.wide]
    measured = measurements(table, keys)
    cell = pl.Series("\0cell", cells.flat)
    rows = table.values.with_columns(cell).filter(shared)
    n_cells = rows[cell.name].n_unique()
    strata = [
        name
        for name in usable_columns(table, keys)
        if (name not in measured or vocabulary.is_named(name, ("age", "group", "type", "class")))
        and not rows[name].dtype.is_temporal()
        and table.values[name].n_unique() < table.values.height
        and rows.select(pl.selectors.by_name(cell.name, name)).n_unique() > n_cells
    ]
    repeated = rows.select(pl.selectors.by_name(cell.name, *strata)).is_duplicated().to_numpy()
    if repeated.any():
        raise _repeats(table, cells, shared, repeated)
    for name in strata:
        if vocabulary.is_named(name, (*vocabulary.AREA, *vocabulary.CODE)):
            _refuse_homonyms(table, layout, cells, duplicated, name)
    text = f"Rows for the same area and period, which differ by {quoted(strata)}, are summed."
    notes.append(Note("strata-summed", text))


def _repeats(table: Table, cells: PanelIndex, shared: Bools, repeated: Bools) -> InputError:
    rows = np.flatnonzero(shared)[repeated]
    first = rows[cells.flat[rows] == cells.flat[rows[0]]][:3]
    shown = "; ".join(f"row {row + 1:,} ({_row_text(table, int(row))})" for row in first)
    return InputError(
        f"{table.name} repeats an area and period in {counted(len(rows), 'row')}, such as {shown}. "
        f"Remove the repeats, or name the columns with {option('time')} and {option('area')}."
    )


def _refuse_homonyms(
    table: Table, layout: CaseColumns, cells: PanelIndex, duplicated: Bools, other: str
) -> None:
    """A few areas that lie in two provinces are different places with one name."""
    split = duplicated.any(axis=0)
    if layout.area and split.mean() < 0.5:
        places = table.values[other].n_unique()
        if places < cells.shape[1] or vocabulary.is_named(other, vocabulary.CODE):
            names = as_names(cells.places.gather(np.flatnonzero(split))).to_list()
            raise InputError(
                f'{table.name}: {quoted(names)} in "{layout.area}" names more than one place, '
                f'going by "{other}". Give {option("area")} a column of codes, or make the '
                "names differ."
            )


def _row_text(table: Table, row: int) -> str:
    return ", ".join("" if cell is None else str(cell) for cell in table.rows.row(row)[:6])
