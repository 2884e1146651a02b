"""One reader for each format, and the choice among them, which goes by a file's content."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from rarebird.core.checks import check_choice
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.options import ReadOptions
from rarebird.tables.cells import Cells
from rarebird.tables.formats.base import MemoryReader, Reader
from rarebird.tables.formats.origin import Origin
from rarebird.tables.formats.parquet import ParquetReader
from rarebird.tables.formats.plain import open_text
from rarebird.tables.formats.workbook import read_workbook
from rarebird.tables.frames import as_frame
from rarebird.tables.schema import Schema
from rarebird.tables.table import FileFormat

_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def checked_options(options: ReadOptions | None) -> ReadOptions:
    """Refuse options that mean nothing, and spell the rest in one way."""
    checked = ReadOptions(**options or {})
    for name in checked.keys() - ReadOptions.__annotations__.keys():
        raise unknown_name("option named", name, ReadOptions.__annotations__)
    if checked.get("decimal") is not None:
        check_choice("decimal mark", checked["decimal"], (".", ","))
    if checked.get("date_order") is not None:
        check_choice("date order", checked["date_order"], ("dmy", "mdy", "ymd"))
    if (given := checked.get("delimiter")) is not None:
        delimiter = checked["delimiter"] = _DELIMITER_NAMES.get(given.lower(), given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise InputError(f'--delimiter takes one character, such as ";" or tab, not "{given}".')
    if (encoding := checked.get("encoding")) is not None:
        try:
            "text".encode(encoding)
        except (LookupError, ValueError):
            message = f'There is no encoding "{encoding}". Try utf-8, utf-16, cp1252 or cp1258.'
            raise InputError(message) from None
    return checked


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
