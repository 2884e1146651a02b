"""Mappings of categories: the user's groups, such as street to city, and typed spellings."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.tables.encode import Encoder
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, fold, quoted, tidy

Groups = dict[str, dict[str, str]]


def read_groups(generalise: Any) -> Groups:
    """Read tables, or a dict of tables or of dicts, as each column's folded category to group."""
    groups: Groups = {}
    for column, source in _sources(generalise):
        if isinstance(source, Mapping):
            where, pairs = "The mapping", [(str(old), str(new)) for old, new in source.items()]
        else:
            table = load_table(source, ReadOptions(header=True))
            if table.rows.width != 2:
                raise InputError(
                    f"{table.name} has {counted(table.rows.width, 'column')}, but a mapping needs "
                    "two: the categories, under their column's name, and their groups."
                )
            column = column or table.rows.columns[0]
            where, pairs = table.name, list(zip(*map(as_text, table.rows), strict=True))
        _add_pairs(groups.setdefault(str(column), {}), pairs, where)
    return groups


def group_notes(values: pl.DataFrame, groups: Groups) -> list[Note]:
    """Say what each mapping did to a table."""
    notes = []
    for column, group_of in groups.items():
        present = as_text(values[column]).drop_nulls().unique().sort().to_list()
        unmapped = [quoted(value) for value in present if fold(value) not in group_of]
        if len(unmapped) == len(present):
            raise InputError(
                f"The mapping for {quoted(column)} lists none of its values, such as "
                f"{listed(unmapped, 3)}. Put them in the mapping's first column."
            )
        made = {group_of[fold(value)] for value in present if fold(value) in group_of}
        note = (
            f"In {quoted(column)}, "
            f"{counted(len(present) - len(unmapped), 'category', 'categories')} became "
            f"{counted(len(made), 'group')}."
        )
        kept = f" Not in the mapping, and kept: {listed(unmapped)}." if unmapped else ""
        notes.append(Note("generalised", note + kept, options=["generalise"]))
    return notes


def _sources(generalise: Any) -> list[tuple[str | None, Any]]:
    if isinstance(generalise, Mapping):
        return list(generalise.items())
    sources = generalise if isinstance(generalise, list | tuple) else [generalise]
    return [(None, source) for source in sources if source is not None]


def _add_pairs(group_of: dict[str, str], pairs: list[tuple[str, str]], where: str) -> None:
    spelling: dict[str, str] = {}
    for category, typed in pairs:
        if category and typed:
            group = spelling.setdefault(fold(typed), tidy(typed))
            if group_of.setdefault(fold(category), group) != group:
                raise InputError(
                    f"{where} puts {quoted(category)} in both {quoted(group_of[fold(category)])} "
                    f"and {quoted(group)}. Keep one."
                )


def typed_spellings(table: Table, encoder: Encoder, grouped: Groups) -> dict[str, dict[str, str]]:
    """Return, by column, each spelling that was changed, with what the reader made of it.

    Exported SQL needs these to read the raw table.
    """
    spellings = {}
    for feature in encoder.features:
        if feature.categories is not None and not feature.part:
            typed, read = as_text(table.rows[feature.column]), as_text(table.values[feature.column])
            pairs = pl.DataFrame({"typed": typed, "read": read}).drop_nulls()
            if feature.column not in grouped:
                pairs = pairs.filter(pl.col("typed") != pl.col("read"))
            if len(pairs):
                spellings[feature.column] = dict(pairs.unique().sort("typed").iter_rows())
    return spellings
