"""Do the figures come true? `classify` sees part of each panel, and is then tried on the rest.

The rest is other entities, or later periods. Each line sets the ROC area that was reported for
that use beside the one that came true, and the mean probability beside the rate.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import f1_score, roc_auc_score

import rarebird as rb
from benchmarks.harness import Bench

LABEL = "label"
SCHEDULED = "year month day sched_dep_time sched_arr_time carrier flight tailnum origin dest"
SCHEDULED += " distance hour minute time_hour"


class Panel(NamedTuple):
    """The `label` is made from columns that are then `dropped`."""

    path: str
    label: pl.Expr
    dropped: str
    entity: str | None = None
    time: str | None = None


class Outcome(NamedTuple):
    reported_area: float
    true_area: float
    reported_f1: float
    true_f1: float
    mean_probability: float
    rate: float

    @property
    def gap(self) -> float:
        return self.reported_area - self.true_area

    def __str__(self) -> str:
        return "ROC area {:.2f}, {:.2f}; F1 {:.2f}, {:.2f}; rate {:.3f}, {:.3f}".format(*self)


def high(name: str, share: float = 0.15) -> pl.Expr:
    return pl.col(name) > pl.col(name).quantile(1 - share)


PANELS = [
    Panel("grouped/liver_visits", pl.col("transplant") == 1, "transplant", "id"),
    Panel("real/plyr.baseball", high("sb"), "sb cs", "id", "year"),
    Panel("real/mosaicData.Weather", high("high_wind"), "high_wind avg_wind low_wind", time="date"),
    Panel("real/dslabs.gapminder", high("fertility"), "fertility", "country", "year"),
    Panel("real/Ecdat.SumHes", high("sr"), "sr", "country", "year"),
    Panel("real/Ecdat.DoctorContacts", high("mdu"), "mdu", "family"),
    Panel("real/carData.KosteckiDillon", pl.col("headache") == "no", "headache", "id"),
    Panel("real/mlmRev.Hsb82", high("mAch"), "mAch", "school"),
    Panel("real/Ecdat.Star", high("tmathssk"), "tmathssk treadssk", "schidkn"),
    Panel("real/plm.RiceFarms", pl.col("bimas") != "no", "bimas", "id"),
    Panel("real/geepack.dietox", pl.col("Cu") == "Cu175", "Cu", "Pig"),
    Panel("real/nlme.Quinidine", pl.col("Heart") == "Severe", "Heart", "Subject"),
    Panel(
        "real/modeldata.hotel_rates",
        pl.col("booking_changes") > 0,
        "booking_changes",
        time="arrival_date",
    ),
]

Trial = tuple[pl.DataFrame, pl.DataFrame]


def run(bench: Bench, method: str = "auto") -> None:
    if bench.data is None:
        bench.row("reported ROC area", "needs --data", "")
        return
    gaps = [compare(bench, *case, method) for case in cases(bench.data)]
    ours, shuffled = np.abs(gaps).T
    for name, figure in (("mean", np.mean), ("largest", np.max)):
        bench.row("gap", name, f"{figure(ours):.3f}", f"shuffled folds: {figure(shuffled):.3f}")


def cases(data: Path) -> Iterator[tuple[str, str, list[Trial]]]:
    for panel in PANELS:
        frame, name = rb.read_table(data / f"{panel.path}.csv"), Path(panel.path).name
        if panel.entity == "family":
            frame = frame.with_columns(family=pl.struct("linc", "lfam", "educdec").rank("dense"))
            frame = frame.with_columns(pl.format("F{}", "family").alias("family"))
        frame = frame.with_columns(panel.label.alias(LABEL)).drop(panel.dropped.split())
        frame = frame.drop_nulls(LABEL)
        if panel.entity:
            yield name, "entity", list(halves(frame, panel.entity))
        if panel.time:
            times = frame[panel.time]
            is_early = times < times.sort()[int(0.7 * len(times))]
            yield name, "time", [(frame.filter(is_early), frame.filter(~is_early))]
    january, february = (
        rb.read_table(data / f"grouped/flights_2013_{month}.csv.gz").select(
            *SCHEDULED.split(), pl.col("dep_time").is_null().alias(LABEL)
        )
        for month in ("01", "02")
    )
    yield "flights", "time", [(january, february)]
    # Two thirds of February's cancellations came in one snowstorm.
    calm = february.filter(~pl.col("day").is_in([8, 9]))
    yield "flights without 8 and 9 February", "time", [(january, calm)]


def halves(frame: pl.DataFrame, entity: str) -> Iterator[Trial]:
    names = frame[entity].unique().sort().to_numpy()
    chosen = np.random.default_rng(0).permutation(names)[: len(names) // 2]
    is_chosen = frame[entity].is_in(chosen.tolist())
    yield frame.filter(is_chosen), frame.filter(~is_chosen)
    yield frame.filter(~is_chosen), frame.filter(is_chosen)


def compare(
    bench: Bench, name: str, use: str, trials: list[Trial], method: str
) -> tuple[float, float]:
    """Print one line, and return how far the default and shuffled folds overstate."""
    outcome = Outcome(*np.mean([try_out(bench, *trial, use, method) for trial in trials], axis=0))
    shuffled = try_out(bench, *trials[0], use, method, entity="none", time="none")
    bench.row(
        "reported, then true",
        f"{name}, {'new entities' if use == 'entity' else 'later periods'}",
        str(outcome),
        f"shuffled folds: {shuffled}",
        f"{outcome.gap:+.3f}",
    )
    return outcome.gap, shuffled.gap


def try_out(
    bench: Bench, seen: pl.DataFrame, unseen: pl.DataFrame, use: str, method: str, **options: str
) -> Outcome:
    worded = pl.col(LABEL).replace_strict({True: "yes", False: "no"})
    seen.with_columns(worded).write_csv(bench.scratch / "seen.csv")
    unseen.write_csv(bench.scratch / "unseen.csv")
    fitted = rb.classify(
        bench.scratch / "seen.csv", target=LABEL, method=method, positive="yes", **options
    )
    schemes = fitted.metrics["validation"]
    reported = next((each for each in schemes if each["by"] == use), schemes[0])
    rows = rb.apply(fitted.model, bench.scratch / "unseen.csv").rows
    labels, probabilities = unseen[LABEL].to_numpy(), rows["probability_yes"].to_numpy()
    return Outcome(
        reported["roc_area"],
        roc_auc_score(labels, probabilities),
        reported["f1"] or 0,
        f1_score(labels, rows["predicted"] == "yes", zero_division=0),
        probabilities.mean(),
        labels.mean(),
    )
