"""Rows as a format's reader hands them over, before they are converted."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.notes import Note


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

    @property
    def n_rows(self) -> int:
        return self.frame.height

    def read(self, spec: object) -> Self:
        """A batch in memory is its own `Span`."""
        return self

    def where(self, position: int) -> str:
        """Say where the row at `position` is, counting from 1 as editors do."""
        row = f"row {self.first_row + position + 1}"
        return row if self.lines is None else f"{row} ({self.line_label} {self.lines[position]})"

    def slice(self, start: int, length: int) -> Self:
        lines = None if self.lines is None else self.lines[start : start + length]
        frame = self.frame.slice(start, length)
        return replace(self, frame=frame, first_row=self.first_row + start, lines=lines)

    def with_notes(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes))
