"""A sweep in tables, for the terminal and the report alike."""

from typing import Any

import polars as pl

from rarebird.jobs.sweep.result import Finding, SweepResult
from rarebird.reports.page import Block, Grid

HINDSIGHT = (
    "A best pair is chosen with hindsight, by the labels that also judge it, so expect a little "
    "less on new data."
)
_CONTRASTED = 8


def brief(result: SweepResult) -> list[Block]:
    findings = result.findings
    blocks: list[Block] = [auc_grid(finding) for finding in findings if finding.is_forest]
    blocks += [best_grid(findings), tenths_grid(findings)]
    return blocks + [_contrast_grid(one) for one in findings if not one.contrast.is_empty()]


def auc_grid(finding: Finding) -> Grid:
    """Tabulate mean and spread, with a line per number of trees and a column per sample size."""
    lines: dict[int, dict[str, Any]] = {}
    for row in finding.grid.iter_rows(named=True):
        line = lines.setdefault(row["trees"], {"trees": row["trees"]})
        mark = " *" if row == finding.best else ""
        line[f"{row['sample_size']:,} rows"] = _auc_text(row, finding) + mark
    spread = f"Mean ± standard deviation of {finding.n_runs} runs. " if finding.n_runs > 1 else ""
    return Grid(
        pl.DataFrame(list(lines.values())),
        f"AUC by trees and sample size: {finding.name}",
        f"{spread}The star marks the best pair.",
        marked=(list(lines).index(finding.best["trees"]),),
    )


def best_grid(findings: list[Finding]) -> Grid:
    """Set each study's best figure beside the others'."""
    lines = [
        one.study._asdict() | {"best pair": one.setting, "AUC": _auc_text(one.best, one)}
        for one in findings
    ]
    caption = HINDSIGHT if any(finding.is_forest for finding in findings) else ""
    return Grid(pl.DataFrame(lines), "Best of each study", caption)


def tenths_grid(findings: list[Finding]) -> Grid:
    """Tabulate (FPR, TPR) at each tenth of the ranking, with a column per study."""
    columns = {"top of the ranking": [f"{share:.0%}" for share in findings[0].tenths["share"]]}
    for finding in findings:
        rates = finding.tenths.select("fpr", "tpr").iter_rows()
        columns[finding.name] = [f"({false:.3f}, {true:.3f})" for false, true in rates]
    return Grid(
        pl.DataFrame(columns),
        "(FPR, TPR) at each tenth of the ranking",
        "False and true positive rates of flagging that share of rows, averaged over the runs.",
        wide=len(findings) > 1,
    )


def _auc_text(row: dict[str, Any], finding: Finding) -> str:
    return f"{row['auc']:.3f}" + (f" ±{row['auc_sd']:.3f}" if finding.n_runs > 1 else "")


def _contrast_grid(finding: Finding) -> Grid:
    means = finding.contrast.head(_CONTRASTED).select(
        pl.coalesce(pl.format("share of {} = {}", "column", "category"), "column").alias("column"),
        pl.col("top").alias(f"mean of top {finding.k:,}"),
        pl.col("bottom").alias(f"mean of bottom {finding.k:,}"),
    )
    return Grid(means, f"Columns that differ most: {finding.name}")
