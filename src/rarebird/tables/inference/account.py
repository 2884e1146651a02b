"""The last step of inference: roles and structure, from a sample of the whole table.

The first rows settle how cells are written. What they mean is decided here, so that it depends
neither on the order of the rows nor on how many of them a format shows first.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.sampling import strided_sample
from rarebird.tables import numbers
from rarebird.tables.convert import convert_cells
from rarebird.tables.headings import Naming, is_currency, naming
from rarebird.tables.inference import structure
from rarebird.tables.inference.codes import are_names
from rarebird.tables.inference.context import AmbiguousCell, InferenceContext
from rarebird.tables.inference.roles import infer_column
from rarebird.tables.inference.text_roles import category_column, name_column
from rarebird.tables.missing import without_codes
from rarebird.tables.options import StructureOptions
from rarebird.tables.sample import TableSample
from rarebird.tables.schema import Column, ParseSpec, Role, Schema, Structure
from rarebird.tables.table import find_column
from rarebird.tables.text import as_text, match_names, quoted
from rarebird.tables.times import date_part

_LEFT_OUT = {
    Role.CODE: "Used only to group and check rows, as codes with many values",
    Role.IDENTIFIER: "Left out of models, as identifiers",
    Role.TEXT: "Left out of models, as free text",
    Role.EMPTY: "Left out of models, as empty",
}
_OVERRULING = ("categorical", "numeric")
_AS_CODES = (
    f"The digits in {{}} are read as codes. Pass {option('numeric')} if they are quantities."
)
_FEW_CELLS, _FEW_CATEGORIES, _COLUMNS_TESTED = 100, 50, 100
_DIGIT, _CURRENCY = re.compile(r"\d"), r"\p{Sc}"


def make_account(
    spec: ParseSpec, context: InferenceContext, sample: TableSample, required: Sequence[str]
) -> ParseSpec:
    """Return `spec` with its final roles and its structure. Notes go to the `context`."""
    needed = set(match_names(required, list(spec.columns)).values())
    context.share = sample.share
    account = _Account(spec, context, sample)
    for name in spec.columns:
        if name not in context.fixed:
            account.review_form(name)
    for position, name in enumerate(spec.columns):
        # What a job is to predict stays a number, as do the features of a very wide table.
        is_open = name not in needed and (
            position < _COLUMNS_TESTED or naming(name) > Naming.SILENT
        )
        if is_open and name not in context.fixed:
            account.review_numbers(name)
    found = account.structure(needed)
    for name, column in account.columns.items():
        if column.ignored:
            continue
        if column.role in _LEFT_OUT and name not in needed:
            text = f"{_LEFT_OUT[column.role]}: {{}}."
            context.note(name, "columns-left-out", text, options=_OVERRULING)
        if name in context.digits and column.role in (Role.CATEGORY, Role.CODE):
            context.note(name, "digits-as-codes", _AS_CODES)
    schema = Schema(tuple(account.columns.values()), found, spec.schema.layout)
    return ParseSpec(spec.name, account.columns, schema)


class _Account:
    def __init__(self, spec: ParseSpec, context: InferenceContext, sample: TableSample) -> None:
        self.source, self.columns = spec.name, dict(spec.columns)
        self.context, self.sample = context, sample
        self.is_partial = sample.n_rows > min(context.head.height, sample.height)

    def review_form(self, name: str) -> None:
        """Infer a column again from the sample, if its first rows may have misled."""
        if not (self.is_partial and self._is_in_doubt(name)):
            return
        before, is_digits = self.columns[name], name in self.context.digits
        cells = self.sample[name].values if is_digits else self._cells(name)
        if before.duration or cells.count() < _FEW_CELLS:
            return

        def infer(context: InferenceContext) -> Column:
            if is_digits and self._has_digits_only(cells):
                return name_column(name, cells.drop_nulls(), context, kind=before.kind)
            context.digits.discard(name)
            return infer_column(name, cells, context)

        try:
            if infer(self.context.without_notes()).role != before.role:
                self.context.reset(name)
                self._set(name, infer(self.context))
        except AmbiguousCell as doubt:
            if not before.ignored:
                raise InputError(
                    f"{self.source}, column {quoted(name)}: {doubt.template}"
                ) from None

    @staticmethod
    def _has_digits_only(cells: pl.Series) -> bool:
        some = as_text(strided_sample(cells.drop_nulls(), _FEW_CELLS))
        return some.str.contains(r"[^0-9.]").sum() <= len(some) / 2

    def _is_in_doubt(self, name: str) -> bool:
        column, sample = self.columns[name], self.sample
        if name in self.context.digits or not sample.is_text(name):
            return name in self.context.digits
        if column.role in (Role.NUMBER, Role.DATE):
            n_unread = sample[name].values.null_count() - sample.typed(name).null_count()
            return n_unread > 0.01 * sample.height
        if column.role == Role.CATEGORY and len(sample[name].counts) <= _FEW_CATEGORIES:
            return bool(_DIGIT.search("".join(sample[name].filled.unique())))
        return True

    def review_numbers(self, name: str) -> None:
        """Make a column of whole numbers a category, code or identifier, if they name things."""
        column, sample = self.columns[name], self.sample
        if (
            column.role != Role.NUMBER
            or column.unit
            or column.duration
            or naming(name) == Naming.QUANTITY
        ):
            return
        if column.kind != "whole" and (sample.few(name) % 1 > 0).any():
            return
        values = sample[name].filled
        if values.is_empty() or not numbers.are_whole(values) or self._is_formatted(name):
            return
        if are_names(name, sample[name], partial(sample.without, name)):
            self._as_names(name)

    def _is_formatted(self, name: str) -> bool:
        """Tell whether numbers are written as quantities are: 1,200 or $5."""
        head = self.context.head.get_column(name).alias("").head(1_000)
        marks = rf"[0-9][,'][0-9]|\.[0-9]{{2}}|%|{_CURRENCY}"
        return head.dtype == pl.String and head.str.contains(marks).sum() > 0.05 * head.count()

    def _as_names(self, name: str, role: Role | None = None) -> None:
        before, cells = self.columns[name], self._cells(name).drop_nulls()
        self.context.reset(name)
        if role == Role.CATEGORY:
            column = replace(category_column(name, cells, self.context), kind=before.kind)
        elif role is None:
            column = name_column(name, cells, self.context, kind=before.kind)
        else:
            column = Column(name, role, kind=before.kind if before.role != Role.DATE else "")
        self._set(name, column)

    def _cells(self, name: str) -> pl.Series:
        return without_codes(self.sample.typed(name), self.columns[name].missing)

    def _set(self, name: str, column: Column) -> None:
        column = replace(column, missing=self.columns[name].missing)
        if self.columns[name].ignored:
            column = replace(column, ignored=True, categories=())
        self.columns[name] = column
        self.sample.replace(name, convert_cells(self.sample.typed(name), column).values)

    def structure(self, needed: set[str]) -> Structure:
        """Find the parts that the user did not name, among the columns that no one else took."""
        given = self._given()
        for part, names in given.items():
            for name in names:
                self._make_fit(part, name)
        taken = needed.union(*given.values())
        free = {n: c for n, c in self.columns.items() if n not in taken}
        sample = self.sample

        def one(part: str, found: str | None) -> str | None:
            return next(iter(given[part]), None) if part in given else found

        key = one("key", structure.find_key(free, sample))
        time = given["time"] if "time" in given else structure.find_time(free, sample)
        entities = given.get("entity")
        if entities is None:
            entities = structure.find_entities(free, sample, time)
        if entities and not time and "time" not in given:
            time = structure.find_elapsed_time(free, sample, entities[0])
        amount = one("amount", structure.find_amount(free, sample, self._priced()))
        return Structure(key, entities, time, amount)

    def _given(self) -> dict[str, tuple[str, ...]]:
        options, present = self.context.options, list(self.columns)
        if not isinstance(options, StructureOptions):
            return {}
        given: dict[str, tuple[str, ...]] = {}
        for part in ("key", "entity", "time", "amount"):
            value = getattr(options, part)
            names = [value] if isinstance(value, str) else list(value or ())
            if part == "time" and names and not match_names(names, present):
                names = [name.strip() for name in names[0].split(",")]
            if [str(name).lower() for name in names] == ["none"]:
                given[part] = ()
            elif names:
                found = (find_column(name, present, self.source) for name in names)
                given[part] = tuple(dict.fromkeys(found))
        return given

    def _make_fit(self, part: str, name: str) -> None:
        """Give a column the role that its part in the structure needs, or say why it cannot."""
        role, is_free = self.columns[name].role, name not in self.context.fixed
        values = self.sample[name].filled
        if part == "key" and role != Role.IDENTIFIER:
            self._as_names(name, Role.IDENTIFIER)
        elif part == "entity" and role not in (Role.CATEGORY, Role.CODE) and is_free:
            few = len(self.sample[name].counts) <= _FEW_CATEGORIES
            self._as_names(name, Role.CATEGORY if few else Role.CODE)
        elif part in ("amount", "time") and role not in (Role.NUMBER, Role.DATE):
            if as_text(values).cast(pl.Float64, strict=False).count() > 0.9 * len(values):
                self.context.reset(name)
                self._set(name, Column(name, Role.NUMBER, kind="whole"))
            elif part == "amount" or date_part(values).count() <= 0.9 * len(values):
                self._refuse(part, name)
        elif part == "amount" and role == Role.DATE:
            self._refuse(part, name)

    def _refuse(self, part: str, name: str) -> None:
        values = self.sample[name].filled
        holds = f"holds {quoted(values[0])}" if len(values) else "is empty"
        needs = "numbers" if part == "amount" else "dates or numbers"
        raise InputError(f"{option(part)} needs {needs}, but {quoted(name)} {holds}.")

    def _priced(self) -> set[str]:
        """Return the columns of numbers that are written with a currency."""
        head = self.context.head.head(_FEW_CELLS)
        return {
            name
            for name, column in self.columns.items()
            if column.role == Role.NUMBER and not column.plain and self._is_text(name)
            if is_currency(column.unit)
            or as_text(head.get_column(name)).str.contains(_CURRENCY).any()
        }

    def _is_text(self, name: str) -> bool:
        return self.context.head.get_column(name).dtype == pl.String
