"""Delimited text: finding its dialect, and splitting blocks of records into cells."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.formats.footer import join_split_notes, without_footer
from rarebird.tables.formats.header import Header, find_header
from rarebird.tables.formats.preamble import top_rows
from rarebird.tables.formats.records import STRIDE, RecordBlock, RecordSplitter
from rarebird.tables.formats.sniff import sniff_delimiter
from rarebird.tables.limits import RECORD_BYTES, check_width
from rarebird.tables.notes import BLANK_ROWS
from rarebird.tables.numbers import EXACT_FLOAT
from rarebird.tables.options import DELIMITER_NAMES, ReadOptions
from rarebird.tables.schema import ParseSpec, Role, Schema
from rarebird.tables.table import FileFormat

_SEP_LINE = re.compile(rb'"?sep=([^"\n\r\x80-\xff\0])"?[^\w\n]*\n', re.IGNORECASE)
_PADDING_SAMPLE = 65_536
_THOUSANDS_POINT = re.compile(rb"\.[0-9]{3}(?![0-9])")
_ZERO, _COMMA = ord("0"), ord(",")


@dataclass(frozen=True)
class CsvDialect:
    """How a file separates and names its cells. Its data starts `n_bytes` in, on `line`."""

    source: str
    delimiter: str
    padded: bool
    header: Header
    n_bytes: int
    line: int
    format = FileFormat.CSV

    def parse(self, block: RecordBlock, spec: ParseSpec | None) -> RawBatch:
        """Split a block into text cells, or straight into numbers where `spec` allows."""
        frame = self._frame(block, spec)
        notes = self._short_row_notes(block, frame)
        if block.n_rows < frame.height:
            frame = frame.filter(pl.Series(block.filled))
            if not block.filled[: block.n_rows].all():
                notes.append(BLANK_ROWS)
        batch = RawBatch(frame, block.first_row, block.row_lines, notes=tuple(notes))
        return without_footer(batch) if block.last else batch

    def parse_remainder(
        self, path: Path, head: RecordBlock, spec: ParseSpec, utf8: bool
    ) -> RawBatch | None:
        """Have Polars parse all of a file after its `head` in one call, with no search for records.

        Returns None unless every line proves to be one full row, as a block would have given it.
        """
        first_line = int(head.lines[-1])
        try:
            with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
                # Polars is quicker if it need not look for quotes. One that comes after all is
                # no number, so the rows are then read in blocks.
                columns = [spec.columns.get(name) for name in self.header.names]
                all_numbers = all(c and c.role == Role.NUMBER and c.plain for c in columns)
                quote = None if all_numbers and b'"' not in head.data else '"'
                frame = self._with_numbers(
                    path, data, spec, skip_lines=first_line - 1, quote_char=quote
                )
                if frame is None:
                    return None
                tail, has_text = data[-256:], pl.String in frame.dtypes
                is_quoted = has_text and data.find(b'"', head.start + len(head.data)) >= 0
        except (pl.exceptions.PolarsError, OSError):
            return None
        n_line_ends = tail[len(tail.rstrip(b"\r\n")) :].count(b"\n")
        frame = frame.head(frame.height - max(n_line_ends - 1, 0))
        if not is_row_per_line(frame, utf8, is_quoted):
            return None
        return without_footer(RawBatch(frame, head.n_rows, first_line + np.arange(frame.height)))

    def _frame(self, block: RecordBlock, spec: ParseSpec | None) -> pl.DataFrame:
        if not block.data:
            return pl.DataFrame(schema=dict.fromkeys(self.header.names, pl.String))
        if block.regular and self.delimiter != " ":
            with suppress(pl.exceptions.PolarsError):
                frame = self._with_numbers(block.data, block.data, spec) if spec else None
                if frame is not None and frame.height == len(block.filled):
                    return frame
            with suppress(pl.exceptions.PolarsError):
                if (frame := self._parse(block.data)).height == len(block.filled):
                    return frame
        return self._parse(self._rewritten(block))

    def _parse(
        self, source: bytes | Path, typed: Mapping[str, pl.DataType] | None = None, **settings: Any
    ) -> pl.DataFrame:
        names, typed = self.header.names, typed or {}
        schema = {str(at): typed.get(name, pl.String()) for at, name in enumerate(names)}
        frame = pl.read_csv(
            source,
            has_header=False,
            separator=self.delimiter,
            schema=schema,
            null_values={at: "" for at, dtype in schema.items() if dtype == pl.String} or None,
            missing_columns="insert",
            glob=False,
            **settings,
        )
        if self.padded:
            frame = frame.with_columns(pl.selectors.string().str.strip_chars(" ").replace("", None))
        frame.columns = names
        return frame

    def _with_numbers(
        self, source: bytes | Path, data: bytes | mmap, spec: ParseSpec, **settings: Any
    ) -> pl.DataFrame | None:
        """Let Polars parse the columns of plain numbers, wherever it gives the same values."""
        plain = {n: c for n, c in spec.columns.items() if c.role == Role.NUMBER and c.plain}
        comma = any(column.decimal == "," and not column.kind for column in plain.values())
        typed = {
            name: pl.Int64() if column.kind == "whole" else pl.Float64()
            for name, column in plain.items()
            if column.kind == "whole" or (column.decimal == ",") == comma
        }
        if not typed or self.delimiter == " " or (comma and self.delimiter == ","):
            return None
        # Beside decimal commas Polars still takes a point for one, where we read thousands.
        if comma and (point := data.find(b".")) >= 0 and _THOUSANDS_POINT.search(data, point):
            return None
        whole = [name for name, dtype in typed.items() if dtype == pl.Int64]
        # Polars reads 007 as 7. A few columns are quicker checked as text, and many by a search.
        checked = len(whole) <= len(self.header.names) / 8 or _has_padding(data, self.delimiter)
        if checked:
            typed = {name: dtype for name, dtype in typed.items() if dtype != pl.Int64}
        frame = self._parse(source, typed, decimal_comma=comma, **settings)
        # A float this large may have been a long id, and rounded.
        tops = frame.select(pl.selectors.float().max()).rows()
        if any((top or 0) >= EXACT_FLOAT for row in tops for top in row):
            return None
        return _with_whole_numbers(frame, whole) if checked else frame

    def _rewritten(self, block: RecordBlock) -> bytes:
        """Pass records that Polars is too strict for through the `csv` module, which is not."""
        width, written = len(self.header.names), io.StringIO()
        writer = csv.writer(written, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        rows = list(_rows(block, self.delimiter, self.source))
        if block.last:
            join_split_notes([row for _, row in rows], width)
        for line, row in rows:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{self.source}, line {line}: this row has {len(row)} cells, but the table has "
                    f"{width} columns. Put quotes around a cell that holds a "
                    f"{DELIMITER_NAMES.get(self.delimiter, 'delimiter')}, "
                    f"or pass {option('delimiter')}."
                )
            writer.writerow(row[:width] or [""])
        return written.getvalue().encode()

    def _short_row_notes(self, block: RecordBlock, frame: pl.DataFrame) -> list[Note]:
        if frame.to_series(-1).null_count() <= frame.height - block.n_rows:
            return []
        n_delimiters = np.count_nonzero(np.frombuffer(block.data, np.uint8) == ord(self.delimiter))
        if n_delimiters >= block.n_rows * (frame.width - 1):
            return []
        rows = _rows(block, self.delimiter, self.source)
        short = next((line for line, row in rows if 1 < len(row) < frame.width and any(row)), None)
        text = f"{self.source}, line {short}: rows that stop short, as here, end in blank cells."
        return [] if short is None else [Note("short-rows", text, "warning")]


def is_row_per_line(frame: pl.DataFrame, utf8: bool, is_quoted: bool) -> bool:
    """Rule out blank and short rows, odd quoting, and text whose encoding is yet to be guessed."""
    columns = [cells.alias("") for cells in frame.get_columns()]
    last = columns[-1]
    if last.has_nulls() or (last.dtype == pl.String and last.str.contains(r"^\s*$").any()):
        return False
    if utf8 and not is_quoted:
        return True
    doubtful = r'["\n]' if utf8 else r'["\n[:^ascii:]]'
    return not any(c.str.contains(doubtful).any() for c in columns if c.dtype == pl.String)


def _rows(block: RecordBlock, delimiter: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's line and cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * RECORD_BYTES))
    for line, record in block.records():
        text = record.decode(errors="replace")
        try:
            yield line, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            message = "a carriage return stands in a cell. Remove it, or put the cell in quotes."
            raise InputError(f"{source}, line {line}: {message}") from error


def find_dialect(
    text: bytes, whole: bool, source: str, options: ReadOptions, schema: Schema
) -> CsvDialect | None:
    """Work out a file's dialect and header from its first `text`; None if that has no rows."""
    return schema.layout.locate(
        lambda reading: _dialect(text, whole, source, reading, schema.modelled),
        options,
        lambda dialect: dialect.header.names if dialect else [],
        schema.modelled,
    )


