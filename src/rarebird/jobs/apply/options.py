"""The options of `apply`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from rarebird.core.options import Option
from rarebird.jobs.options import (
    Argument,
    FailOnFindings,
    FindingsOut,
    LabelColumn,
    Limit,
    Out,
    Stream,
    TableOptions,
    Top,
)

if TYPE_CHECKING:
    from rarebird.jobs.apply.classes import ApplyResult  # noqa: F401
    from rarebird.jobs.detect.result import DetectResult  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class ApplyOptions(TableOptions["DetectResult | ApplyResult"]):
    """Score new rows with a saved model."""

    job = "apply"
    extends_rows = True
    arguments = (
        Argument("model", "MODEL", "A model saved by detect or classify."),
        Argument("source", "FILE...", "Tables, or - to score a pipe's rows as they come.", True),
    )
    writes_parts = True

    top: Top = 20
    label: LabelColumn = None
    positive: Annotated[
        object,
        Option(
            "Value of most interest",
            "The label of anomalies, or the class to look for.",
            "VALUE",
            needs="label",
            blank="the rarest",
        ),
    ] = None
    out: Out = None
    limit: Limit = None
    findings_out: FindingsOut = None
    fail_on_findings: FailOnFindings = False
    stream: Stream = None
