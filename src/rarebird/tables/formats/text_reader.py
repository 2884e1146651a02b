"""Text files, read a block at a time: the same blocks whether the table is read whole or not."""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.tables.formats.arff import ARFF_START, read_arff
from rarebird.tables.formats.base import MemoryReader, RawBatch, Reader, Span
from rarebird.tables.formats.decoding import Charset, Decoder
from rarebird.tables.formats.delimited import CsvDialect, find_dialect, is_row_per_line
from rarebird.tables.formats.input_file import InputFile, read_lines
from rarebird.tables.formats.jsonl import JsonLines, lines_from_array
from rarebird.tables.formats.records import RecordBlock, RecordSplitter
from rarebird.tables.formats.row_count import count_blocks, is_plain_text
from rarebird.tables.options import DELIMITER_NAMES, ReadOptions
from rarebird.tables.schema import ParseSpec, Schema
from rarebird.tables.table import FileFormat

Dialect = CsvDialect | JsonLines

# The schema is inferred from the head.
HEAD_BYTES = 2 * 1024**2
BLOCK_BYTES = 16 * 1024**2
_BLOCKS_AHEAD = 2
JSON_LINES = re.compile(rb'\s*\{\s*["}]')
_JSON_SUFFIXES = (".jsonl", ".ndjson")
_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_MARKUP = re.compile(rb"\s*<(?:!doctype|html|\?xml|table)", re.IGNORECASE)


@dataclass(frozen=True)
class TextFile:
    """A file's bytes and their encoding."""

    file: InputFile
    charset: Charset

    @property
    def is_seekable(self) -> bool:
        """Whether the decoded text is the file's own bytes, so that offsets in it can be sought."""
        return self.charset.is_utf8 and not (self.file.gzipped or self.charset.old_mac_lines)

    def pieces(self, line: Callable[[], int] = lambda: 1) -> Iterator[tuple[bytes, bool]]:
        """Yield the file as UTF-8, and with each piece whether it is the last."""
        decoder, size, last = Decoder(self.charset, self.file.name, line), HEAD_BYTES, False
        with self.file.opened() as stream:
            while not last:
                piece = read_lines(stream, size)
                last = not stream.peek(1)
                self.file.check_unchanged()
                yield decoder.decode(piece, last), last
                size = BLOCK_BYTES

    def whole(self) -> bytes:
        text = bytearray()
        for piece, _ in self.pieces(lambda: 1 + text.count(b"\n")):
            text.extend(piece)
        return bytes(text)

    def blocks(self, dialect: Dialect) -> Iterator[RecordBlock]:
        """Yield the records below the header."""
        splitter = RecordSplitter(self.file.name, dialect.delimiter, dialect.n_bytes, dialect.line)
        skip = dialect.n_bytes
        for piece, last in self.pieces(splitter.line_reached):
            yield splitter.feed(piece[skip:], last)
            skip = 0

    def facts(self) -> dict[str, str]:
        packed = {"Compression": "gzip"} if self.file.gzipped else {}
        return packed | {"Encoding": self.charset.name or "ascii"}


def open_text(file: InputFile, options: ReadOptions, schema: Schema) -> Reader:
    """Return the reader for CSV, JSON or ARFF, whichever the text is."""
    text, name = TextFile(file, Charset(options.encoding, schema.layout.encoding)), file.name
    head, whole = next(text.pieces())
    if ARFF_START.match(head) or (file.suffix == ".arff" and head.strip()):
        batch = read_arff(head if whole else text.whole(), name)
        return MemoryReader(name, FileFormat.ARFF, batch, text.charset.notes(name), text.facts())
    if _MARKUP.match(head):
        raise InputError(f"{name} is a web page or XML. Save its table as xlsx or CSV.")
    if _JSON_ARRAY.match(head):
        text = TextFile(InputFile(name, lines_from_array(text.whole(), name)), Charset("utf-8"))
    elif not JSON_LINES.match(head) and not (file.suffix in _JSON_SUFFIXES and head.strip()):
        dialect = find_dialect(head, whole, name, options, schema)
        if dialect is None:
            raise InputError(f"{name} is empty.")
        return TextReader(text, dialect)
    keyless = JsonLines(name)
    return TextReader(text, keyless.with_keys_of(text.blocks(keyless)))


