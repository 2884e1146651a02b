"""How categories were typed, which exported SQL must know in order to read the raw table."""

from collections.abc import Container

import polars as pl

from rarebird.tables.encode import Encoder
from rarebird.tables.table import Table
from rarebird.tables.text import as_text


def typed_spellings(
    table: Table, encoder: Encoder, grouped: Container[str]
) -> dict[str, dict[str, str]]:
    """Return, by column, each spelling that was changed, with what the reader made of it."""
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
