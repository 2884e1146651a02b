"""`rarebird apply`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from rarebird.cli.options import Json, Label, Out, Positive, Report, Scheduler, Stream, Top
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run


@reads_tables
def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model file written by --save.")],
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="Tables, or - to score rows from a pipe as they arrive."),
    ],
    top: Top = 20,
    label: Label = None,
    positive: Positive = None,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
    stream: Stream = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Score new rows with a saved model."""
    run(
        "apply",
        model,
        files,
        as_json=as_json,
        piped=files == ["-"] and out is None,
        top=top,
        label=label,
        positive=positive,
        out=out,
        report=report,
        stream=stream,
        scheduler=scheduler,
        **reading,
    )
