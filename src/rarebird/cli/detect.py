"""`rarebird detect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rarebird.cli.options import (
    File,
    Json,
    Label,
    Out,
    Positive,
    Report,
    Save,
    Scheduler,
    Seed,
    Settings,
    Stream,
    Top,
    parse_settings,
)
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run
from rarebird.core.params import parse_value
from rarebird.model.registry import DETECTORS


@reads_tables
def command(
    file: File,
    method: Annotated[str, Option(metavar="NAME", help=", ".join(DETECTORS) + ".")] = "auto",
    top: Top = 20,
    label: Label = None,
    positive: Positive = None,
    clean: Annotated[
        bool, Option("--clean", help="The rows are known to be normal; adds p-values.")
    ] = False,
    contamination: Annotated[
        str, Option(metavar="SHARE", help="Flag this share of rows, such as 0.01.")
    ] = "auto",
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Flag the rows that score above this.")
    ] = None,
    false_alarms: Annotated[
        float | None, Option(metavar="RATE", help="With --clean, flag this share of normal rows.")
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="With --label, choose the threshold with the best F1.")
    ] = False,
    recall: Annotated[
        float | None, Option(metavar="SHARE", help="With --tune, aim for this recall instead.")
    ] = None,
    verdicts: Annotated[
        Path | None, Option(metavar="FILE", help="Learn from rows marked anomaly or fine.")
    ] = None,
    reduce: Annotated[
        str | None, Option(metavar="HOW", help="For wide tables: kurtosis, kurtosis-weights, pca.")
    ] = None,
    reduce_to: Annotated[
        int | None, Option(metavar="N", help="How many columns --reduce keeps.")
    ] = None,
    out: Out = None,
    report: Report = None,
    save: Save = None,
    as_json: Json = False,
    settings: Settings = None,
    seed: Seed = 0,
    stream: Stream = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Rank unusual rows and say why."""
    run(
        "detect",
        file,
        as_json=as_json,
        method=method,
        top=top,
        label=label,
        positive=positive,
        clean=clean,
        contamination=parse_value(contamination),
        threshold=threshold,
        false_alarms=false_alarms,
        tune=tune,
        recall=recall,
        verdicts=verdicts,
        reduce=reduce,
        reduce_to=reduce_to,
        out=out,
        report=report,
        save=save,
        params=parse_settings(settings),
        seed=seed,
        stream=stream,
        scheduler=scheduler,
        **reading,
    )
