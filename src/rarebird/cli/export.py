"""`rarebird export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rarebird.cli.options import Report


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model saved by classify.")],
    to: Annotated[str, Option(metavar="FORMAT", help="rules, text, sql or dot.")] = "rules",
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "data",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write to a file.")] = None,
    report: Report = None,
) -> None:
    """Print a classifier's tree as rules, SQL or DOT."""
    from rarebird.reports.run import run_job
    from rarebird.reports.terminal import printable

    result = run_job("export", model, to=to, table=table, out=out, report=report)
    for note in result.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    if out is not None:
        print(f"Wrote the export to {out}", file=sys.stderr)
    else:
        # A pipe gets the text exactly, since SQL must match the cells as they are.
        print(printable(result.text) if sys.stdout.isatty() else result.text)
