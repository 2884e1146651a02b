"""The finders of rows that are only wrong together. The package's docstring says what one is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Protocol, cast

import polars as pl

from rarebird.core.notes import Note
from rarebird.findings.finding import Finding
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table

# Modules of this package. These run in `detect`, and in `apply` with a detector.
FINDERS: tuple[str, ...] = ("duplicates", "splits", "series")
# These compare new rows with a model's training rows, in `apply` with any model.
DRIFT_FINDERS: tuple[str, ...] = ("reloads", "drift")


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a finder knows of the whole table. It must pickle.

    `schema` has only the columns that the table has, and `label` is the one that judges the result,
    which is no evidence. `model` is the one being applied, if any.
    """

    finders: tuple[str, ...]
    schema: Schema
    n_rows: int
    label: str | None = None
    model: Any = None
    # The spending limit that the user gave.
    limit: float | None = None
    # In `select`, the position of the chunk's first row, from 0.
    first_row: int = 0
    notes: list[Note] = field(default_factory=list)


class Finder(Protocol):
    def select(self, table: Table, context: Context) -> pl.DataFrame | None: ...

    def find(self, rows: pl.LazyFrame, context: Context) -> Iterable[Finding]: ...


def select_all(table: Table, context: Context, first_row: int = 0) -> dict[str, pl.DataFrame]:
    """Return what each finder wants of a chunk, if anything, with its rows' numbers."""
    numbers = pl.int_range(first_row + 1, first_row + table.values.height + 1, eager=True)
    context = replace(context, first_row=first_row)
    selected = {name: _finder(name).select(table, context) for name in context.finders}
    return {
        name: columns if "row" in columns else numbers.to_frame("row").hstack(columns)
        for name, columns in selected.items()
        if columns is not None
    }


def find_all(selected: Mapping[str, pl.LazyFrame], context: Context) -> list[Finding]:
    """Run each finder on what it selected from the whole table."""
    return [each for name, rows in selected.items() for each in _finder(name).find(rows, context)]


def narrowed(schema: Schema, present: Iterable[str]) -> Schema:
    """Drop from a model's account the columns that a new table lacks."""
    names, old = set(present), schema.structure
    structure = replace(
        old,
        key=old.key if old.key in names else None,
        entities=tuple(name for name in old.entities if name in names),
        time=old.time if names.issuperset(old.time) else (),
        amount=old.amount if old.amount in names else None,
    )
    columns = tuple(column for column in schema.columns if column.name in names)
    return replace(schema, columns=columns, structure=structure)


def _finder(name: str) -> Finder:
    return cast(Finder, import_module(f"rarebird.findings.{name}"))
