"""What inference on one column may use besides its cells, and the notes that it makes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Level, Note
from rarebird.core.words import listed
from rarebird.tables import numbers
from rarebird.tables.numbers import DecimalMark
from rarebird.tables.options import ReadOptions
from rarebird.tables.text import quoted

_MARK_SAMPLE_CELLS = 4_000


class AmbiguousCell(InputError):
    """A `cell` can be read in two ways. Rows further down may yet settle it."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


@dataclass
class InferenceContext:
    """The options, the file's first rows, and the notes so far.

    `provisional` says that the last decision suits the cells seen, but later ones may overturn it.
    The cells are this `share` of the table's. The roles of the `fixed` columns were given, and
    those in `digits` are names that are written as numbers.
    """

    options: ReadOptions
    head: pl.DataFrame
    delimiter: str
    provisional: bool = False
    share: float = 1.0
    fixed: frozenset[str] = frozenset()
    digits: set[str] = field(default_factory=set)
    _notes: dict[Note, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def mark(self) -> DecimalMark | None:
        """The decimal mark that the file's columns prove between them."""
        rows = self.head.head(max(3, _MARK_SAMPLE_CELLS // self.head.width))
        text = [column.alias("") for column in rows.get_columns() if column.dtype == pl.String]
        if not text:
            return None
        return numbers.decimal_mark(numbers.strip_affixes(pl.concat(text, rechunk=True)))

    def note(
        self, column: str, kind: str, text: str, level: Level = "info", options: Sequence[str] = ()
    ) -> None:
        """Record a decision. Columns that share a `text` share a note, in place of its {}."""
        self._notes[Note(kind, text, level, options)][column] = None

    def reset(self, column: str) -> None:
        """Drop the notes on a column, before it is inferred again."""
        self.provisional = False
        for names in self._notes.values():
            names.pop(column, None)

    def without_notes(self) -> Self:
        """Return a copy in which to try a column out."""
        return replace(self, digits=set(self.digits), _notes=defaultdict(dict))

    def notes(self) -> list[Note]:
        return [
            note.reworded(note.template.replace("{}", listed([quoted(name) for name in names]), 1))
            for note, names in self._notes.items()
            if names
        ]
