"""Totals over strata, areas or time, whose cases other rows have counted already."""

from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.geography.names import quoted
from rarebird.forecasting.reading.index import PanelIndex
from rarebird.forecasting.reading.layout import CaseColumns, usable_columns
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

_STEADY_RISES = 12


def without_double_counts(
    table: Table, layout: CaseColumns, cells: PanelIndex, notes: list[Note]
) -> PanelIndex:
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
            text = (
                f'Rows with {quoted(labels)} in "{name}" are read as totals, so their parts '
                f"({counted(int(parts.sum()), 'row')}) are not added again."
            )
            notes.append(Note("stratum-totals", text))
            cells = replace(cells, flat=np.where(parts, -1, cells.flat))
    return cells


def without_total_area(cells: PanelIndex, notes: list[Note]) -> PanelIndex:
    """Leave out an "area" that is the total of the others."""
    names = cells.names
    kept = np.array([not vocabulary.means_total(name) for name in names])
    if kept.all() or not kept.any():
        return cells
    totals = [name for name, keep in zip(names, kept, strict=True) if not keep]
    text = f"{quoted(totals)} is left out, as a total of the other areas."
    notes.append(Note("total-area", text))
    period, area = np.divmod(cells.flat, len(names))
    width = int(kept.sum())
    flat = np.where((cells.flat >= 0) & kept[area], period * width + kept.cumsum()[area] - 1, -1)
    return PanelIndex(cells.calendar, cells.places.filter(kept), flat, (cells.shape[0], width))


def new_cases(counts: Floats, name: str, notes: list[Note]) -> Floats:
    """Turn counts whose name says that they are running totals into each period's cases."""
    if not vocabulary.is_named(name, vocabulary.CUMULATIVE):
        rises = np.diff(counts, axis=0)
        if (rises > 0).sum(axis=0).max() >= _STEADY_RISES and not (rises < 0).any():
            text = (
                f'The counts in "{name}" never fall. If they are running totals, put '
                '"cumulative" in the heading, and new cases will be forecast instead.'
            )
            notes.append(Note("maybe-cumulative", text, "warning"))
        return counts
    text = f'"{name}" is read as running totals. Where one falls, the count is unknown.'
    notes.append(Note("cumulative-counts", text))
    rises = np.diff(counts, axis=0, prepend=np.nan)
    return np.where(rises >= 0, rises, np.nan)


def _totals_in(table: Table, name: str) -> tuple[list[str], Bools]:
    # The raw text, because the reader blanks a "Total" in a column of ages.
    text = table.rows[name].alias("")
    if text.dtype not in (pl.String, pl.Enum, pl.Categorical):
        return [], np.zeros(len(text), bool)
    text = text.cast(pl.String)
    labels = sorted(filter(vocabulary.means_total, text.drop_nulls().unique()))
    return labels, text.is_in(labels).fill_null(False).to_numpy()
