"""A result's findings as a stored table, and back."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.findings.finding import Finding
from rarebird.findings.series.timeline import Timeline
from rarebird.jobs.findings import FindingsResult


def findings_table(result: FindingsResult) -> pl.DataFrame:
    """Add to `findings` an `id`, the summary's `text` after its rows' names, and any `timeline`."""
    found = result.ranked_findings
    columns = {
        "id": [_id(each) for each in found],
        "text": [each.summary for each in found],
        "timeline": [_timeline_json(each.detail) for each in found],
    }
    return result.findings.hstack(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))


def stored_result(rows: pl.DataFrame, findings: pl.DataFrame) -> FindingsResult:
    """Rebuild as much of a result as writing its findings takes."""
    records = findings["kind", "columns", "rows", "amount", "summary"].iter_rows(named=True)
    found = [Finding(strength=0, **record) for record in records]
    return FindingsResult(
        source_name="", summary="", rows=rows, metrics={}, notes=[], ranked_findings=found
    )


def stored_timeline(text: str) -> Timeline:
    """Rebuild an episode among the rows around it."""
    stored = json.loads(text)
    near = pl.DataFrame(stored.pop("near"))
    line = Timeline(**stored, whole=near, near=near)
    return replace(line, span=(line.span[0], line.span[1]))


def _timeline_json(line: object) -> str | None:
    if not isinstance(line, Timeline):
        return None
    return json.dumps(
        {
            "column": line.column,
            "whose": line.whose,
            "time_name": line.time_name,
            "is_calendar": bool(line.is_calendar),
            "span": list(map(float, line.span)),
            "near": line.near.to_dict(as_series=False),
        }
    )


def _id(finding: Finding) -> str:
    """Name a finding by what it is about, so that a mark can't reach rows that were not shown."""
    rows = np.sort(np.asarray(finding.rows, np.int64)).tobytes() or finding.summary.encode()
    about = repr((finding.kind, finding.columns, finding.span)).encode()
    return hashlib.blake2b(about + rows, digest_size=8).hexdigest()
