"""A query built of named steps, and how names and values are written in it.

Models go in as rows of values, and cells as a row each, so that no size of model or width of
table meets a database's limits on nesting or on columns.
"""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rarebird.core.errors import InputError

LARGEST = sys.float_info.max

_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'


class Query:
    """Common table expressions, in order. Their prefix keeps them from hiding the user's table."""

    def __init__(self) -> None:
        self._steps: list[str] = []

    def step(self, name: str, columns: str, select: str) -> str:
        """Add a step that is computed once, and return its full name."""
        return self._add(name, columns, f"MATERIALIZED (\n  {select}\n)")

    def recursion(self, name: str, columns: str, first: str, then: str) -> str:
        """Add a recursive step, which `then` reads as `walk`."""
        body = f"(\n  {first}\n  UNION ALL\n  {then}\n)"
        return self._add(name, columns, body.replace("FROM walk", f"FROM {self._next(name)} walk"))

    def values(self, name: str, **columns: ArrayLike) -> str:
        """Add a table of numbers or text, which may have no rows."""
        arrays = [np.asarray(each) for each in columns.values()]
        return self.rows(name, ", ".join(columns), zip(*(a.tolist() for a in arrays), strict=True))

    def rows(self, name: str, columns: str, rows: Iterable[Sequence[Any]]) -> str:
        first, *others = [*rows] or [()]
        if not first:
            zeros = ", ".join("0" for _ in columns.split(","))
            return self.step(name, columns, f"SELECT {zeros} WHERE 1 = 0")
        # PostgreSQL would otherwise take the floats for decimals.
        lines = [", ".join(double(x) if isinstance(x, float) else literal(x) for x in first)]
        lines += [",".join(map(literal, row)) for row in others]
        return self.step(name, columns, "VALUES (" + "),\n(".join(lines) + ")")

    def text(self, select: str) -> str:
        return "WITH RECURSIVE " + ",\n".join(self._steps) + f"\n{select}"

    def _next(self, name: str) -> str:
        return f"rb{len(self._steps)}_{name}"

    def _add(self, name: str, columns: str, body: str) -> str:
        name = self._next(name)
        self._steps.append(f"{name}{f'({columns})' if columns else ''} AS {body}")
        return name


def identifier(name: str) -> str:
    """Quote the name of a table or a column."""
    return '"' + name.replace('"', '""') + '"'


def table_name(name: str) -> str:
    """Quote a table, or `schema.table`. A part in double quotes is kept whole."""
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
        return identifier(name)
    return ".".join(p if p[0] == '"' else identifier(p) for p in re.findall(_NAME_PART, name))


def literal(value: object) -> str:
    """Return SQL for text, a truth value, a whole number or a finite float, exactly."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return _float(float(value))
    if "\0" in str(value):
        raise InputError(
            f"SQL cannot hold the NUL character in {value!r}. Remove it from the table."
        )
    return "'" + str(value).replace("'", "''") + "'"


def double(value: str | float) -> str:
    """Cast an expression or a number to a 64-bit float."""
    return f"CAST({value if isinstance(value, str) else _float(float(value))} AS DOUBLE PRECISION)"


def case(subject: str, branches: Iterable[tuple[object, str]], otherwise: str = "NULL") -> str:
    whens = "".join(f"\n    WHEN {when} THEN {then}" for when, then in branches)
    return f"CASE {subject}{whens} ELSE {otherwise} END" if whens else otherwise


def among(features: Sequence[int], column: str = "feature") -> str:
    """Test for one of some features.

    PostgreSQL expects a bare IN to keep almost no rows, and would then join by nested loops.
    """
    return f"CASE WHEN {column} IN ({', '.join(map(str, features or [-1]))}) THEN 1 ELSE 0 END > 0"


def slot(row: str, feature: str) -> str:
    """Number a cell. Joined on its two parts, every test of a tree would meet every row first."""
    return f"{row} * 1000000 + {feature}"


def _float(value: float) -> str:
    """Spell a float so that SQLite, whose parser does not always round correctly, reads it back."""
    if 0 < abs(value) < 1e-280:
        return f"{double(value * 2.0**200)} / {double(2.0**200)}"
    text = repr(value)
    if abs(Fraction(text) - Fraction(value)) > Fraction(math.ulp(value)) / 5:
        text = f"{value:.17e}"
    # Without an exponent, DuckDB would read a decimal.
    return text if "e" in text else f"{text.removesuffix('.0')}e0"
