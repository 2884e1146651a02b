"""The options that several jobs share. Like each job's own, they import nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

from rarebird.core.checks import check_number
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.mentions import option
from rarebird.core.options import Option, Options, read_number
from rarebird.core.progress import Progress, silent
from rarebird.tables.options import ReadOptions

Returned_co = TypeVar("Returned_co", covariant=True)


class Argument(NamedTuple):
    """What a job works on, which comes before its options."""

    name: str
    metavar: str
    help: str
    many: bool = False


def output(what: str, help: str, metavar: str = "FILE") -> Option:
    """Declare a file to write, which holds `what`."""
    return Option(what, help, metavar, "output", place="none")


Out = Annotated[
    PathLike | None, output("rows", "Write the rows to a .csv, .parquet or .xlsx file.")
]
FindingsOut = Annotated[
    PathLike | None, output("findings", "Write the findings to a .csv, .parquet or .xlsx file.")
]
Limit = Annotated[
    float | None,
    Option(
        "Spending limit",
        "Look for payments that were split to stay within this amount.",
        "AMOUNT",
        between=(0.01, 1e15),
        blank="where amounts bunch under a round number",
    ),
]
FailOnFindings = Annotated[
    bool,
    Option(
        "Fail on findings",
        "If there are findings, exit with status 1 once every output is written.",
        place="none",
    ),
]
Save = Annotated[PathLike | None, output("model", "Save the model, for `apply`.", "MODEL")]
Seed = Annotated[
    int, Option("Seed", "The same seed gives the same result.", "N", between=(0, 2**32 - 1))
]
Params = Annotated[
    Mapping[str, Any] | None,
    Option(
        "Method's settings",
        "Set a parameter of the method.",
        "PARAMETER=VALUE",
        "settings",
        flags=("--set",),
    ),
]
Top = Annotated[
    int, Option("Rows to explain", "How many rows to show and explain.", "N", between=(1, inf))
]
LabelColumn = Annotated[
    str | None,
    Option(
        "Label column",
        "Judge the result by this column; never a feature.",
        "COL",
        "column",
        place="main",
    ),
]
Positive = Annotated[
    object,
    Option(
        "Value that marks an anomaly",
        "The label of anomalies.",
        "VALUE",
        needs="label",
        blank="the rarest",
    ),
]
Stream = Annotated[
    bool | None,
    Option(
        "Stream",
        "Read a part at a time.",
        blank="only large files",
        flags=("--stream/--in-memory",),
        place="none",
    ),
]
BALANCES = ("auto", "none", "weights", "over", "under", "smote")


@dataclass(frozen=True, kw_only=True)
class JobOptions(Options, Generic[Returned_co]):
    """A subclass declares a job: the function `job` in `rarebird.jobs.<job>.job`.

    That function takes the `arguments`, then `options`, `progress` and `executor` as keywords. The
    subclass's docstring is the job's help.
    """

    job: ClassVar[str]
    arguments: ClassVar[tuple[Argument, ...]] = (
        Argument("source", "FILE", "A table, or - for standard input."),
    )
    # On a cluster, the workers write `out` as a folder of parts.
    writes_parts: ClassVar[bool] = False
    # The result's rows are those of the table, with columns added.
    extends_rows: ClassVar[bool] = False

    report: Annotated[
        PathLike | None, output("report", "Write an HTML report that opens offline.")
    ] = None
    scheduler: Annotated[
        str | None,
        Option("Cluster", "Run on the Dask cluster at this address.", "ADDRESS", place="none"),
    ] = None
    client: Any = None
    executor: Executor | None = None
    progress: Progress = silent


@dataclass(frozen=True, kw_only=True)
class TableOptions(JobOptions[Returned_co], ReadOptions):
    """The options of a job that reads tables."""


def read_pairs(given: object) -> dict[Any, Any]:
    """Read a dict, a bare value, or texts of the form NAME=VALUE or VALUE."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str) for item in items):
        return {None: given}
    parts = (str(item).rpartition("=") for item in items)
    return {name if equals else None: value for name, equals, value in parts}


def read_costs(given: object) -> dict[Any, float]:
    """Return costs by class or by pair of classes; the key None holds a bare cost."""
    costs = read_pairs(given)
    for name, cost in costs.items():
        costs[name] = read_number(cost) if isinstance(cost, str) else cost
        check_number(option("cost"), costs[name], 1e-9, 10**9)
    return costs
