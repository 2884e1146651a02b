"""Writing a workbook in which text stays text and long numbers stay exact.

XlsxWriter makes the workbook, with its styles, widths and comments, and `sheet_xml` fills in rows.
"""

import io
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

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

_SAMPLE_CELL = re.compile(rb'<c r="[A-Z]+[0-9]+"(?: s="([0-9]+)")?')
# At zlib's default level, compressing would take most of the time.
_COMPRESSION = 2

# Rows of the sheet, from 1, by the position of their column.
_Tinted = dict[int, list[int]]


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
    empty, parts = io.BytesIO(), {}
    with xlsxwriter.Workbook(empty, {"in_memory": True}) as book:
        for number, (name, frame) in enumerate(stored.items(), 1):
            sheet = _add_sheet(book, name, frame)
            tinted = _add_comments(sheet, marks, frame.columns) if number == 1 else {}
            parts[f"xl/worksheets/sheet{number}.xml"] = frame, tinted
    with (
        tempfile.TemporaryDirectory() as scratch,
        ZipFile(empty) as source,
        ZipFile(target, "w", ZIP_DEFLATED, compresslevel=_COMPRESSION) as archive,
    ):
        for name in source.namelist():
            if name in parts:
                # Knowing its size beforehand, the archive uses ZIP64 only where it must.
                _fill_sheet(filled := Path(scratch, "sheet"), source.read(name), *parts[name])
                archive.write(filled, name)
            else:
                archive.writestr(name, source.read(name))
    return [
        Note("written-as-text", f"{quoted(old.name)} {_AS_TEXT}")
        for name, frame in sheets.items()
        for old, new in zip(frame.get_columns(), stored[name].get_columns(), strict=True)
        if new.dtype == pl.String and (old.dtype.is_numeric() or old.dtype.is_temporal())
    ]


def _add_sheet(book: Any, name: str, frame: pl.DataFrame) -> Any:
    """Add a sheet whose three rows show each column's styles: heading, plain and tinted."""
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    for position, cells in enumerate(frame.get_columns()):
        sheet.set_column(position, position, _width(cells))
        # Without a format, a whole number of twelve digits would be shown as 1.23457E+11.
        shape = "0" if cells.dtype.is_integer() else _DATE_FORMATS.get(type(cells.dtype))
        plain = {"num_format": shape} if shape else {}
        for row, look in enumerate(({"bold": True}, plain, plain | _TINT)):
            sheet.write_number(row, position, 0, book.add_format(look))
    return sheet


def _add_comments(sheet: Any, marks: pl.DataFrame | None, names: list[str]) -> _Tinted:
    positions = {name: position for position, name in enumerate(names)}
    tinted: _Tinted = defaultdict(list)
    lines = () if marks is None else marks["row", "column", "comment"].iter_rows()
    for count, (row, name, comment) in enumerate(lines):
        if name in positions:
            rows = tinted[positions[name]]
            if comment and count < MAX_COMMENTS and row + 2 not in rows:
                sheet.write_comment(
                    row + 1, positions[name], comment[:_COMMENT_LENGTH], _COMMENT_BOX
                )
            rows.append(row + 2)
    return tinted


def _fill_sheet(target: Path, markup: bytes, frame: pl.DataFrame, tinted: _Tinted) -> None:
    """Write the `markup` of a sheet from `_add_sheet`, with the frame in place of its rows."""
    from xlsxwriter.utility import xl_range

    from rarebird.tables.sheet_xml import ColumnStyle, write_rows

    top, samples, bottom = re.split(rb"<sheetData(?:/>|>(.*)</sheetData>)", markup)
    found, width = [int(style or 0) for style in _SAMPLE_CELL.findall(samples or b"")], frame.width
    styles = [
        ColumnStyle(found[width + at], found[2 * width + at], tinted.get(at, ()))
        for at in range(width)
    ]
    used = xl_range(0, 0, frame.height, max(width - 1, 0))
    headings = frame_of(frame.columns, (pl.Series([name]) for name in frame.columns))
    with target.open("wb") as stream:
        stream.write(re.sub(rb'(?<=<dimension ref=")[^"]*', used.encode(), top) + b"<sheetData>")
        write_rows(stream, headings, list(map(ColumnStyle, found[:width])), 1)
        write_rows(stream, frame, styles, 2)
        stream.write(b"</sheetData>" + bottom)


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
