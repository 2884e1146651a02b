"""The options of `classify`."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

from rarebird.core.checks import check_number
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.options import Option, read_number
from rarebird.jobs.options import (
    BALANCES,
    Out,
    Params,
    Save,
    Seed,
    TableOptions,
    read_costs,
    read_pairs,
)
from rarebird.model.registry import CLASSIFIERS
from rarebird.tables.options import GroupingOptions

if TYPE_CHECKING:
    from rarebird.jobs.classify.result import ClassifyResult  # noqa: F401

_MOST_BINS = 100


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(TableOptions["ClassifyResult"], GroupingOptions):
    """Learn a label, and measure how far to trust it."""

    job = "classify"
    extends_rows = True

    target: Annotated[
        str, Option("Target column", "The column to predict.", "COL", "column", place="main")
    ]
    method: Annotated[
        str,
        Option(
            "Method",
            "auto compares the strongest on the same folds, and keeps the best or a blend.",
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(each is not None for each in (self.folds, self.holdout, self.test)) > 1:
            raise InputError(
                f"Choose one of {option('folds')}, {option('holdout')} and {option('test')}."
            )
        # Reading these checks them.
        _ = self.cuts, self.costs

    @property
    def cuts(self) -> dict[str | None, int | tuple[float, ...]]:
        """How to bin each named column; the key None holds a bare number of ranges."""
        return {name: _cuts(name, how) for name, how in read_pairs(self.bins).items()}

    @property
    def costs(self) -> dict[Any, float]:
        """Costs by class or by pair of classes; the key None holds a bare cost."""
        return read_costs(self.cost)


def _cuts(name: str | None, how: Any) -> int | tuple[float, ...]:
    what = option("bins") + ("" if name is None else f' for "{name}"')
    if isinstance(how, str):
        is_count = how.strip().isdecimal()
        how = (
            int(how) if is_count else [read_number(edge) for edge in how.split(",") if edge.strip()]
        )
    if not isinstance(how, Iterable):
        check_number(what, how, 2, _MOST_BINS, whole=True)
        return int(how)
    edges = list(how)
    check_number(f"The number of edges in {what}", len(edges), 1, _MOST_BINS)
    for edge in edges:
        if not isinstance(edge, Real) or not abs(float(edge)) < inf:
            raise InputError(
                f"{what} takes a number of ranges, or edges such as 10,20; not {edge!r}."
            )
    return tuple(map(float, edges))