def _dialect(
    text: bytes, whole: bool, source: str, options: ReadOptions, known: Sequence[str]
) -> CsvDialect | None:
    declared = _SEP_LINE.match(text)
    skip = declared.end() if declared else 0
    from_header = text.split(b"\n", (options.header_line or 1) - 1)[-1]
    delimiter = options.delimiter or (
        declared[1].decode() if declared else sniff_delimiter(from_header)
    )
    top = RecordSplitter(source, delimiter, line=1 + bool(declared)).feed(text[skip:], whole)
    n_blank = int(top.filled.argmax()) if top.n_rows else 0
    records = (row for _, row in _rows(top, delimiter, source))
    rows = top_rows(records, max(n_blank, options.header_line or 0))
    check_width(source, max(map(len, rows), default=0))
    if not any("".join(row).strip() for row in rows):
        return None
    header = find_header(
        rows, top.lines[: len(rows)].tolist(), options.header, known, options.header_line
    )
    n_bytes = sum(len(record) for _, record in islice(top.records(), header.n_rows))
    start = skip + n_bytes
    body, mark = top.data[n_bytes : n_bytes + _PADDING_SAMPLE], delimiter.encode()
    padded = 2 * body.count(mark + b" ") > body.count(mark)
    return CsvDialect(source, delimiter, padded, header, start, 1 + text.count(b"\n", 0, start))


