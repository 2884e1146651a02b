"""CSV and its kin: the dialect, and blocks of records to cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.options import ReadOptions
from rarebird.tables import numbers
from rarebird.tables.cells import Cells
from rarebird.tables.formats.layout import TOP_ROWS, Heading, find_heading, without_footer
from rarebird.tables.formats.records import Block, Splitter
from rarebird.tables.formats.sniff import sniff
from rarebird.tables.frames import frame_of
from rarebird.tables.limits import RECORD_BYTES, check_width
from rarebird.tables.schema import Reading, Role

_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_SEP_LINE = re.compile(rb'"?sep=([^"\n\r\x80-\xff\0])"?[^\w\n]*\n', re.IGNORECASE)
_THOUSANDS_POINT = re.compile(rb"\.[0-9]{3}(?![0-9])")


@dataclass(frozen=True)
class Delimited:
    """How a file separates and names its cells. Its data starts `n_bytes` in, on `line`."""

    source: str
    delimiter: str
    padded: bool
    heading: Heading
    n_bytes: int
    line: int

    def facts(self) -> dict[str, str]:
        return {"Format": "CSV", "Delimiter": _DELIMITERS.get(self.delimiter, self.delimiter)}

    def cells(self, block: Block, reading: Reading | None) -> Cells:
        """Split a block into text cells, or straight into numbers where `reading` allows."""
        frame = self._frame(block, reading)
        notes = self._on_short_rows(block, frame)
        if block.n_rows < frame.height:
            frame = frame.filter(pl.Series(block.filled))
            if not block.filled[: block.n_rows].all():
                notes.append("Blank rows were skipped.")
        cells = Cells(frame, block.first_row, block.lines[block.filled], notes=tuple(notes))
        return without_footer(cells) if block.last else cells

    def _frame(self, block: Block, reading: Reading | None) -> pl.DataFrame:
        if block.regular and self.delimiter != " ":
            with suppress(pl.exceptions.PolarsError):
                if reading and (frame := self._with_numbers(block, reading)) is not None:
                    return frame
            with suppress(pl.exceptions.PolarsError):
                if (frame := self._parse(block.data)).height == len(block.ends):
                    return frame
        return self._parse(self._rewritten(block))

    def _parse(self, data: bytes, floats: Sequence[str] = (), comma: bool = False) -> pl.DataFrame:
        names = self.heading.names
        dtypes = dict.fromkeys(names, pl.String()) | dict.fromkeys(floats, pl.Float64())
        schema = {str(position): dtype for position, dtype in enumerate(dtypes.values())}
        if not data:
            return pl.DataFrame(schema=dtypes)
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=self.delimiter,
            schema=schema,
            null_values="",
            decimal_comma=comma,
            missing_columns="insert",
        )
        if self.padded:
            frame = frame.with_columns(pl.selectors.string().str.strip_chars(" ").replace("", None))
        frame.columns = names
        return frame

    def _with_numbers(self, block: Block, reading: Reading) -> pl.DataFrame | None:
        """Let Polars parse the columns of plain numbers, wherever it gives the same values."""
        columns = {n: c for n, c in reading.columns.items() if c.role == Role.NUMBER and c.plain}
        comma = any(column.decimal == "," for column in columns.values())
        if comma and (self.delimiter == "," or _THOUSANDS_POINT.search(block.data)):
            return None
        floats = [n for n, column in columns.items() if (column.decimal == ",") == comma]
        if not floats:
            return None
        frame = self._parse(block.data, floats, comma)
        typed = {series.name: series.alias("") for series in frame.get_columns()}
        for name in floats:
            values = typed[name] = numbers.without_nan(typed[name])
            if columns[name].kind == "whole":
                if numbers.largest(values) >= numbers.EXACT_FLOAT:
                    return None
                if (whole := numbers.as_whole(values)) is not None:
                    typed[name] = whole
        return frame_of(typed, typed.values()) if frame.height == len(block.ends) else None

    def _rewritten(self, block: Block) -> bytes:
        """Pass records that Polars is too strict for through the `csv` module, which is not."""
        width, written = len(self.heading.names), io.StringIO()
        writer = csv.writer(written, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        for line, row in _rows(block, self.delimiter, self.source):
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{self.source}, line {line}: this row has {len(row)} cells, but the table has "
                    f"{width} columns. Put quotes around a cell that holds a "
                    f"{_DELIMITERS.get(self.delimiter, 'delimiter')}, or pass --delimiter."
                )
            writer.writerow(row[:width] or [""])
        return written.getvalue().encode()

    def _on_short_rows(self, block: Block, frame: pl.DataFrame) -> list[str]:
        if frame.to_series(-1).null_count() <= frame.height - block.n_rows:
            return []
        n_delimiters = np.count_nonzero(np.frombuffer(block.data, np.uint8) == ord(self.delimiter))
        if n_delimiters >= block.n_rows * (frame.width - 1):
            return []
        rows = _rows(block, self.delimiter, self.source)
        short = next((line for line, row in rows if 1 < len(row) < frame.width and any(row)), None)
        note = f"{self.source}, line {short}: rows that stop short, as here, end in blank cells."
        return [] if short is None else [note]


def _rows(block: Block, delimiter: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's line and cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * RECORD_BYTES))
    start = 0
    for line, end in zip(block.lines.tolist(), block.ends.tolist(), strict=True):
        text = block.data[start:end].decode(errors="replace")
        try:
            yield line, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            message = "a carriage return stands in a cell. Remove it, or put the cell in quotes."
            raise InputError(f"{source}, line {line}: {message}") from error
        start = end


def find_dialect(
    text: bytes, whole: bool, source: str, options: ReadOptions, known: Sequence[str]
) -> Delimited | None:
    """Work out a file's dialect and header from its first `text`; None if that has no rows."""
    declared = _SEP_LINE.match(text)
    skip = declared.end() if declared else 0
    delimiter = options.get("delimiter") or (declared[1].decode() if declared else sniff(text))
    top_size = max(text.find(b"\n", skip) * TOP_ROWS, 1 << 18)
    top = Splitter(source, delimiter, line=1 + bool(declared)).feed(
        text[skip : skip + top_size], whole and len(text) <= skip + top_size
    )
    if not top.n_rows:
        top = Splitter(source, delimiter, line=1 + bool(declared)).feed(text[skip:], whole)
    if not top.n_rows:
        return None
    n_top = int(top.filled.argmax()) + TOP_ROWS
    rows = []
    for _, row in islice(_rows(top, delimiter, source), n_top):
        check_width(source, len(row))
        rows.append(row)
    if not any("".join(row).strip() for row in rows):
        return None
    heading = find_heading(rows, options.get("header"), known)
    n_bytes = int(top.ends[heading.n_rows - 1]) if heading.n_rows else 0
    start = skip + n_bytes
    body, mark = top.data[n_bytes:], delimiter.encode()
    padded = 2 * body.count(mark + b" ") > body.count(mark)
    return Delimited(source, delimiter, padded, heading, start, 1 + text.count(b"\n", 0, start))
