"""Cells such as #DIV/0! in an xlsx sheet, which fastexcel hands over as blanks."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.notes import EXAMPLES_SHOWN, some_of

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_MARK = b' t="e"'
_PLACE = re.compile(rb' r="([A-Z]+[0-9]+)"')
_VALUE = re.compile(rb"v>(#[A-Z0-9/_]+[!?]?)<")
_PIECE_BYTES = 1 << 22


def error_notes(content: bytes, sheet: str, source: str) -> list[Note]:
    """Say how many of a sheet's cells hold errors, and where the first are."""
    if not content.startswith(b"PK"):
        return []
    archive = zipfile.ZipFile(io.BytesIO(content))
    if (member := _member(archive, sheet)) is None:
        return []
    count, examples, rest = 0, list[str](), b""
    with archive.open(member) as stream:
        while piece := stream.read(_PIECE_BYTES):
            rows, _, rest = (rest + piece).rpartition(b"row>")
            count += rows.count(_MARK)
            examples += _examples(rows, EXAMPLES_SHOWN - len(examples))
    if not count:
        return []
    found = f"{counted(count, 'cell')} with an error read as blank"
    return [Note("error-cells", f"{source}: {found}: {some_of(examples, count)}.", "warning")]


def _member(archive: zipfile.ZipFile, sheet: str) -> str | None:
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


def _examples(rows: bytes, wanted: int) -> list[str]:
    found: list[str] = []
    at = -1
    while len(found) < wanted and (at := rows.find(_MARK, at + 1)) >= 0:
        cell = rows[rows.rfind(b"<", 0, at) : rows.find(b"c>", at)]
        value, place = _VALUE.search(cell), _PLACE.search(cell)
        error = value[1].decode() if value else "one"
        found.append(f"{error} in {place[1].decode()}" if place else error)
    return found
