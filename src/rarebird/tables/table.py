"""A table as it was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.tables.schema import Schema
from rarebird.tables.text import match_names


class FileFormat(StrEnum):
    CSV = "CSV"
    JSON_LINES = "JSON Lines"
    ARFF = "ARFF"
    PARQUET = "Parquet"
    WORKBOOK = "workbook"
    IN_MEMORY = "in memory"


@dataclass(frozen=True)
class Table:
    """The same rows and columns twice: as they go to the output, and as models see them.

    In `rows`, text is as typed, and numbers and dates are typed unless the column has strays. In
    `values`, every number column is numeric, each category has one spelling, and all that stands
    for a missing value is null. `facts` say how the file was read, for people to see.
    """

    name: str
    rows: pl.DataFrame
    values: pl.DataFrame
    schema: Schema
    notes: list[Note]
    format: FileFormat | None = None
    facts: dict[str, str] = field(default_factory=dict)
    # Each row's place in its source, from 1, which `line_label` names: a line, sheet row or row.
    lines: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    line_label: str = "row"
    # The places of the rows that are not data: "preamble", "header", "totals" and "footnotes".
    skipped: dict[str, Ints] = field(default_factory=dict)

    def find(self, name: str) -> str:
        """Return the column of `values` that the user means by `name`, or raise `InputError`."""
        return find_column(name, self.values.columns, self.name)

    def features(self, *, without: str | None = None) -> pl.DataFrame:
        """Return the columns that a model may learn from, or raise `InputError` if none."""
        names = [name for name in self.schema.modelled if name != without]
        if not names:
            raise InputError(
                f"{self.name} has no column of numbers, categories or dates to use. "
                f"Inspect it to see how it was read; {option('numeric')} and "
                f"{option('categorical')} overrule."
            )
        present = {column.name: column for column in self.values.get_columns()}
        return pl.DataFrame([present[n if n in present else self.find(n)] for n in names])


def find_column(name: object, columns: Sequence[str], source: str) -> str:
    """Return the one of `columns` that is `name`, case and spacing aside."""
    found = match_names([str(name)], columns)
    if not found:
        raise unknown_name(f"column of {source} named", name, columns)
    return found[str(name)]
