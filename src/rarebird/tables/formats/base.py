"""What the reader of any format offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from rarebird.core.notes import Note
from rarebird.tables.cells import Cells
from rarebird.tables.schema import Reading
from rarebird.tables.table import FileFormat

# Tables that come typed are surveyed this many rows at a time.
SAMPLE_ROWS = 50_000
_PART_CELLS = 3_000_000


class Span(Protocol):
    """Where to find a run of rows, in a form that can be sent to another process."""

    @property
    def first_row(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    def cells(self, reading: Reading) -> Cells: ...


class Reader:
    """A source of cells. Each method that yields them yields at least once, if only no rows."""

    name: str
    format: FileFormat
    delimiter = ""
    # Columns whose names were made up, and columns known to be measurements.
    unnamed: frozenset[str] = frozenset()
    measured: frozenset[str] = frozenset()

    def samples(self) -> Iterator[Cells]:
        """Yield all rows in runs of bounded size, with text left as text."""
        raise NotImplementedError

    def chunks(self, reading: Reading) -> Iterator[Cells]:
        """Yield all rows as quickly as possible, which `reading` may help with."""
        raise NotImplementedError

    def spans(self, reading: Reading) -> Sequence[Span]:
        """Divide the rows into runs of bounded size."""
        raise NotImplementedError

    def may_hold_decimals(self) -> bool:
        """Tell, more quickly than `samples` would, whether a later cell might be 1,5 or 1.234."""
        return True

    def facts(self) -> dict[str, str]:
        """Say how the file is read: its format, encoding and so on."""
        return {"Format": self.format.value}

    def notes(self) -> list[Note]:
        """Say what was guessed or skipped."""
        return []


def row_ranges(n_rows: int, step: int) -> list[tuple[int, int]]:
    """Return the start and length of each run of `step` rows."""
    return [(start, min(step, n_rows - start)) for start in range(0, max(n_rows, 1), step)]


def part_rows(width: int) -> int:
    """Return how many rows of a typed table make a part."""
    return max(_PART_CELLS // max(width, 6), 1)


@dataclass(frozen=True)
class _Held:
    held: Cells

    @property
    def first_row(self) -> int:
        return self.held.first_row

    @property
    def n_rows(self) -> int:
        return self.held.frame.height

    def cells(self, reading: Reading) -> Cells:
        return self.held


class MemoryReader(Reader):
    """Cells that are all in memory already."""

    def __init__(
        self,
        name: str,
        format: FileFormat,
        cells: Cells,
        notes: Sequence[Note] = (),
        facts: dict[str, str] | None = None,
    ) -> None:
        self.name, self.format, self._cells = name, format, cells
        self._notes, self._facts = list(notes), facts or {}

    def samples(self) -> Iterator[Cells]:
        return (
            self._cells.slice(*run) for run in row_ranges(self._cells.frame.height, SAMPLE_ROWS)
        )

    def chunks(self, reading: Reading) -> Iterator[Cells]:
        yield self._cells

    def spans(self, reading: Reading) -> Sequence[Span]:
        n_rows, width = self._cells.frame.shape
        return [_Held(self._cells.slice(*run)) for run in row_ranges(n_rows, part_rows(width))]

    def facts(self) -> dict[str, str]:
        return super().facts() | self._facts

    def notes(self) -> list[Note]:
        return self._notes
