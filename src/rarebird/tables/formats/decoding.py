"""Bytes in any usual encoding to UTF-8, a piece at a time."""

import codecs
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1258"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
_SAMPLE_BYTES, _SAMPLE_LINES = 32_768, 1_000
_LONE_RETURN = re.compile(rb"\r(?!\n)")


@dataclass
class Charset:
    """A file's encoding: given, or guessed once, at the first piece that is not plain ASCII.

    The `usual` code page, that of a model's own file, is taken over any other that is guessed.
    """

    name: str | None
    usual: str | None = None
    guessed: bool = False
    bom_bytes: int = 0
    old_mac_lines: bool = False

    @property
    def is_utf8(self) -> bool:
        return self.name is None or codecs.lookup(self.name).name in ("utf-8", "utf-8-sig")

    def guess(self, piece: bytes, source: str) -> str:
        import chardet

        sample = piece[:_SAMPLE_BYTES]
        if b"\0" not in sample[:4] and not piece.startswith((b"\xff\xfe", b"\xfe\xff")):
            # Only the lines beyond ASCII tell encodings apart, and they may be few and far down.
            lines = (line for line in io.BytesIO(piece) if not line.isascii())
            sample = b"".join(islice(lines, _SAMPLE_LINES))
        found = chardet.detect(
            sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
        if found is None:
            raise InputError(
                f"{source} is not a table in a format that rarebird reads: CSV or other text, "
                "xlsx, xls, ods, Parquet, JSON Lines or ARFF. "
                f"If it is text, pass {option('encoding')}."
            )
        if self.usual and not any("utf" in codecs.lookup(e).name for e in (found, self.usual)):
            found = self.usual
        self.name, self.guessed = found, True
        return found

    def notes(self, source: str) -> list[Note]:
        if not self.guessed or self.is_utf8:
            return []
        advice = f"If letters look wrong, pass {option('encoding')}."
        return [Note("encoding-guessed", f"{source} is read as {self.name} text. {advice}")]


class Decoder:
    """One pass over a file's pieces. What comes out has no byte-order mark and LF line ends."""

    def __init__(self, charset: Charset, source: str, line: Callable[[], int]) -> None:
        """`line` says on which line the next piece starts, should that be needed for an error."""
        self.charset, self.source, self._line = charset, source, line
        self._decoder: codecs.IncrementalDecoder | None = None
        self._started = False

    def decode(self, piece: bytes, final: bool) -> bytes:
        """Return the next piece as UTF-8."""
        first, self._started = not self._started, True
        if self.charset.name is None and (not piece.isascii() or (first and b"\0" in piece[:4])):
            self.charset.guess(piece, self.source)
        if self.charset.name is not None:
            piece = self._as_utf8(piece, self.charset.name, final)
        if first:
            self.charset.bom_bytes = len(codecs.BOM_UTF8) * piece.startswith(codecs.BOM_UTF8)
            piece, start = piece[self.charset.bom_bytes :], piece[:_SAMPLE_BYTES]
            self.charset.old_mac_lines = len(_LONE_RETURN.findall(start[:-1])) > start.count(b"\n")
        return _LONE_RETURN.sub(b"\n", piece) if self.charset.old_mac_lines else piece

    def _as_utf8(self, piece: bytes, encoding: str, final: bool) -> bytes:
        self._decoder = self._decoder or codecs.getincrementaldecoder(encoding)()
        try:
            text = self._decoder.decode(piece, final)
            return piece if self.charset.is_utf8 else text.encode()
        except UnicodeError as error:
            line = self._line() + piece.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{self.source}, line {line}: this is not {encoding} text. Pass "
                f"{option('encoding')} with the file's own, such as cp1252, cp1251 or cp1258."
            ) from error
