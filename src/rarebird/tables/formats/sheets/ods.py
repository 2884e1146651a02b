"""The markup of an ods sheet."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from rarebird.tables.formats.sheets.markup import ELAPSED, Markup, Merge

_OFFICE, _TABLE, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "style", "datastyle")
)
_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_SIGNS = (b'-spanned="', b":formula=", b'value-type="error"', b":time-value=")
_PADDING = re.compile(rb'min-integer-digits="(?:[2-9]|\d\d)"')
_TIME = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+(?:\.\d+)?)S")
_ERROR_TEXT = re.compile(r"#[A-Z0-9/_]+[!?]|#N/A|Err:\d+")


def ods_markup(archive: ZipFile, sheet: str, n_rows: int, n_columns: int) -> Markup:
    """Read the markup of the first rows and columns: blank cells may be repeated far beyond."""
    markup, content = Markup(), archive.read("content.xml")
    shared = archive.read("styles.xml") if "styles.xml" in archive.namelist() else b"<none/>"
    if not any(
        _PADDING.search(part) or any(sign in part for sign in _SIGNS) for part in (shared, content)
    ):
        return markup
    formats, defaults = _formats(fromstring(shared), {}), list[str]()
    row, inside = 0, False
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start":
            if element.tag == f"{_TABLE}table":
                if inside:
                    break
                inside = element.get(f"{_TABLE}name") == sheet
        elif element.tag == f"{_OFFICE}automatic-styles":
            formats = _formats(element, formats)
        elif element.tag == f"{_TABLE}table-column" and inside:
            repeats = min(_count(element, "columns-repeated"), n_columns)
            defaults += [element.get(f"{_TABLE}default-cell-style-name", "")] * repeats
        elif element.tag == f"{_TABLE}table-row":
            if inside:
                rows = range(row, min(row + _count(element, "rows-repeated"), n_rows))
                for column, cell in _cells(element, n_columns):
                    style = cell.get(f"{_TABLE}style-name") or "".join(
                        defaults[column : column + 1]
                    )
                    _mark(markup, cell, rows, column, formats.get(style))
                row = rows.stop
            element.clear()
    return markup


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _cells(row: Element, n_columns: int) -> Iterator[tuple[int, Element]]:
    start = 0
    for cell in row:
        stop = start + _count(cell, "columns-repeated")
        if len(cell) or cell.get(f"{_TABLE}formula") or cell.get(f"{_OFFICE}value-type"):
            yield from ((column, cell) for column in range(start, min(stop, n_columns)))
        start = stop


def _mark(markup: Markup, cell: Element, rows: range, column: int, telling: str | None) -> None:
    height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
    if height * width > 1:
        markup.merges += [Merge(row, column, row + height, column + width) for row in rows]
    if time := _TIME.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        seconds = int(time[2]) * 3600 + int(time[3]) * 60 + float(time[4])
        markup.seconds |= {(row, column): -seconds if time[1] else seconds for row in rows}
        telling = ELAPSED if time[1] or seconds >= 86_400 else telling
    if telling:
        markup.formatted[column, telling] += rows
    if cell.get(f"{_TABLE}formula") or cell.get(_TYPE) == "error":
        text = "".join(cell.itertext()).strip()
        if cell.get(_TYPE) == "error" or _ERROR_TEXT.fullmatch(text):
            markup.errors += [(row, column, text or "one") for row in rows]
        elif not len(cell) and cell.get(f"{_OFFICE}value-type") is None:
            markup.unstored += [(row, column) for row in rows]


def _formats(styles: Element, known: dict[str, str]) -> dict[str, str]:
    """Add the telling formats, by the names of number styles and of cell styles that use them."""
    formats = dict(known)
    for style in styles.iter():
        name = style.get(f"{_STYLE}name", "")
        if style.get(f"{_NUMBER}truncate-on-overflow") == "false":
            formats[name] = ELAPSED
        elif style.tag == f"{_NUMBER}number-style" and len(style) == 1:
            digits = int(style[0].get(f"{_NUMBER}min-integer-digits", 1))
            if 1 < digits < 30 and style[0].get(f"{_NUMBER}decimal-places", "0") == "0":
                formats[name] = "0" * digits
    for style in styles.iter(f"{_STYLE}style"):
        used = style.get(f"{_STYLE}data-style-name") or style.get(f"{_STYLE}parent-style-name")
        if used in formats:
            formats[style.get(f"{_STYLE}name", "")] = formats[used]
    return formats
