"""Writing a workbook in which text stays text and long numbers stay exact."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike
from rarebird.core.notes import Note
from rarebird.tables.frames import frame_of
from rarebird.tables.numbers import largest
from rarebird.tables.text import as_text, quoted

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL_LENGTH = 1_048_575, 16_384, 32_767
# Spreadsheets keep fifteen digits of a number.
_EXACT_BELOW = 10**15
_AS_TEXT = "is written as text, as a spreadsheet would change its values."
_DATE_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}

_CellWriter = Callable[[int, int, Any], object]


def check_sheet_size(path: PathLike, n_rows: int, n_columns: int = 0) -> None:
    """Refuse a table that a sheet can't hold."""
    for size, limit, noun in ((n_rows, SHEET_ROWS, "rows"), (n_columns, SHEET_COLUMNS, "columns")):
        if size > limit:
            raise InputError(
                f"Cannot write {path}: a sheet holds at most {limit:,} {noun}, and this table has "
                "more. Write .csv or .parquet instead."
            )


def write_xlsx(frame: pl.DataFrame, target: Path, path: PathLike) -> list[Note]:
    """Write `frame` to `target`, which will become `path`. Returns notes on any change."""
    import xlsxwriter

    columns = [_storable(cells, path) for cells in frame.get_columns()]
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(target, options)
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, bold)
        writers = [_cell_writer(book, sheet, cells.dtype) for cells in columns]
        for position, (name, cells) in enumerate(zip(frame.columns, columns, strict=True)):
            wide = cells.dtype in (pl.String, pl.Datetime)
            sheet.set_column(position, position, min(max(len(name) + 2, 20 if wide else 11), 40))
            _write_text(sheet, 0, position, name)
        for row, values in enumerate(frame_of(frame.columns, columns).iter_rows(), 1):
            for position, value in enumerate(values):
                if value is not None:
                    writers[position](row, position, value)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    return [
        Note("written-as-text", f"{quoted(old.name)} {_AS_TEXT}")
        for old, new in zip(frame.get_columns(), columns, strict=True)
        if new.dtype == pl.String and (old.dtype.is_numeric() or old.dtype.is_temporal())
    ]


def _storable(cells: pl.Series, path: PathLike) -> pl.Series:
    """Return the column as it is if a spreadsheet can hold it so, and else as text."""
    name, dtype, cells = cells.name, cells.dtype, cells.alias("")
    if dtype.is_float():
        return cells.fill_nan(None)
    if dtype in (pl.Boolean, pl.Time) or (dtype.is_numeric() and largest(cells) < _EXACT_BELOW):
        return cells
    is_local = dtype == pl.Date or (isinstance(dtype, pl.Datetime) and dtype.time_zone is None)
    if is_local and cells.dt.year().is_between(1901, 9999).all():
        return cells
    text = as_text(cells)
    if (text.str.len_chars() > SHEET_CELL_LENGTH).any():
        raise InputError(
            f"Cannot write {path}: a cell of {quoted(name)} is longer than a sheet allows, "
            f"{SHEET_CELL_LENGTH:,} characters. Write .csv or .parquet instead."
        )
    return text


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> _CellWriter:
    def write_number(row: int, column: int, value: float) -> None:
        if abs(value) == float("inf"):
            sheet.write_string(row, column, str(value))
        else:
            sheet.write_number(row, column, value, style)

    # Without a format, a whole number of twelve digits would be shown as 1.23457E+11.
    shape = "0" if dtype.is_integer() else _DATE_FORMATS.get(type(dtype))
    style = book.add_format({"num_format": shape}) if shape else None
    if dtype == pl.Boolean:
        return sheet.write_boolean  # type: ignore[no-any-return]
    if dtype == pl.String:
        return partial(_write_text, sheet)
    return write_number if dtype.is_numeric() else partial(sheet.write_datetime, cell_format=style)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