def _has_padding(data: bytes | mmap, delimiter: str) -> bool:
    """Tell whether a cell might start with a plus, or with a zero and another digit."""
    if data[:1] == b"0" and data[1:2].isdigit():
        return True
    view, mark = np.frombuffer(data, np.uint8), ord(delimiter)
    for start in range(0, len(view), STRIDE):
        run = view[start : start + STRIDE + 2]
        # Line ends, spaces and quotes all come before the comma, and the point before the digits.
        opens, continues = run[:-2] <= _COMMA, run[2:] >= _ZERO
        if mark > _COMMA:
            opens |= run[:-2] == mark
            continues &= run[2:] != mark
        opens &= continues
        opens &= run[1:-1] == _ZERO
        if opens.any() or data.find(b"+", start, start + STRIDE) >= 0:
            return True
    return False


def _with_whole_numbers(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Turn these columns of text into whole numbers, unless that would change a cell."""
    if not names:
        return frame
    text = pl.selectors.by_name(names).as_expr()
    padded = text.str.starts_with("+") | (text.str.starts_with("0") & (text != "0"))
    queries = [frame.lazy().select(e) for e in (text.cast(pl.Int64, strict=False), padded.any())]
    numbers, changed = pl.collect_all(queries)
    return frame.with_columns(
        cells
        for cells, lossy in zip(numbers, changed.row(0), strict=True)
        if not lossy and cells.null_count() == frame.get_column(cells.name).null_count()
    )
