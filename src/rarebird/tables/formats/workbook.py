"""Workbooks: xlsx, xls and ods. Cells are read as text, so that none is lost to a guessed type."""

import io
import re
import struct
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.tables.formats.base import MemoryReader, RawBatch, Reader
from rarebird.tables.formats.footer import without_footer
from rarebird.tables.formats.header import Header, find_header
from rarebird.tables.formats.input_file import WORKBOOK_STARTS, InputFile
from rarebird.tables.formats.preamble import top_rows
from rarebird.tables.formats.sheets.markup import column_number
from rarebird.tables.formats.sheets.merges import unmerged
from rarebird.tables.formats.sheets.ods import ods_markup
from rarebird.tables.formats.sheets.shown import (
    as_modelled,
    with_clock_times,
    with_dates_unswapped,
    with_formats,
)
from rarebird.tables.formats.sheets.xls import xls_markup
from rarebird.tables.formats.sheets.xlsx import xlsx_markup
from rarebird.tables.frames import frame_of
from rarebird.tables.layout import FileLayout
from rarebird.tables.limits import WORKBOOK_UNPACKED_BYTES, check_grid
from rarebird.tables.notes import BLANK_ROWS
from rarebird.tables.options import ReadOptions
from rarebird.tables.schema import Schema
from rarebird.tables.table import FileFormat
from rarebird.tables.text import match_names, quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet


_CellType = Literal["string", "float", "boolean", "duration"]
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')


def read_workbook(file: InputFile, options: ReadOptions, schema: Schema | None) -> Reader:
    """Read the chosen sheet, or else the first that holds a table."""
    import fastexcel

    known, layout = (schema.modelled, schema.layout) if schema else ([], FileLayout())
    content = file.start(WORKBOOK_UNPACKED_BYTES + 1) if file.gzipped else file.start(-1)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        _check_size(content, archive, file.name)
        book = fastexcel.read_excel(content)
        wanted = _recall_sheet(book, layout, file.name) if options.sheet is None else options.sheet
        loaded = _choose_sheet(book, wanted, file.name)
        sheet = loaded.name
        grid, unformatted, notes = _as_shown(book, loaded, archive or content, options, file.name)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ParseError,
        struct.error,
        OSError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{file.name} can't be opened as a workbook: it is damaged, has a password or is "
            "some other kind of archive. Save it again as xlsx or CSV."
        ) from error
    others = [quoted(name) for name in book.sheet_names if name != sheet]
    if others and options.sheet is None:
        why = ", as for the model" * (wanted is not None)
        text = f"Read the sheet {quoted(sheet)}{why}. Pass {option('sheet')} for {listed(others)}."
        notes.insert(0, Note("sheet-chosen", text))
    has_value = pl.any_horizontal(pl.all().str.contains(r"[^\s\x1c-\x1f]").fill_null(False))
    rows = np.flatnonzero(grid.select(has_value).to_numpy()) if grid.width else np.empty(0, int)
    if not len(rows):
        where = f" in the sheet {quoted(sheet)}" if sheet else ""
        raise InputError(f"{file.name} is empty{where}.")
    top = top_rows(
        ([cell or "" for cell in row] for row in grid.slice(rows[0]).iter_rows(buffer_size=64)),
        options.header_line or layout.header_line or 0,
    )
    joined = any(note.kind == "headings-joined" for note in notes)
    lines = range(rows[0] + 1, rows[0] + 1 + len(top))

    def header_by(reading: ReadOptions) -> Header:
        has_header = True if joined and reading.header is None else reading.header
        return find_header(top, lines, has_header, known, reading.header_line)

    header = layout.locate(header_by, options, lambda found: found.names, known)
    rows = rows[rows >= rows[0] + header.n_rows]
    if schema:
        grid = as_modelled(grid, unformatted, header.names, schema)
    frame = grid[rows]
    frame.columns = header.names
    batch = without_footer(RawBatch(frame, lines=rows + 1, line_label="sheet row"))
    batch = replace(batch, frame=_with_booleans(batch.frame, book, sheet, rows[: batch.n_rows]))
    gaps = [BLANK_ROWS] if (np.diff(rows[: batch.n_rows]) > 1).any() else []
    notes = [*notes, *header.notes, *gaps]
    reader = MemoryReader(file.name, FileFormat.WORKBOOK, batch, notes, {"Sheet": sheet})
    reader.unnamed, reader.skipped = header.unnamed, header.skipped
    reader.sheet = sheet if others or wanted is not None else None
    return reader


def sheet_names(path: Path) -> list[str]:
    """List a workbook's sheets. Any other file has none."""
    import fastexcel

    file = InputFile.of_path(path)
    with suppress(fastexcel.FastExcelError):
        if file.start(4) in WORKBOOK_STARTS and not file.gzipped:
            return fastexcel.read_excel(file.start(-1)).sheet_names
    return []


def _check_size(content: bytes, archive: zipfile.ZipFile | None, name: str) -> None:
    size = sum(member.file_size for member in archive.infolist()) if archive else len(content)
    if size > WORKBOOK_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {WORKBOOK_UNPACKED_BYTES:,} bytes. "
            "Save the sheet as CSV."
        )
    for member in archive.namelist() if archive else ():
        if archive and member.startswith("xl/worksheets/"):
            with archive.open(member) as sheet:
                if extent := _EXTENT.search(sheet.read(4096)):
                    n_columns = column_number(extent[3]) - column_number(extent[1]) + 1
                    check_grid(name, int(extent[4]) - int(extent[2]) + 1, n_columns)


