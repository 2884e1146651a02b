"""Counting the rows in each block of a UTF-8 file, on every core.

Blocks are cut at line ends, assuming that none falls inside a quoted cell. A block that ends with
an open quote disproves that, and the caller then counts sequentially.
"""

import io
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from rarebird.core.errors import InputError
from rarebird.core.threads import map_threads
from rarebird.tables.formats.input_file import InputFile, read_lines
from rarebird.tables.formats.records import RecordSplitter
from rarebird.tables.limits import RECORD_BYTES

# Pieces this small are scanned while they are still in the processor's cache.
_PIECE_BYTES = 2 * 1024**2


class BlockCount(NamedTuple):
    """A block's bytes, rows and lines. In a `simple` block, each line is one row.

    `has_header` tells whether the header may come again in it.
    """

    size: int
    n_rows: int
    n_lines: int
    simple: bool
    has_header: bool


def count_blocks(
    file: InputFile,
    start: int,
    block_bytes: int,
    delimiter: str,
    finds_header: Callable[[bytes], bool],
    *,
    ascii_only: bool,
) -> list[BlockCount] | None:
    """Count each block from `start` on but the last. None means that they need reading in order."""
    with file.opened() as stream:
        end, bounds = stream.seek(0, io.SEEK_END), [start]
        while bounds[-1] + block_bytes < end:
            stream.seek(bounds[-1] + block_bytes)
            bounds.append(stream.tell() + len(stream.readline(RECORD_BYTES)))
    spans = pairwise(at for at in bounds if at < end)
    try:
        return map_threads(
            lambda span: _count(file, *span, delimiter, finds_header, ascii_only), spans
        )
    except (InputError, _NeedsSequentialRead):
        # Reading in order meets the same bytes, and knows their encoding and their line.
        return None


def is_plain_text(data: bytes, *, ascii_only: bool) -> bool:
    """Tell whether `data` is ASCII, or where that is allowed UTF-8."""
    try:
        return data.isascii() or (not ascii_only and bool(data.decode()))
    except UnicodeError:
        return False


class _NeedsSequentialRead(Exception):
    """A block ends inside a record, or is in another encoding than the start of the file."""


def _count(
    file: InputFile,
    start: int,
    stop: int,
    delimiter: str,
    finds_header: Callable[[bytes], bool],
    ascii_only: bool,
) -> BlockCount:
    splitter, simple, has_header = RecordSplitter(file.name, delimiter, line=0), True, False
    with file.opened() as stream:
        stream.seek(start)
        while (left := stop - stream.tell()) > 0 and stream.peek(1):
            piece = read_lines(stream, min(_PIECE_BYTES, left - 1))
            if not is_plain_text(piece, ascii_only=ascii_only):
                raise _NeedsSequentialRead
            simple &= splitter.feed(piece, last=False).is_simple
            has_header = has_header or finds_header(piece)
    if splitter.start != stop - start:
        raise _NeedsSequentialRead
    return BlockCount(splitter.start, splitter.row, splitter.line, simple, has_header)
