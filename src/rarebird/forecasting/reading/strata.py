"""Rows that share an area and a period: which may be added up, and which may not."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.geography.names import as_names, quoted_list
from rarebird.forecasting.reading.columns import divides_people, names_diseases
from rarebird.forecasting.reading.counts import row_text
from rarebird.forecasting.reading.index import PanelIndex, group_numbers
from rarebird.forecasting.reading.layout import CaseColumns, measurements, usable_columns
from rarebird.forecasting.reading.totals import labels_of, without_double_counts
from rarebird.tables import vocabulary
from rarebird.tables.table import Table


def rows_to_sum(
    table: Table,
    layout: CaseColumns,
    cells: PanelIndex,
    counts: Floats,
    notes: list[Note],
    *,
    sum_rows: bool,
) -> PanelIndex:
    """Leave out the rows that a total has counted, and refuse a sum that may mean nothing."""
    shared = _shared(cells)
    if not shared.any():
        return cells
    strata = _strata(table, layout, cells, shared)
    repeated = _repeated(table, cells, shared, strata)
    if repeated.any() and not sum_rows:
        raise _repeats(table, layout, cells, np.flatnonzero(shared)[repeated])
    cells, totalled = without_double_counts(table, strata, cells, counts, notes)
    shared = _shared(cells)
    if not shared.any():
        return cells
    summed = [name for name in strata if _varies(table, cells, shared, name)]
    if not sum_rows:
        _check_meaning(table, layout, cells, shared, [n for n in summed if n not in totalled])
    differ = f", which differ by {quoted_list(summed)}," if summed else ""
    text = f"Rows for the same area and period{differ} are summed."
    notes.append(Note("strata-summed", text, options=["by", "where"]))
    if not repeated.any():
        _note_missing_strata(cells, counts, notes)
    return cells


def refuse_several_targets(table: Table) -> None:
    """A hub's time series may hold admissions and shares of visits in one column."""
    if {"target", "observation"} <= set(table.rows.columns):
        targets = as_names(table.rows["target"].unique().drop_nulls()).sort().to_list()
        if len(targets) > 1:
            raise InputError(
                f"{table.name} has the targets {quoted_list(targets)}. Keep one, as with "
                f"{option('where', f'target={targets[0]}')}, or pass {option('by', 'target')}."
            )


def refuse_diseases(table: Table, layout: CaseColumns) -> None:
    for name in usable_columns(table, layout.taken):
        if names_diseases(table, name):
            raise _unlike_rows(table, name, "tells diseases apart")


def _shared(cells: PanelIndex) -> Bools:
    return (cells.flat >= 0) & (cells.total() > 1).ravel()[cells.flat]


def _n_groups(table: Table, cells: PanelIndex, rows: Bools, names: Sequence[str]) -> int:
    keys = [pl.Series(cells.flat), *(labels_of(table, name) for name in names)]
    return int(group_numbers([key.filter(rows) for key in keys]).max()) + 1


def _varies(table: Table, cells: PanelIndex, shared: Bools, name: str) -> bool:
    return _n_groups(table, cells, shared, [name]) > _n_groups(table, cells, shared, [])


def _repeated(table: Table, cells: PanelIndex, shared: Bools, strata: Sequence[str]) -> Bools:
    keys = [pl.Series(cells.flat), *(labels_of(table, name) for name in strata)]
    groups = group_numbers([key.filter(shared) for key in keys])
    return np.bincount(groups)[groups] > 1


def _strata(table: Table, layout: CaseColumns, cells: PanelIndex, shared: Bools) -> list[str]:
    """Return the columns that tell a cell's rows apart, without any that the others imply."""
    measured, most_rows = measurements(table, layout.taken), cells.total().max()
    found = [
        name
        for name in usable_columns(table, layout.taken)
        if not table.values[name].dtype.is_temporal()
        and name != table.schema.structure.key
        and (distinct := table.rows[name].n_unique()) < table.values.height
        and (
            name not in measured
            or vocabulary.is_named(name, ("age", "group", "type", "class"))
            or distinct <= most_rows
        )
        and _varies(table, cells, shared, name)
    ]
    n_groups = _n_groups(table, cells, shared, found)
    # Of a code and its label the label stays, and of a district and its province the district.
    for name in sorted(
        found, key=lambda n: (divides_people(table, n), table.rows[n].dtype == pl.String)
    ):
        rest = [other for other in found if other != name]
        if _n_groups(table, cells, shared, rest) == n_groups:
            found = rest
    return found


