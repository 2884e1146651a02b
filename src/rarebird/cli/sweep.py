"""`rarebird sweep`."""

from typing import Annotated, Any

from typer import Argument, Option

from rarebird.cli.options import (
    Json,
    Out,
    Positive,
    Report,
    Scheduler,
    Seed,
    Settings,
    parse_settings,
)
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run
from rarebird.model.registry import DETECTORS


@reads_tables
def command(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled tables to compare.")],
    label: Annotated[
        str, Option(metavar="COL", help="The column that marks the anomalies; never a feature.")
    ],
    positive: Positive = None,
    protocol: Annotated[
        list[str] | None,
        Option(metavar="NAME,..", help="Any of holdout, all and clean; by default all."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--methods",
            "--method",
            metavar="NAME,..",
            help=f"Any of {', '.join(DETECTORS)}; by default iforest.",
        ),
    ] = None,
    trees: Annotated[
        list[str] | None,
        Option(metavar="N,..", help="Forest sizes; by default 20, 40, ... 200, 250, 300."),
    ] = None,
    sample_size: Annotated[
        list[str] | None, Option(metavar="N,..", help="Rows per tree; by default 8, 16, ... 512.")
    ] = None,
    repeats: Annotated[int, Option(metavar="N", help="How many runs to average.")] = 10,
    holdout: Annotated[
        float, Option(metavar="SHARE", help="The share of rows that the holdout protocol scores.")
    ] = 0.3,
    top: Annotated[int, Option(metavar="K", help="Compare the top K rows with the bottom K.")] = 20,
    out: Out = None,
    report: Report = None,
    as_json: Json = False,
    settings: Settings = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Measure AUC on labelled files, by forest size, protocol and method."""
    run(
        "sweep",
        files,
        as_json=as_json,
        label=label,
        positive=positive,
        protocol=protocol,
        methods=methods,
        trees=trees,
        sample_size=sample_size,
        repeats=repeats,
        holdout=holdout,
        top=top,
        out=out,
        report=report,
        params=parse_settings(settings),
        seed=seed,
        scheduler=scheduler,
        **reading,
    )
