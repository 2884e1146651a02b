"""A table as it was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from rarebird.core.errors import InputError, unknown_name
from rarebird.tables.cells import Remark
from rarebird.tables.schema import Schema
from rarebird.tables.text import match_names


@dataclass(frozen=True)
class Table:
    """The same rows and columns twice: as they go to the output, and as models see them.

    In `rows`, text is as typed, and numbers and dates are typed unless the column has strays. In
    `values`, every number column is numeric, each category has one spelling, and all that stands
    for a missing value is null. `remarks` are the notes in a form that `notes_from` can join
    across parts, and `facts` say how the file was read.
    """

    name: str
    rows: pl.DataFrame
    values: pl.DataFrame
    schema: Schema
    notes: list[str]
    remarks: tuple[Remark, ...] = ()
    facts: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> str:
        """Return the column of `values` that the user means by `name`, or raise `InputError`."""
        return find_column(name, self.values.columns, self.name)

    def features(self, *, without: str | None = None) -> pl.DataFrame:
        """Return the columns that a model may learn from, or raise `InputError` if none."""
        names = [name for name in self.schema.modelled if name != without]
        if not names:
            raise InputError(
                f"{self.name} has no column of numbers, categories or dates to use. "
                "`rarebird inspect` shows how it was read; --numeric and --categorical overrule."
            )
        present = {column.name: column for column in self.values.get_columns()}
        return pl.DataFrame([present[n if n in present else self.find(n)] for n in names])


def find_column(name: object, columns: Sequence[str], source: str) -> str:
    """Return the one of `columns` that is `name`, case and spacing aside."""
    found = match_names([str(name)], columns)
    if not found:
        raise unknown_name(f"column of {source} named", name, columns)
    return found[str(name)]
