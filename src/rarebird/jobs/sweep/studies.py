"""From runs to a study's grid, its best setting, and that setting's curves."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.evaluation.ranking import Tally
from rarebird.jobs.contrast import contrast
from rarebird.jobs.sweep.result import StudyResult
from rarebird.jobs.sweep.runs import Study, SweepData, SweepRun

_DECILES = np.arange(11) / 10
# Close together at the top of the ranking, where the curve of a rare class does its climbing.
_CURVE_SHARES = np.linspace(0, 1, 301) ** 2


def make_grid(run: SweepRun, aucs: Floats) -> pl.DataFrame:
    """Summarise a study's AUCs, which have a line per run."""
    pairs = list(product(run.sample_sizes or [None], run.trees or [None]))
    return pl.DataFrame(
        {
            **run.study._asdict(),
            "trees": pl.Series([trees for _, trees in pairs], dtype=pl.Int64),
            "sample_size": pl.Series([size for size, _ in pairs], dtype=pl.Int64),
            "auc": aucs.mean(axis=0),
            "auc_sd": aucs.std(axis=0, ddof=min(len(aucs) - 1, 1)),
            "auc_min": aucs.min(axis=0),
            "auc_max": aucs.max(axis=0),
        }
    ).sort("trees", "sample_size")


def best_row(grid: pl.DataFrame) -> dict[str, Any]:
    """Return the setting with the highest mean AUC; of equals, the smallest forest."""
    return grid.row(int(grid["auc"].to_numpy().argmax()), named=True)


def at_best(run: SweepRun, grid: pl.DataFrame) -> SweepRun:
    """Narrow a run to the best setting."""
    best = best_row(grid)
    if best["trees"] is None:
        return run
    return run._replace(trees=(best["trees"],), sample_sizes=(best["sample_size"],))


def summarise_study(
    data: SweepData,
    study: Study,
    name: str,
    grid: pl.DataFrame,
    runs: Sequence[tuple[Ints, Floats]],
) -> StudyResult:
    """Describe the best setting, given the rows that each of its runs scored and their scores."""
    features, truth = data.features[study.file], data.labels[study.file].is_anomaly
    shares = np.append(_DECILES, _CURVE_SHARES)
    rates = np.mean([_rates(scores, truth[rows], shares) for rows, scores in runs], axis=0)
    deciles, curve = np.split(rates, [len(_DECILES)], axis=1)
    totals, counts = np.zeros((2, len(truth)))
    for rows, scores in runs:
        totals[rows] += scores
        counts[rows] += 1
    seen = np.flatnonzero(counts)
    ranked = seen[np.argsort(-totals[seen] / counts[seen], kind="stable")]
    k = min(data.options.top, len(seen) // 2)
    return StudyResult(
        name=name,
        study=study,
        n_runs=len(runs),
        grid=grid,
        best=best_row(grid),
        roc=(curve[0], curve[1]),
        deciles=pl.DataFrame({"share": _DECILES, "fpr": deciles[0], "tpr": deciles[1]}),
        contrast=contrast(features[ranked[:k]], features[ranked[-k:]], features[seen]),
        k=k,
    )


def _rates(scores: Floats, truth: Bools, shares: Floats) -> list[Floats]:
    """Return the false and true positive rates of flagging each share of the ranking."""
    tally = Tally.of(scores, truth)
    counts = (tally.rows, tally.rows - tally.positives, tally.positives)
    flagged, false, true = (np.append(0, np.cumsum(count)) / count.sum() for count in counts)
    return [np.interp(shares, flagged, rate) for rate in (false, true)]
