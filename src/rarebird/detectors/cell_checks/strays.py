"""Text among numbers or dates. Models see a blank there, so only the table can show it."""

import re
from collections.abc import Iterator

import polars as pl

from rarebird.detectors.cell_checks.formats import NO_NAME
from rarebird.detectors.cell_checks.suspect import Suspect, as_lines
from rarebird.tables.convert import convert_cells
from rarebird.tables.schema import Column, Role, Schema
from rarebird.tables.table import Table
from rarebird.tables.text import quoted

_LOOKALIKES = str.maketrans("OolI", "0011")
_MISTYPED = re.compile(r"[-+\d.,/: OolI]*\d[-+\d.,/: OolI]*")
_WITH_WORDS = re.compile(r"[^\d<>≤≥+\u2212(-]*(-?\d(?:[\d.,/:-]*\d)?)[^\d+]*")
# A trace, a result below a limit of detection, or a suppressed count, is written so on purpose.
_CENSORED = re.compile(r"(?i)[<>≤≥]=? ?[\d.,]+|t|tr|trace|n\.?d\.?|bdl|<? ?lo[dq]|suppressed")
_STRENGTH = 3.0


def stray_cells(table: Table, schema: Schema) -> pl.DataFrame:
    """Return a line for each cell that the `schema`'s format for its column could not read."""
    names = zip(table.values.columns, table.rows.get_columns(), strict=True)
    typed = {name: cells.alias("") for name, cells in names if cells.dtype == pl.String}
    return as_lines(
        suspect
        for column in schema.columns
        if column.modelled and column.role != Role.CATEGORY and column.name in typed
        for suspect in _strays(column, typed[column.name], table.values[column.name])
    )


def _strays(column: Column, text: pl.Series, values: pl.Series) -> Iterator[Suspect]:
    unread = (values.is_null() & text.is_not_null()).arg_true()
    if not len(unread) or (at := convert_cells(text.gather(unread), column).strays) is None:
        return
    rows = unread.gather(at)
    strays = text.gather(rows).str.strip_chars()
    mended = pl.Series([_mended(value) for value in strays], dtype=pl.String)
    is_read = convert_cells(mended, column).values.is_not_null()
    noun = "duration" if column.duration else "time" if column.kind == "time" else column.role
    for row, value, meant, fits, is_placeholder in zip(
        rows, strays, mended, is_read, strays.str.contains(NO_NAME), strict=True
    ):
        if _CENSORED.fullmatch(value):
            continue
        kind, why = "format", f", which is not a {noun}"
        if is_placeholder:
            kind, why = "placeholder", f", a placeholder where a {noun} belongs"
        elif fits and _MISTYPED.fullmatch(value):
            kind, why = "typo", f"; {meant} would be a {noun} (a letter for a digit?)"
        reason = f"{column.name} is {quoted(value)}{why}"
        yield Suspect(row, column.name, kind, value, meant if fits else None, reason, _STRENGTH)


def _mended(value: str) -> str | None:
    """Read O as 0 and l as 1, or take the one number from among words."""
    if _MISTYPED.fullmatch(value):
        return value.translate(_LOOKALIKES)
    found = _WITH_WORDS.fullmatch(value)
    # A letter that touches the number may stand for a digit, or scale it, as in 12k.
    is_apart = found and not re.search(r"[^\W\d]\d|\d[^\W\d]", value)
    return found[1] if found and is_apart else None
