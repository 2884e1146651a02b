"""Making sure that numbers which Polars parsed have kept all that was typed."""

from collections.abc import Sequence
from mmap import mmap

import numpy as np
import polars as pl

from rarebird.tables.formats.records import STRIDE
from rarebird.tables.numbers import EXACT_FLOAT

_ZERO, _COMMA = ord("0"), ord(",")


def has_padding(data: bytes | mmap, delimiter: str) -> bool:
    """Tell whether a cell might start with a plus, or with a zero and another digit."""
    if data[:1] == b"0" and data[1:2].isdigit():
        return True
    view, mark = np.frombuffer(data, np.uint8), ord(delimiter)
    for start in range(0, len(view), STRIDE):
        run = view[start : start + STRIDE + 2]
        # Line ends, spaces and quotes all come before the comma, and the point before the digits.
        opens, continues = run[:-2] <= _COMMA, run[2:] >= _ZERO
        if mark > _COMMA:
            opens |= run[:-2] == mark
            continues &= run[2:] != mark
        opens &= continues
        opens &= run[1:-1] == _ZERO
        if opens.any() or data.find(b"+", start, start + STRIDE) >= 0:
            return True
    return False


def may_be_rounded(frame: pl.DataFrame) -> bool:
    """Tell whether a float is large enough to have been a long id."""
    tops = frame.select(pl.selectors.float().max()).rows()
    return any((top or 0) >= EXACT_FLOAT for row in tops for top in row)


def with_whole_numbers(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Turn these columns of text into whole numbers, unless that would change a cell."""
    if not names:
        return frame
    text = pl.selectors.by_name(names).as_expr()
    numbers = frame.select(text.cast(pl.Int64, strict=False))
    padded = text.str.starts_with("+") | (text.str.starts_with("0") & (text != "0"))
    changed = frame.select(padded.any()).row(0)
    return frame.with_columns(
        cells
        for cells, lossy in zip(numbers, changed, strict=True)
        if not lossy and cells.null_count() == frame.get_column(cells.name).null_count()
    )
