"""Totals over strata, areas or time, whose cases other rows have counted already."""

from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats
from rarebird.core.words import counted
from rarebird.forecasting import headings
from rarebird.forecasting.cells import Cells
from rarebird.forecasting.layout import Layout, usable_columns
from rarebird.forecasting.names import quoted
from rarebird.tables.table import Table

_STEADY_RISES = 12


def without_double_counts(table: Table, layout: Layout, cells: Cells, notes: list[str]) -> Cells:
    """Where an area and period has a row of totals beside its strata, count only that row.

    The total is kept because it also has the cases of unknown age or sex, or too few to publish.
    """
    if not (cells.total() > 1).any():
        return cells
    for name in usable_columns(table, [*layout.time, layout.area, layout.count, *layout.wide]):
        labels, is_total = _totals_in(table, name)
        if not labels:
            continue
        has_total = cells.total(is_total.astype(np.float64)).ravel()[cells.flat] > 0
        if (parts := has_total & ~is_total & (cells.flat >= 0)).any():
            notes.append(
                f'Rows with {quoted(labels)} in "{name}" are read as totals, so their parts '
                f"({counted(int(parts.sum()), 'row')}) are not added again."
            )
            cells = replace(cells, flat=np.where(parts, -1, cells.flat))
    return cells


def without_total_area(cells: Cells, notes: list[str]) -> Cells:
    """Leave out an "area" that is the total of the others."""
    names = cells.names
    kept = np.array([not headings.means_total(name) for name in names])
    if kept.all() or not kept.any():
        return cells
    totals = [name for name, keep in zip(names, kept, strict=True) if not keep]
    notes.append(f"{quoted(totals)} is left out, as a total of the other areas.")
    period, area = np.divmod(cells.flat, len(names))
    width = int(kept.sum())
    flat = np.where((cells.flat >= 0) & kept[area], period * width + kept.cumsum()[area] - 1, -1)
    return Cells(cells.calendar, cells.places.filter(kept), flat, (cells.shape[0], width))


def new_cases(counts: Floats, name: str, notes: list[str]) -> Floats:
    """Turn counts whose name says that they are running totals into each period's cases."""
    if not headings.is_named(name, headings.CUMULATIVE):
        rises = np.diff(counts, axis=0)
        if (rises > 0).sum(axis=0).max() >= _STEADY_RISES and not (rises < 0).any():
            notes.append(
                f'The counts in "{name}" never fall. If they are running totals, put "cumulative" '
                "in the column's name, and each period's new cases will be forecast."
            )
        return counts
    notes.append(f'"{name}" is read as running totals. Where one falls, the count is unknown.')
    rises = np.diff(counts, axis=0, prepend=np.nan)
    return np.where(rises >= 0, rises, np.nan)


def _totals_in(table: Table, name: str) -> tuple[list[str], Bools]:
    # As typed, because "Total" among ages is a stray.
    text = table.rows[name].alias("")
    if text.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return [], np.zeros(len(text), bool)
    text = text.cast(pl.String)
    labels = sorted(filter(headings.means_total, text.drop_nulls().unique()))
    return labels, text.is_in(labels).fill_null(False).to_numpy()
