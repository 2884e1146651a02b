"""What a decision on one column may draw on, and how it reports doubt."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.options import ReadOptions
from rarebird.core.words import listed
from rarebird.tables import numbers
from rarebird.tables.numbers import Mark
from rarebird.tables.text import quoted

_MARK_SAMPLE_CELLS = 4_000


class Ambiguous(InputError):
    """A `cell` can be read in two ways. Rows further down may yet settle it."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


@dataclass
class Context:
    """What lies beyond one column: the options, the file's first rows, and the notes so far.

    `provisional` says that the last decision suits the cells seen, but later ones may overturn it.
    """

    options: ReadOptions
    head: pl.DataFrame
    delimiter: str
    provisional: bool = False
    _remarks: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def mark(self) -> Mark | None:
        """The decimal mark that the file's columns prove between them."""
        rows = self.head.head(max(3, _MARK_SAMPLE_CELLS // self.head.width))
        text = [column.alias("") for column in rows.get_columns() if column.dtype == pl.String]
        return numbers.decimal_mark(numbers.bare(pl.concat(text, rechunk=True))) if text else None

    def remark(self, sentence: str, column: str) -> None:
        """Record a decision. Columns that share a `sentence` share a note, in place of its {}."""
        self._remarks[sentence][column] = None

    def reopen(self, column: str) -> None:
        """Drop what was said of a column, before it is decided."""
        self.provisional = False
        for names in self._remarks.values():
            names.pop(column, None)

    def notes(self) -> list[str]:
        return [
            sentence.replace("{}", listed([quoted(name) for name in names]), 1)
            for sentence, names in self._remarks.items()
            if names
        ]
