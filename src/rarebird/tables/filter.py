"""Conditions on rows, such as `area=US` or `amount>100`, compared as their column was read."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.tables.convert import convert_batch
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.schema import Column, ParseSpec, Role, Schema
from rarebird.tables.table import Table, find_column
from rarebird.tables.text import as_text, distinct_values, fold, match_names, quoted

_SIGN = re.compile(r"!=|<=|>=|==|[=<>]")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_VALUES_OFFERED = 10_000


class NoMatchError(InputError):
    """No row of a table meets the conditions."""


@dataclass(frozen=True)
class Condition:
    """A comparison of a column with a value as typed. An empty value stands for a blank."""

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str, names: Sequence[str], source: str) -> Self:
        """Split `text` at the first sign that follows one of `names`, which may hold signs too."""
        signs = list(_SIGN.finditer(text))
        if not signs:
            raise InputError(
                f"{option('where')} takes a column, a sign (= != < > <= >=) and a value, such as "
                f'"area=North", not {quoted(text)}.'
            )
        named = (sign for sign in signs if match_names([text[: sign.start()].strip()], names))
        sign = next(named, signs[0])
        column = find_column(text[: sign.start()].strip(), names, source)
        value = text[sign.end() :].strip()
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        return cls(column, sign[0].replace("==", "="), value)

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def holds(self, column: Column, typed: pl.Series, values: pl.Series) -> Bools:
        """Tell which rows meet the condition, given the column's cells as typed and as read."""
        values = values.alias("")
        if self.sign in _ORDERS:
            if column.role not in (Role.NUMBER, Role.DATE):
                column, values = self._as_numbers(values)
            if (pair := self._comparable(column, values)) is None:
                raise InputError(
                    f"{option('where', str(self))}: {quoted(self.value)} is not a {column.role}."
                )
            met: Bools = _ORDERS[self.sign](*pair).fill_null(False).to_numpy()
            return met
        if not self.value:
            equal = values.is_null()
        elif column.role in (Role.NUMBER, Role.DATE) and (pair := self._comparable(column, values)):
            equal = pair[0] == pair[1]
        else:
            equal = self._spelled(as_text(values)) | self._spelled(as_text(typed))
        equal = equal.fill_null(False)
        return (~equal if self.sign == "!=" else equal).to_numpy()

    def _spelled(self, text: pl.Series) -> pl.Series:
        same = [cell for cell in distinct_values(text) if fold(cell) == fold(self.value)]
        return text.is_in(same).fill_null(False)

    def _as_numbers(self, values: pl.Series) -> tuple[Column, pl.Series]:
        numbers = as_text(values).cast(pl.Float64, strict=False)
        if numbers.null_count() > values.null_count():
            raise InputError(
                f"{option('where', str(self))}: {quoted(self.column)} holds neither numbers nor "
                "dates. Compare it with = or !=."
            )
        return Column(self.column, Role.NUMBER), numbers

    def _comparable(self, column: Column, values: pl.Series) -> tuple[pl.Series, pl.Series] | None:
        """Read the value as a cell of the column would be, or else with a decimal point."""
        batch = RawBatch(pl.DataFrame({"value": [self.value]}))
        for reading in (column, replace(column, decimal=".")):
            spec = ParseSpec("", {"value": replace(reading, name="value")}, Schema(()))
            value = convert_batch(batch, spec).values.to_series().alias("")
            if value.has_nulls():
                continue
            if isinstance(values.dtype, pl.Datetime):
                values = values.dt.replace_time_zone(None)
                # A day alone stands for all its hours.
                if ":" not in self.value:
                    return values.cast(pl.Date), value.cast(pl.Date)
                return values, value.cast(values.dtype)
            return values, value
        return None


class RowFilter:
    """Conditions that must all hold, except that several `=` on one column are alternatives."""

    def __init__(self, where: Sequence[str], spec: ParseSpec) -> None:
        self.spec = spec
        self.conditions = [Condition.parse(text, list(spec.columns), spec.name) for text in where]
        self._unmet, self._any_row = set(self.conditions), False
        self._seen: dict[str, set[str]] = {each.column: set() for each in self.conditions}

    def __str__(self) -> str:
        return " and ".join(" or ".join(map(quoted, group)) for group in self._alternatives())

    def _alternatives(self) -> list[list[Condition]]:
        groups: dict[object, list[Condition]] = {}
        for each in self.conditions:
            groups.setdefault(each.column if each.sign == "=" else each, []).append(each)
        return list(groups.values())

    def select(self, table: Table) -> Bools:
        """Tell which rows of a table, or of its next part, are wanted."""
        wanted = np.ones(table.rows.height, bool)
        for group in self._alternatives():
            wanted &= np.logical_or.reduce([self._holds(each, table) for each in group])
        self._any_row |= bool(wanted.any())
        return wanted

    def _holds(self, condition: Condition, table: Table) -> Bools:
        column, typed = self.spec.columns[condition.column], table.rows[condition.column]
        holds = condition.holds(column, typed, table.values[column.name])
        # Leaving out a word that is not there is likely a typing error; a number or blank is not.
        is_word = bool(condition.value) and column.role not in (Role.NUMBER, Role.DATE)
        if (not (is_word and holds.all())) if condition.sign == "!=" else holds.any():
            self._unmet.discard(condition)
        elif condition in self._unmet and len(self._seen[condition.column]) < _VALUES_OFFERED:
            self._seen[condition.column].update(
                as_text(typed).drop_nulls().unique(maintain_order=True).head(_VALUES_OFFERED)
            )
        return holds

    def check(self, *, every_value: bool = True) -> None:
        """After the last part, refuse a filter that left no row, or names a value that none has."""
        for each in self.conditions:
            if (
                each in self._unmet
                and each.sign not in _ORDERS
                and (every_value or not self._any_row)
            ):
                what = f"row of {self.spec.name} whose {quoted(each.column)} is"
                error = unknown_name(what, each.value, sorted(self._seen[each.column]))
                raise error if self._any_row else NoMatchError(error.template)
        if self.conditions and not self._any_row:
            raise NoMatchError(f"No row of {self.spec.name} has {self}. Change {option('where')}.")
