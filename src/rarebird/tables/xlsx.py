"""Writing a workbook in which text stays text and long numbers stay exact."""

import statistics
import tempfile
from collections.abc import Callable, Mapping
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

# Spreadsheets open slowly with many more comments than this.
MAX_COMMENTS = 2_000
_COMMENT_LENGTH = 1_000
_COMMENT_BOX = {"author": "rarebird", "width": 340, "height": 100, "font_size": 10}
_SENTENCE_LENGTH = 50
_TINT = {"bg_color": "#FBDCC4"}

# By row of the sheet, and then by column.
_Comments = dict[int, dict[int, str]]
_NO_COMMENTS: dict[int, str] = {}
_CellWriter = Callable[[int, int, Any], object]


def check_sheet_size(path: PathLike, n_rows: int, n_columns: int = 0) -> None:
    """Refuse a table that a sheet can't hold."""
    for size, limit, noun in ((n_rows, SHEET_ROWS, "rows"), (n_columns, SHEET_COLUMNS, "columns")):
        if size > limit:
            raise InputError(
                f"Cannot write {path}: a sheet holds at most {limit:,} {noun}, and this table has "
                "more. Write .csv or .parquet instead."
            )


def write_xlsx(
    sheets: Mapping[str, pl.DataFrame],
    target: Path,
    path: PathLike,
    marks: pl.DataFrame | None = None,
) -> list[Note]:
    """Write `sheets` to `target`, which will become `path`. Returns notes on any change.

    `marks` has a `row` (from 0), a `column` and a `comment` for each cell of the first sheet to
    tint. The first `MAX_COMMENTS` of them get their comment.
    """
    import xlsxwriter

    stored = {
        name: frame_of(frame.columns, [_storable(cells, path) for cells in frame.get_columns()])
        for name, frame in sheets.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(target, options)
        for number, (name, frame) in enumerate(stored.items()):
            comments = {} if number or marks is None else _comments(marks, frame.columns)
            _write_sheet(book, book.add_worksheet(name), frame, comments)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    return [
        Note("written-as-text", f"{quoted(old.name)} {_AS_TEXT}")
        for name, frame in sheets.items()
        for old, new in zip(frame.get_columns(), stored[name].get_columns(), strict=True)
        if new.dtype == pl.String and (old.dtype.is_numeric() or old.dtype.is_temporal())
    ]


def _comments(marks: pl.DataFrame, names: list[str]) -> _Comments:
    positions = {name: position for position, name in enumerate(names)}
    comments: _Comments = {}
    for count, (row, name, comment) in enumerate(marks["row", "column", "comment"].iter_rows()):
        if name in positions:
            own = comments.setdefault(row + 1, {})
            own.setdefault(positions[name], comment if count < MAX_COMMENTS else "")
    return comments


def _write_sheet(book: Any, sheet: Any, frame: pl.DataFrame, comments: _Comments) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    writers = [_cell_writer(book, sheet, dtype, {}) for dtype in frame.dtypes]
    tinted = {dtype: _cell_writer(book, sheet, dtype, _TINT) for dtype in set(frame.dtypes)}
    dtypes, tint = frame.dtypes, book.add_format(_TINT)
    for position, cells in enumerate(frame.get_columns()):
        sheet.set_column(position, position, _width(cells))
        _write_text(sheet, None, 0, position, cells.name)
    for row, values in enumerate(frame.iter_rows(), 1):
        for position, value in enumerate(values):
            if value is not None:
                writers[position](row, position, value)
        # Until the next row is begun, a cell can be written over.
        for position, comment in comments.get(row, _NO_COMMENTS).items():
            if values[position] is None:
                sheet.write_blank(row, position, None, tint)
            else:
                tinted[dtypes[position]](row, position, values[position])
            if comment:
                sheet.write_comment(row, position, comment[:_COMMENT_LENGTH], _COMMENT_BOX)


def _width(cells: pl.Series) -> int:
    texts = cells.alias("").drop_nulls().head(100).to_list() if cells.dtype == pl.String else []
    if texts and statistics.median(map(len, texts)) > _SENTENCE_LENGTH:
        return 120
    least = 20 if cells.dtype in (pl.String, pl.Datetime) else 11
    return min(max(len(cells.name) + 2, least), 40)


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


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType, look: Mapping[str, str]) -> _CellWriter:
    def write_number(row: int, column: int, value: float) -> None:
        if abs(value) == float("inf"):
            sheet.write_string(row, column, str(value), style)
        else:
            sheet.write_number(row, column, value, style)

    # Without a format, a whole number of twelve digits would be shown as 1.23457E+11.
    shape = "0" if dtype.is_integer() else _DATE_FORMATS.get(type(dtype))
    properties = {**look, **({"num_format": shape} if shape else {})}
    style = book.add_format(properties) if properties else None
    if dtype == pl.Boolean:
        return partial(sheet.write_boolean, cell_format=style)
    if dtype == pl.String:
        return partial(_write_text, sheet, style)
    return write_number if dtype.is_numeric() else partial(sheet.write_datetime, cell_format=style)


def _write_text(sheet: Any, style: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)
