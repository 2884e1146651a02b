"""Parquet, whose columns come typed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.tables.cells import Cells
from rarebird.tables.formats.base import SAMPLE_ROWS, Reader, Span, part_rows, row_ranges
from rarebird.tables.formats.header import clean_names
from rarebird.tables.formats.origin import Origin
from rarebird.tables.schema import Reading
from rarebird.tables.table import FileFormat

_PANDAS_INDEX = "__index_level_0__"


@contextmanager
def _scanned(origin: Origin) -> Iterator[pl.LazyFrame]:
    if origin.gzipped:
        raise InputError(f"{origin.name} is a gzipped Parquet file. Unpack it first.")
    try:
        yield pl.scan_parquet(origin.content, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{origin.name} is a damaged Parquet file: {reason}") from error


@dataclass(frozen=True)
class _RowRange:
    origin: Origin
    names: list[str]
    first_row: int
    n_rows: int

    def cells(self, reading: Reading | None) -> Cells:
        with _scanned(self.origin) as scan:
            frame = scan.slice(self.first_row, self.n_rows).collect()
            frame.columns = self.names
        return Cells(frame, self.first_row)


class ParquetReader(Reader):
    format = FileFormat.PARQUET

    def __init__(self, origin: Origin) -> None:
        self.name, self._origin = origin.name, origin
        with _scanned(origin) as scan:
            stored = scan.collect_schema().names()
            self._n_rows: int = scan.select(pl.len()).collect().item()
        given = ["index" if name == _PANDAS_INDEX else name for name in stored]
        self._names, self.unnamed, self._notes = clean_names(given)

    def _ranges(self, step: int) -> list[_RowRange]:
        return [
            _RowRange(self._origin, self._names, *run) for run in row_ranges(self._n_rows, step)
        ]

    def samples(self) -> Iterator[Cells]:
        step = min(SAMPLE_ROWS, part_rows(len(self._names)))
        return (rows.cells(None) for rows in self._ranges(step))

    def chunks(self, reading: Reading) -> Iterator[Cells]:
        return (rows.cells(reading) for rows in self._ranges(self._n_rows + 1))

    def spans(self, reading: Reading) -> Sequence[Span]:
        return self._ranges(part_rows(len(self._names)))

    def notes(self) -> list[Note]:
        return self._notes
