"""What a sheet's file says of its cells besides their values, in one form for every format."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.notes import EXAMPLES_SHOWN, some_of

# The number format of a length of time. Any other that is kept is a mask, such as 00000-0000.
ELAPSED = "[h]"
BUILT_IN_FORMATS = {45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0"}


class Merge(NamedTuple):
    """Rows and columns count from 0, and `bottom` and `right` lie just outside."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Markup:
    """`formatted` lists rows by column and format. `errors` are (row, column, text).

    `unstored` are formulas with no value. `zeroed` counts those that were given 0 in place of one.
    `seconds` has lengths of time by row and column, where the cells' values lack them.
    """

    merges: list[Merge] = field(default_factory=list)
    formatted: dict[tuple[int, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    errors: list[tuple[int, int, str]] = field(default_factory=list)
    unstored: list[tuple[int, int]] = field(default_factory=list)
    zeroed: int = 0
    seconds: dict[tuple[int, int], float] = field(default_factory=dict)

    def notes(self, source: str) -> list[Note]:
        notes = []
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
        if count := len(self.errors):
            shown = [f"{e} in {address(r, c)}" for r, c, e in self.errors[:EXAMPLES_SHOWN]]
            text = f"{counted(count, 'cell')} with an error read as blank: {some_of(shown, count)}."
            notes.append(Note("error-cells", f"{source}: {text}", "warning"))
        if count := len(self.unstored):
            places = some_of([address(*at) for at in self.unstored[:EXAMPLES_SHOWN]], count)
            text = f"{counted(count, 'formula')} with no stored value read as blank: {places}."
            notes.append(Note("formulas-unstored", f"{source}: {text} {remedy}", "warning"))
        if self.zeroed:
            text = f"{counted(self.zeroed, 'formula')} never calculated, and stored as 0."
            notes.append(Note("formulas-unstored", f"{source}: {text} {remedy}", "warning"))
        return notes


def telling_format(code: str) -> str | None:
    r"""Reduce a number format to ELAPSED or a mask of zeros, if it changes what a number means.

    >>> [telling_format(code) for code in ("[hh]:mm", r"00000\-0000", "0.00", "h:mm", "0")]
    ['[h]', '00000-0000', None, None, None]
    """
    code = re.sub(r'[\\"]|\[\$[^\]]*\]', "", code.split(";")[0]).lower()
    if re.match(r"\[(h+|m+|s+)\]|mm?:ss", code):
        return ELAPSED
    return code if re.fullmatch(r"00+|0+([- ]0+)+|0+(\.0+){2,}([-/]0+)*", code) else None


def column_number(letters: bytes) -> int:
    """Count from 0, which is column A."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number - 1


def address(row: int, column: int) -> str:
    """Name a cell as spreadsheets do.

    >>> address(0, 27)
    'AB1'
    """
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"
