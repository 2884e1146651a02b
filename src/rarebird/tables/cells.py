"""Cells as a format's reader hands them over, and what is remarked on along the way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.words import counted, listed
from rarebird.tables.text import quoted

STRAYS_SHOWN = 3


@dataclass(frozen=True)
class Cells:
    """Consecutive rows, as text or in the types that their format gives them.

    `lines` holds each row's place in the file, which `line_word` names, if it has one.
    """

    frame: pl.DataFrame
    first_row: int = 0
    lines: Ints | None = None
    line_word: str = "line"
    notes: tuple[str, ...] = ()

    def where(self, position: int) -> str:
        """Say where the row at `position` is, counting from 1 as editors do."""
        row = f"row {self.first_row + position + 1}"
        return row if self.lines is None else f"{row} ({self.line_word} {self.lines[position]})"

    def slice(self, start: int, length: int) -> Self:
        lines = None if self.lines is None else self.lines[start : start + length]
        frame = self.frame.slice(start, length)
        return replace(self, frame=frame, first_row=self.first_row + start, lines=lines)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Strays:
    """The cells of a column that are not of its `kind`, with the first few and their places."""

    source: str
    column: str
    kind: str
    count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        more = self.count - len(self.examples)
        examples = listed([*self.examples, *([f"{more:,} more"] if more else [])])
        what = (
            f"is not a {self.kind} and counts"
            if self.count == 1
            else f"are not {self.kind}s and count"
        )
        place = f"{self.source}, column {quoted(self.column)}"
        return f"{place}: {counted(self.count, 'cell')} {what} as blank: {examples}."


Remark = str | Strays


def notes_from(remarks: Iterable[Remark]) -> list[str]:
    """Join the remarks on a file's parts: each sentence once, and one on each column's strays."""
    merged: dict[object, Remark] = {}
    for remark in remarks:
        if isinstance(remark, str):
            merged[remark] = remark
            continue
        key = (remark.source, remark.column)
        if isinstance(earlier := merged.get(key), Strays):
            examples = (*earlier.examples, *remark.examples)[:STRAYS_SHOWN]
            remark = replace(earlier, count=earlier.count + remark.count, examples=examples)
        merged[key] = remark
    return [str(remark) for remark in merged.values()]
