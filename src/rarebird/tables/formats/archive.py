"""A table inside a zip file."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.words import listed
from rarebird.tables.formats.input_file import InputFile
from rarebird.tables.limits import WORKBOOK_UNPACKED_BYTES

_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson", ".arff"}
# These are tables only if there is no other, as they are more often notes on one.
_TEXTS = {".txt", ".dat", ".data", ".tab", ".json", ""}


@contextmanager
def opened_zip(name: str, content: io.BytesIO | str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(content) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(
            f"{name} can't be opened: it is damaged or has a password. Save it again, or unpack it."
        ) from error


def members(archive: zipfile.ZipFile) -> list[str]:
    """List the files, without those that an operating system adds for itself."""
    paths = (name for name in archive.namelist() if not name.endswith("/"))
    return [name for name in paths if not PurePosixPath(name).name.startswith(".")]


def zipped_table(
    file: InputFile, wanted: str | None, remembered: str | None
) -> tuple[InputFile, str | None]:
    """Return the table in a zip file, or a workbook as it is, with the sheet still to choose."""
    if file.gzipped or file.suffix in (".xlsx", ".ods"):
        return file, wanted
    content = io.BytesIO(file.content) if isinstance(file.content, bytes) else str(file.content)
    with file.unchanged(), opened_zip(file.name, content) as archive:
        names = members(archive)
        if _WORKBOOK_PARTS.intersection(names):
            return file, wanted
        tables = _ending_in(names, _TABLES) or _ending_in(names, _TEXTS)
        sought = remembered if wanted is None else wanted
        if named := [name for name in names if sought in (name, PurePosixPath(name).name)]:
            tables, wanted = named, None
        if not tables:
            advice = " Give a shapefile as a forecast's map." * bool(_ending_in(names, {".shp"}))
            raise InputError(f"{file.name} holds no table, such as a CSV file.{advice}")
        if len(tables) > 1:
            if wanted is not None:
                raise unknown_name(f"table in {file.name} named", wanted, tables)
            choices = listed([option("sheet", name) for name in tables], 8)
            raise InputError(f"{file.name} holds {len(tables)} tables. Choose among {choices}.")
        # No more is ever unpacked than the size that the archive states.
        if (size := archive.getinfo(tables[0]).file_size) > WORKBOOK_UNPACKED_BYTES:
            raise InputError(
                f"{file.name} unpacks to more than the limit of {WORKBOOK_UNPACKED_BYTES:,} bytes. "
                "Unpack it first."
            )
        with archive.open(tables[0]) as stream:
            return InputFile(PurePosixPath(tables[0]).name, stream.read(size)), wanted


def _ending_in(names: list[str], suffixes: set[str]) -> list[str]:
    return [name for name in names if PurePosixPath(name).suffix.lower() in suffixes]
