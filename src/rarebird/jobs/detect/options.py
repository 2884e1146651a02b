"""The options of `detect`."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.options import ANY_NUMBER, Option
from rarebird.jobs.options import (
    FailOnFindings,
    FindingsOut,
    LabelColumn,
    Limit,
    Out,
    Params,
    Positive,
    Save,
    Seed,
    Stream,
    TableOptions,
    Top,
)
from rarebird.model.registry import DETECTORS
from rarebird.tables.options import StructureOptions

if TYPE_CHECKING:
    from rarebird.jobs.detect.result import DetectResult  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class DetectOptions(TableOptions["DetectResult"], StructureOptions):
    """Rank unusual rows and say why."""

    job = "detect"
    extends_rows = True
    writes_parts = True

    method: Annotated[str, Option("Method", "The detector.", "NAME", choices=DETECTORS)] = "auto"
    top: Top = 20
    label: LabelColumn = None
    positive: Positive = None
    clean: Annotated[
        bool, Option("These rows are known to be normal", "The rows are normal; adds p-values.")
    ] = False
    contamination: Annotated[
        float | str,
        Option(
            "Share of rows to flag",
            "Flag this share of rows, such as 0.01.",
            "SHARE",
            choices=("auto",),
            between=(0, 0.5),
            blank="those that stand apart",
        ),
    ] = "auto"
    threshold: Annotated[
        float | None,
        Option("Score to flag above", "Flag the rows above this.", "SCORE", between=ANY_NUMBER),
    ] = None
    false_alarms: Annotated[
        float | None,
        Option(
            "False alarm rate",
            "Flag this share of new normal rows.",
            "RATE",
            between=(1e-5, 0.5),
            needs="clean",
        ),
    ] = None
    tune: Annotated[
        bool,
        Option(
            "Tune the threshold on the label",
            "Choose the threshold with the best F1, and report on test rows alone.",
            needs="label",
        ),
    ] = False
    recall: Annotated[
        float | None,
        Option(
            "Recall to aim for",
            "Tune for this recall instead.",
            "SHARE",
            between=(0.001, 1),
            needs="tune",
        ),
    ] = None
    verdicts: Annotated[
        Any, Option("Earlier verdicts", "Follow rows marked anomaly or fine.", "FILE", "file")
    ] = None
    reduce: Annotated[
        str | None,
        Option(
            "Reduce a wide table",
            "Keep a wide table's most telling columns.",
            "HOW",
            choices=("kurtosis", "kurtosis-weights", "pca"),
        ),
    ] = None
    reduce_to: Annotated[
        int | None,
        Option("Columns to keep", "How many to keep.", "N", between=(1, inf), needs="reduce"),
    ] = None
    params: Params = None
    seed: Seed = 0
    out: Out = None
    limit: Limit = None
    findings_out: FindingsOut = None
    fail_on_findings: FailOnFindings = False
    save: Save = None
    stream: Stream = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.threshold_rules) > 1:
            given = " and ".join(map(option, self.threshold_rules))
            raise InputError(f"{given} each set the threshold. Choose one.")

    @property
    def threshold_rules(self) -> list[str]:
        """The given options that set the threshold; with none, rows that stand apart pass it."""
        given = {
            "contamination": (self.params or {}).get("contamination", self.contamination) != "auto",
            "threshold": self.threshold is not None,
            "false_alarms": self.false_alarms is not None,
            # With a threshold, `tune` still decides which rows train and which are judged.
            "tune": self.tune and self.threshold is None,
        }
        return [name for name, is_given in given.items() if is_given]
