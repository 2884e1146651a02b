"""Naming a finding's rows as their owner knows them: by the key, or else by number."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rarebird.core.words import listed
from rarebird.findings.finding import Finding

NAMED_ROWS = 3


class RowName(NamedTuple):
    """A row's key, and the `line` of its source, if its own number wouldn't lead there."""

    key: str | None = None
    line: int | None = None
    line_label: str = ""


def rows_to_name(findings: Sequence[Finding]) -> list[int]:
    return sorted({int(row) for each in findings for row in each.rows[:NAMED_ROWS]})


def named(finding: Finding, key: str | None, names: Mapping[int, RowName]) -> Finding:
    """Fill `where`. Keys that are blank or repeated don't tell rows apart, so numbers do."""
    rows = [int(row) for row in finding.rows[:NAMED_ROWS]]
    if not rows:
        return finding
    known = [names.get(row, RowName()) for row in rows]
    keys = [name.key for name in known if name.key]
    more = [f"{len(finding.rows) - len(rows):,} more"] * (len(finding.rows) > len(rows))
    if key is not None and len(set(keys)) == len(rows):
        return replace(finding, where=f"{key} {listed(keys + more)}")
    first, last = rows[0], int(finding.rows[-1])
    is_in_place = all(name.line is None for name in known)
    if more and is_in_place and list(finding.rows) == list(range(first, first + len(finding.rows))):
        return replace(finding, where=f"rows {first} to {last}")
    numbers = [
        str(row) if name.line is None else f"{row} ({name.line_label} {name.line})"
        for row, name in zip(rows, known, strict=True)
    ]
    return replace(finding, where=f"{'row' if len(rows) == 1 else 'rows'} {listed(numbers + more)}")
