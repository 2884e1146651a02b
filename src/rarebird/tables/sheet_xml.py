"""A sheet's rows as SpreadsheetML (ECMA-376, part 1, 18.3.1), made a column at a time.

XlsxWriter takes four microseconds for each cell, which on a long table is longer than any job.
"""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import polars as pl
from xlsxwriter.utility import xl_col_to_name

_CHUNK_CELLS = 1_000_000
# Spreadsheets count days from 30 December 1899.
_UNIX_EPOCH, _DAY_SECONDS = 25_569, 86_400
# XML cannot hold most control characters, and would turn a carriage return into a line feed.
_UNWRITABLE = [*range(9), *range(11, 32), 0xFFFE, 0xFFFF]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {chr(c): f"_x{c:04X}_" for c in _UNWRITABLE}
_LIKE_AN_ESCAPE = "_(x[0-9a-fA-F]{4}_)"


class ColumnStyle(NamedTuple):
    """The numbers of a column's `plain` and `tinted` cell formats, and the rows that are tinted."""

    plain: int
    tinted: int = 0
    tinted_rows: Sequence[int] = ()


def write_rows(
    stream: BinaryIO, frame: pl.DataFrame, styles: Sequence[ColumnStyle], first_row: int
) -> None:
    """Write a frame of numbers, dates, Booleans and text. The sheet's rows count from 1."""
    numbered = frame.clone()
    numbered.columns = list(map(str, range(frame.width)))
    numbered = numbered.with_row_index("row", first_row).with_columns(
        at=pl.col("row").cast(pl.String)
    )
    cells = map(_cell, range(frame.width), frame.dtypes, styles)
    row = pl.concat_str(
        pl.lit('<row r="'), "at", pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True
    )
    for chunk in numbered.iter_slices(_CHUNK_CELLS // numbered.width):
        chunk.select(row).write_csv(stream, include_header=False, quote_style="never")


def _cell(position: int, dtype: pl.DataType, style: ColumnStyle) -> pl.Expr:
    """Spell a column's cells, with null for a blank one that is not tinted."""
    start = pl.lit(f'<c r="{xl_col_to_name(position)}'), pl.col("at")
    content = _content(pl.col(str(position)), dtype)
    if not style.tinted_rows:
        return pl.concat_str(*start, pl.lit(f'" s="{style.plain}"'), content)
    is_tinted = pl.col("row").is_in(style.tinted_rows)
    look = pl.when(is_tinted).then(pl.lit(f'" s="{style.tinted}"'))
    return pl.concat_str(
        *start,
        look.otherwise(pl.lit(f'" s="{style.plain}"')),
        content.fill_null(pl.when(is_tinted).then(pl.lit("/>"))),
    )


def _content(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Spell what follows a cell's style, to the end of its element."""
    if dtype == pl.String:
        safe = cells.str.replace_all(_LIKE_AN_ESCAPE, "_x005F_${1}")
        return _text(safe.str.replace_many(list(_ESCAPES), list(_ESCAPES.values())))
    if dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v></c>', cells.cast(pl.UInt8))
    if dtype == pl.Time:
        cells = cells.to_physical() / (_DAY_SECONDS * 10**9)
    elif dtype == pl.Date:
        cells = cells.to_physical() + _UNIX_EPOCH
    elif dtype.is_temporal():
        cells = cells.dt.epoch("us") / (_DAY_SECONDS * 10**6) + _UNIX_EPOCH
    number = pl.format("><v>{}</v></c>", cells)
    if not dtype.is_float():
        return number
    infinity = pl.when(cells > 0).then(_text(pl.lit("inf"))).otherwise(_text(pl.lit("-inf")))
    return pl.when(cells.is_infinite()).then(infinity).otherwise(number)


def _text(escaped: pl.Expr) -> pl.Expr:
    return pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>', escaped)
