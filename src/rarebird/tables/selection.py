"""Which rows are data: not repeated headers, not totals, and wanted by the user's conditions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.filter import RowFilter
from rarebird.tables.formats.preamble import cell_kind, is_tags
from rarebird.tables.notes import EXAMPLES_SHOWN, some_of
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import ParseSpec, Role
from rarebird.tables.table import Table
from rarebird.tables.text import fold, quoted
from rarebird.tables.totals.find import Cells, find_totals

_EXTRA_HEADER_ROWS = 3


@dataclass
class Selection:
    """The rows that are `kept`, and the places of those `skipped`, by kind."""

    kept: Bools
    skipped: dict[str, Ints] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def skip_headers(self, rows: Bools, lines: Ints, label: str) -> None:
        if rows.any():
            self.kept &= ~rows
            self.skipped["header"] = lines[rows]
            places = [f"{label} {line}" for line in lines[rows][:EXAMPLES_SHOWN]]
            count = int(rows.sum())
            text = f"Skipped {counted(count, 'more header row')}: {some_of(places, count)}."
            self.notes.append(Note("headers-skipped", text))

    def skip_totals(
        self, cells: Cells, wanted: Bools, lines: Ints, label: str, strata: bool
    ) -> None:
        """Totals are judged among all rows, as a condition may take away some of their parts."""
        totals = _totals_among(cells, self.kept, strata)
        if totals.any() and not (wanted & self.kept & ~totals).any():
            # The user asked for the totals themselves.
            totals = _totals_among(cells, wanted & self.kept, strata)
        if not len(rows := np.flatnonzero(totals & wanted)):
            return
        self.kept[rows] = False
        self.skipped["totals"] = lines[rows]
        places = []
        for row in rows[:EXAMPLES_SHOWN].tolist():
            words = " ".join(cells.words(row))
            places.append(f"{label} {lines[row]}" + (f" ({quoted(words)})" if words else ""))
        text = (
            f"Skipped {counted(len(rows), 'row')} of totals: {some_of(places, len(rows))}. "
            f"Pass {option('keep_totals', True)} to keep such rows."
        )
        self.notes.append(Note("totals-skipped", text))

    def keep_only(self, wanted: Bools, conditions: RowFilter) -> None:
        if conditions.conditions:
            n_before = int(self.kept.sum())
            self.kept &= wanted
            share = f"{int(self.kept.sum()):,} of {counted(n_before, 'row')}"
            text = f"Kept {share}: those with {conditions}."
            self.notes.append(Note("rows-filtered", text, options=["where"]))


def _totals_among(cells: Cells, rows: Bools, strata: bool) -> Bools:
    if rows.all():
        return find_totals(cells, strata=strata)
    totals = np.zeros(len(rows), bool)
    totals[rows] = find_totals(cells[np.flatnonzero(rows)], strata=strata)
    return totals


def select_rows(
    table: Table, spec: ParseSpec, options: ReadOptions, conditions: RowFilter, strata: bool = True
) -> Selection:
    """Judge the rows of a table that is all in memory."""
    selection, wanted = Selection(np.ones(table.rows.height, bool)), conditions.select(table)
    selection.skip_headers(header_rows(table, spec), table.lines, table.line_label)
    if not options.keep_totals:
        selection.skip_totals(Cells.of(table, spec), wanted, table.lines, table.line_label, strata)
    selection.keep_only(wanted, conditions)
    return selection


def header_rows(table: Table, spec: ParseSpec) -> Bools:
    """Tell which rows repeat the header, or follow it with words over every number and date."""
    found, rows = np.zeros(table.rows.height, bool), table.rows
    typed = [n for n, column in spec.columns.items() if column.role in (Role.NUMBER, Role.DATE)]
    named = (n for n in rows.columns if cell_kind(n) == "text" and n not in ("index", "column_1"))
    name = next(named, None)
    if name is None or rows[name].dtype != pl.String or not (typed or rows.width > 1):
        return found
    # A byte-order mark may come first, where files were joined.
    suspects = rows[name].alias("").str.ends_with(name).arg_true().to_numpy()
    names = [fold(name) for name in rows.columns]
    for at, row in zip(suspects, rows[suspects].iter_rows() if len(suspects) else (), strict=True):
        same = sum(
            fold(str(cell).lstrip("\ufeff")) == name for cell, name in zip(row, names, strict=True)
        )
        found[at] = same > 0.6 * len(names)
    # The extra rows below a text file's or a sheet's first header are gone already.
    tops = [-1] * (table.line_label == "row" and 1 in table.lines[:1])
    for top in [*tops, *np.flatnonzero(found).tolist()]:
        for at in range(top + 1, min(top + 1 + _EXTRA_HEADER_ROWS, len(found))):
            row = {
                n: cell or ""
                for n, cell in rows.row(at, named=True).items()
                if cell is None or isinstance(cell, str)
            }
            worded = len(typed) > 1 and all(
                cell_kind(row.get(n, "")) == "text"
                and table.values[spec.columns[n].name][at] is None
                for n in typed
            )
            tagged = bool(typed) and len(row) == rows.width > 1 and is_tags(list(row.values()))
            if not (tagged or (worded and len({row[n] for n in typed}) == len(typed))):
                break
            found[at] = True
    return found


def joined_places(parts: Iterable[Mapping[str, Sequence[int] | Ints]]) -> dict[str, Ints]:
    """Join the places of skipped rows, kind by kind."""
    joined: dict[str, Ints] = {}
    for part in parts:
        for kind, places in part.items():
            joined[kind] = np.union1d(joined.get(kind, np.empty(0, np.int64)), places)
    return joined


def with_formats_of(spec: ParseSpec, options: ReadOptions) -> ReadOptions:
    """Keep the date order and decimal mark that all rows proved, which a few may leave open."""
    if not options.where:
        return options
    orders = {column.date_order for column in spec.columns.values()} - {None, "ymd"}
    marks = {column.decimal for column in spec.columns.values()} - {None}
    order, mark = (found.pop() if len(found) == 1 else None for found in (orders, marks))
    return replace(options, date_order=options.date_order or order, decimal=options.decimal or mark)
