"""A sweep in tables, for the terminal and the report alike."""

from typing import Any

import polars as pl

from rarebird.core.words import figure_text, percent
from rarebird.jobs.sweep.result import StudyResult, SweepResult
from rarebird.reports.page import Block, Grid

HINDSIGHT = (
    "A best pair is chosen with hindsight, by the labels that also judge it, so expect a little "
    "less on new data."
)
_CONTRASTED = 8


def brief(result: SweepResult) -> list[Block]:
    studies = result.findings
    blocks: list[Block] = [auc_grid(study) for study in studies if study.is_forest]
    blocks += [best_grid(studies), deciles_grid(studies)]
    return blocks + [_contrast_grid(one) for one in studies if not one.contrast.is_empty()]


def auc_grid(study: StudyResult) -> Grid:
    """Tabulate mean and spread, with a line per number of trees and a column per sample size."""
    lines: dict[int, dict[str, Any]] = {}
    for row in study.grid.iter_rows(named=True):
        line = lines.setdefault(row["trees"], {"trees": row["trees"]})
        mark = " *" if row == study.best else ""
        line[f"{row['sample_size']:,} rows"] = _auc_text(row, study) + mark
    spread = f"Mean ± standard deviation of {study.n_runs} runs. " if study.n_runs > 1 else ""
    return Grid(
        pl.DataFrame(list(lines.values())),
        f"AUC by trees and sample size: {study.name}",
        f"{spread}The star marks the best pair.",
        marked=(list(lines).index(study.best["trees"]),),
    )


def best_grid(studies: list[StudyResult]) -> Grid:
    """Set each study's best figure beside the others'."""
    lines = [
        one.study._asdict() | {"best pair": one.setting, "AUC": _auc_text(one.best, one)}
        for one in studies
    ]
    caption = HINDSIGHT if any(study.is_forest for study in studies) else ""
    return Grid(pl.DataFrame(lines), "Best of each study", caption)


def deciles_grid(studies: list[StudyResult]) -> Grid:
    """Tabulate (FPR, TPR) at each tenth of the ranking, with a column per study."""
    columns = {"top of the ranking": [percent(share, 0) for share in studies[0].deciles["share"]]}
    for study in studies:
        rates = study.deciles.select("fpr", "tpr").iter_rows()
        columns[study.name] = [f"({false:.3f}, {figure_text(true)})" for false, true in rates]
    return Grid(
        pl.DataFrame(columns),
        "(FPR, TPR) at each tenth of the ranking",
        "False and true positive rates of flagging that share of rows, averaged over the runs.",
        wide=len(studies) > 1,
    )


def _auc_text(row: dict[str, Any], study: StudyResult) -> str:
    return figure_text(row["auc"]) + (f" ±{row['auc_sd']:.3f}" if study.n_runs > 1 else "")


def _contrast_grid(study: StudyResult) -> Grid:
    means = study.contrast.head(_CONTRASTED).select(
        pl.coalesce(pl.format("share of {} = {}", "column", "category"), "column").alias("column"),
        pl.col("top").alias(f"mean of top {study.k:,}"),
        pl.col("bottom").alias(f"mean of bottom {study.k:,}"),
    )
    return Grid(means, f"Columns that differ most: {study.name}")
