"""One thing to look into, and a list of them as a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

FINDING_TYPES: dict[str, Any] = {
    "kind": pl.String,
    "columns": pl.List(pl.String),
    "rows": pl.List(pl.Int64),
    "amount": pl.Float64,
    "summary": pl.String,
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`rows` count from 1, the most telling first. A finding about a whole column has none.

    `summary` is plain text without a full stop, and leaves naming the rows to `where`, which the
    job fills. `strength` is roughly minus log10 of the chance that a table with nothing wrong shows
    as much: 2 is barely worth telling, and 10 is beyond doubt. `amount` is the money involved,
    and `at_stake` how much of it is in doubt, if not all.
    `span` holds the first and last time of an episode or a gap, `entity` whose it is, and `detail`
    whatever else a report needs to draw this kind.
    """

    kind: str
    columns: tuple[str, ...]
    rows: Sequence[int]
    summary: str
    strength: float
    amount: float | None = None
    at_stake: float | None = None
    span: tuple[Any, Any] | None = None
    entity: str | None = None
    detail: Any = None
    where: str = ""

    @property
    def amount_text(self) -> str:
        return "" if self.amount is None else f"{self.amount:,.2f}"

    def __str__(self) -> str:
        return f"{self.where}: {self.summary}" if self.where else self.summary


def findings_frame(findings: Sequence[Finding]) -> pl.DataFrame:
    """Return a line for each finding, whose summary begins by naming its rows."""
    rows = pl.DataFrame(
        {
            "line": [line for line, each in enumerate(findings) for _ in each.rows],
            "rows": [int(row) for each in findings for row in each.rows],
        },
        schema={"line": pl.UInt32, "rows": pl.Int64},
    )
    lines = pl.DataFrame(
        {
            "kind": [each.kind for each in findings],
            "columns": [list(each.columns) for each in findings],
            "amount": [each.amount and round(each.amount, 6) for each in findings],
            "summary": list(map(str, findings)),
        },
        schema={name: dtype for name, dtype in FINDING_TYPES.items() if name != "rows"},
        strict=False,
    )
    # Polars builds a column of lists far faster by grouping than from Python's lists.
    lists = rows.group_by("line").agg("rows")
    joined = lines.with_row_index("line").join(lists, "line", "left", maintain_order="left")
    return joined.with_columns(pl.col("rows").fill_null([])).select(*FINDING_TYPES)
