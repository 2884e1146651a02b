"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rarebird.core.errors import InputError
from rarebird.core.params import parse_value

File = Annotated[str, Argument(metavar="FILE", help="A table, or - for standard input.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write the rows to a .csv, .parquet or .xlsx file.")
]
Report = Annotated[
    Path | None, Option(metavar="FILE", help="Write an HTML report that opens offline.")
]
Save = Annotated[Path | None, Option(metavar="MODEL", help="Save the model, for `apply`.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="PARAMETER=VALUE", help="Set a parameter of the method; repeatable."),
]
Top = Annotated[int, Option(metavar="N", help="How many rows to show and explain.")]
Label = Annotated[
    str | None, Option(metavar="COL", help="Judge the result by this column; never a feature.")
]
Positive = Annotated[
    str | None, Option(metavar="VALUE", help="The label of anomalies; by default the rarest.")
]
Stream = Annotated[
    bool | None,
    Option("--stream/--in-memory", help="Read a part at a time; by default only large files."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Turn `--set name=value` pairs into `params`."""
    params = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f'--set takes PARAMETER=VALUE, not "{setting}".')
        params[name.strip().replace("-", "_")] = parse_value(text.strip())
    return params
