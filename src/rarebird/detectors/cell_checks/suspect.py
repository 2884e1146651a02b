"""What a check says of a cell."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

_TEXTS = dict.fromkeys(("column", "kind", "value", "suggestion", "reason"), pl.String())
SUSPECT_CELLS = pl.Schema({"row": pl.Int64(), **_TEXTS, "strength": pl.Float64()})
NO_CELLS = pl.DataFrame(schema=SUSPECT_CELLS)


class Suspect(NamedTuple):
    """`row` is a position from 0, and `strength` about the log odds that the cell is wrong."""

    row: int
    column: str
    kind: str
    value: str
    suggestion: str | None
    reason: str
    strength: float


def as_lines(suspects: Iterable[Suspect], weakest: float = -3.0) -> pl.DataFrame:
    """Return the strongest line of each cell, in order of row, unless it is below `weakest`."""
    weakest_first = sorted(suspects, key=lambda suspect: suspect.strength)
    cells = {suspect[:2]: suspect for suspect in weakest_first if suspect.strength > weakest}
    lines = [cells[place] for place in sorted(cells)]
    return pl.DataFrame(lines, SUSPECT_CELLS, orient="row") if lines else NO_CELLS
