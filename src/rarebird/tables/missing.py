"""Cells that hold a code for "no value", such as -999 or "refused"."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.core.options import read_number
from rarebird.tables.text import as_text


def code_text(code: object) -> str:
    """Spell a code as a `Column` keeps it.

    >>> [code_text(code) for code in (-999.0, "-999.00", "-99,9", " Refused")]
    ['-999', '-999', '-99.9', 'refused']
    """
    text = str(code).strip().lower()
    number = _number(text)
    return text if number is None else repr(number).removesuffix(".0")


def _number(text: str) -> float | None:
    digits = text.removeprefix("-")
    is_padded = len(digits) > 1 and digits.isdigit() and digits[0] == "0"
    if (
        is_padded
        or "/" in text
        or not text[-1:].isdigit()
        or (len(digits) > 15 and digits.isdigit())
    ):
        return None
    number = read_number(text)
    number = read_number(text.replace(",", ".")) if isinstance(number, str) else number
    return None if isinstance(number, str) else float(number)


def numeric_codes(codes: Sequence[str]) -> list[float]:
    """Return the codes that are numbers, also as single precision would have rounded them."""
    exact = [number for code in codes if (number := _number(code)) is not None]
    inexact = (n for n in exact if abs(n) < 1e38 and (n % 1 or abs(n) > 1e16))
    return sorted({*exact, *(float(np.float32(number)) for number in inexact)})


def has_words(codes: Sequence[str]) -> bool:
    return any(_number(code) is None for code in codes)


def without_codes(cells: pl.Series, codes: Sequence[str]) -> pl.Series:
    """Blank the nameless cells that hold one of `codes`. With none, return `cells` itself."""
    if not codes:
        return cells
    if cells.dtype.is_numeric():
        wanted = pl.Series(numeric_codes(codes), dtype=pl.Float64)
        coded = cells.cast(pl.Float64).is_in(wanted.implode())
    else:
        text = as_text(cells).str.strip_chars().str.to_lowercase()
        coded = text.str.replace(r"^(-?[0-9]+)\.0{1,2}$", "${1}").is_in(list(codes))
    return cells.set(coded.fill_null(False), None) if coded.any() else cells
