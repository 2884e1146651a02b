"""The inspect job: how a file was read, and what each column holds."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.core.threads import map_columns
from rarebird.core.words import cell_text, counted, listed
from rarebird.jobs.inspect.options import InspectOptions
from rarebird.jobs.result import Result
from rarebird.tables.categories import ranked_counts
from rarebird.tables.profile import ClassCodes, ColumnProfile, profile_column
from rarebird.tables.read import Source, load_table
from rarebird.tables.schema import Role, Structure
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, quoted
from rarebird.tables.times import row_times
from rarebird.tables.write import check_format, write_table

_MOST_CLASSES, _CLASSES_DRAWN = 50, 6
_ROWS_SHOWN, _COLUMNS_SHOWN = 5, 40
_ROLE_NOUNS = {
    Role.NUMBER: ("number", "numbers"),
    Role.CATEGORY: ("category", "categories"),
    Role.CODE: ("code", "codes"),
    Role.DATE: ("date", "dates"),
    Role.IDENTIFIER: ("identifier", "identifiers"),
    Role.TEXT: ("of free text", "of free text"),
    Role.EMPTY: ("empty", "empty"),
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Inspection(Result):
    """`rows` is the table as read, `facts` say how, and `columns` has a line for each column.

    `structure` names the key, the entities, the time and the amount; `account` says so in words.
    """

    job: ClassVar[str] = "inspect"

    facts: dict[str, str]
    structure: Structure
    account: dict[str, str]
    profiles: list[ColumnProfile]
    label: str | None
    classes: tuple[str, ...]

    @property
    def columns(self) -> pl.DataFrame:
        lines = [
            (p.name, p.role + " (ignored)" * p.ignored, p.blanks, p.distinct, p.values)
            for p in self.profiles
        ]
        return pl.DataFrame(lines, ["column", "role", "blanks", "distinct", "values"], orient="row")

    @property
    def first_rows(self) -> pl.DataFrame:
        return self.rows[:_ROWS_SHOWN, :_COLUMNS_SHOWN]

    def preview(self) -> pl.DataFrame:
        return self.columns


def inspect(
    source: Source, *, options: InspectOptions, progress: Progress, executor: Executor
) -> Inspection:
    """Show how a table is read: each column's role, blanks, range or commonest values and shape.

    With `label`, histograms are counted for each of that column's classes. `out` saves the rows as
    they were read, which turns any file into clean CSV, Parquet or xlsx.
    """
    label, out = options.label, options.out
    check_format(out)
    progress("Reading", 0)
    table = load_table(source, options.reading, required=[] if label is None else [label])
    label = None if label is None else table.find(label)
    classes = _classes(table, label)
    progress("Describing the columns", 0)
    profiles = map_columns(
        lambda pair: profile_column(*pair, classes),
        zip(table.schema.columns, table.values, strict=True),
        table.values.height,
    )
    structure = table.schema.structure
    notes = [*table.notes, *(write_table(table.rows, out) if out is not None else [])]
    return Inspection(
        source_name=table.name,
        summary=_summary(table),
        rows=table.rows,
        metrics={
            "n_rows": table.rows.height,
            "n_columns": table.rows.width,
            "n_blanks": sum(profile.blanks for profile in profiles),
            "read_as": {fact.lower(): value for fact, value in table.facts.items()},
            "roles": {profile.name: str(profile.role) for profile in profiles},
            "skipped_rows": {kind: places.tolist() for kind, places in table.skipped.items()},
            "structure": {
                "key": structure.key,
                "entities": list(structure.entities),
                "time": list(structure.time),
                "amount": structure.amount,
            },
        },
        notes=notes,
        facts=table.facts | _skipped(table),
        structure=structure,
        account=_account(table, {profile.name: profile for profile in profiles}),
        profiles=profiles,
        label=label,
        classes=classes.names,
    )


def _skipped(table: Table) -> dict[str, str]:
    kinds = [f"{kind} {len(places):,}" for kind, places in table.skipped.items() if len(places)]
    return {"Rows skipped": ", ".join(kinds)} if kinds else {}


def _account(table: Table, profiles: dict[str, ColumnProfile]) -> dict[str, str]:
    """Describe each part of the structure, with a figure by which to check the guess."""
    structure = table.schema.structure
    account = dict.fromkeys(("Key", "Entities", "Time", "Amount"), "none")
    if (key := structure.key) is not None:
        n_repeats = table.rows.height - profiles[key].blanks - profiles[key].distinct
        account["Key"] = f"{key} ({counted(n_repeats, 'repeat')})" if n_repeats else key
    if structure.entities:
        sizes = (f"{name} ({profiles[name].distinct:,})" for name in structure.entities)
        account["Entities"] = ", ".join(sizes)
    if (times := row_times(table.values, structure)) is not None:
        span = f" ({cell_text(times.min())} to {cell_text(times.max())})" if times.count() else ""
        account["Time"] = ", ".join(structure.time) + span
    if structure.amount is not None:
        account["Amount"] = structure.amount
    return account


def _classes(table: Table, label: str | None) -> ClassCodes:
    """Number each row's class. Past a few, the classes between commonest and rarest are joined."""
    if label is None:
        return ClassCodes(("all rows",), np.zeros(table.values.height, np.int64))
    text = as_text(table.values.get_column(label)).fill_null("(blank)")
    names = list(ranked_counts(text))
    if len(names) > _MOST_CLASSES:
        raise InputError(
            f"The label {quoted(label)} holds {len(names):,} different values. "
            f"Choose a column with at most {_MOST_CLASSES} classes."
        )
    if len(names) > _CLASSES_DRAWN:
        names = [*names[: _CLASSES_DRAWN - 2], names[-1]]
    codes = text.replace_strict(names, range(len(names)), default=len(names), return_dtype=pl.Int64)
    others = ["(other classes)"] if codes.max() == len(names) else []
    return ClassCodes((*names, *others), codes.to_numpy())


def _summary(table: Table) -> str:
    roles = [column.role for column in table.schema.columns]
    kinds = [
        counted(roles.count(role), *nouns) for role, nouns in _ROLE_NOUNS.items() if role in roles
    ]
    size = f"{counted(table.rows.height, 'row')} and {counted(table.rows.width, 'column')}"
    name = "The table" if table.name == "the table" else table.name
    return f"{name} has {size}: {listed(kinds)}."
