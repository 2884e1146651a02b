"""All that a job learned."""

from dataclasses import dataclass, field

import polars as pl

from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.tables.baseline import Baseline
from rarebird.tables.schema import Schema
from rarebird.tables.table import Table


@dataclass(frozen=True, repr=False)
class Model:
    """How to read a file, and how to score its rows. Subclasses are stored field by field."""

    schema: Schema
    method: str
    # The training rows in summary, to measure drift from. Models of format 1 have none.
    baseline: Baseline | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.method} on {listed(self.columns)}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a table must have to be scored."""
        raise NotImplementedError

    def score(self, table: Table) -> pl.DataFrame:
        """Return the columns that this model adds to a chunk of rows, read with `schema`."""
        raise NotImplementedError

    def notes(self) -> list[Note]:
        """Return what anyone who uses this model should know about it."""
        return []

    def holds_training_rows(self) -> bool:
        """Tell whether whoever gets the model file could read training rows from it."""
        raise NotImplementedError
