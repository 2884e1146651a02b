"""Parquet, whose columns come typed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.tables.formats.base import SAMPLE_ROWS, RawBatch, Reader, Span, part_rows, row_ranges
from rarebird.tables.formats.header import clean_names
from rarebird.tables.formats.input_file import InputFile
from rarebird.tables.schema import ParseSpec
from rarebird.tables.table import FileFormat

_PANDAS_INDEX = "__index_level_0__"


@contextmanager
def _scanned(file: InputFile) -> Iterator[pl.LazyFrame]:
    if file.gzipped:
        raise InputError(f"{file.name} is a gzipped Parquet file. Unpack it first.")
    with file.unchanged():
        try:
            yield pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{file.name} is a damaged Parquet file: {reason}") from error


@dataclass(frozen=True)
class _RowRange:
    file: InputFile
    names: list[str]
    first_row: int
    n_rows: int

    def read(self, spec: ParseSpec | None) -> RawBatch:
        with _scanned(self.file) as scan:
            frame = scan.slice(self.first_row, self.n_rows).collect()
            frame.columns = self.names
        return RawBatch(frame, self.first_row)

    def take(self, spec: ParseSpec, positions: Ints) -> pl.DataFrame:
        return self.read(spec).frame[positions]


class ParquetReader(Reader):
    format = FileFormat.PARQUET

    def __init__(self, file: InputFile) -> None:
        self.name, self._file = file.name, file
        with _scanned(file) as scan:
            stored = scan.collect_schema().names()
            self._n_rows: int = scan.select(pl.len()).collect().item()
        given = ["index" if name == _PANDAS_INDEX else name for name in stored]
        self._names, self.unnamed, self._notes = clean_names(given)

    def _ranges(self, step: int) -> list[_RowRange]:
        return [_RowRange(self._file, self._names, *run) for run in row_ranges(self._n_rows, step)]

    def samples(self) -> Iterator[RawBatch]:
        step = min(SAMPLE_ROWS, part_rows(len(self._names)))
        return (rows.read(None) for rows in self._ranges(step))

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        return (rows.read(spec) for rows in self._ranges(self._n_rows + 1))

    def spans(self, spec: ParseSpec) -> Sequence[Span]:
        return self._ranges(part_rows(len(self._names)))
