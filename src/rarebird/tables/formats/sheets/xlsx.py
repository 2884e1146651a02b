"""The markup of an xlsx sheet. Its XML is searched, which is many times quicker than parsing it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from rarebird.tables.formats.sheets.markup import (
    BUILT_IN_FORMATS,
    Markup,
    Merge,
    column_number,
    telling_format,
)

_BOOK, _LINKS, _STYLES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"
_MERGE = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_ADDRESS = re.compile(rb' r="([A-Z]+)([0-9]+)"')
_ERROR = re.compile(rb' t="e"')
_ERROR_VALUE = re.compile(rb"v>(#[A-Z0-9/_]+[!?]?)<")
_UNSTORED = re.compile(rb"f>(?:<v ?/>|<v></v>)?</c>")
_PIECE_BYTES = 1 << 22


def xlsx_markup(archive: ZipFile, sheet: str) -> Markup:
    markup = Markup()
    if (member := _sheet_member(archive, sheet)) is None:
        return markup
    formats = _formats(archive)
    styled = re.compile(b' s="(%b)"' % b"|".join(formats))
    # Programs that cannot calculate store 0, and ask the next program to do it.
    all_zero = b'fullCalcOnLoad="1"' in archive.read(_BOOK)
    for rows in _pieces(archive, member):
        for left, top, right, bottom in _MERGE.findall(rows) if b"mergeCell" in rows else ():
            columns = column_number(left), column_number(right) + 1
            markup.merges.append(Merge(int(top) - 1, columns[0], int(bottom), columns[1]))
        for row, column, found, _ in _cells(rows, _ERROR):
            value = _ERROR_VALUE.search(rows, found.end(), rows.find(b"c>", found.end()))
            markup.errors.append((row, column, value[1].decode() if value else "one"))
        for row, column, found, _ in _cells(rows, styled) if formats else ():
            markup.formatted[column, formats[found[1]]].append(row)
        if b"f" in rows and (n_formulas := rows.count(b"</f>")):
            # A formula that gives empty text has a value, and its type says so.
            unstored = _cells(rows, _UNSTORED)
            markup.unstored += [(r, c) for r, c, _, tag in unstored if b't="str"' not in tag]
            all_zero = all_zero and rows.count(b"</f><v>0</v>") == n_formulas
            markup.zeroed += n_formulas
    markup.zeroed *= all_zero
    return markup


def _pieces(archive: ZipFile, member: str) -> Iterator[bytes]:
    """Yield whole rows, and then what follows the last."""
    rest = b""
    with archive.open(member) as stream:
        while piece := stream.read(_PIECE_BYTES):
            rows, _, rest = (rest + piece).rpartition(b"row>")
            yield rows
    yield rest


def _cells(
    rows: bytes, mark: re.Pattern[bytes]
) -> Iterator[tuple[int, int, re.Match[bytes], bytes]]:
    """Yield the row, column, match and opening tag of each cell that holds the mark."""
    for found in mark.finditer(rows):
        start = rows.rfind(b"<", 0, found.start())
        if mark is _UNSTORED:
            start = rows.rfind(b"<c ", 0, start)
        tag = rows[start : rows.find(b">", start)]
        if place := _ADDRESS.search(tag):
            yield int(place[2]) - 1, column_number(place[1]), found, tag


def _formats(archive: ZipFile) -> dict[bytes, str]:
    """Return the telling formats, by the number of the style that has them."""
    if _STYLES not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(_STYLES))
    codes = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
    for entry in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[entry.get("numFmtId", "")] = entry.get("formatCode", "")
    return {
        b"%d" % at: telling
        for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (telling := telling_format(codes.get(style.get("numFmtId", ""), "")))
    }


def _sheet_member(archive: ZipFile, sheet: str) -> str | None:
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
