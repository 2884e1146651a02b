"""What is known about a table's columns."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from rarebird.core.checks import require
from rarebird.tables.dates import DateOrder
from rarebird.tables.layout import FileLayout
from rarebird.tables.numbers import DecimalMark, LedgerMark

Kind = Literal["", "whole", "date", "datetime", "time"]
DurationForm = Literal["", "h:mm:ss", "h:mm", "m:ss"]


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    # Names of many things, such as vendors or patients, each of which recurs.
    CODE = "code"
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
    `buddhist` dates count their years from 543 BC.
    `missing` holds the codes, such as -999, that models see as blanks and the output keeps.
    A `duration` is a number of seconds, written in that form. `minus` is DR or CR in a ledger.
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
    buddhist: bool = False
    missing: tuple[str, ...] = ()
    duration: DurationForm = ""
    minus: LedgerMark = ""

    @property
    def modelled(self) -> bool:
        return not self.ignored and self.role in (Role.NUMBER, Role.CATEGORY, Role.DATE)

    @property
    def is_spelled(self) -> bool:
        """Whether values are brought to one spelling each. Codes in digits need none."""
        return self.role == Role.CATEGORY or (self.role == Role.CODE and bool(self.categories))


@dataclass(frozen=True)
class Structure:
    """The columns that say what a row is.

    `key` names the row, though a few of its values may repeat. `entities` name who or what the row
    is about, the most important first. `time` is one column, or a year and its finer parts, from
    the coarsest. `amount` is money.
    """

    key: str | None = None
    entities: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    amount: str | None = None

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The columns of each part that the table has, by the name of its option."""
        key, amount = (() if name is None else (name,) for name in (self.key, self.amount))
        parts = {"key": key, "entity": self.entities, "time": self.time, "amount": amount}
        return {part: names for part, names in parts.items() if names}


@dataclass(frozen=True)
class Schema:
    """Roles and formats, which a model stores so that new files are read as its training file."""

    columns: tuple[Column, ...]
    structure: Structure = Structure()
    layout: FileLayout = field(default=FileLayout(), compare=False)

    @property
    def modelled(self) -> list[str]:
        """The names of the columns that a model may learn from."""
        return [column.name for column in self.columns if column.modelled]

    @property
    def unmodelled(self) -> list[str]:
        return [column.name for column in self.columns if not column.modelled]

    def check(self) -> None:
        names = {column.name for column in self.columns}
        require(len(names) == len(self.columns), "the columns")
        require(all(map(names.issuperset, self.structure.parts.values())), "the table's structure")


@dataclass(frozen=True)
class ParseSpec:
    """How to parse one file: each kept column's role and format, by its name in that file.

    `schema` is the caller's own if there was one. Its names are then those in `columns`.
    """

    name: str
    columns: dict[str, Column]
    schema: Schema
