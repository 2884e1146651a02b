"""Workbooks: xlsx, xls and ods. Cells are read as text, so that none is lost to a guessed type."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.tables.formats.base import MemoryReader, RawBatch, Reader
from rarebird.tables.formats.footer import without_footer
from rarebird.tables.formats.header import TOP_ROWS, find_header
from rarebird.tables.formats.input_file import InputFile
from rarebird.tables.limits import WORKBOOK_UNPACKED_BYTES, check_grid
from rarebird.tables.notes import BLANK_ROWS, EXAMPLES_SHOWN, some_of
from rarebird.tables.options import ReadOptions
from rarebird.tables.table import FileFormat
from rarebird.tables.text import match_names, quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_ERROR_MARK = b' t="e"'
_CELL_ADDRESS = re.compile(rb' r="([A-Z]+[0-9]+)"')
_ERROR_VALUE = re.compile(rb"v>(#[A-Z0-9/_]+[!?]?)<")
_PIECE_BYTES = 1 << 22


def read_workbook(file: InputFile, options: ReadOptions, known: Sequence[str]) -> Reader:
    """Read the chosen sheet, or else the first that holds a table."""
    import fastexcel

    content = file.start(WORKBOOK_UNPACKED_BYTES + 1) if file.gzipped else file.start(-1)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        _check_size(content, archive, file.name)
        book = fastexcel.read_excel(content)
        sheet, grid = _choose_sheet(book, options.sheet, file.name)
        grid = _with_exact_numbers(book, sheet, grid, options)
        notes = _error_notes(archive, sheet, file.name) if archive else []
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ParseError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{file.name} can't be opened as a workbook: it is damaged, has a password or is "
            "some other kind of archive. Save it again as xlsx or CSV."
        ) from error
    others = [quoted(name) for name in book.sheet_names if name != sheet]
    if others and options.sheet is None:
        text = f"Read the sheet {quoted(sheet)}. Pass {option('sheet')} for {listed(others)}."
        notes.insert(0, Note("sheet-chosen", text))
    has_value = pl.any_horizontal(pl.all().str.contains(r"[^\s\x1c-\x1f]").fill_null(False))
    rows = np.flatnonzero(grid.select(has_value).to_numpy()) if grid.width else np.empty(0, int)
    if not len(rows):
        where = f" in the sheet {quoted(sheet)}" if sheet else ""
        raise InputError(f"{file.name} is empty{where}.")
    top = grid.slice(rows[0], TOP_ROWS).fill_null("").rows()
    header = find_header(top, options.header, known)
    rows = rows[rows >= rows[0] + header.n_rows]
    frame = grid[rows]
    frame.columns = header.names
    batch = without_footer(RawBatch(frame, lines=rows + 1, line_label="sheet row"))
    gaps = [BLANK_ROWS] if (np.diff(rows[: batch.n_rows]) > 1).any() else []
    notes = [*notes, *header.notes, *gaps]
    reader = MemoryReader(file.name, FileFormat.WORKBOOK, batch, notes, {"Sheet": sheet})
    reader.unnamed = header.unnamed
    return reader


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
                    n_columns = _column_number(extent[3]) - _column_number(extent[1]) + 1
                    check_grid(name, int(extent[4]) - int(extent[2]) + 1, n_columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _grid(
    book: "ExcelReader", sheet: str, dtype: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
    return loaded.to_polars() if loaded.width and loaded.height else pl.DataFrame()


def _choose_sheet(book: "ExcelReader", wanted: str | None, source: str) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        sheet = match_names([str(wanted)], names).get(str(wanted)) or numbered.get(str(wanted))
        if sheet is None:
            raise unknown_name(f"sheet of {source} named", wanted, names)
        return sheet, _grid(book, sheet, "string")
    best = ("", pl.DataFrame())
    for sheet in names:
        grid = _grid(book, sheet, "string")
        # Covers and notes are small, so a sheet of some size is taken for the data.
        if grid.width > 2 and grid.height > 20:
            return sheet, grid
        best = max(best, (sheet, grid), key=lambda pair: pair[1].height * pair[1].width ** 2)
    return best


def _with_exact_numbers(
    book: "ExcelReader", sheet: str, text: pl.DataFrame, options: ReadOptions
) -> pl.DataFrame:
    """Restore the digits that numbers lose as text, where they are cut at nine decimals."""
    if text.is_empty():
        return text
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


def _flattened(grid: pl.DataFrame) -> pl.Series:
    return pl.concat([column.alias("") for column in grid.get_columns()], rechunk=True)


def _error_notes(archive: zipfile.ZipFile, sheet: str, source: str) -> list[Note]:
    """Report an xlsx sheet's cells such as #DIV/0!, which fastexcel hands over as blanks."""
    if (member := _sheet_member(archive, sheet)) is None:
        return []
    count, examples, rest = 0, list[str](), b""
    with archive.open(member) as stream:
        while piece := stream.read(_PIECE_BYTES):
            rows, _, rest = (rest + piece).rpartition(b"row>")
            count += rows.count(_ERROR_MARK)
            examples += _error_examples(rows, EXAMPLES_SHOWN - len(examples))
    if not count:
        return []
    found = f"{counted(count, 'cell')} with an error read as blank"
    return [Note("error-cells", f"{source}: {found}: {some_of(examples, count)}.", "warning")]


def _sheet_member(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """Follow the workbook's link from a sheet's name to its file."""
    if not {_BOOK, _LINKS}.issubset(archive.namelist()):
        return None
    book, links = (ElementTree.fromstring(archive.read(name)) for name in (_BOOK, _LINKS))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for entry in book.iterfind("{*}sheets/{*}sheet"):
        for key, link in entry.items():
            if key.endswith("}id") and entry.get("name") == sheet:
                member = str(PurePosixPath("/xl", targets.get(link, "")))[1:]
                return member if member in archive.namelist() else None
    return None


def _error_examples(rows: bytes, wanted: int) -> list[str]:
    found: list[str] = []
    at = -1
    while len(found) < wanted and (at := rows.find(_ERROR_MARK, at + 1)) >= 0:
        cell = rows[rows.rfind(b"<", 0, at) : rows.find(b"c>", at)]
        value, place = _ERROR_VALUE.search(cell), _CELL_ADDRESS.search(cell)
        error = value[1].decode() if value else "one"
        found.append(f"{error} in {place[1].decode()}" if place else error)
    return found
