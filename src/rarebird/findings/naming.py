"""Naming a finding's rows as their owner knows them: by the key, or else by number."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rarebird.core.words import listed
from rarebird.findings.finding import Finding

NAMED_ROWS = 3


def rows_to_name(findings: Sequence[Finding]) -> list[int]:
    return sorted({int(row) for each in findings for row in each.rows[:NAMED_ROWS]})


def named(finding: Finding, key: str | None, keys: Mapping[int, str | None]) -> Finding:
    """Fill `where`. Keys that are blank or repeated don't tell rows apart, so numbers do."""
    rows = [int(row) for row in finding.rows[:NAMED_ROWS]]
    if not rows:
        return finding
    names = [keys.get(row) or "" for row in rows]
    if key is None or not all(names) or len(set(names)) < len(names):
        key, names = "row" if len(rows) == 1 else "rows", list(map(str, rows))
    if more := len(finding.rows) - len(rows):
        names.append(f"{more:,} more")
    return replace(finding, where=f"{key} {listed(names)}")
