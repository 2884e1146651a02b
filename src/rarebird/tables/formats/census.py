"""Counting the rows in each block of a UTF-8 file, on every core.

Each block is taken to start between records. That holds if every block also ends between them.
"""

import io
from itertools import pairwise
from typing import NamedTuple

from rarebird.core.errors import InputError
from rarebird.core.threads import map_threads
from rarebird.tables.formats.origin import Origin, read_lines
from rarebird.tables.formats.records import Splitter
from rarebird.tables.limits import RECORD_BYTES

# Pieces this small are scanned while they are still in the processor's cache.
_PIECE_BYTES = 2 * 1024**2


class Count(NamedTuple):
    """A block's bytes, rows and lines. In a `simple` block, each line is one row."""

    size: int
    n_rows: int
    n_lines: int
    simple: bool


def count_blocks(
    origin: Origin, start: int, block_bytes: int, delimiter: str, *, ascii_only: bool
) -> list[Count] | None:
    """Count each block from `start` on but the last. None means that they need reading in order."""
    with origin.opened() as stream:
        end, bounds = stream.seek(0, io.SEEK_END), [start]
        while bounds[-1] + block_bytes < end:
            stream.seek(bounds[-1] + block_bytes)
            bounds.append(stream.tell() + len(stream.readline(RECORD_BYTES)))
    spans = pairwise(at for at in bounds if at < end)
    try:
        return map_threads(lambda span: _count(origin, *span, delimiter, ascii_only), spans)
    except (InputError, _NeedsOrder):
        # Reading in order meets the same bytes, and knows their encoding and their line.
        return None


def is_plain_text(data: bytes, *, ascii_only: bool) -> bool:
    """Tell whether `data` is ASCII, or where that is allowed UTF-8."""
    try:
        return data.isascii() or (not ascii_only and bool(data.decode()))
    except UnicodeError:
        return False


class _NeedsOrder(Exception):
    """A block ends inside a record, or is in another encoding than the start of the file."""


def _count(origin: Origin, start: int, stop: int, delimiter: str, ascii_only: bool) -> Count:
    splitter, simple = Splitter(origin.name, delimiter, line=0), True
    with origin.opened() as stream:
        stream.seek(start)
        while (left := stop - stream.tell()) > 0 and stream.peek(1):
            piece = read_lines(stream, min(_PIECE_BYTES, left - 1))
            if not is_plain_text(piece, ascii_only=ascii_only):
                raise _NeedsOrder
            simple &= splitter.feed(piece, last=False).is_simple
    if splitter.start != stop - start:
        raise _NeedsOrder
    return Count(splitter.start, splitter.row, splitter.line, simple)
