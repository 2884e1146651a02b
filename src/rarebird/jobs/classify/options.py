"""The options of `classify`."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from rarebird.core.options import Option
from rarebird.jobs.options import BALANCES, Out, Params, Save, Seed, TableOptions
from rarebird.model.registry import CLASSIFIERS

if TYPE_CHECKING:
    from rarebird.jobs.classify.result import ClassifyResult  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(TableOptions["ClassifyResult"]):
    """Learn a label, and measure how far to trust it."""

    job = "classify"

    target: Annotated[
        str, Option("Target column", "The column to predict.", "COL", "column", place="main")
    ]
    method: Annotated[
        str,
        Option(
            "Method",
            "auto compares them all on the same folds, and keeps the best.",
            "NAME",
            choices=ChainMap(CLASSIFIERS, {"auto": ""}),
        ),
    ] = "auto"
    balance: Annotated[
        str, Option("Rare classes", "How to rebalance rare classes.", "HOW", choices=BALANCES)
    ] = "auto"
    cost: Annotated[
        float | Sequence[str] | Mapping[Any, float] | None,
        Option(
            "Cost of a miss",
            "What missing a class costs, where other errors cost 1. ACTUAL->PREDICTED=N prices "
            "one error.",
            "[CLASS=]N",
            many=True,
            blank="as for a false alarm, 1",
        ),
    ] = None
    threshold: Annotated[
        float | str,
        Option(
            "Threshold",
            "The probability past which to predict the class of interest; auto tunes it if that "
            "is rare.",
            "P",
            choices=("auto", "tune", "none"),
            between=(0, 1),
        ),
    ] = "auto"
    positive: Annotated[
        object,
        Option("Class of most interest", "The class to look for.", "CLASS", blank="the rarest"),
    ] = None
    folds: Annotated[
        int | None,
        Option(
            "Cross-validation folds",
            "Cross-validate in this many folds.",
            "N",
            between=(2, 1000),
            blank="10, or fewer on large data",
        ),
    ] = None
    holdout: Annotated[
        float | str | None,
        Option(
            "Share to hold out",
            "Test on this share of rows instead, such as 0.3.",
            "[SHARE]",
            between=(0.001, 0.95),
            bare="1/3",
        ),
    ] = None
    test: Annotated[
        Any, Option("Table to test on", "Test on this table instead.", "FILE", "file")
    ] = None
    fill: Annotated[
        str,
        Option(
            "Fill blanks",
            "For the methods that can't take blanks; auto also marks them.",
            "HOW",
            choices=("auto", "commonest", "likely"),
        ),
    ] = "auto"
    bins: Annotated[
        int | Sequence[str] | Mapping[str, int | Sequence[float]] | None,
        Option(
            "Cut numbers into ranges",
            "Cut a continuous target, or else all numbers, into N ranges. COL=10,20 gives edges.",
            "[COL=]N",
            many=True,
        ),
    ] = None
    generalise: Annotated[
        Any,
        Option(
            "Groups of categories",
            "Replace categories by a table such as street,city.",
            "FILE",
            "file",
            many=True,
        ),
    ] = None
    select: Annotated[
        int | None,
        Option(
            "Columns to keep",
            "Use only the columns with the highest gain ratio.",
            "N",
            between=(1, inf),
            blank="all",
        ),
    ] = None
    params: Params = None
    seed: Seed = 0
    out: Out = None
    save: Save = None
