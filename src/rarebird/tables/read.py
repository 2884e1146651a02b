"""The one reader behind every job and interface."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from rarebird.core.options import ReadOptions
from rarebird.tables.frames import as_frame
from rarebird.tables.schema import Column, Role, Schema
from rarebird.tables.table import Table

# A path ("-" is standard input), a pandas or Polars frame, or an array.
Source = Any


def load_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    schema: Schema | None = None,
    required: Sequence[str] = (),
) -> Table:
    """Read and type a table.

    Columns that `schema` knows are read in its roles and forms, and take its spelling of their
    names in `values`. A missing one among `required` is named in an `InputError`.
    """
    options = options or {}
    if isinstance(source, str | os.PathLike):
        name = Path(source).name
        read = pl.read_parquet if name.endswith(".parquet") else pl.read_csv
        rows = read(Path(source))
    else:
        name, rows = "the table", as_frame(source)
    columns = tuple(
        Column(
            column,
            Role.NUMBER if dtype.is_numeric() else Role.CATEGORY,
            column in options.get("ignore", ()),
        )
        for column, dtype in rows.schema.items()
    )
    table = Table(name, rows, rows, schema or Schema(columns), [])
    for column in required:
        table.find(column)
    return table


def read_table(source: Source, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """Read a file as a typed Polars frame."""
    return load_table(source, options).values
