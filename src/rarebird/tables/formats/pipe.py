"""CSV or JSON Lines from a pipe, in batches of whatever has arrived."""

import gzip
import io
import select
from collections.abc import Iterator
from contextlib import suppress

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.tables.formats.base import MemoryReader, Reader
from rarebird.tables.formats.decoding import Charset, Decoder
from rarebird.tables.formats.delimited import find_dialect
from rarebird.tables.formats.input_file import GZIP_START, read_errors
from rarebird.tables.formats.jsonl import JsonLines
from rarebird.tables.formats.preamble import PREAMBLE_ROWS
from rarebird.tables.formats.records import RecordSplitter
from rarebird.tables.formats.text_reader import HEAD_BYTES, JSON_LINES, Dialect
from rarebird.tables.limits import RECORD_BYTES
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Schema
from rarebird.tables.text import match_names, quoted

_NAME = "standard input"


def stream_readers(
    stream: io.BufferedIOBase, options: ReadOptions, schema: Schema
) -> Iterator[Reader]:
    """Yield a reader for each batch of complete rows, and one without rows if none ever come."""
    charset = Charset(options.encoding, schema.layout.encoding)
    splitter = RecordSplitter(_NAME, "")
    pieces = _pieces(stream, Decoder(charset, _NAME, splitter.line_reached))
    dialect, head, last = _read_header(pieces, options, schema)
    splitter.delimiter, splitter.line = dialect.delimiter, dialect.line
    piece = head[dialect.n_bytes :]
    while True:
        block = splitter.feed(piece, last)
        if block.n_rows or (last and splitter.row == 0):
            notes, parser = [*charset.notes(_NAME), *dialect.header.notes], dialect
            if isinstance(dialect, JsonLines):
                dialect = dialect.with_keys_of([block])
                parser = _with_known_keys(dialect, schema)
                absent = parser.keys[len(dialect.keys) :]
                for key in absent:
                    text = f"No line so far has {quoted(key)}: it is read as blank."
                    notes.append(Note("absent-key", text, "warning"))
            reader = MemoryReader(_NAME, parser.format, parser.parse(block, None), notes)
            reader.delimiter = dialect.delimiter
            yield reader
        if last:
            return
        piece, last = next(pieces)


def _with_known_keys(dialect: JsonLines, schema: Schema) -> JsonLines:
    """JSON leaves a blank out, so among a few rows an absent key is no missing column."""
    wanted = schema.modelled
    found = match_names(wanted, dialect.keys)
    if 2 * len(found) < len(wanted):
        return dialect
    return JsonLines(_NAME, (*dialect.keys, *(name for name in wanted if name not in found)))


def _read_header(
    pieces: Iterator[tuple[bytes, bool]], options: ReadOptions, schema: Schema
) -> tuple[Dialect, bytes, bool]:
    """Read until the header and a row have come, which titles may precede."""
    head, known = b"", schema.modelled
    for piece, last in pieces:
        head += piece
        if JSON_LINES.match(head):
            return JsonLines(_NAME), head, last
        can_wait = not last and head.count(b"\n") < PREAMBLE_ROWS and len(head) < RECORD_BYTES
        complete = head if last else head[: head.rfind(b"\n") + 1]
        if not last and complete.count(b"\n") < (options.header_line or 0):
            continue
        if dialect := find_dialect(complete, last, _NAME, options, schema):
            recognised = 2 * len(match_names(known, dialect.header.names)) >= len(known)
            if not can_wait or (recognised and b"\n" in head[dialect.n_bytes :]):
                return dialect, head, last
        if len(head) > RECORD_BYTES:
            break
    raise InputError(f"No table arrived on {_NAME}.")


def _pieces(stream: io.BufferedIOBase, decoder: Decoder) -> Iterator[tuple[bytes, bool]]:
    with read_errors(_NAME):
        if isinstance(stream, io.BufferedReader) and stream.peek(2).startswith(GZIP_START):
            unpacked = gzip.GzipFile(fileobj=stream)
            pieces = iter(lambda: unpacked.read(HEAD_BYTES), b"")
        else:
            pieces = iter(lambda: _available(stream), b"")
        held = b""
        for piece in pieces:
            held += piece
            # An encoding is never guessed from half a line, which may end in half a letter.
            size = held.rfind(b"\n") + 1 if decoder.charset.name is None else len(held)
            if size := size or len(held) * (len(held) > HEAD_BYTES):
                yield decoder.decode(held[:size], False), False
                held = held[size:]
        yield decoder.decode(held, True), True


def _available(stream: io.BufferedIOBase) -> bytes:
    """Wait for some bytes, then take all that are there: a pipe gives only 64 kB at a time."""
    pieces = [stream.read1(HEAD_BYTES)]
    size = len(pieces[0])
    # Where a stream can't be polled, as on Windows, batches are merely smaller.
    with suppress(OSError, ValueError):
        while pieces[-1] and size < HEAD_BYTES and select.select([stream], [], [], 0.002)[0]:
            pieces.append(stream.read1(1 << 16))
            size += len(pieces[-1])
    return b"".join(pieces)
