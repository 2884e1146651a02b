"""Areas that take several columns to name, as the "East District" of two cities does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.geography.names import as_names, quoted_list
from rarebird.forecasting.reading.columns import divides_people
from rarebird.forecasting.reading.index import place_cells
from rarebird.forecasting.reading.layout import CaseColumns, usable_columns
from rarebird.tables import vocabulary
from rarebird.tables.frames import frame_of
from rarebird.tables.table import Table

# Fewer patients than this under a second city may be slips of the pen.
_FEWEST_PATIENTS = 3


def with_one_area_column(table: Table, given: Sequence[str]) -> tuple[Table, str | None]:
    """Return the finest of the columns, in which a name that is shared also has the others."""
    parts = [
        p for name in given for p in ([name] if name in table.rows.columns else name.split(","))
    ]
    names = list(dict.fromkeys(table.find(part.strip()) for part in parts))
    if len(names) < 2:
        return table, next(iter(names), None)
    *parents, finest = sorted(names, key=lambda name: table.rows[name].n_unique())
    places = _places(table, finest, parents)
    shared = places.filter(pl.col("parent").drop_nulls().n_unique().over("place") > 1)["place"]
    return _qualified(table, finest, parents, shared.unique().drop_nulls().to_list()), finest


def with_homonyms_apart(table: Table, layout: CaseColumns, notes: list[Note]) -> Table:
    """Split a line list's areas that lie in two larger places, while the others lie in one."""
    if layout.area is None:
        return table
    n_areas = table.rows[layout.area].n_unique()
    for name in usable_columns(table, layout.taken):
        column = table.values[name]
        if column.dtype.is_temporal() or not 1 < column.n_unique() < n_areas:
            continue
        is_place = vocabulary.is_named(name, vocabulary.AREA)
        if divides_people(table, name) or not (is_place or column.dtype == pl.String):
            continue
        pairs = _places(table, layout.area, [name]).drop_nulls().group_by("place", "parent").len()
        pairs = pairs.filter(pl.col("len") >= _FEWEST_PATIENTS)
        alone = pairs.filter(pl.col("place").is_unique())
        shared = sorted(set(pairs["place"]) - set(alone["place"]))
        # A column that is nearly always "confirmed" also has one value in most areas.
        in_parent = alone.group_by("parent").agg(pl.col("len").sum())["len"].to_numpy()
        is_nested = np.sum(in_parent >= 20) > 1 and alone.height >= (1 if is_place else 2) * len(
            shared
        )
        if shared and is_nested:
            text = (
                f'{quoted_list(shared)} in "{layout.area}" names more than one place, so "{name}" '
                f"tells them apart. To keep them as one, pass {option('ignore', name)}."
            )
            notes.append(Note("areas-split", text, "warning"))
            return _qualified(table, layout.area, [name], shared)
    return table


def _places(table: Table, finest: str, parents: Sequence[str]) -> pl.DataFrame:
    larger = [pl.lit(as_names(place_cells(table, name))) for name in reversed(parents)]
    return pl.select(
        place=as_names(place_cells(table, finest)),
        parent=pl.concat_str(larger, separator=", ", ignore_nulls=True).replace("", None),
    )


def _qualified(table: Table, finest: str, parents: Sequence[str], shared: list[str]) -> Table:
    if not shared:
        return table
    both = pl.when(pl.col("place").is_in(shared)).then(pl.format("{} ({})", "place", "parent"))
    names = _places(table, finest, parents).select(pl.coalesce(both, "place")).to_series()
    rows, values = (
        frame_of(frame.columns, (names if each.name == finest else each for each in frame))
        for frame in (table.rows, table.values)
    )
    return replace(table, rows=rows, values=values)
