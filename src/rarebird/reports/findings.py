"""The leading findings as a table, for the terminal."""

import polars as pl

from rarebird.core.words import counted
from rarebird.findings.ranking import LEADING_FINDINGS
from rarebird.jobs.findings import FindingsResult
from rarebird.reports.page import Block, Grid


def findings_grid(result: FindingsResult) -> list[Block]:
    """Return the table, or nothing if there are no findings."""
    shown = result.ranked_findings[:LEADING_FINDINGS]
    if not shown:
        return []
    columns: dict[str, list[object]] = {
        "#": list(range(1, len(shown) + 1)),
        "kind": [each.kind for each in shown],
        "amount": [each.amount_text for each in shown],
        "finding": list(map(str, shown)),
    }
    frame = pl.DataFrame({name: cells for name, cells in columns.items() if any(cells)})
    more = len(result.ranked_findings) - len(shown)
    caption = f"And {counted(more, 'more finding')}."
    return [Grid(frame, "Findings", caption if more else "", figures=("amount",), role="findings")]
