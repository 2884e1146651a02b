"""Neighbours from a list of pairs."""

from collections.abc import Sequence

import numpy as np

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.forecasting.geography.names import as_names, match_places, quoted_list
from rarebird.tables.table import Table


def read_pairs(table: Table, areas: Sequence[str], notes: list[Note]) -> Ints:
    """Return each pair of neighbours once, as positions in `areas`."""
    if table.rows.width != 2:
        raise InputError(
            f"{table.name} has {table.rows.width} columns. A list of neighbours has two: an area, "
            "and an area that borders it."
        )
    rows = list(zip(*(as_names(column) for column in table.rows), strict=True))
    if set(table.rows.columns) <= set(areas):
        rows.append(tuple(table.rows.columns))
    matching = match_places(areas, list(dict.fromkeys(n for row in rows for n in row if n)))
    matching.refuse_ambiguity(table.name)
    # An area may lack neighbours, or the list cover more ground; both at once is a misspelling.
    if matching.ours_left and matching.theirs_left:
        raise matching.unmatched(table.name)
    if left := matching.theirs_left:
        text = f"{table.name} also has {quoted_list(left)}, for which there are no cases."
        notes.append(Note("neighbours-unused", text))
    position = {matching.pairs[a]: at for at, a in enumerate(areas) if a in matching.pairs}
    pairs = {
        tuple(sorted((position[one], position[other])))
        for one, other in rows
        if one != other and one in position and other in position
    }
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)