def _load(book: "ExcelReader", sheet: str, dtype: _CellType = "string") -> "ExcelSheet":
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _grid(book: "ExcelReader", sheet: str, dtype: _CellType) -> pl.DataFrame:
    return _load(book, sheet, dtype).to_polars()


def _recall_sheet(book: "ExcelReader", layout: FileLayout, source: str) -> str | None:
    """Return the model's own sheet. If that is absent, guess only where the model's was a guess."""
    if layout.sheet is None:
        return None
    if found := match_names([layout.sheet], book.sheet_names):
        return found[layout.sheet]
    sheets = (_load(book, name) for name in book.sheet_names if layout.sheet_given)
    choices = [option("sheet", s.name) for s in sheets if s.visible == "visible" and s.width]
    if len(choices) > 1:
        raise InputError(
            f"The model learned from the sheet {quoted(layout.sheet)}, which {source} lacks. "
            f"Choose among {listed(choices, 12)}."
        )
    return None


def _choose_sheet(book: "ExcelReader", wanted: str | None, source: str) -> "ExcelSheet":
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        name = match_names([str(wanted)], names).get(str(wanted)) or numbered.get(str(wanted))
        if name is None:
            raise unknown_name(f"sheet of {source} named", wanted, names)
        return _load(book, name)
    seen = []
    for sheet in (_load(book, name) for name in names):
        # Covers and notes are small, so a sheet of some size is taken for the data.
        if sheet.visible == "visible" and sheet.width > 2 and sheet.height > 20:
            return sheet
        seen.append(sheet)
    if shown := [sheet for sheet in seen if sheet.visible == "visible" and sheet.width]:
        return max(shown, key=lambda sheet: sheet.height * sheet.width**2)
    if hidden := [option("sheet", sheet.name) for sheet in seen if sheet.width]:
        raise InputError(f"Only hidden sheets of {source} have cells. Pass {listed(hidden)}.")
    raise InputError(f"{source} is empty.")


def _as_shown(
    book: "ExcelReader",
    sheet: "ExcelSheet",
    stored: zipfile.ZipFile | bytes,
    options: ReadOptions,
    source: str,
) -> tuple[pl.DataFrame, dict[int, pl.Series], list[Note]]:
    """Return a sheet's cells as text that means what they do in a spreadsheet.

    The columns that a number format changed are returned as stored too, by position.
    """
    if not (sheet.width and sheet.height):
        return pl.DataFrame(), {}, []
    grid = _with_exact_numbers(book, sheet.name, sheet.to_polars(), options)
    left = sheet.selected_columns[0].absolute_index
    if isinstance(stored, bytes):
        markup = xls_markup(stored, book.sheet_names.index(sheet.name))
    elif "content.xml" in stored.namelist():
        # A column of formulas with no values lies just outside the cells that have one.
        markup = ods_markup(stored, sheet.name, grid.height, left + grid.width + 100)
        grid = with_clock_times(grid)
    else:
        markup = xlsx_markup(stored, sheet.name)
    changed = {column - left for column, _ in markup.formatted}.intersection(range(grid.width))
    unformatted = {at: grid.to_series(at).clone() for at in changed}
    grid = with_formats(grid, markup, left, lambda: _grid(book, sheet.name, "duration"))
    grid, notes = with_dates_unswapped(grid, left)
    if markup.merges:
        merges = [m._replace(left=m.left - left, right=m.right - left) for m in markup.merges]
        grid, merge_notes = unmerged(grid, merges)
        notes += merge_notes
    return grid, unformatted, [*markup.notes(source), *notes]


def _with_exact_numbers(
    book: "ExcelReader", sheet: str, text: pl.DataFrame, options: ReadOptions
) -> pl.DataFrame:
    """Restore the digits that numbers lose as text, where they are cut at nine decimals."""
    cells, exact = _flattened(text), _flattened(_grid(book, sheet, "float"))
    rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    cells = exact.cast(pl.String).zip_with(rounded, cells)
    if options.decimal == "," or cells.str.contains(r"^-?[0-9.]+,[0-9]+$").any():
        # Beside text with decimal commas, the true number 1.234 must not pass for thousands.
        is_number = _flattened(_grid(book, sheet, "boolean")).is_not_null()
        cells = cells.str.replace(r"\.[0-9]{3}$", "${0}0").zip_with(is_number, cells)
    # A time of day alone is dated the day before the calendar starts.
    cells = cells.str.strip_prefix("1899-12-31 ")
    return pl.DataFrame(
        {str(at): cells.slice(at * text.height, text.height) for at in range(text.width)}
    )


def _with_booleans(
    frame: pl.DataFrame, book: "ExcelReader", sheet: str, rows: Ints
) -> pl.DataFrame:
    """Type the columns that hold only TRUE and FALSE, as values and not as words."""
    columns = [cells.alias("") for cells in frame]
    wanted = [
        at
        for at, cells in enumerate(columns)
        if cells.count() and cells.is_in(["true", "false"]).all()
    ]
    if not wanted:
        return frame
    stored = _grid(book, sheet, "boolean")
    for at in wanted:
        if stored.to_series(at).alias("").gather(rows).count():
            columns[at] = columns[at] == "true"
    return frame_of(frame.columns, columns)


def _flattened(grid: pl.DataFrame) -> pl.Series:
    return pl.concat([column.alias("") for column in grid.get_columns()], rechunk=True)
