"""The options of `sweep`."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.options import Option
from rarebird.core.params import parse_value
from rarebird.jobs.options import Argument, Out, Params, Positive, Seed, TableOptions
from rarebird.model.registry import DETECTORS

if TYPE_CHECKING:
    from rarebird.jobs.sweep.result import SweepResult  # noqa: F401

# One value, several, or several in one comma-separated string.
Choices = str | int | Iterable[str | int]

PROTOCOLS = {
    "holdout": "fit on one part, score the other",
    "all": "fit and score every row",
    "clean": "fit the normal rows, score all",
}
MAX_GRID_VALUES = 100


@dataclass(frozen=True, kw_only=True)
class SweepOptions(TableOptions["SweepResult"]):
    """Measure AUC on labelled files, by forest size, protocol and method."""

    job = "sweep"
    arguments = (Argument("source", "FILE...", "Labelled tables to compare.", many=True),)

    label: Annotated[
        str,
        Option(
            "Column of known anomalies",
            "The column that marks the anomalies; never a feature.",
            "COL",
            "column",
            place="main",
        ),
    ]
    positive: Positive = None
    protocol: Annotated[
        Choices, Option("Protocol", "Any of holdout, all and clean.", "NAME,..", many=True)
    ] = ("all",)
    methods: Annotated[
        Choices,
        Option(
            "Detectors to compare",
            f"Any of {', '.join(DETECTORS)}.",
            "NAME,..",
            many=True,
            flags=("--methods", "--method"),
        ),
    ] = ("iforest",)
    trees: Annotated[
        Choices,
        Option("Forest sizes to try", "Numbers of trees.", "N,..", many=True, blank="20,40,…,300"),
    ] = (*range(20, 201, 20), 250, 300)
    sample_size: Annotated[
        Choices,
        Option("Rows per tree to try", "Sample sizes.", "N,..", many=True, blank="8,16,…,512"),
    ] = (8, 16, 32, 64, 128, 256, 512)
    repeats: Annotated[
        int, Option("Repeats", "How many runs to average.", "N", between=(1, 1_000))
    ] = 10
    holdout: Annotated[
        float,
        Option(
            "Share to hold out",
            "The share of each class that the holdout protocol scores.",
            "SHARE",
            between=(0.01, 0.99),
        ),
    ] = 0.3
    top: Annotated[
        int,
        Option(
            "Rows to contrast", "Compare the top K rows with the bottom K.", "K", between=(1, inf)
        ),
    ] = 20
    params: Params = None
    seed: Seed = 0
    out: Out = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("protocol", "methods", "trees", "sample_size"):
            object.__setattr__(self, name, _distinct_values(name, getattr(self, name)))

    def values(self, name: str) -> tuple[Any, ...]:
        """Return the distinct values of an option that takes several."""
        return tuple(getattr(self, name))


def _distinct_values(name: str, given: Choices) -> tuple[Any, ...]:
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    values: list[Any] = []
    for item in items:
        parts = [part.strip() for part in item.split(",")] if isinstance(item, str) else [item]
        values += [parse_value(p) if isinstance(p, str) else p for p in parts if p != ""]
    if not 0 < len(values) <= MAX_GRID_VALUES:
        raise InputError(
            f"{option(name)} takes 1 to {MAX_GRID_VALUES} values, not {len(values):,}."
        )
    return tuple(value for at, value in enumerate(values) if value not in values[:at])
