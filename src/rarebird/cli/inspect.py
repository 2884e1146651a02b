"""`rarebird inspect`."""

from typing import Annotated, Any

from typer import Option

from rarebird.cli.options import File, Json, Out, Report
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run


@reads_tables
def command(
    file: File,
    label: Annotated[
        str | None, Option(metavar="COL", help="Draw the report's histograms by this class.")
    ] = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Show how a file is read, and what each column holds."""
    run("inspect", file, as_json=as_json, label=label, out=out, report=report, **reading)
