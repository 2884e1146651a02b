"""Finding where records end in UTF-8 text, without splitting them into cells."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.threads import map_ranges
from rarebird.tables.limits import RECORD_BYTES

# Comparing this many bytes at a time keeps the mask in the processor's cache.
STRIDE = 1 << 18


@dataclass(frozen=True)
class RecordBlock:
    """Whole records, each ending in a line feed. The first is at `start` in the decoded text.

    `lines` holds the line on which each record starts, and then the line after the last. `filled`
    tells which hold any value. In a `regular` block, quotes only ever surround whole cells.
    """

    data: bytes
    start: int
    first_row: int
    lines: Ints
    filled: NDArray[np.bool_]
    regular: bool
    last: bool

    @property
    def n_rows(self) -> int:
        return int(np.count_nonzero(self.filled))

    @property
    def row_lines(self) -> Ints:
        return self.lines[:-1][self.filled]

    @property
    def is_simple(self) -> bool:
        """Whether each line is one row, so that the block can be rebuilt without a search."""
        return self.regular and self.n_rows == self.lines[-1] - self.lines[0]

    def take(self, positions: Ints) -> "RecordBlock":
        """Return some of a simple block's rows. Their lines are not kept."""
        bounds = np.append(0, _positions(self.data, "\n") + 1)
        runs = map(slice, bounds[positions].tolist(), bounds[positions + 1].tolist())
        data, size = b"".join(map(self.data.__getitem__, runs)), len(positions)
        return replace(self, data=data, lines=self.lines[: size + 1], filled=self.filled[:size])

    def records(self) -> Iterator[tuple[int, bytes]]:
        """Yield each record's line and bytes."""
        stream = io.BytesIO(self.data)
        for line, following in pairwise(self.lines):
            yield int(line), b"".join(islice(stream, following - line))


@dataclass
class RecordSplitter:
    """Cuts pieces of text into blocks. With no `delimiter`, a record is a line."""

    source: str
    delimiter: str
    start: int = 0
    line: int = 1
    row: int = 0
    pending: bytes = b""

    def feed(self, piece: bytes, last: bool) -> RecordBlock:
        """Return the records that `piece` completes. The `last` piece must complete them all."""
        data = self.pending + piece
        if last and data and not data.endswith(b"\n"):
            data += b"\n"
        view = np.frombuffer(data, np.uint8)
        newlines = _positions(data, "\n")
        closing, regular = self._record_ends(data, view, newlines)
        ends = newlines[closing] + 1
        size = int(ends[-1]) if len(ends) else 0
        lines = self.line + np.concatenate([[0], closing + 1])
        self.pending, self.line = data[size:], int(lines[-1])
        self._check_pending(last)
        filled = self._filled(data, view, ends)
        block = RecordBlock(data[:size], self.start, self.row, lines, filled, regular, last)
        self.start += size
        self.row += block.n_rows
        return block

    def line_reached(self) -> int:
        """Return the line on which the next piece starts."""
        return self.line + self.pending.count(b"\n")

    def _check_pending(self, last: bool) -> None:
        where = f"{self.source}, line {self.line}"
        if self.pending and (last or len(self.pending) > RECORD_BYTES) and b"\n" in self.pending:
            raise InputError(
                f'{where}: a quote (") opens a cell here and is not closed at the end of a cell. '
                'Close it, or write a quote inside a cell as "".'
            )
        if len(self.pending) > RECORD_BYTES:
            raise InputError(f"{where}: this row is longer than the limit, {RECORD_BYTES:,} bytes.")

    def _record_ends(
        self, data: bytes, view: NDArray[np.uint8], newlines: Ints
    ) -> tuple[Ints, bool]:
        """Return which of the `newlines` end a record, and whether the quoting is regular."""
        if not self.delimiter or b'"' not in data:
            return np.arange(len(newlines)), True
        quotes = _positions(data, '"')
        opening, closing = quotes[0::2], quotes[1::2]
        before = view[opening[opening > 0] - 1]
        after = view[closing[closing < len(view) - 1] + 1]
        edges = _byte_set(self.delimiter + '"\n')
        if edges[before].all() and (edges[after] | (after == ord("\r"))).all():
            return np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0), True
        record, ends = _record_pattern(self.delimiter), [0]
        while match := record.match(data, ends[-1]):
            ends.append(match.end())
        return np.searchsorted(newlines, np.array(ends[1:], np.int64) - 1), False

    def _filled(self, data: bytes, view: NDArray[np.uint8], ends: Ints) -> NDArray[np.bool_]:
        padding = ' \t\r\n"' + self.delimiter
        is_padding, starts = _byte_set(padding), np.concatenate([[0], ends])[:-1]
        # Four bytes from each end prove nearly every record filled, leaving few for Python.
        suspects = np.arange(len(ends))
        for step in range(4):
            first, final = starts[suspects], ends[suspects] - 1
            suspects = suspects[
                is_padding[view[np.minimum(first + step, final)]]
                & is_padding[view[np.maximum(final - 1 - step, first)]]
            ]
        filled = np.ones(len(ends), bool)
        strip = padding.encode()
        bounds = zip(starts[suspects].tolist(), ends[suspects].tolist(), strict=True)
        filled[suspects] = [bool(data[start:end].strip(strip)) for start, end in bounds]
        return filled


def _positions(data: bytes, character: str) -> Ints:
    view, byte = np.frombuffer(data, np.uint8), ord(character)

    def search(start: int, stop: int) -> Ints:
        return np.flatnonzero(view[start:stop] == byte) + start

    return np.concatenate([np.empty(0, np.int64), *map_ranges(search, len(view), STRIDE)])


def _byte_set(characters: str) -> NDArray[np.bool_]:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table


def _record_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Match a record as the `csv` module reads it: a quote inside a cell is just a character.

    Text may follow a closing quote only on the line where it opened. Otherwise one stray quote
    would swallow every row up to the next.
    """
    mark = re.escape(delimiter)
    quoted = rf' *+"(?:[^"\n]++|"")*+"[^{mark}\n]*+| *+"(?:[^"]++|"")*+" *\r?'
    cell = rf'(?>{quoted}|(?! *")[^{mark}\n]*+)'
    return re.compile(rf"{cell}(?:{mark}{cell})*+\n".encode())
