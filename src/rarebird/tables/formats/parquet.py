"""Parquet, whose columns come typed: a file, or a folder of them in Hive's partitions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.tables.formats.base import SAMPLE_ROWS, RawBatch, Reader, Span, part_rows, row_ranges
from rarebird.tables.formats.header import clean_names
from rarebird.tables.formats.input_file import InputFile, read_errors
from rarebird.tables.frames import frame_of, readable
from rarebird.tables.schema import ParseSpec
from rarebird.tables.table import FileFormat

Partition = dict[str, str | None]

_TABLES = (".gz", ".parquet", ".csv", ".tsv", ".jsonl", ".xlsx", ".xls", ".ods", ".arff")
_PANDAS_INDEX = "__index_level_0__"
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
# These are laid out as Hive's partitions, but only their logs say which files are current.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def tables_in(folder: Path) -> list[Path]:
    """List a folder's own tables by name. Excel marks an open workbook with a file that has "~"."""
    return sorted(path for path in folder.glob("[!._~]*") if path.suffix.lower() in _TABLES)


def partitioned_files(folder: Path) -> dict[Path, Partition]:
    """Return the files under folders such as year=2024, each with those folders' values."""
    for log, kind in _TABLE_LOGS.items():
        if (folder / log).is_dir():
            raise InputError(
                f"{folder.name} is a {kind} table, whose files may hold rows that were deleted or "
                "replaced. Read it with a library for that format, and pass the frame or save it "
                "as Parquet."
            )
    files: dict[Path, Partition] = {}
    for top in sorted(folder.glob("[!.]*=*")):
        for path in _files_under(top) if top.is_dir() else ():
            levels = [level.partition("=") for level in path.relative_to(folder).parent.parts]
            files[path] = {
                unquote(key): None if value in _NULL_PARTITIONS else unquote(value)
                for key, equals, value in levels
                if equals
            }
    if files and (stray := min(tables_in(folder), default=None)):
        raise InputError(
            f"{folder.name} has both partitions and tables beside them, such as {stray.name}. "
            "Move those out, or name the files to read."
        )
    return files


def _files_under(folder: Path) -> Iterator[Path]:
    """Yield all but hidden files, whatever their names: Hive and Athena give them no suffix."""
    # `glob` would pass over links to folders, and folders that it may not read.
    with read_errors(str(folder)):
        paths = sorted(folder.iterdir())
    for path in paths:
        if path.is_dir() and (path.name[0] not in "._" or "=" in path.name):
            yield from _files_under(path)
        elif path.name[0] not in "._":
            yield path


@contextmanager
def _scanned(file: InputFile) -> Iterator[pl.LazyFrame]:
    if file.gzipped:
        raise InputError(f"{file.name} is a gzipped Parquet file. Unpack it first.")
    with file.unchanged():
        try:
            yield pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            if "month_day_millisecond_interval" in reason:
                raise InputError(
                    f"{file.name} has a column of type INTERVAL, which cannot be read. "
                    "Export it as a number of seconds or as text."
                ) from error
            raise InputError(f"{file.name} is a damaged Parquet file: {reason}") from error


@dataclass(frozen=True)
class _RowRange:
    """Rows of one file, from its `offset`. `partition` has the values that its folders give."""

    file: InputFile
    names: list[str]
    partition: Partition
    offset: int
    first_row: int
    n_rows: int

    def read(self, spec: ParseSpec | None) -> RawBatch:
        with _scanned(self.file) as scan:
            frame = readable(scan.slice(self.offset, self.n_rows).collect())
        values = self.partition.values()
        added = [pl.repeat(each, frame.height, dtype=pl.String, eager=True) for each in values]
        return RawBatch(frame_of(self.names, [*frame, *added]), self.first_row)

    def take(self, spec: ParseSpec, positions: Ints) -> pl.DataFrame:
        return self.read(spec).frame[positions]


class ParquetReader(Reader):
    format = FileFormat.PARQUET

    def __init__(self, name: str, files: Mapping[InputFile, Partition]) -> None:
        self.name, self._files, headings = name, [], set()
        for file, partition in files.items():
            if partition and file.start(4) != b"PAR1":
                raise InputError(
                    f"{file.content!s} is not a Parquet file, as all in a partition must be. "
                    "Move it out, or name the files to read."
                )
            with _scanned(file) as scan:
                stored = scan.collect_schema().names()
                n_rows: int = scan.select(pl.len()).collect().item()
            # Some writers keep a partition's column in its files too.
            added = {key: value for key, value in partition.items() if key not in stored}
            self._files.append((file, added, n_rows))
            headings.add((*stored, *added))
        if len(headings) > 1:
            raise InputError(f"The files in {name} do not all have the same columns, in one order.")
        given = ["index" if name == _PANDAS_INDEX else name for name in headings.pop()]
        self._names, self.unnamed, self._notes = clean_names(given)

    def _ranges(self, step: int | None) -> list[_RowRange]:
        ranges, before = [], 0
        for file, partition, n_rows in self._files:
            for start, length in row_ranges(n_rows, step or n_rows + 1):
                ranges.append(
                    _RowRange(file, self._names, partition, start, before + start, length)
                )
            before += n_rows
        return [each for each in ranges if each.n_rows] or ranges[:1]

    def samples(self) -> Iterator[RawBatch]:
        step = min(SAMPLE_ROWS, part_rows(len(self._names)))
        return (rows.read(None) for rows in self._ranges(step))

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        return (rows.read(spec) for rows in self._ranges(None))

    def spans(self, spec: ParseSpec) -> Sequence[Span]:
        return self._ranges(part_rows(len(self._names)))
