"""JSON Lines: one object per line, whose keys are the columns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import polars as pl

from rarebird.core.errors import InputError
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.formats.header import Header, clean_names
from rarebird.tables.formats.records import RecordBlock
from rarebird.tables.limits import check_width
from rarebird.tables.schema import ParseSpec
from rarebird.tables.table import FileFormat


@dataclass(frozen=True)
class JsonLines:
    """Values are read as text and typed as any file's are. Nested ones stay JSON."""

    source: str
    keys: tuple[str, ...] = ()
    format = FileFormat.JSON_LINES
    delimiter = ""
    n_bytes, line = 0, 1

    @property
    def header(self) -> Header:
        names, unnamed, notes = clean_names(self.keys)
        return Header(names, 0, unnamed, notes)

    def with_keys_of(self, blocks: Iterable[RecordBlock]) -> Self:
        """Add the keys that these blocks hold: any line may bring a new one."""
        keys = dict.fromkeys(self.keys)
        for block in filter(lambda block: block.n_rows, blocks):
            try:
                found = list(pl.scan_ndjson(block.data, infer_schema_length=None).collect_schema())
            except pl.exceptions.PolarsError:
                found = [key for record in self._records(block) for key in record]
            keys |= dict.fromkeys(found)
            check_width(self.source, len(keys))
        return type(self)(self.source, tuple(keys))

    def parse(self, block: RecordBlock, spec: ParseSpec | None) -> RawBatch:
        schema = dict.fromkeys(self.keys, pl.String)
        try:
            frame = pl.read_ndjson(block.data, schema=schema) if block.n_rows else None
        except pl.exceptions.PolarsError:
            frame = None
        if frame is None or frame.height != block.n_rows:
            records = self._records(block)
            rows = [[_text(record.get(key)) for key in self.keys] for record in records]
            frame = pl.DataFrame(rows, schema, orient="row")
        frame.columns = self.header.names
        return RawBatch(frame, block.first_row, block.row_lines)

    def _records(self, block: RecordBlock) -> list[dict[str, Any]]:
        """Parse line by line, which takes Python's NaN too, and finds the line at fault."""
        records = []
        for line, text in compress(block.records(), block.filled):
            records.append(_loaded(text.rstrip(), self.source, line))
            if not isinstance(records[-1], dict):
                problem = 'each line must be an object, such as {"a": 1}.'
                raise InputError(f"{self.source}, line {line}: {problem}")
        return records


def _loaded(text: bytes, source: str, line: int) -> Any:
    try:
        value = json.loads(text)
        # Half of a surrogate pair is valid JSON, but no text.
        json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source}, line {line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
            f"({getattr(error, 'msg', error)}). Each line must hold one whole object."
        ) from error
    return value


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def lines_from_array(text: bytes, source: str) -> bytes:
    """Rewrite one JSON array of objects as JSON Lines."""
    return "\n".join(map(json.dumps, _loaded(text, source, 1))).encode()
