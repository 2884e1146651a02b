"""One reader for each format, and the choice among them, which goes by a file's content."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from rarebird.core.errors import InputError
from rarebird.tables.cells import Cells
from rarebird.tables.formats.base import MemoryReader, Reader
from rarebird.tables.formats.origin import Origin
from rarebird.tables.formats.parquet import ParquetReader
from rarebird.tables.formats.plain import open_text
from rarebird.tables.formats.workbook import read_workbook
from rarebird.tables.frames import as_frame
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Schema
from rarebird.tables.table import FileFormat

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_reader(source: Any, options: ReadOptions, schema: Schema | None) -> Reader:
    """Return the reader for a path, "-", a frame or an array."""
    if not isinstance(source, str | os.PathLike):
        frame = as_frame(source)
        reader = MemoryReader("the table", FileFormat.IN_MEMORY, Cells(frame))
        if isinstance(source, np.ndarray) and source.dtype.kind in "fiu":
            reader.measured = frozenset(frame.columns)
        return reader
    if os.fspath(source) == "-":
        origin = Origin("standard input", sys.stdin.buffer.read())
    else:
        origin = Origin.of_path(Path(source))
    start = origin.start(8)
    known = schema.modelled if schema else []
    if start.startswith(_WORKBOOK_STARTS):
        return read_workbook(origin, options, known)
    if start.startswith(b"PAR1") and not start[4:].isalnum() and start[4:5] not in b",;\t|\r\n":
        return ParquetReader(origin)
    if start and origin.suffix in (".xlsx", ".ods", ".parquet"):
        raise InputError(f"{origin.name} is damaged, or is not the {origin.suffix} file it seems.")
    return open_text(origin, options, known)
