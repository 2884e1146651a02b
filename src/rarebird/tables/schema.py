"""What is known about a table's columns."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from rarebird.core.checks import require
from rarebird.tables.dates import DateOrder
from rarebird.tables.numbers import DecimalMark

Kind = Literal["", "whole", "date", "datetime", "time"]


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"
    EMPTY = "empty"


@dataclass(frozen=True)
class Column:
    """A column's role, and the format in which its cells are written.

    `kind` is the narrowest type that held the cells seen; a later cell may need a wider one.
    `as_typed` keeps the text in the output, where a typed value would say less: 007, 1998-01.
    `categories` holds the preferred spellings, and any word such as NA that is a value here.
    `plain` numbers have no signs, separators or words among them, and can be read a quicker way.
    """

    name: str
    role: Role
    ignored: bool = False
    kind: Kind = ""
    as_typed: bool = False
    decimal: DecimalMark | None = None
    unit: str = ""
    date_order: DateOrder | None = None
    categories: tuple[str, ...] = ()
    plain: bool = False

    @property
    def modelled(self) -> bool:
        return not self.ignored and self.role in (Role.NUMBER, Role.CATEGORY, Role.DATE)


@dataclass(frozen=True)
class Schema:
    """Roles and formats, which a model stores so that new files are read as its training file."""

    columns: tuple[Column, ...]

    @property
    def modelled(self) -> list[str]:
        """The names of the columns that a model may learn from."""
        return [column.name for column in self.columns if column.modelled]

    def check(self) -> None:
        require(len({column.name for column in self.columns}) == len(self.columns), "the columns")


@dataclass(frozen=True)
class ParseSpec:
    """How to parse one file: each kept column's role and format, by its name in that file.

    `schema` is the caller's own if there was one. Its names are then those in `columns`.
    """

    name: str
    columns: dict[str, Column]
    schema: Schema
