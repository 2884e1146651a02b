"""The options that say how to read a table. Every job takes them as keywords."""

from collections.abc import Sequence
from typing import TypedDict


class ReadOptions(TypedDict, total=False):
    """What is left out, or None, is worked out from the file."""

    sheet: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    date_order: str | None
    header: bool | None
    ignore: Sequence[str]
    categorical: Sequence[str]
    numeric: Sequence[str]
