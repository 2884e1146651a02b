"""`rarebird classify`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from rarebird.cli.options import (
    File,
    Json,
    Out,
    Report,
    Save,
    Scheduler,
    Seed,
    Settings,
    parse_settings,
)
from rarebird.cli.reading import reads_tables
from rarebird.cli.run import run
from rarebird.core.params import parse_value
from rarebird.model.registry import CLASSIFIERS


class Command(TyperCommand):
    """Lets `--holdout` stand without its value, which Typer's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = [
            "--holdout=1/3" if word == "--holdout" and following.startswith("--") else word
            for word, following in zip(args, [*args[1:], "--"], strict=False)
        ]
        return super().parse_args(ctx, completed)


@reads_tables
def command(
    file: File,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    method: Annotated[
        str, Option(metavar="NAME", help=f"auto keeps the best of {', '.join(CLASSIFIERS)}.")
    ] = "auto",
    balance: Annotated[
        str,
        Option(metavar="HOW", help="For rare classes: auto, none, weights, over, under, smote."),
    ] = "auto",
    cost: Annotated[
        list[str] | None,
        Option(
            metavar="[CLASS=]N",
            help="What missing a class costs, where other errors cost 1; repeatable. "
            "'ACTUAL->PREDICTED=N' prices one error.",
        ),
    ] = None,
    threshold: Annotated[
        str,
        Option(metavar="P", help="A probability, or auto (tuned for a rare class), tune, none."),
    ] = "auto",
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class of most interest; by default the rarest."),
    ] = None,
    folds: Annotated[
        int | None,
        Option(metavar="N", help="Cross-validate in N folds: 10, or fewer on large data."),
    ] = None,
    holdout: Annotated[
        str | None,
        Option(metavar="[SHARE]", help="Test on this share of rows; by default a third."),
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Test on this table.")] = None,
    fill: Annotated[
        str, Option(metavar="HOW", help="For the network and the SVM: auto, commonest, likely.")
    ] = "auto",
    bins: Annotated[
        list[str] | None,
        Option(
            metavar="[COL=]N",
            help="Cut a continuous target, or else all numbers, into N ranges; repeatable. "
            "COL=10,20 gives the edges.",
        ),
    ] = None,
    generalise: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Replace categories by a table such as street,city; repeatable."
        ),
    ] = None,
    select: Annotated[
        int | None, Option(metavar="N", help="Use only the N columns with the highest gain ratio.")
    ] = None,
    out: Out = None,
    report: Report = None,
    save: Save = None,
    as_json: Json = False,
    settings: Settings = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Learn a label, and measure how far to trust it."""
    run(
        "classify",
        file,
        as_json=as_json,
        target=target,
        method=method,
        balance=balance,
        cost=cost,
        threshold=threshold if threshold.isalpha() else parse_value(threshold),
        positive=positive,
        folds=folds,
        holdout=holdout,
        test=test,
        fill=fill,
        bins=bins,
        generalise=generalise,
        select=select,
        out=out,
        report=report,
        save=save,
        params=parse_settings(settings),
        seed=seed,
        scheduler=scheduler,
        **reading,
    )
