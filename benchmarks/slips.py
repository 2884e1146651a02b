"""Ordinary slips, planted in real tables: three each of seven kinds, where the table allows."""

import re
import string
import zlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.planted import Planted

PER_KIND = 3
_TRIES = 300
# A column of numbers with fewer values is a code or a rating, and takes no slip of a number.
_LEAST_VALUES = 10
_MOST_CATEGORIES = 60

# The new text of each cell that a slip changes in a row, or nothing if it cannot happen there.
Cells = dict[str, str]


class _Planter:
    def __init__(self, text: pl.DataFrame, rng: np.random.Generator) -> None:
        self.rng, self.cells = rng, text.to_dict(as_series=False)
        parsed = text.cast(pl.Float64, strict=False)
        numeric = [n for n in text.columns if parsed[n].null_count() == text[n].null_count()]
        self.numbers = [n for n in numeric if _is_measurement(parsed[n].drop_nulls())]
        self.largest = {name: parsed[name].abs().max() for name in self.numbers}
        self.neighbours = [p for p in pairwise(text.columns) if set(p) <= set(self.numbers)]
        self.categories = [
            name
            for name in text.columns
            if name not in numeric and 2 <= text[name].drop_nulls().n_unique() <= _MOST_CATEGORIES
        ]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def one_cell(self, names: list[str], change: Callable[[str, str], str | None]):
        def slip(row: int) -> Cells:
            name = self.pick(names) if names else None
            old = name and self.cells[name][row]
            new = old and change(name, old)
            return {name: new} if new and new != old else {}

        return slip

    def decimal_point(self, name: str, text: str) -> str:
        return f"{Decimal(text).scaleb(self.pick([-1, 1])).normalize():f}"

    def leading_digits(self, name: str, text: str) -> str:
        swapped = re.sub(r"([1-9])(\.?)(\d)", r"\3\2\1", text, count=1)
        return text if swapped == text else f"{Decimal(swapped):f}"

    def placeholder(self, name: str, text: str) -> str:
        return self.pick(["", "-"]) + "9" * max(len(str(int(self.largest[name] + 1))) + 1, 3)

    def borrowed(self, name: str, text: str) -> str | None:
        return self.pick(self.cells[name])

    def typo(self, name: str, text: str) -> str | None:
        places = [at for at, letter in enumerate(text) if letter.isalpha()]
        if len(places) < 3:
            return None
        at = self.pick(places)
        new = text[:at] + self.pick(string.ascii_lowercase) + text[at + 1 :]
        return None if new.lower() == text.lower() or new in self.cells[name] else new

    def swapped_columns(self, row: int) -> Cells:
        if not self.neighbours:
            return {}
        first, second = self.pick(self.neighbours)
        a, b = self.cells[first][row], self.cells[second][row]
        return {first: b, second: a} if a and b and float(a) != float(b) else {}

    def slips(self) -> dict[str, Callable[[int], Cells]]:
        return {
            "decimal point": self.one_cell(self.numbers, self.decimal_point),
            "swapped digits": self.one_cell(self.numbers, self.leading_digits),
            "placeholder": self.one_cell(self.numbers, self.placeholder),
            "swapped columns": self.swapped_columns,
            "borrowed number": self.one_cell(self.numbers, self.borrowed),
            "typo": self.one_cell(self.categories, self.typo),
            "borrowed category": self.one_cell(self.categories, self.borrowed),
        }


def _is_measurement(values: pl.Series) -> bool:
    is_serial = values.n_unique() == len(values) and (values == values.round()).all()
    return values.n_unique() >= _LEAST_VALUES and not is_serial


def plant(text: pl.DataFrame, rng: np.random.Generator) -> Planted:
    """Plant slips in a table whose cells are text, each in a row of its own."""
    planter, truth = _Planter(text, rng), {}
    for kind, slip in planter.slips().items():
        rows = (row for row in rng.permutation(text.height)[:_TRIES].tolist() if row not in truth)
        found = ((row, cells) for row in rows if (cells := slip(row)))
        for _, (row, cells) in zip(range(PER_KIND), found, strict=False):
            truth[row] = kind, tuple(cells)
            for name, cell in cells.items():
                planter.cells[name][row] = cell
    return Planted(pl.DataFrame(planter.cells, text.schema), truth)


def slipped_tables(folder: Path, *, held_out: bool, seed: int = 0) -> Iterator[tuple[str, Planted]]:
    """Every other table, in order of name, is held out: no choice was made by looking at those."""
    for path in sorted(folder.glob("*.csv"))[held_out::2]:
        rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
        yield path.stem, plant(pl.read_csv(path, infer_schema=False), rng)
