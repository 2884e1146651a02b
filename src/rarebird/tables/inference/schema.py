"""Schema inference: every column's format and likely role, from the first rows of a table.

Later rows are read only for columns that are still blank, ambiguous or provisional. The roles are
then reviewed on a sample of all rows: see `account`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.tables.formats.base import RawBatch, Reader
from rarebird.tables.inference.context import AmbiguousCell, InferenceContext
from rarebird.tables.inference.duration_formats import duration_column
from rarebird.tables.inference.roles import infer_column, infer_format
from rarebird.tables.inference.text_roles import category_column
from rarebird.tables.layout import FileLayout
from rarebird.tables.limits import check_width
from rarebird.tables.missing import code_text, has_words, without_codes
from rarebird.tables.numbers import decimal_mark, strip_affixes
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Column, ParseSpec, Role, Schema
from rarebird.tables.table import find_column
from rarebird.tables.text import as_text, match_names, quoted


def infer_schema(
    reader: Reader, options: ReadOptions, schema: Schema | None, required: Sequence[str]
) -> tuple[ParseSpec, InferenceContext]:
    """Return how to type the reader's cells, and the context, which holds the notes on that."""
    samples = reader.samples()
    head = next(samples)
    if head.frame.width == 0:
        raise InputError(f"{reader.name} has no columns.")
    check_width(reader.name, head.frame.width)
    inference = _SchemaInference(reader, head, options, schema)
    needed = inference.find_all(required)
    evidence = {column.name: column.alias("") for column in head.frame.get_columns()}
    found = {name: inference.infer(name, cells) for name, cells in evidence.items()}
    while unsettled := [name for name in found if inference.is_unresolved(name, found[name])]:
        if (more := next(samples, None)) is None:
            break
        for name in unsettled:
            later = more.frame.get_column(name).alias("").drop_nulls()
            if (cells := _more_evidence(found[name], evidence[name], later)) is not None:
                evidence[name], found[name] = cells, inference.infer(name, cells)
    return inference.finish(found, needed), inference.context


def _more_evidence(
    outcome: Column | AmbiguousCell, earlier: pl.Series, later: pl.Series
) -> pl.Series | None:
    """Return the cells to infer a column from anew, or None if the `later` ones add nothing."""
    if later.is_empty():
        return None
    if isinstance(outcome, Column) and outcome.role == Role.NUMBER:
        marked = later.filter(later.str.contains("[.,][0-9]"))
        # An assumed decimal mark is replaced only by one that the cells prove.
        informative = len(marked) and (not outcome.decimal or decimal_mark(strip_affixes(marked)))
        return pl.concat([earlier, marked]) if informative else None
    if isinstance(outcome, Column) and outcome.role == Role.EMPTY:
        return later
    # An earlier cell may conflict with a later one.
    return pl.concat([earlier.unique(maintain_order=True), later])


class _SchemaInference:
    def __init__(
        self, reader: Reader, head: RawBatch, options: ReadOptions, schema: Schema | None
    ) -> None:
        self.reader, self.head, self.schema = reader, head, schema
        self.names = head.frame.columns
        self.provisional: dict[str, bool] = {}
        self.context = InferenceContext(options, head.frame, reader.delimiter)
        remembered = {column.name: column for column in schema.columns} if schema else {}
        pairs = match_names(remembered, self.names)
        self.known = {here: remembered[there] for there, here in pairs.items()}
        self.ignore = self._chosen(options.ignore)
        self.categorical = self._chosen(options.categorical)
        self.numeric = self._chosen(options.numeric)
        self.context.fixed = frozenset(self.categorical | self.numeric | reader.measured)
        if both := self.categorical & self.numeric:
            raise InputError(
                f"Column {quoted(min(both))} can't be both {option('categorical')} and "
                f"{option('numeric')}."
            )

    def find_all(self, names: Sequence[str]) -> set[str]:
        pairs = match_names(names, self.names)
        return {pairs.get(n) or find_column(n, self.names, self.reader.name) for n in names}

    def _chosen(self, names: Sequence[str]) -> set[str]:
        # The options that a model was trained with may name columns that a later file lacks.
        return set(match_names(names, self.names).values()) if self.schema else self.find_all(names)

    def infer(self, name: str, cells: pl.Series) -> Column | AmbiguousCell:
        self.context.reset(self.known[name].name if name in self.known else name)
        try:
            column = self._coded_column(name, cells)
        except AmbiguousCell as ambiguity:
            return ambiguity
        self.provisional[name] = self.context.provisional and cells.dtype == pl.String
        return column

    @cached_property
    def _decimals_ahead(self) -> bool:
        return self.reader.may_hold_decimals()

    def _coded_column(self, name: str, cells: pl.Series) -> Column:
        """Infer a column from the cells that hold no code for a missing value."""
        known = self.known.get(name)
        named = map(code_text, self.context.options.missing)
        codes = tuple(dict.fromkeys([*(known.missing if known else ()), *named]))
        if not codes:
            return self._column(name, cells)
        if (uncoded := without_codes(cells, codes)) is not cells:
            text = f"In {{}}, {' or '.join(map(quoted, codes))} is read as a blank."
            self.context.note(known.name if known else name, "code-as-blank", text)
        column = self._column(name, uncoded)
        plain = column.plain and not has_words(codes)
        return replace(column, missing=codes, plain=plain)

    def _column(self, name: str, cells: pl.Series) -> Column:
        known, measured = self.known.get(name), name in self.numeric
        if name not in self.categorical and (
            timed := duration_column(name, cells, self.context, known, measured)
        ):
            return timed
        if name in self.known:
            return infer_format(self.known[name], cells, self.context)
        if name in self.categorical:
            return category_column(name, cells, self.context)
        if name in self.numeric:
            return infer_format(Column(name, Role.NUMBER, kind="whole"), cells, self.context)
        if name in self.reader.measured:
            return Column(name, Role.NUMBER if cells.count() else Role.EMPTY)
        return infer_column(name, cells, self.context)

    def is_unresolved(self, name: str, outcome: Column | AmbiguousCell) -> bool:
        if isinstance(outcome, AmbiguousCell):
            return self._matters(name)
        if self.provisional[name] and outcome.role in (Role.NUMBER, Role.DATE):
            unmarked = outcome.role == Role.NUMBER and not outcome.decimal
            return self._matters(name) and (not unmarked or self._decimals_ahead)
        return outcome.role == Role.EMPTY and self.schema is None

    def _matters(self, name: str) -> bool:
        if self.schema is None:
            return name not in self.ignore
        return name in self.known and self.known[name].modelled

    def finish(self, found: dict[str, Column | AmbiguousCell], needed: set[str]) -> ParseSpec:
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
            columns[name] = column
        if not columns:
            raise InputError(f"{self.reader.name} has no values.")
        layout = FileLayout.of(self.context.options, self.reader.sheet)
        schema = self.schema or Schema(tuple(columns.values()), layout=layout)
        return ParseSpec(self.reader.name, columns, schema)

    def _settled(self, name: str, outcome: Column | AmbiguousCell, needed: bool) -> Column:
        if isinstance(outcome, Column):
            return outcome
        if not (needed or self._matters(name)):
            return Column(self.known[name].name if name in self.known else name, Role.TEXT)
        text = as_text(self.head.frame.get_column(name)).str.strip_chars()
        position = text.index_of(outcome.cell)
        where = "" if position is None else f", {self.head.where(position)}"
        raise InputError(f"{self.reader.name}, column {quoted(name)}{where}: {outcome.template}")
