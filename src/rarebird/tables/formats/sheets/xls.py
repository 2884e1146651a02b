"""The markup of an xls sheet, from its BIFF8 records."""

import io
import struct
from collections.abc import Container, Iterator

from rarebird.tables.formats.sheets.markup import BUILT_IN_FORMATS, Markup, Merge, telling_format

_BEGIN, _END, _SHEET, _FORMAT, _STYLE = 0x809, 0x0A, 0x85, 0x41E, 0xE0
_MERGES, _ERROR, _FORMULA, _NUMBER, _SHORT_NUMBER, _NUMBERS = 0xE5, 0x205, 0x06, 0x203, 0x27E, 0xBD
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
# How a formula's result starts, if it is no number.
_GIVES_ERROR, _GIVES_NOTHING = 2, 3


def xls_markup(content: bytes, position: int) -> Markup:
    """Read the markup of the sheet at `position`. Files from before 1997 have none here."""
    import olefile

    markup = Markup()
    with olefile.OleFileIO(io.BytesIO(content)) as file:
        if not file.exists("Workbook"):
            return markup
        stream = file.openstream("Workbook").read()
    starts, formats = _globals(stream)
    wanted = {_MERGES, _ERROR, _FORMULA} | (
        {_NUMBER, _SHORT_NUMBER, _NUMBERS} if formats else set()
    )
    n_formulas = 0
    for kind, body in _records(stream, starts[position], wanted):
        if kind == _MERGES:
            ranges = struct.iter_unpack("<4H", body[2:])
            markup.merges += [Merge(top, left, low + 1, end + 1) for top, low, left, end in ranges]
            continue
        row, column = struct.unpack_from("<2H", body)
        for offset, at in enumerate(range(4, len(body) - 2, 6) if kind == _NUMBERS else (4,)):
            if telling := formats.get(body[at] | body[at + 1] << 8):
                markup.formatted[column + offset, telling].append(row)
        n_formulas += kind == _FORMULA
        result = body[6] if kind == _FORMULA and body[12:14] == b"\xff\xff" else None
        if result == _GIVES_ERROR or (kind == _ERROR and body[7]):
            markup.errors.append((row, column, _ERRORS.get(body[8 if result else 6], "#N/A")))
        elif result == _GIVES_NOTHING:
            markup.unstored.append((row, column))
    # Empty text and no value are stored alike, but a program that calculates leaves some value.
    if len(markup.unstored) < n_formulas:
        markup.unstored.clear()
    return markup


def _globals(stream: bytes) -> tuple[list[int], dict[int, str]]:
    """Return where each sheet starts, and the telling formats by their style's number."""
    starts, styles, codes = [], [], dict(BUILT_IN_FORMATS)
    for kind, body in _records(stream, 0, (_SHEET, _FORMAT, _STYLE)):
        if kind == _SHEET:
            starts.append(int.from_bytes(body[:4], "little"))
        elif kind == _STYLE:
            styles.append(int.from_bytes(body[2:4], "little"))
        else:
            code = body[5:].decode("utf-16-le" if body[4] & 1 else "latin-1", "replace")
            codes[int.from_bytes(body[:2], "little")] = code
    formats = (telling_format(codes.get(number, "")) for number in styles)
    return starts, {at: telling for at, telling in enumerate(formats) if telling}


def _records(stream: bytes, at: int, wanted: Container[int]) -> Iterator[tuple[int, bytes]]:
    """Yield the wanted records of the part that starts at `at`, without those of its charts."""
    head, depth, last = struct.Struct("<2H").unpack_from, 0, len(stream) - 4
    while at <= last:
        kind, size = head(stream, at)
        at += 4 + size
        if kind in wanted and depth == 1:
            yield kind, stream[at - size : at]
        elif kind == _BEGIN:
            depth += 1
        elif kind == _END and (depth := depth - 1) == 0:
            return
