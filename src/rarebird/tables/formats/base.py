"""What the reader of any format offers, and the raw batches of rows that it hands over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Protocol, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.notes import Note
from rarebird.tables.schema import ParseSpec
from rarebird.tables.table import FileFormat

# Tables that come typed are sampled this many rows at a time for schema inference.
SAMPLE_ROWS = 50_000
_PART_CELLS = 3_000_000


@dataclass(frozen=True)
class RawBatch:
    """Consecutive rows, as text or in the types that their format gives them.

    `lines` holds each row's place in the file, which `line_label` names, if it has one.
    """

    frame: pl.DataFrame
    first_row: int = 0
    lines: Ints | None = None
    line_label: str = "line"
    notes: tuple[Note, ...] = ()
    # The lines of the notes that were skipped below these rows.
    footnotes: Ints | None = None

    @property
    def n_rows(self) -> int:
        return self.frame.height

    @property
    def places(self) -> Ints:
        """Each row's line, or in a source without lines its position from 1."""
        return np.arange(self.n_rows) + self.first_row + 1 if self.lines is None else self.lines

    def read(self, spec: object) -> Self:
        """A batch in memory is its own `Span`."""
        return self

    def take(self, spec: object, positions: Ints) -> pl.DataFrame:
        return self.frame[positions]

    def where(self, position: int) -> str:
        """Say where the row at `position` is, counting from 1 as editors do."""
        row = f"row {self.first_row + position + 1}"
        return row if self.lines is None else f"{row} ({self.line_label} {self.lines[position]})"

    def filter(self, kept: Bools, first_row: int) -> Self:
        """Keep some rows, which are then numbered from `first_row` but remember their places."""
        label = "source row" if self.lines is None else self.line_label
        frame, lines = self.frame.filter(pl.Series(kept)), self.places[kept]
        return replace(self, frame=frame, first_row=first_row, lines=lines, line_label=label)

    def slice(self, start: int, length: int) -> Self:
        lines = None if self.lines is None else self.lines[start : start + length]
        frame = self.frame.slice(start, length)
        return replace(self, frame=frame, first_row=self.first_row + start, lines=lines)


class Span(Protocol):
    """Where to find a run of rows, in a form that can be sent to another process."""

    @property
    def first_row(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    def read(self, spec: ParseSpec) -> RawBatch: ...
    def take(self, spec: ParseSpec, positions: Ints) -> pl.DataFrame:
        """Return the cells at these rising positions in the run, if possible parsing no others."""
        ...


class Reader:
    """A source of cells. Each method that yields them yields at least once, if only no rows."""

    name: str
    format: FileFormat
    delimiter = ""
    # The sheet, or the table in a zip file, if one was asked for or there were several.
    sheet: str | None = None
    # Columns whose names were generated, and columns known to be measurements.
    unnamed: frozenset[str] = frozenset()
    measured: frozenset[str] = frozenset()
    # The lines above the first row of data that are not the header, by kind.
    skipped: Mapping[str, Sequence[int]] = MappingProxyType({})
    _notes: Sequence[Note] = ()

    def samples(self) -> Iterator[RawBatch]:
        """Yield all rows in runs of bounded size, with text left as text."""
        raise NotImplementedError

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        """Yield all rows as quickly as possible, which `spec` may help with."""
        raise NotImplementedError

    def spans(self, spec: ParseSpec) -> Sequence[Span]:
        """Divide the rows into runs of bounded size."""
        raise NotImplementedError

    def may_hold_decimals(self) -> bool:
        """Tell, more quickly than `samples` would, whether a later cell might be 1,5 or 1.234."""
        return True

    def may_repeat_header(self) -> bool:
        """Tell, more quickly than `samples` would, whether the header might come again."""
        return False

    def facts(self) -> dict[str, str]:
        """Say how the file is read: its format, encoding and so on."""
        return {"Format": self.format.value}

    def notes(self) -> list[Note]:
        """Say what was guessed or skipped."""
        return list(self._notes)


def row_ranges(n_rows: int, step: int) -> list[tuple[int, int]]:
    """Return the start and length of each run of `step` rows."""
    return [(start, min(step, n_rows - start)) for start in range(0, max(n_rows, 1), step)]


def part_rows(width: int) -> int:
    """Return how many rows of a typed table make a part."""
    return max(_PART_CELLS // max(width, 6), 1)


class MemoryReader(Reader):
    """Cells that are all in memory already."""

    def __init__(
        self,
        name: str,
        format: FileFormat,
        batch: RawBatch,
        notes: Sequence[Note] = (),
        facts: dict[str, str] | None = None,
    ) -> None:
        self.name, self.format, self._batch = name, format, batch
        self._notes, self._facts = notes, facts or {}

    def samples(self) -> Iterator[RawBatch]:
        return (self._batch.slice(*run) for run in row_ranges(self._batch.n_rows, SAMPLE_ROWS))

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        yield self._batch

    def spans(self, spec: ParseSpec) -> Sequence[Span]:
        n_rows, width = self._batch.frame.shape
        return [self._batch.slice(*run) for run in row_ranges(n_rows, part_rows(width))]

    def facts(self) -> dict[str, str]:
        return super().facts() | self._facts
