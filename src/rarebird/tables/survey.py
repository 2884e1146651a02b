"""Deciding every column's role and form from the start of a table.

Only a column that the start leaves open, being blank, ambiguous or unproven so far, is followed.
A file therefore gets the same schema whether it is then read whole or in parts.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.tables.cells import Cells
from rarebird.tables.formats.base import Reader
from rarebird.tables.inference.context import Ambiguous, Context
from rarebird.tables.inference.roles import column_in_role, infer_column
from rarebird.tables.inference.word_roles import category_column
from rarebird.tables.limits import check_width
from rarebird.tables.numbers import bare, decimal_mark
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Column, Reading, Role, Schema
from rarebird.tables.table import find_column
from rarebird.tables.text import as_text, match_names, name_list, quoted

_OVERRULING = ("categorical", "numeric")
_LEFT_OUT = {Role.IDENTIFIER: "identifiers", Role.TEXT: "free text", Role.EMPTY: "empty"}


def survey(
    reader: Reader, options: ReadOptions, schema: Schema | None, required: Sequence[str]
) -> tuple[Reading, list[Note]]:
    """Return how to type the reader's cells, and notes on what that decided for the user."""
    samples = reader.samples()
    head = next(samples)
    if head.frame.width == 0:
        raise InputError(f"{reader.name} has no columns.")
    check_width(reader.name, head.frame.width)
    surveyor = _Surveyor(reader, head, options, schema)
    needed = surveyor.find_all(required)
    evidence = {column.name: column.alias("") for column in head.frame.get_columns()}
    found = {name: surveyor.decide(name, cells) for name, cells in evidence.items()}
    while unsettled := [name for name, outcome in found.items() if surveyor.is_open(name, outcome)]:
        if (more := next(samples, None)) is None:
            break
        for name in unsettled:
            later = more.frame.get_column(name).alias("").drop_nulls()
            if (cells := _joined(found[name], evidence[name], later)) is not None:
                evidence[name], found[name] = cells, surveyor.decide(name, cells)
    return surveyor.conclude(found, needed), surveyor.context.notes()


def _joined(outcome: Column | Ambiguous, earlier: pl.Series, later: pl.Series) -> pl.Series | None:
    """Return the cells to decide an open column by, or None if the `later` ones add nothing."""
    if later.is_empty():
        return None
    if isinstance(outcome, Column) and outcome.role == Role.NUMBER:
        marked = later.filter(later.str.contains("[.,][0-9]"))
        # A mark that was assumed gives way only to one that is proven.
        telling = len(marked) and (not outcome.decimal or decimal_mark(bare(marked)))
        return pl.concat([earlier, marked]) if telling else None
    if isinstance(outcome, Column) and outcome.role == Role.EMPTY:
        return later
    # An earlier cell may conflict with a later one.
    return pl.concat([earlier.unique(maintain_order=True), later])


class _Surveyor:
    def __init__(
        self, reader: Reader, head: Cells, options: ReadOptions, schema: Schema | None
    ) -> None:
        self.reader, self.head, self.schema = reader, head, schema
        self.names = head.frame.columns
        self.provisional: dict[str, bool] = {}
        self.context = Context(options, head.frame, reader.delimiter)
        remembered = {column.name: column for column in schema.columns} if schema else {}
        pairs = match_names(remembered, self.names)
        self.known = {here: remembered[there] for there, here in pairs.items()}
        self.ignore = self._chosen(options.ignore)
        self.categorical = self._chosen(options.categorical)
        self.numeric = self._chosen(options.numeric)
        if both := self.categorical & self.numeric:
            raise InputError(
                f"Column {quoted(min(both))} can't be both {option('categorical')} and "
                f"{option('numeric')}."
            )

    def find_all(self, names: Sequence[str]) -> set[str]:
        pairs = match_names(names, self.names)
        return {pairs.get(n) or find_column(n, self.names, self.reader.name) for n in names}

    def _chosen(self, names: Sequence[str] | None) -> set[str]:
        names = name_list(names)
        # The options that a model was trained with may name columns that a later file lacks.
        return set(match_names(names, self.names).values()) if self.schema else self.find_all(names)

    def decide(self, name: str, cells: pl.Series) -> Column | Ambiguous:
        self.context.reopen(self.known[name].name if name in self.known else name)
        try:
            column = self._column(name, cells)
        except Ambiguous as doubt:
            return doubt
        self.provisional[name] = self.context.provisional and cells.dtype == pl.String
        return column

    @cached_property
    def _marks_ahead(self) -> bool:
        return self.reader.may_hold_decimals()

    def _column(self, name: str, cells: pl.Series) -> Column:
        if name in self.known:
            return column_in_role(self.known[name], cells, self.context)
        if name in self.categorical:
            return category_column(name, cells, self.context)
        if name in self.numeric:
            return column_in_role(Column(name, Role.NUMBER, kind="whole"), cells, self.context)
        if name in self.reader.measured:
            return Column(name, Role.NUMBER if cells.count() else Role.EMPTY)
        return infer_column(name, cells, self.context)

    def is_open(self, name: str, outcome: Column | Ambiguous) -> bool:
        if isinstance(outcome, Ambiguous):
            return self._matters(name)
        if self.provisional[name] and outcome.role in (Role.NUMBER, Role.DATE):
            unmarked = outcome.role == Role.NUMBER and not outcome.decimal
            return self._matters(name) and (not unmarked or self._marks_ahead)
        return outcome.role == Role.EMPTY and self.schema is None

    def _matters(self, name: str) -> bool:
        if self.schema is None:
            return name not in self.ignore
        return name in self.known and self.known[name].modelled

    def conclude(self, found: dict[str, Column | Ambiguous], needed: set[str]) -> Reading:
        columns = {}
        for name, outcome in found.items():
            column = self._settled(name, outcome, name in needed)
            if column.role == Role.EMPTY and name in self.reader.unnamed and name not in self.known:
                text = "Columns with no name and no values were skipped."
                self.context.note(name, "blank-columns-skipped", text)
                continue
            if self.schema is None and name in self.ignore:
                # What the user keeps out of a model also stays out of its file.
                column = replace(column, ignored=True, categories=())
            elif self.schema is None and column.role in _LEFT_OUT and name not in needed:
                text = f"Left out of models, as {_LEFT_OUT[column.role]}: {{}}."
                self.context.note(name, "columns-left-out", text, options=_OVERRULING)
            columns[name] = column
        if not columns:
            raise InputError(f"{self.reader.name} has no values.")
        return Reading(self.reader.name, columns, self.schema or Schema(tuple(columns.values())))

    def _settled(self, name: str, outcome: Column | Ambiguous, needed: bool) -> Column:
        if isinstance(outcome, Column):
            return outcome
        if not (needed or self._matters(name)):
            return Column(self.known[name].name if name in self.known else name, Role.TEXT)
        text = as_text(self.head.frame.get_column(name)).str.strip_chars()
        position = text.index_of(outcome.cell)
        where = "" if position is None else f", {self.head.where(position)}"
        raise InputError(f"{self.reader.name}, column {quoted(name)}{where}: {outcome.template}")
