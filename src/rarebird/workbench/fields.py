"""The jobs' options as form fields, in plain words. A field left empty takes the job's default."""

from dataclasses import dataclass
from typing import Literal

from rarebird.model.registry import CLASSIFIERS, DETECTORS

# A "value" is read as `--set` reads one; "text" and the choices are passed on as typed.
Kind = Literal["value", "text", "flag", "choice", "column", "file", "files"]


@dataclass(frozen=True)
class Field:
    """`name` is the job's keyword, and `empty` says what leaving the field empty means."""

    name: str
    label: str
    kind: Kind = "value"
    empty: str = ""
    hint: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False


@dataclass(frozen=True)
class Form:
    """The `main` fields are always in sight, and the `settings` one click away."""

    title: str
    purpose: str
    main: tuple[Field, ...]
    settings: tuple[Field, ...] = ()

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.main + self.settings


def _choice(name: str, label: str, default: str, *others: str, hint: str = "") -> Field:
    rest = tuple(other for other in others if other != default)
    return Field(name, label, "choice", default, hint, rest)


# The job takes both time columns in its one option, `time`.
SECOND_TIME = "second_time"

_SEED = Field("seed", "Seed", empty="0", hint="The same seed gives the same result.")
_LABEL = Field("label", "Label column", "column", "none", "If you know which rows are anomalies.")
_POSITIVE = Field("positive", "Value that marks an anomaly", "text", "the rarest")

FORMS = {
    "detect": Form(
        "Detect",
        "Rank the rows from the strangest down, and see why each stands out.",
        (_LABEL,),
        (
            _choice("method", "Method", "auto", *DETECTORS),
            Field("contamination", "Share of rows to flag", empty="those that stand apart"),
            _POSITIVE,
            Field("tune", "Tune the threshold on the label", "flag"),
            Field("clean", "These rows are known to be normal", "flag"),
            _choice("reduce", "Reduce a wide table", "no", "kurtosis", "kurtosis-weights", "pca"),
            _SEED,
        ),
    ),
    "classify": Form(
        "Classify",
        "Learn to predict one column from the others, with rules you can read.",
        (Field("target", "Target column", "column", hint="What to predict.", required=True),),
        (
            _choice("method", "Method", "auto", *CLASSIFIERS, hint="auto compares them all."),
            _choice("balance", "Rare classes", "auto", "none", "weights", "over", "under", "smote"),
            Field("positive", "Class of most interest", "text", "the rarest"),
            Field("cost", "Cost of missing that class", empty="as for a false alarm, 1"),
            Field("folds", "Cross-validation folds", empty="10, or fewer on large data"),
            Field("holdout", "Or a share to hold out", empty="none", hint="Such as 0.3."),
            Field("test", "Or a table to test on", "file"),
            Field("bins", "Cut numbers into this many ranges", empty="no"),
            Field("select", "Columns to keep", empty="all"),
            _SEED,
        ),
    ),
    "forecast": Form(
        "Forecast",
        "From case counts by area and period, see where cases will rise next.",
        (Field("map", "Map of the areas", "file", hint="GeoJSON; optional."),),
        (
            Field("time", "Time column", "column", "work it out"),
            Field(SECOND_TIME, "Second time column", "column", "none", "Such as week, after year."),
            Field("area", "Area column", "column", "work it out"),
            Field("count", "Count column", "column", "work it out"),
            _choice("period", "Sum into periods of", "as in the file", "week", "month"),
            Field("horizon", "Periods ahead", empty="3"),
            Field("backtest", "Past forecasts to test", empty="a year of them"),
            Field("threshold", "Cases that make an outbreak", empty="by season"),
            Field("map_key", "The map's property that names areas", "text", "work it out"),
            Field("neighbours", "Pairs of neighbours", "file", hint="In place of a map."),
            Field("climate", "Climate", "files"),
            Field("stations", "Stations' positions", "files"),
            _choice("method", "Method", "auto", "linear", "log-linear", *CLASSIFIERS),
            Field("lags", "Lags, for a method other than auto", empty="2"),
            Field("classes", "Predict a level out of", empty="no, a count", hint="2 or 3."),
            _SEED,
        ),
    ),
    "sweep": Form(
        "Sweep",
        "With labels, measure how the size of an Isolation Forest changes its accuracy.",
        (Field("label", "Column of known anomalies", "column", required=True),),
        (
            _choice("protocol", "Protocol", "all", "holdout", "clean"),
            Field("trees", "Forest sizes to try", empty="20,40,…,300"),
            Field("sample_size", "Rows per tree to try", empty="8,16,…,512"),
            Field("methods", "Detectors to compare", "text", "iforest", "Such as iforest,lof."),
            Field("repeats", "Repeats", empty="10"),
            _POSITIVE,
            _SEED,
        ),
    ),
    "apply": Form(
        "Apply",
        "Score these rows with a model that you saved earlier.",
        (Field("model", "Saved model", "file", hint="An .rbm file.", required=True),),
        (_LABEL, _POSITIVE),
    ),
}

READING = (
    Field("sheet", "Sheet", "text", "work it out"),
    Field("encoding", "Encoding", "text", "work it out", "Such as utf-8 or cp1258."),
    Field("delimiter", "Delimiter", "text", "work it out", "Such as ; or tab."),
    _choice("decimal", "Decimal mark", "work it out", ".", ","),
    _choice("date_order", "Date order", "work it out", "dmy", "mdy", "ymd"),
    Field("header", "A row names the columns", "choice", "work it out", choices=("yes", "no")),
)

PARAMETER_LABELS = {
    "n_estimators": "Trees",
    "max_samples": "Sample size",
    "n_neighbors": "Neighbours",
    "confidence": "Pruning confidence",
    "min_leaf": "Fewest rows in a leaf",
    "learning_rate_init": "Learning rate",
    "max_iter": "Rounds of training",
}
