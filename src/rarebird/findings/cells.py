"""Suspect cells, and the findings that they make when grouped by cause."""

from typing import Any

import polars as pl

from rarebird.findings.finding import Finding
from rarebird.findings.ranking import importance

CELL_TYPES: dict[str, Any] = {
    "row": pl.Int64,
    "column": pl.String,
    "kind": pl.String,
    "value": pl.String,
    "suggestion": pl.String,
    "reason": pl.String,
}
# `cause` is equal for cells of a column and kind that have one cause. `amount` is the row's.
SUSPECT_TYPES = CELL_TYPES | {"strength": pl.Float64, "cause": pl.String, "amount": pl.Float64}
NO_SUSPECTS = pl.DataFrame(schema=SUSPECT_TYPES)


def cell_findings(suspects: pl.DataFrame) -> list[Finding]:
    """Group cells by cause, the most important first."""
    groups = (
        suspects.sort("strength", "row", descending=[True, False])
        .group_by("column", "kind", "cause", maintain_order=True)
        .agg(
            "row",
            pl.col("reason", "strength").first(),
            amount=pl.when(pl.col("amount").count() > 0).then(pl.col("amount").sum()),
        )
    )
    findings = [
        Finding(
            kind=kind,
            columns=(column,),
            rows=rows,
            summary=reason if len(rows) == 1 else f"{len(rows):,} rows, such as: {reason}",
            strength=strength,
            amount=amount,
        )
        for column, kind, _, rows, reason, strength, amount in groups.iter_rows()
    ]
    return sorted(findings, key=importance, reverse=True)