def _check_meaning(
    table: Table, layout: CaseColumns, cells: PanelIndex, shared: Bools, summed: list[str]
) -> None:
    """Ages, sexes and smaller places add up. Other labels may be diseases, or cases and deaths."""
    for name in usable_columns(table, layout.taken):
        is_place = vocabulary.is_named(name, (*vocabulary.AREA, *vocabulary.CODE))
        if is_place and _varies(table, cells, shared, name):
            _refuse_homonyms(table, layout, cells, name)
    for name in summed:
        if not (divides_people(table, name) or vocabulary.is_named(name, vocabulary.AREA)):
            raise _unlike_rows(table, name, "tells apart rows that may count different things")


def _unlike_rows(table: Table, name: str, problem: str) -> InputError:
    labels = labels_of(table, name).unique(maintain_order=True).to_list()
    return InputError(
        f'{table.name}: "{name}" {problem}: {quoted_list(labels)}. Forecast each with '
        f"{option('by', name)}, keep one with {option('where', f'{name}={labels[0]}')}, or add "
        f"them up with {option('sum_rows', True)}."
    )


def _repeats(table: Table, layout: CaseColumns, cells: PanelIndex, rows: Ints) -> InputError:
    same = rows[cells.flat[rows] == cells.flat[rows[0]]]
    shown = "; ".join(row_text(table, int(row)) for row in same[:3])
    advice = (
        f"If each has different cases, add them up with {option('sum_rows', True)}. Otherwise "
        f"remove the repeats, or name the columns with {option('time')} and {option('area')}."
    )
    for name in usable_columns(table, layout.taken):
        dates = table.values[name]
        if dates.dtype.is_temporal() and dates.gather(same).n_unique() == len(same):
            latest = labels_of(table, name)[dates.arg_max() or 0]
            advice = (
                f'They differ by "{name}". If they are versions of one count, pass '
                f"{option('as_of', name)}, or keep the latest with "
                f"{option('where', f'{name}={latest}')}; if each has different cases, add them up "
                f"with {option('sum_rows', True)}."
            )
    return InputError(
        f"{table.name} repeats an area and period in {counted(len(rows), 'row')}, such as {shown}. "
        f"{advice}"
    )


def _refuse_homonyms(table: Table, layout: CaseColumns, cells: PanelIndex, other: str) -> None:
    """A few areas that lie in two provinces are different places with one name."""
    split = (cells.total() > 1).any(axis=0)
    if layout.area and split.mean() < 0.5:
        places = table.values[other].n_unique()
        if places < cells.shape[1] or vocabulary.is_named(other, vocabulary.CODE):
            names = as_names(cells.places.gather(np.flatnonzero(split))).to_list()
            raise InputError(
                f'{table.name}: {quoted_list(names)} in "{layout.area}" names more than one place, '
                f'going by "{other}". Name both: {option("area", f"{other},{layout.area}")}.'
            )


def _note_missing_strata(cells: PanelIndex, counts: Floats, notes: list[Note]) -> None:
    """A table that lists its zeros has no reason to drop a stratum but that it is late."""
    *earlier, latest = cells.total()[-5:]
    short = (latest > 0) & (latest < np.min(earlier, axis=0))
    if short.any() and (counts[cells.flat >= 0] != 1).all() | (counts == 0).any():
        names = quoted_list([cells.names[area] for area in np.flatnonzero(short)])
        text = f"The latest period has fewer rows than usual for {names}, so may be too low."
        notes.append(Note("strata-missing", text, "warning"))
