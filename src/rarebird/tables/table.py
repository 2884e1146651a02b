"""A table as it was read."""

from dataclasses import dataclass

import polars as pl

from rarebird.core.errors import InputError, unknown_name
from rarebird.tables.schema import Schema


@dataclass(frozen=True)
class Table:
    """The same rows and columns twice: as they go to the output, and as models see them.

    In `rows`, text is as typed, and numbers and dates are typed unless the column has strays. In
    `values`, every number column is numeric, and each category has one spelling.
    """

    name: str
    rows: pl.DataFrame
    values: pl.DataFrame
    schema: Schema
    notes: list[str]

    def find(self, name: str) -> str:
        """Return the column that the user means by `name`, or raise `InputError`."""
        if name not in self.rows.columns:
            raise unknown_name(f"column of {self.name} named", name, self.rows.columns)
        return name

    def features(self, *, without: str | None = None) -> pl.DataFrame:
        """Return the columns that a model may learn from, or raise `InputError` if none."""
        names = [c.name for c in self.schema.columns if c.modelled and c.name != without]
        if not names:
            raise InputError(f"{self.name} has no column of numbers, categories or dates to use.")
        return self.values.select(pl.selectors.by_name(names))
