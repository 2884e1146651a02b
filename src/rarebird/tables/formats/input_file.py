"""A file's bytes, unpacked if they are gzipped."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Self

from rarebird.core.errors import InputError
from rarebird.tables.limits import RECORD_BYTES

GZIP_START = b"\x1f\x8b"
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEARCH_BYTES = 1 << 18


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    """Turn a failure to read or unpack into an `InputError`."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Get a new copy.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def read_lines(stream: io.BufferedReader | gzip.GzipFile, size: int) -> bytes:
    """Read `size` bytes, and on to the end of that line."""
    if isinstance(stream, gzip.GzipFile):
        return stream.read(size) + stream.readline(RECORD_BYTES)
    # Finding the line's end first avoids concatenating, and so copying, the piece.
    start = stream.tell()
    size = min(size, stream.seek(0, io.SEEK_END) - start)
    stream.seek(start + size)
    size += len(stream.readline(RECORD_BYTES))
    stream.seek(start)
    return stream.read(size)


def _version(status: os.stat_result) -> tuple[int, ...]:
    # Copying tools restore the time of modification, but not that of the last change. Inode and
    # device numbers are left out, as machines that share a folder may disagree on them.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class InputFile:
    """A file, or the bytes of something that could be read only once.

    A file is opened many times, perhaps by other machines, and must stay at its first `version`.
    """

    name: str
    content: Path | bytes
    version: tuple[int, ...] = ()

    @classmethod
    def of_path(cls, path: Path) -> Self:
        with read_errors(str(path)):
            try:
                status = path.expanduser().stat()
            except (FileNotFoundError, ValueError):
                raise InputError(f"There is no file {path}.") from None
            if stat.S_ISDIR(status.st_mode):
                raise InputError(f"{path} is a folder. Name a file in it.")
            path = path.expanduser().absolute()
            if stat.S_ISREG(status.st_mode):
                return cls(path.name, path, _version(status))
            return cls(path.name, path.read_bytes())

    def check_unchanged(self) -> None:
        if not isinstance(self.content, Path):
            return
        with read_errors(self.name):
            if _version(self.content.stat()) != self.version:
                raise InputError(
                    f"{self.name} changed while it was being read. Run the job again once the "
                    "file is complete, or on a copy of it."
                )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse what the block read if the file changed, which also explains any other error."""
        self.check_unchanged()
        try:
            yield
        except Exception:
            self.check_unchanged()
            raise
        self.check_unchanged()

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def gzipped(self) -> bool:
        with read_errors(self.name), self._stored() as stream:
            return stream.read(2) == GZIP_START

    @contextmanager
    def opened(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        with self.unchanged(), read_errors(self.name), self._stored() as stream:
            yield gzip.GzipFile(fileobj=stream) if self.gzipped else stream

    def start(self, size: int) -> bytes:
        with self.opened() as stream:
            return stream.read(size)

    def holds_any(self, characters: Sequence[bytes], start: int) -> bool:
        """Tell whether any of these single bytes comes from `start` on."""
        # One small buffer stays in the processor's cache, and in bounded memory.
        buffer = bytearray(_SEARCH_BYTES)
        with self.opened() as stream:
            stream.seek(start)
            while size := stream.readinto(buffer):
                if any(buffer.find(character, 0, size) >= 0 for character in characters):
                    return True
        return False

    def _stored(self) -> io.BufferedReader:
        if isinstance(self.content, Path):
            return self.content.open("rb")
        return io.BufferedReader(io.BytesIO(self.content))
