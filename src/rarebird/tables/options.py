"""The options that say how to read a table. Every job that reads one takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.options import Option, Options, declared

INFERRED = "work it out"

DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_DELIMITERS = {name: mark for mark, name in DELIMITER_NAMES.items()} | {"\\t": "\t", "pipe": "|"}


def _role(label: str, help: str) -> Option:
    # The workbench sets roles in its table of columns.
    return Option(label, help, "COL", "column", many=True, place="none")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What is left out is worked out from the file."""

    ignore: Annotated[Sequence[str], _role("Role: ignore", "Leave a column out of the model.")] = ()
    categorical: Annotated[
        Sequence[str], _role("Role: category", "Read a column as categories.")
    ] = ()
    numeric: Annotated[Sequence[str], _role("Role: number", "Read a column as numbers.")] = ()
    sheet: Annotated[
        str | None, Option("Sheet", "The workbook's sheet.", "NAME", blank=INFERRED)
    ] = None
    encoding: Annotated[
        str | None, Option("Encoding", "Such as utf-8 or cp1258.", "NAME", blank=INFERRED)
    ] = None
    delimiter: Annotated[
        str | None, Option("Delimiter", "Such as ; or tab.", "CHAR", blank=INFERRED)
    ] = None
    decimal: Annotated[
        str | None,
        Option("Decimal mark", "The decimal mark.", ".|,", choices=(".", ","), blank=INFERRED),
    ] = None
    date_order: Annotated[
        str | None,
        Option(
            "Date order",
            "How to read dates such as 03/04/2024.",
            "ORDER",
            choices=("dmy", "mdy", "ymd"),
            blank=INFERRED,
        ),
    ] = None
    missing: Annotated[
        Sequence[str | float],
        Option("Codes for a blank", "A number or word that means no value.", "CODE", many=True),
    ] = ()
    guess_missing: Annotated[
        bool | None,
        Option(
            "Find codes for a blank",
            "Whether a recurring placeholder, such as -999, is a blank.",
            blank="yes",
        ),
    ] = None
    header: Annotated[
        bool | None,
        Option("A row names the columns", "Whether a row names the columns.", blank=INFERRED),
    ] = None
    header_line: Annotated[
        int | None,
        Option(
            "Header line",
            "The line or sheet row that names the columns, from 1.",
            "N",
            between=(1, 10_000),
            blank=INFERRED,
        ),
    ] = None
    keep_totals: Annotated[
        bool | None, Option("Keep totals", "Keep rows that are the sums of others.", blank="no")
    ] = None
    where: Annotated[
        Sequence[str],
        Option(
            "Only rows where",
            "Use only the rows that match. Also != < > <= >=.",
            "COL=VALUE",
            many=True,
        ),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.missing, Real):
            object.__setattr__(self, "missing", (self.missing,))
        if (given := self.delimiter) is not None:
            delimiter = _DELIMITERS.get(given.lower(), given)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
                raise InputError(
                    f'{option("delimiter")} takes one character, such as ";" or tab, not "{given}".'
                )
            object.__setattr__(self, "delimiter", delimiter)
        try:
            "text".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f'There is no encoding "{self.encoding}". Try utf-8, utf-16, cp1252 or cp1258.'
            ) from None

    @property
    def reading(self) -> "ReadOptions":
        """These options alone, without those of the job that inherits them."""
        return ReadOptions(**{name: getattr(self, name) for name in declared(ReadOptions)})


def _part(label: str, help: str, *, many: bool = False) -> Option:
    return Option(label, f"{help}.", "COL|none", "column", many=many, blank=INFERRED)


@dataclass(frozen=True, kw_only=True)
class GroupingOptions(ReadOptions):
    """Overrule the parts of a table's structure that say which rows belong together."""

    entity: Annotated[
        Sequence[str], _part("Entity", "Who or what a row is about, such as a vendor", many=True)
    ] = ()
    time: Annotated[str | None, _part("Time", "When a row happened, such as year,month")] = None

    @property
    def reading(self) -> ReadOptions:
        return StructureOptions(
            **{
                name: getattr(self, name)
                for name in declared(StructureOptions)
                if name in vars(self)
            }
        )


@dataclass(frozen=True, kw_only=True)
class StructureOptions(GroupingOptions):
    """Overrule any part of a table's structure."""

    amount: Annotated[str | None, _part("Amount", "The column of money")] = None
    key: Annotated[str | None, _part("Key", "The column that names each row")] = None


AS_FOUND = ReadOptions()
