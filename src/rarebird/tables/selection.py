"""Which rows are data: not repeated headers, not totals, and wanted by the user's conditions."""

import operator
import re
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
from rarebird.tables.totals.find import Cells, find_totals, section_headings
from rarebird.tables.totals.piped import EarlierRows

_EXTRA_HEADER_ROWS, _NAMES_TRIED = 3, 20
_GENERATED = re.compile(r"index|column_\d+")


@dataclass
class Selection:
    """The rows that are `kept`, and the places of those `skipped`, by kind."""

    kept: Bools
    skipped: dict[str, Ints] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    earlier: EarlierRows | None = None

    def skip_headers(
        self, rows: Bools, lines: Ints, label: str, noun: str = "more header row"
    ) -> None:
        if rows.any():
            self.kept &= ~rows
            self.skipped = joined_places([self.skipped, {"header": lines[rows]}])
            places = [f"{label} {line}" for line in lines[rows][:EXAMPLES_SHOWN]]
            count = int(rows.sum())
            text = f"Skipped {counted(count, noun)}: {some_of(places, count)}."
            self.notes.append(Note("headers-skipped", text))

    def skip_totals(
        self, cells: Cells, wanted: Bools, lines: Ints, label: str, strata: bool
    ) -> None:
        """Totals are judged among all rows, as a condition may take away some of their parts."""
        totals = _totals_among(cells, self.kept, strata)
        if totals.any() and not (wanted & self.kept & ~totals).any():
            # The user asked for the totals themselves.
            totals = _totals_among(cells, wanted & self.kept, strata)
        elif self.earlier is not None:
            totals |= self.earlier.totals_in(cells, self.kept & ~totals, totals)
        if not len(rows := np.flatnonzero(totals & wanted)):
            return
        self.kept[rows] = False
        if strata and (headings := section_headings(cells, totals) & wanted).any():
            self.skip_headers(headings, lines, label, "section heading")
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
    table: Table,
    spec: ParseSpec,
    options: ReadOptions,
    conditions: RowFilter,
    strata: bool = True,
    earlier: EarlierRows | None = None,
) -> Selection:
    """Judge the rows of a whole table, or of a batch that follows `earlier` rows."""
    selection, wanted = (
        Selection(np.ones(table.rows.height, bool), earlier=earlier),
        conditions.select(table),
    )
    selection.skip_headers(header_rows(table, spec), table.lines, table.line_label)
    if not spec.schema.layout.keeps_totals(options):
        selection.skip_totals(Cells.of(table, spec), wanted, table.lines, table.line_label, strata)
    selection.keep_only(wanted, conditions)
    return selection


def header_rows(table: Table, spec: ParseSpec) -> Bools:
    """Tell which rows repeat the header, or follow it with tags or words over the numbers."""
    found = np.zeros(table.rows.height, bool)
    typed = [n for n, column in spec.columns.items() if column.role in (Role.NUMBER, Role.DATE)]
    repeats = _repeats(table.rows) if typed or table.rows.width > 1 else []
    found[repeats] = True
    # The extra rows below a text file's or a sheet's first header are gone already.
    tops = [-1] * (table.line_label == "row" and 1 in table.lines[:1])
    for top in [*tops, *repeats] if typed else ():
        for at in range(top + 1, min(top + 1 + _EXTRA_HEADER_ROWS, len(found))):
            if not _describes_columns(table, spec, typed, at):
                break
            found[at] = True
    return found


def _repeats(rows: pl.DataFrame) -> list[int]:
    named = [
        n
        for n in rows.columns[:_NAMES_TRIED]
        if cell_kind(n) == "text" and not _GENERATED.fullmatch(n)
    ]
    # A column that holds its own name is text as typed, whatever its role.
    if not named or any(rows[name].dtype != pl.String for name in named):
        return []
    # A byte-order mark may come first, where files were joined.
    suspects = rows[named[0]].alias("").str.ends_with(named[0]).arg_true()
    names, repeats = [fold(name) for name in rows.columns], []
    for at, row in zip(suspects, rows[suspects].iter_rows(), strict=True):
        cells = (fold(str(cell).lstrip("\ufeff")) for cell in row)
        if sum(map(operator.eq, cells, names)) > 0.6 * len(names):
            repeats.append(at)
    return repeats


def _describes_columns(table: Table, spec: ParseSpec, typed: Sequence[str], at: int) -> bool:
    row = {
        name: "" if cell is None else cell for name, cell in table.rows.row(at, named=True).items()
    }
    if len(row) < 2 or not all(isinstance(cell, str) for cell in row.values()):
        return False
    words = {row[name] for name in typed if cell_kind(row[name]) == "text"}
    unread = all(table.values[spec.columns[name].name][at] is None for name in typed)
    return unread and (is_tags(list(row.values())) or len(words) == len(typed) > 1)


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
