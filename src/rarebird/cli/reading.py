"""The options that say how to read a table; `core.options.ReadOptions` on the command line."""

import inspect
from collections.abc import Callable
from typing import Annotated

from typer import Option


def _reading_options(
    *,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave a column out of the model; repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as categories; repeatable.")
    ] = None,
    numeric: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as numbers; repeatable.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1258.")] = None,
    delimiter: Annotated[str | None, Option(metavar="CHAR", help="Such as ; or tab.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy|ymd", help="How to read dates such as 03/04/2024.")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None,
) -> None:
    """Only the signature is used."""


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, which it receives in its `**reading`."""
    signature = inspect.signature(command)
    own = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
    added = inspect.signature(_reading_options).parameters.values()
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *added])
    command.__annotations__ |= _reading_options.__annotations__
    return command