class TextReader(Reader):
    def __init__(self, text: TextFile, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect
        self.name, self.delimiter = text.file.name, dialect.delimiter
        self.format, self.unnamed = dialect.format, dialect.header.unnamed
        self.skipped = dialect.header.skipped
        # Counting the rows settles this on its way.
        self._repeats_header: bool | None = None

    @cached_property
    def _head_block(self) -> RecordBlock:
        return next(self.text.blocks(self.dialect))

    @cached_property
    def _head(self) -> RawBatch:
        # Inference works on each column many times, and pays for each chunk every time.
        head = self.dialect.parse(self._head_block, None)
        return replace(head, frame=head.frame.rechunk())

    def _later_blocks(self) -> Iterator[RecordBlock]:
        if not self._head_block.last:
            yield from islice(self.text.blocks(self.dialect), 1, None)

    def samples(self) -> Iterator[RawBatch]:
        yield self._head
        yield from (self.dialect.parse(block, None) for block in self._later_blocks())

    def may_hold_decimals(self) -> bool:
        if self._head_block.last or not isinstance(self.dialect, CsvDialect):
            return not self._head_block.last
        # Between commas, only a quoted cell can hold a decimal comma, and a point is not in doubt.
        signs = (b'"',) if self.delimiter == "," else (b",", b".")
        if not self.text.is_seekable:
            return any(sign in block.data for block in self._later_blocks() for sign in signs)
        start = self._head_block.start + len(self._head_block.data)
        return self.text.file.holds_any(signs, start)

    def may_repeat_header(self) -> bool:
        if self._repeats_header is None:
            pieces = self.text.pieces() if self._first_names else iter([(b"", True)])
            head = next(pieces)[0][self.dialect.n_bytes :]
            later = (self._finds_header(piece) for piece, _ in pieces)
            self._repeats_header = self._finds_header(head) or any(later)
        return self._repeats_header

    @cached_property
    def _first_names(self) -> list[bytes]:
        names = self.dialect.header.names if isinstance(self.dialect, CsvDialect) else []
        return [name.encode() for name in names if name not in self.unnamed][:2]

    def _finds_header(self, text: bytes) -> bool:
        # Single bytes are sought many times faster than a pattern, and rule out most text.
        names = self._first_names
        if not names or not all(byte in text for byte in set(b"".join(names))):
            return False
        return bool(re.search(rb"[^\w\n]{1,4}".join(map(re.escape, names)), text))

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        yield self._head
        if (rest := self._remainder(spec)) is not None:
            yield rest
            return
        # Finding records takes one core, so it goes on while Polars parses the blocks before.
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            parsing: deque[Future[RawBatch]] = deque()
            for block in self._later_blocks():
                parsing.append(pool.submit(self.dialect.parse, block, spec))
                if len(parsing) > _BLOCKS_AHEAD:
                    yield parsing.popleft().result()
            yield from (future.result() for future in parsing)

    def _remainder(self, spec: ParseSpec) -> RawBatch | None:
        head, path = self._head_block, self.text.file.content
        if head.last or not (isinstance(self.dialect, CsvDialect) and isinstance(path, Path)):
            return None
        promising = head.is_simple and is_row_per_line(self._head.frame, True, b'"' in head.data)
        if not (promising and self.text.is_seekable):
            return None
        is_utf8 = self.text.charset.name is not None
        with self.text.file.unchanged():
            return self.dialect.parse_remainder(path, head, spec, is_utf8)

    def spans(self, spec: ParseSpec) -> Sequence[Span]:
        spans = self._spans_in_parallel(spec) or [
            self._span(block, spec) for block in self.text.blocks(self.dialect)
        ]
        return [span for span in spans if span.n_rows] or spans[:1]

    def _span(self, block: RecordBlock, spec: ParseSpec) -> "_TextSpan":
        # Only its cells tell whether the last block ends in footnotes.
        n_rows = self.dialect.parse(block, spec).n_rows if block.last else block.n_rows
        place = (block.start, len(block.data), int(block.lines[0]), block.first_row, n_rows)
        simple = block.is_simple and not block.last
        return _TextSpan(self.text, self.dialect, *place, simple, block.last)

    def _spans_in_parallel(self, spec: ParseSpec) -> "list[_TextSpan] | None":
        head, text = self._head_block, self.text
        if head.last or not text.is_seekable:
            return None
        start, line, row = head.start + len(head.data), int(head.lines[-1]), head.n_rows
        skipped, ascii_only = text.charset.bom_bytes, text.charset.name is None
        counts = count_blocks(
            text.file,
            start + skipped,
            BLOCK_BYTES,
            self.delimiter,
            self._finds_header,
            ascii_only=ascii_only,
        )
        if not counts:
            return None
        spans = [self._span(head, spec)]
        for size, n_rows, n_lines, simple, _ in counts:
            spans.append(_TextSpan(text, self.dialect, start, size, line, row, n_rows, simple))
            start, line, row = start + size, line + n_lines, row + n_rows
        with text.file.opened() as stream:
            stream.seek(start + skipped)
            rest = stream.read()
        if not is_plain_text(rest, ascii_only=ascii_only):
            return None
        at_ends = any(map(self._finds_header, (head.data, rest)))
        self._repeats_header = at_ends or any(count.has_header for count in counts)
        last = RecordSplitter(self.name, self.delimiter, start, line, row).feed(rest, last=True)
        return [*spans, self._span(last, spec)]

    def facts(self) -> dict[str, str]:
        name = DELIMITER_NAMES.get(self.delimiter, self.delimiter)
        return super().facts() | ({"Delimiter": name} if name else {}) | self.text.facts()

    def notes(self) -> list[Note]:
        return [*self.text.charset.notes(self.name), *self.dialect.header.notes]


@dataclass(frozen=True)
class _TextSpan:
    text: TextFile
    dialect: Dialect
    start: int
    size: int
    first_line: int
    first_row: int
    n_rows: int
    simple: bool
    last: bool = False

    def read(self, spec: ParseSpec) -> RawBatch:
        block = self._read_at_offset() if self.text.is_seekable else _CURSOR.advance(self)
        batch = None if block is None else self.dialect.parse(block, spec)
        if batch is None or batch.n_rows != self.n_rows:
            raise InputError(f"{spec.name} changed while it was being read. Run the job again.")
        return batch

    def take(self, spec: ParseSpec, positions: Ints) -> pl.DataFrame:
        if self.simple and self.text.is_seekable and len(positions) < self.n_rows / 4:
            return self.dialect.parse(self._read_at_offset().take(positions), spec).frame
        return self.read(spec).frame[positions]

    def _read_at_offset(self) -> RecordBlock:
        with self.text.file.opened() as stream:
            stream.seek(self.start + self.text.charset.bom_bytes)
            data = stream.read(self.size)
        if self.simple and len(data) == self.size and data.endswith(b"\n"):
            lines, filled = self.first_line + np.arange(self.n_rows + 1), np.ones(self.n_rows, bool)
            return RecordBlock(
                data, self.start, self.first_row, lines, filled, regular=True, last=False
            )
        place = (self.start, self.first_line, self.first_row)
        block = RecordSplitter(self.text.file.name, self.dialect.delimiter, *place).feed(data, True)
        return replace(block, last=self.last)


class _Cursor:
    """This process's place in a file that can only be read from its start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._blocks: Iterator[RecordBlock] = iter(())
        self._reached = 0
        # Threads take neighbouring parts in any order, so the latest blocks passed over are kept.
        self._passed: dict[int, RecordBlock] = {}

    def advance(self, span: _TextSpan) -> RecordBlock | None:
        key = (span.text, span.dialect)
        with self._lock:
            if key == self._key and span.start in self._passed:
                return self._passed.pop(span.start)
            if key != self._key or span.start < self._reached:
                self._key, self._blocks, self._passed = key, span.text.blocks(span.dialect), {}
            # If the search fails, the next call must start again from the top.
            self._reached = 2**63
            for block in self._blocks:
                if block.start == span.start and len(block.data) == span.size:
                    self._reached = block.start + 1
                    if block.last:
                        self._blocks = iter(())
                    return block
                self._passed = dict([*self._passed.items(), (block.start, block)][-2:])
            return None


_CURSOR = _Cursor()
