"""One reader for each format, and the choice among them, which goes by a file's content.

Readers other than that of text are imported when needed, which saves each command some start-up.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rarebird.core.errors import InputError
from rarebird.core.forks import refuse_if_forked
from rarebird.tables.formats.base import MemoryReader, RawBatch, Reader
from rarebird.tables.formats.input_file import WORKBOOK_STARTS, InputFile
from rarebird.tables.formats.text_reader import open_text
from rarebird.tables.frames import as_frame
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Schema
from rarebird.tables.table import FileFormat


def open_reader(source: Any, options: ReadOptions, schema: Schema | None) -> Reader:
    """Return the reader for a path, "-", a frame or an array."""
    refuse_if_forked()
    if not isinstance(source, str | os.PathLike):
        frame = as_frame(source)
        reader: Reader = MemoryReader("the table", FileFormat.IN_MEMORY, RawBatch(frame))
        if isinstance(source, np.ndarray) and source.dtype.kind in "fiu":
            reader.measured = frozenset(frame.columns)
        return reader
    if os.fspath(source) == "-":
        file = InputFile("standard input", sys.stdin.buffer.read())
    elif os.path.isdir(source) and (folder := _folder_reader(Path(source))):  # noqa: PTH112 (never raises)
        return folder
    else:
        file = InputFile.of_path(Path(source))
    if file.start(4) != WORKBOOK_STARTS[0]:
        return _file_reader(file, options, schema)
    from rarebird.tables.formats.archive import zipped_table

    file, sheet = zipped_table(file, options.sheet, schema.layout.sheet if schema else None)
    reader = _file_reader(file, replace(options, sheet=sheet), schema)
    if sheet != options.sheet:
        reader.sheet = options.sheet
    return reader


def _folder_reader(folder: Path) -> Reader | None:
    from rarebird.tables.formats.parquet import ParquetReader, partitioned_files

    files = partitioned_files(folder)
    parts = {InputFile.of_path(path): partition for path, partition in files.items()}
    return ParquetReader(folder.resolve().name, parts) if parts else None


def _file_reader(file: InputFile, options: ReadOptions, schema: Schema | None) -> Reader:
    start = file.start(8)
    if start.startswith(WORKBOOK_STARTS):
        from rarebird.tables.formats.workbook import read_workbook

        return read_workbook(file, options, schema)
    if start.startswith(b"PAR1") and not start[4:].isalnum() and start[4:5] not in b",;\t|\r\n":
        from rarebird.tables.formats.parquet import ParquetReader

        return ParquetReader(file.name, {file: {}})
    if start and file.suffix in (".xlsx", ".ods", ".parquet"):
        raise InputError(f"{file.name} is damaged, or is not the {file.suffix} file it seems.")
    return open_text(file, options, schema or Schema(()))
