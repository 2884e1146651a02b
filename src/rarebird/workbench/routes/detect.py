"""Reviewing a detection: a row's reasons, verdicts, and the threshold."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from fastapi import APIRouter, Body, Depends
from fastapi.responses import HTMLResponse
from pydantic import FiniteFloat

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.evaluation.ranking import Confusion, Tally
from rarebird.jobs.detect.verdicts import marks_at, overruled
from rarebird.model.detector import FLAG, RANK, SCORE
from rarebird.reports.detect.places import places
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.records import Run
from rarebird.workbench.results import Results
from rarebird.workbench.routes.downloads import takeaway_values
from rarebird.workbench.workspace import Missing

router = APIRouter(prefix="/runs/{run_id}")

_COMPARED_ROWS = 50_000
_MOST_PLACES = 60
_STOPS = 200

_Verdict = Literal["anomaly", "fine"] | None
_WORDS: dict[bool | None, _Verdict] = {True: "anomaly", False: "fine", None: None}


def _detection(bench: Bench, run: DoneRun) -> Results:
    results = bench.results(run)
    if results.facts.kind != "detect":
        raise Missing
    return results


def _reviewable(run: DoneRun) -> Run:
    """Verdicts and thresholds belong to the run that fitted a model, not to one that applied it."""
    if run.job != "detect":
        raise Missing
    return run


Detection = Annotated[Results, Depends(_detection)]
Reviewable = Annotated[Run, Depends(_reviewable)]


@router.get("/rows/{row}")
def show_row(run: DoneRun, results: Detection, row: int) -> HTMLResponse:
    features, model = results.table("features"), results.detector
    if not 1 <= row <= features.height:
        raise Missing
    cells = features.slice(row - 1, 1)
    reasons = model.explain(cells)
    telling = [name for name in dict.fromkeys(reasons["column"]) if name in features.columns]
    others = [each.name for each in results.model_columns if each.name not in telling]
    population = _population(features)
    added = results.frame.row(row - 1, named=True)
    return render(
        "row.html",
        run=run,
        row=row,
        name=results.row_name(row),
        is_displaced=results.lines[row - 1] != row,
        rank=added[RANK],
        score=added[SCORE],
        flagged=added[FLAG],
        reasons=[results.with_lines(reason, run) for reason in reasons["reason"]],
        telling=telling and places(cells, population, telling, model.durations),
        others=others and places(cells, population, others[:_MOST_PLACES], model.durations),
    )


@router.post("/verdicts")
def mark_rows(
    bench: Bench,
    run: Reviewable,
    results: Detection,
    row: Annotated[int | None, Body()] = None,
    finding: Annotated[str | None, Body()] = None,
    verdict: Annotated[_Verdict, Body()] = None,
    marks: Annotated[dict[int, _Verdict] | None, Body()] = None,
) -> dict[str, dict[int, _Verdict]]:
    """Give a `row`, or all of a `finding`'s, the `verdict`. The answer, sent back, undoes that."""
    if marks is None:
        marks = dict.fromkeys(
            [row or 0] if finding is None else _rows_of(results, finding), verdict
        )
    if not all(1 <= number <= results.frame.height for number in marks):
        raise Missing
    before: dict[int, _Verdict] = {}

    def marked(latest: Run) -> Run:
        verdicts = dict(latest.verdicts)
        for number, mark in marks.items():
            before[number] = _WORDS[verdicts.pop(str(number), None)]
            if mark:
                verdicts[str(number)] = mark == "anomaly"
        return replace(latest, verdicts=verdicts)

    bench.runner.revise(run, marked)
    return {"marks": before}


def _rows_of(results: Results, finding: str) -> list[int]:
    if results.findings is None or (found := results.findings.filter(id=finding)).is_empty():
        raise InputError("This finding has changed since it was shown. Look at it again.")
    return list(found["rows"][0])


@router.get("/threshold")
def preview_threshold(run: DoneRun, results: Detection, value: FiniteFloat) -> HTMLResponse:
    return render("flagged.html", **_flagged(run, results, value))


@router.post("/threshold")
def set_threshold(
    bench: Bench, run: Reviewable, value: Annotated[FiniteFloat | None, Body(embed=True)] = None
) -> dict[str, str]:
    bench.runner.revise(run, lambda latest: replace(latest, threshold=value))
    return {}


@router.post("/settle")
def settle(bench: Bench, run: Reviewable) -> dict[str, str]:
    bench.results(bench.runner.settle(run))
    return {}


@router.get("/parts")
def show_parts(bench: Bench, run: DoneRun, results: Detection) -> HTMLResponse:
    """Return the parts of the page, beside the table, that follow verdicts and the threshold."""
    return render("parts.html", **takeaway_values(bench, run) | detect_values(run, results))


def detect_values(run: Run, results: Results) -> dict[str, Any]:
    threshold = results.facts.metrics["threshold"]
    stops = _stops(results.frame[SCORE].to_numpy(), threshold) if run.job == "detect" else []
    return {"stops": stops, "threshold": threshold} | _flagged(run, results, threshold)


def _flagged(run: Run, results: Results, threshold: float) -> dict[str, Any]:
    """Count the flags that `threshold` gives, and judge them by the label if there is one."""
    metrics, n_rows = results.facts.metrics, results.frame.height
    flags, cut = results.frame[FLAG].to_numpy(), results.detector.ranks.highest_tied(threshold)
    if is_moved := threshold != metrics["threshold"]:
        marks = marks_at(run.marks, np.arange(n_rows))
        flags = overruled(results.frame[SCORE].to_numpy() > cut, marks)
    confusion, weight = None, results.facts.details.get("normal_weight", 1)
    if results.has_table("labels"):
        is_anomaly, known = (column.to_numpy() for column in results.table("labels"))
        confusion = Confusion.of(is_anomaly[known], flags[known])
    elif is_moved and results.has_table("tally"):
        # Format 1 kept counts by score, not each row's label.
        tally = {column.name: column.to_numpy() for column in results.table("tally")}
        confusion = Tally(**tally).confusion(float(cut))
    elif "label" in metrics:
        confusion = Confusion(**metrics["confusion_matrix"])
    return {
        "n_flagged": int(flags.sum()),
        "n_rows": n_rows,
        "n_judged": confusion and int(confusion.counts.sum()),
        "is_tuned": bool(run.options.get("tune")),
        "is_weighted": weight != 1,
        "confusion": confusion and confusion.weighted(weight),
    }


def _stops(scores: Floats, threshold: float) -> list[float]:
    """Return the slider's thresholds, ascending, at geometrically spaced ranks."""
    ordered = np.sort(scores)[::-1]
    counts = np.unique(np.geomspace(1, len(ordered) - 1, _STOPS).round().astype(np.int64))
    cuts = [_between(ordered[n], ordered[n - 1]) for n in counts]
    return sorted({*cuts, float(ordered[0]), threshold})


def _between(low: float, high: float) -> float:
    """Return a number from `low` up to `high` that is short to read and to type."""
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(3, 17))
    return next((value for value in rounded if low <= value < high), float(low))


def _population(features: pl.DataFrame) -> pl.DataFrame:
    return (
        features if features.height <= _COMPARED_ROWS else features.sample(_COMPARED_ROWS, seed=0)
    )
