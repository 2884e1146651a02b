"""Training rows, with what the account of their table says of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.detectors.cell_checks import CellChecks
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows
from rarebird.tables.schema import Role, Schema
from rarebird.tables.text import as_text


@dataclass(frozen=True)
class TrainingTable:
    """The last `n_codes` columns of `matrix` hold codes, which only the cell model reads.

    Names and free text are in `rows` alone, for the `checks`. `periods` are the columns of
    the table's time.
    """

    matrix: Floats
    encoder: Encoder
    rows: pl.DataFrame | None = None
    schema: Schema | None = None
    n_codes: int = 0
    entities: tuple[int, ...] = ()
    periods: tuple[int, ...] = ()

    @property
    def date_parts(self) -> list[int]:
        return [at for at, feature in enumerate(self.encoder.features) if feature.part]

    @property
    def owners(self) -> Floats:
        """A column of codes for each way that rows belong together: by entity, and by day."""
        dated = [each.column for each in self.encoder.features if each.part == "weekday"]
        cells = () if self.rows is None else self.rows.select(dated)
        days = [
            each.dt.date().to_physical().to_numpy() for each in cells if each.dtype.is_temporal()
        ]
        return np.column_stack([self.matrix[:, list(self.entities)], *days])

    @classmethod
    def of(cls, rows: Rows, schema: Schema | None) -> Self:
        if not isinstance(rows, pl.DataFrame):
            encoder = Encoder.fit(rows)
            return cls(encoder.transform(rows), encoder)
        others = {c.name: c.role for c in schema.columns if not c.modelled} if schema else {}
        encoder, n_codes = Encoder.fit(rows.drop(others, strict=False)), 0
        codes = [c for c in rows.iter_columns() if others.get(c.name) == Role.CODE and c.count()]
        if codes:
            coded = Encoder.fit(pl.DataFrame([as_text(c).alias(c.name) for c in codes]))
            encoder = Encoder(encoder.columns + coded.columns, encoder.features + coded.features)
            n_codes = len(coded.features)
        named = schema.structure.entities if schema else ()
        entities = tuple(at for at, f in enumerate(encoder.features) if f.column in named)
        time = schema.structure.time if schema else ()
        periods = tuple(at for at, f in enumerate(encoder.features) if f.column in time)
        return cls(encoder.transform(rows), encoder, rows, schema, n_codes, entities, periods)

    def checks(self) -> CellChecks:
        return CellChecks() if self.rows is None else CellChecks.fit(self.rows, self.schema)


def leading_columns(matrix: Floats, n_columns: int) -> Floats:
    return np.ascontiguousarray(matrix[:, :n_columns])
