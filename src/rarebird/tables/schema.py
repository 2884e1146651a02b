"""What is known about a table's columns."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"
    EMPTY = "empty"


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    ignored: bool = False

    @property
    def modelled(self) -> bool:
        return not self.ignored and self.role in (Role.NUMBER, Role.CATEGORY, Role.DATE)


@dataclass(frozen=True)
class Schema:
    """Roles and forms, which a model remembers so that new files are read as its first was."""

    columns: tuple[Column, ...]
